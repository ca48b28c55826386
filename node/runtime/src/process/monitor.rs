//! Monitors. A call and a remote spawn are monitors too, with their own way of taking the news.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use trapline_term::{Pid, Ref};

use super::Pcb;
use super::link::Gone;
use crate::address::call::PendingCall;
use crate::entrusted::Entrusted;
use crate::guest::DownNotice;
use crate::mailbox::form;
use crate::mailbox::list::Message;
use crate::remote::forwarding::Stake;
use crate::remote::signal::{Signal, Target};
use crate::remote::spawn::PendingSpawn;
use crate::remote::{Loss, Peer};
use crate::{CallError, Dest, NodeDown, Reason};

/// Names a monitor, for [`Process::demonitor`](crate::Process::demonitor). Dropping it leaves the
/// monitor in place.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Monitor(pub(crate) Ref);

impl From<Monitor> for Ref {
    fn from(monitor: Monitor) -> Self {
        monitor.0
    }
}

/// The news that a monitored process has exited.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Down {
    /// The monitor that fired.
    pub monitor: Monitor,
    /// What was monitored: a pid, or a name with its node. It can be compared with an address.
    pub source: Dest,
    /// Why it exited.
    pub reason: Reason,
}

/// A monitor, as its holder keeps it.
pub(crate) struct Watch {
    pub(crate) target: Watched,
    pub(crate) notice: Notice,
}

pub(crate) enum Watched {
    Local(Arc<Pcb>),
    Remote(Arc<Peer>, Target),
    /// A connection, with nothing to undo on the far side.
    Node(Arc<Peer>),
    /// Every connection: the process is among the node's subscribers.
    Nodes,
    /// Something that never ends.
    Nobody,
}

impl Watched {
    pub(crate) fn peer(&self) -> Option<&Arc<Peer>> {
        match self {
            Self::Remote(peer, _) | Self::Node(peer) => Some(peer),
            Self::Local(_) | Self::Nodes | Self::Nobody => None,
        }
    }
}

/// What to do when the target ends.
pub(crate) enum Notice {
    Down(Box<dyn FnOnce(Reason) -> Message + Send>),
    NodeDown(Box<dyn FnOnce(NodeDown) -> Message + Send>),
    /// A bytecode process's monitor.
    Erlang(DownNotice),
    Call(Arc<dyn PendingCall>),
    Spawn(Box<PendingSpawn>),
    Nothing,
}

impl Notice {
    pub(crate) fn down<M: Send + 'static>(
        monitor: Monitor,
        source: Dest,
        map: impl FnOnce(Down) -> M + Send + 'static,
    ) -> Self {
        let map = Entrusted::new(map);
        Self::Down(Box::new(move |reason| {
            form::moved(map.into_inner()(Down { monitor, source, reason }))
        }))
    }

    pub(crate) fn node_down<M: Send + 'static>(
        map: impl FnOnce(NodeDown) -> M + Send + 'static,
    ) -> Self {
        let map = Entrusted::new(map);
        Self::NodeDown(Box::new(|down| form::moved(map.into_inner()(down))))
    }
}

/// How a target ended.
pub(crate) enum Ending {
    Exited(Reason),
    Lost(Loss),
}

impl Pcb {
    /// Monitors a process on this node. If it has exited, the monitor fires with `noproc`.
    pub(crate) fn monitor_local(self: &Arc<Self>, serial: u64, target: &Arc<Pcb>, notice: Notice) {
        if self.watch_local(serial, target, notice).is_err() {
            self.fire(serial, Ending::Exited(Reason::NOPROC));
        }
    }

    pub(crate) fn watch_local(
        self: &Arc<Self>,
        serial: u64,
        target: &Arc<Pcb>,
        notice: Notice,
    ) -> Result<(), Gone> {
        self.watch(serial, Watch { target: Watched::Local(Arc::clone(target)), notice });
        let mut ties = target.ties().ok_or(Gone)?;
        // A holder that has begun to exit may be past releasing this half.
        if !self.is_exiting() {
            ties.get().watchers.insert((self.id, serial), Arc::clone(self));
        }
        Ok(())
    }

    /// Records a monitor. It fires at once if it crosses a connection that has ended.
    pub(crate) fn watch(self: &Arc<Self>, serial: u64, watch: Watch) {
        let Some(mut ties) = self.ties() else {
            return self.abandon(serial, watch);
        };
        let enlisted = watch.target.peer().map(|peer| peer.add_dependent(self, ties.get()));
        ties.get().watches.insert(serial, watch);
        drop(ties);
        if let Some(Err(loss)) = enlisted {
            self.fire(serial, Ending::Lost(loss));
        }
    }

    /// Removes a monitor that has not fired.
    pub(crate) fn unwatch(&self, serial: u64) -> Option<Notice> {
        let watch = self.ties()?.get().watches.remove(&serial)?;
        Some(self.release(serial, watch))
    }

    /// Removes such a monitor only if it `is_meant`.
    #[inline]
    pub(crate) fn unwatch_if(
        &self,
        serial: u64,
        is_meant: impl FnOnce(&Watch) -> bool,
    ) -> Option<Notice> {
        let watch = match self.ties()?.get().watches.entry(serial) {
            Entry::Occupied(watch) if is_meant(watch.get()) => watch.remove(),
            _ => return None,
        };
        Some(self.release(serial, watch))
    }

    /// Removes the far half of a monitor.
    pub(super) fn release(&self, serial: u64, Watch { target, notice }: Watch) -> Notice {
        match target {
            Watched::Local(target) => {
                target.ties().map(|mut ties| ties.get().watchers.remove(&(self.id, serial)));
            }
            Watched::Remote(peer, to) => {
                let (from, reference) = (self.pid(), self.reference(serial));
                peer.post(self.lane(), Signal::Demonitor { from, to, reference });
            }
            Watched::Nodes => self.core().peers.unsubscribe(self.id, serial),
            Watched::Node(_) | Watched::Nobody => {}
        }
        notice
    }

    /// Gives up a monitor whose holder has exited. A task that borrowed the holder for a call
    /// is still waiting.
    pub(super) fn abandon(&self, serial: u64, watch: Watch) {
        match self.release(serial, watch) {
            Notice::Call(call) => call.fail(CallError::Stopped),
            Notice::Spawn(spawn) => spawn.leave(self.exit_reason()),
            _ => {}
        }
    }

    /// Fires the monitor `serial`, unless it has been removed.
    pub(crate) fn fire(self: &Arc<Self>, serial: u64, ending: Ending) {
        self.fire_if(serial, ending, |_| true);
    }

    /// Ends a `gen_server:call` from bytecode, by firing its monitor though the server lives.
    pub(crate) fn fail_bytecode_call(self: &Arc<Self>, serial: u64, reason: Reason) {
        let is_call = |watch: &Watch| matches!(watch.notice, Notice::Erlang(_));
        if let Some(target) = self.fire_if(serial, Ending::Exited(reason), is_call) {
            self.release(serial, Watch { target, notice: Notice::Nothing });
        }
    }

    /// Keeps `stake` until the call that has the monitor `serial` is over.
    pub(crate) fn keep_stake(&self, serial: u64, stake: Stake) {
        let Some(mut ties) = self.ties() else { return };
        match ties.get().watches.get_mut(&serial).map(|watch| &mut watch.notice) {
            Some(Notice::Erlang(notice)) => notice.stakes.get_or_insert_default().push(stake),
            Some(Notice::Call(call)) => {
                let call = Arc::clone(call);
                drop(ties);
                call.keep(stake);
            }
            _ => {}
        }
    }

    /// Returns the target of a monitor whose news has gone to the mailbox.
    #[inline]
    fn fire_if(
        self: &Arc<Self>,
        serial: u64,
        ending: Ending,
        is_meant: impl FnOnce(&Watch) -> bool,
    ) -> Option<Watched> {
        let mut ties = self.ties()?;
        let Watch { target, notice } = match ties.get().watches.entry(serial) {
            Entry::Occupied(watch) if is_meant(watch.get()) => watch.remove(),
            _ => return None,
        };
        let has_priority = matches!(&notice, Notice::Erlang(notice) if notice.has_priority);
        // Queued under the lock, so that `demonitor` finds either the monitor or its message.
        let pushed = match self.news(serial, notice, ending) {
            Ok(message) => self.push_as(&mut ties, message, has_priority),
            Err(waiter) => {
                drop(ties);
                waiter.tell();
                return None;
            }
        };
        drop(ties);
        let _ = self.follow_up(pushed);
        Some(target)
    }

    /// Fires a monitor that could not be set up.
    pub(crate) fn fire_now(self: &Arc<Self>, serial: u64, notice: Notice, ending: Ending) {
        let has_priority = matches!(&notice, Notice::Erlang(notice) if notice.has_priority);
        match self.news(serial, notice, ending) {
            Ok(message) => {
                let Some(mut ties) = self.ties() else { return };
                let pushed = self.push_as(&mut ties, message, has_priority);
                drop(ties);
                let _ = self.follow_up(pushed);
            }
            Err(waiter) => waiter.tell(),
        }
    }

    fn news(&self, serial: u64, notice: Notice, ending: Ending) -> Result<Message, Waiter> {
        let mut message = match (notice, ending) {
            (Notice::Down(map), Ending::Exited(reason)) => form::event(|| map(reason)),
            (Notice::Down(map), Ending::Lost(_)) => form::event(|| map(Reason::NOCONNECTION)),
            (Notice::Erlang(notice), ending) => {
                let reason = match ending {
                    Ending::Exited(reason) => reason,
                    Ending::Lost(_) => Reason::NOCONNECTION,
                };
                let monitor = self.reference(serial);
                form::event(move || form::moved(notice.into_term(monitor, reason)))
            }
            (Notice::NodeDown(map), Ending::Lost(loss)) => form::event(|| map(loss.into())),
            (notice, ending) => return Err(Waiter(notice, ending)),
        };
        message.stamp().monitor = form::monitor_stamp(serial);
        Ok(message)
    }

    /// Records a monitor that a process on `peer` holds.
    pub(crate) fn accept_monitor(
        self: &Arc<Self>,
        peer: &Arc<Peer>,
        from: Pid,
        reference: Ref,
    ) -> Result<(), Gone> {
        let mut ties = self.ties().ok_or(Gone)?;
        if peer.add_dependent(self, ties.get()).is_ok() {
            ties.get().remote_watchers.insert(reference, (from, Arc::clone(peer)));
        }
        Ok(())
    }

    pub(crate) fn accept_demonitor(&self, reference: Ref) {
        self.ties().map(|mut ties| ties.get().remote_watchers.remove(&reference));
    }

    pub(super) fn tell_watchers(
        &self,
        local: HashMap<(u64, u64), Arc<Pcb>>,
        remote: HashMap<Ref, (Pid, Arc<Peer>)>,
        reason: &Reason,
    ) {
        // In the order in which each watcher made its monitors.
        let mut local: Vec<_> = local.into_iter().collect();
        let mut remote: Vec<_> = remote.into_iter().collect();
        local.sort_unstable_by_key(|(key, _)| *key);
        remote.sort_unstable_by_key(|(reference, _)| *reference);
        for ((_, serial), watcher) in local {
            watcher.fire(serial, Ending::Exited(reason.clone()));
        }
        for (reference, (to, peer)) in remote {
            peer.forget_named_monitor(reference);
            peer.post(self.lane(), Signal::Down { to, reference, reason: reason.encode() });
        }
    }
}

/// News for a future that waits on a monitor, rather than for the mailbox.
struct Waiter(Notice, Ending);

impl Waiter {
    fn tell(self) {
        match self {
            Self(Notice::Call(call), Ending::Exited(reason)) => {
                call.fail(CallError::Exited(reason));
            }
            Self(Notice::Call(call), Ending::Lost(loss)) => call.fail(loss.into()),
            Self(Notice::Spawn(spawn), Ending::Lost(loss)) => spawn.fail(loss.into()),
            _ => {}
        }
    }
}
