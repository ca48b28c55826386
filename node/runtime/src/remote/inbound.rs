//! Signals from another node. They all come down this one path, in the order they were sent.

use std::sync::Arc;

use trapline_term::{Pid, Ref};
use trapline_types::{Reason, Refusal, Target, Traffic};

use super::Peer;
use crate::mailbox::{Entry, KeptOut};
use crate::process::{OUTSIDE, Pcb};
use crate::signal::{Encoded, Payload, Route, Signal, Via};
use crate::signal::{deliver, deliver_message, overflow, turn_down};

impl Peer {
    /// Acts on a batch of signals. Once the epoch has ended, they are dropped.
    pub fn deliver(self: &Arc<Self>, signals: impl IntoIterator<Item = Signal>) {
        let has_ended = self.inbound.lock();
        if *has_ended {
            return;
        }
        let mut batch = Traffic::default();
        for mut signal in signals {
            batch.count(signal.body_size());
            self.take(signal);
        }
        let mut state = self.state.lock();
        state.received.signals += batch.signals;
        state.received.bytes += batch.bytes;
        state.has_spoken = false;
    }

    fn take(self: &Arc<Self>, signal: Signal) -> Option<()> {
        let core = self.core();
        match signal {
            Signal::Send { to, payload } => self.take_message(None, to, payload, None),
            Signal::Call { from, to, reference, payload } => {
                match self.take_monitor(from, to, reference) {
                    None => Encoded::new(&self.node, payload, Some(reference))
                        .guard
                        .refuse(Refusal::NoProcess),
                    server => self.take_message(server, to, payload, Some(reference)),
                }
            }
            Signal::Link { from, to } => {
                if !core.process(to).is_some_and(|to| self.take_link(&to, from)) {
                    let reason = Reason::NOPROC.into();
                    self.post_for(to.id(), Signal::LinkExit { from: to, to: from, reason });
                }
            }
            Signal::Unlink { from, to, id } => {
                let process = core.process(to);
                // The acknowledgement is posted under the lock, or a new link could overtake it.
                let mut relations = process.as_ref().and_then(|process| process.relations());
                relations.as_mut().map(|it| it.remove_link(from, |link| link.unlinking.is_none()));
                self.post_for(to.id(), Signal::UnlinkAck { from: to, to: from, id });
            }
            Signal::UnlinkAck { from, to, id } => {
                core.process(to)?.relations()?.remove_link(from, |link| link.unlinking == Some(id));
            }
            Signal::Monitor { from, to, reference } => {
                if self.take_monitor(from, to, reference).is_none() {
                    let id = if let Target::Pid(pid) = to { pid.id() } else { OUTSIDE };
                    let reason = Reason::NOPROC.into();
                    self.post_for(id, Signal::Down { to: from, reference, reason });
                }
            }
            Signal::Demonitor { to, reference, .. } => {
                let named = || self.state.lock().named_monitors.remove(&reference);
                let target = match to {
                    Target::Pid(pid) => core.process(pid),
                    _ => core.processes.get(named()?),
                };
                target?.relations()?.remote_holders.remove(&reference);
            }
            Signal::Guard { alias } => self.guard_own(alias, true),
            Signal::Release { alias } => self.take_release(alias),
            Signal::Spawn(request) => self.take_spawn(*request),
            reply @ Signal::Spawned { .. } => self.take_spawned(reply),
            Signal::Room { of, room } => self.take_room(of, room),
            Signal::RequestCredit { to } => self.take_credit_request(to),
            Signal::Preview { to, ticket, bytes } => self.take_preview(to, ticket, bytes),
            signal => deliver(core, Route::Here, signal)?,
        }
        None
    }

    /// Delivers a message that came addressed as `to`. If it is the request of a `call`, its
    /// `receiver` has been found already.
    #[inline]
    fn take_message(
        self: &Arc<Self>,
        receiver: Option<Arc<Pcb>>,
        to: Target,
        payload: Payload,
        call: Option<Ref>,
    ) {
        let Payload { passes_bound, asks_priority, .. } = payload;
        let epoch = call.is_none().then_some(self.epoch);
        let message = Encoded { epoch, ..Encoded::new(&self.node, payload, call) }.into_message();
        let mut is_paced = false;
        let entry = || match (passes_bound, self.is_erlang()) {
            (true, _) => Entry::Exempt,
            (false, true) => Entry::Unpaced,
            (false, false) => {
                is_paced = true;
                Entry::HasCredit
            }
        };
        let by_alias = |(maker, serial)| (maker, Via::Alias { serial, asks_priority });
        let found = match to {
            Target::Alias(alias) => self.core().maker_of(alias).map(by_alias),
            _ => receiver.or_else(|| self.core().find(to)).map(|it| (it, Via::Bound(entry))),
        };
        let Some((receiver, via)) = found else { return turn_down(message, Refusal::NoProcess) };
        match deliver_message(&receiver, message, via).map_err(|kept_out| *kept_out) {
            Err(KeptOut::Full(message)) => overflow(&self.node, message),
            Err(KeptOut::Gone(message)) => turn_down(message, Refusal::NoProcess),
            _ if is_paced => _ = self.tell_window(&receiver, to, false),
            _ => {}
        }
    }

    /// Records a link that `from` has made, and returns whether `process` is still there.
    pub(super) fn take_link(self: &Arc<Self>, process: &Arc<Pcb>, from: Pid) -> bool {
        self.add_dependent(process);
        process.update(|relations| relations.add_remote_link(from, self.epoch, false)).is_some()
    }

    /// Records a monitor that `from` holds, and gives its target if that is still there.
    pub(super) fn take_monitor(
        self: &Arc<Self>,
        from: Pid,
        to: Target,
        reference: Ref,
    ) -> Option<Arc<Pcb>> {
        let target = self.core().find(to)?;
        self.add_dependent(&target);
        target.update(|relations| {
            if !matches!(to, Target::Pid(_)) {
                self.state.lock().named_monitors.insert(reference, target.header.id);
            }
            relations.remote_holders.insert(reference, (from, self.epoch));
        })?;
        Some(target)
    }

    /// Commits a signal behind all that the process `id` has sent, even if that has exited. With no
    /// lane of its own it may be a mailbox, whose task sends as outside code.
    fn post_for(&self, id: u64, signal: Signal) {
        let is_own = self.state.lock().outbox.has_lane(id)
            || self.core().processes.get(id).is_some_and(|it| !it.is_mailbox());
        self.post(if is_own { id } else { OUTSIDE }, signal);
    }
}
