//! Signals from another node. They all come down this one path, in the order they were sent.

use std::sync::Arc;

use trapline_term::{Pid, Ref};

use super::lane::OUTSIDE;
use super::signal::{Payload, Refusal, Signal, Target};
use super::{Peer, Traffic};
use crate::Reason;
use crate::mailbox::admission::turn_down;
use crate::mailbox::form::Encoded;
use crate::process::Pcb;
use crate::process::link::Gone;
use crate::process::monitor::Ending;

impl Peer {
    /// Acts on a batch of signals. Once the epoch has ended, they are dropped.
    pub fn deliver(self: &Arc<Self>, signals: impl IntoIterator<Item = Signal>) {
        let open = self.inbound.lock();
        if *open {
            let mut batch = Traffic::default();
            for mut signal in signals {
                batch.add_signal(&mut signal);
                self.take(signal);
            }
            self.count_received(batch);
        }
    }

    fn take(self: &Arc<Self>, signal: Signal) {
        let core = self.core();
        let decode = |reason: Vec<u8>| Reason::decode(&reason, core.limits());
        match signal {
            Signal::Send { to: Target::Alias(alias), payload } => {
                self.take_by_alias(alias, payload, None);
            }
            Signal::Send { to, payload } => match core.find(to) {
                Some(process) => self.take_message(&process, to, payload, None),
                None => Encoded::new(&self.node, payload, None).refuse(Refusal::NoProcess),
            },
            Signal::Call { from, to, reference, payload } => {
                self.take_call(from, to, reference, payload);
            }
            Signal::Refuse { alias, why } => core.refuse_here(alias, why),
            Signal::Guard { alias } => self.stake_own(alias, true),
            Signal::Release { alias } => self.take_release(alias),
            Signal::Link { from, to } => {
                if core.process(to).ok_or(Gone).and_then(|to| to.accept_link(self, from)).is_err() {
                    let reason = Reason::NOPROC.encode();
                    self.post_for_the_dead(
                        to.id(),
                        Signal::LinkExit { from: to, to: from, reason },
                    );
                }
            }
            Signal::Unlink { from, to, id } => match core.process(to) {
                Some(to) => to.accept_unlink(self, from, id),
                None => {
                    self.post_for_the_dead(to.id(), Signal::UnlinkAck { from: to, to: from, id });
                }
            },
            Signal::UnlinkAck { from, to, id } => {
                if let Some(to) = core.process(to) {
                    to.accept_unlink_ack(from, id);
                }
            }
            Signal::LinkExit { from, to, reason } => {
                if let Some(to) = core.process(to) {
                    to.link_exited(from, decode(reason));
                }
            }
            Signal::Exit { from, to, reason, asks_priority } => {
                core.exit_here(from, to, decode(reason), asks_priority);
            }
            Signal::Monitor { from, to, reference } => {
                if self.take_monitor(from, to, reference).is_err() {
                    let reason = Reason::NOPROC.encode();
                    let id = if let Target::Pid(pid) = to { pid.id() } else { OUTSIDE };
                    self.post_for_the_dead(id, Signal::Down { to: from, reference, reason });
                }
            }
            Signal::Demonitor { to, reference, .. } => {
                let watched = match to {
                    Target::Pid(pid) => core.process(pid),
                    _ => self.forget_named_monitor(reference).and_then(|id| core.processes.get(id)),
                };
                if let Some(watched) = watched {
                    watched.accept_demonitor(reference);
                }
            }
            Signal::Down { to, reference, reason } => {
                if let Some(holder) = core.process(to)
                    && let Some(serial) = holder.serial_of(reference)
                {
                    holder.fire(serial, Ending::Exited(decode(reason)));
                }
            }
            Signal::GroupLeader { leader, to } => {
                if let Some(to) = core.process(to) {
                    to.set_group_leader(Some(leader));
                }
            }
            Signal::Spawn(request) => self.take_spawn(*request),
            Signal::Spawned { to, request, link, monitor, result } => {
                self.take_spawned(to, request, link, monitor, result);
            }
            Signal::Room { of, room } => self.take_room(of, room),
            Signal::Knock { to } => self.take_knock(to),
            Signal::Preview { to, ticket, bytes } => self.take_preview(to, ticket, bytes),
        }
    }

    fn take_by_alias(&self, alias: Ref, payload: Payload, call: Option<Ref>) {
        let asks_priority = payload.asks_priority;
        let message = Encoded::from_peer(self, payload, call);
        let Some((owner, serial)) = self.core().maker_of(alias) else {
            return message.refuse(Refusal::NoProcess);
        };
        if let Err(returned) = owner.take_encoded_by_alias(serial, message, asks_priority) {
            turn_down(returned, Refusal::NoProcess);
        }
    }

    fn take_monitor(
        self: &Arc<Self>,
        from: Pid,
        to: Target,
        reference: Ref,
    ) -> Result<Arc<Pcb>, Gone> {
        let process = self.core().find(to).ok_or(Gone)?;
        if !matches!(to, Target::Pid(_)) {
            self.remember_named_monitor(reference, process.id);
        }
        match process.accept_monitor(self, from, reference) {
            Ok(()) => Ok(process),
            Err(gone) => {
                self.forget_named_monitor(reference);
                Err(gone)
            }
        }
    }

    fn take_call(self: &Arc<Self>, from: Pid, to: Target, reference: Ref, payload: Payload) {
        match (self.take_monitor(from, to, reference), to) {
            (Ok(_), Target::Alias(alias)) => self.take_by_alias(alias, payload, Some(reference)),
            (Ok(server), _) => self.take_message(&server, to, payload, Some(reference)),
            (Err(Gone), _) => {
                Encoded::new(&self.node, payload, Some(reference)).refuse(Refusal::NoProcess);
            }
        }
    }
}
