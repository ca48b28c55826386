//! What follows when a connection ends, or a signal can't leave.

use std::sync::Arc;

use trapline_term::{DecodeError, EncodeError};

use super::signal::{Refusal, Signal};
use super::{Cause, Loss, Peer};
use crate::SpawnError;
use crate::node::Core;
use crate::process::Pcb;
use crate::process::monitor::Ending;
use crate::scheduler::slice;

impl Pcb {
    /// Breaks every tie that crosses `peer`. Each fires once, since it is removed as it does.
    pub(super) fn lose(self: &Arc<Self>, peer: &Peer, loss: &Loss) {
        let crosses = |over: Option<&Arc<Peer>>| over.is_some_and(|p| p.epoch() == peer.epoch());
        let Some(mut guard) = self.ties() else { return };
        let ties = guard.get();
        ties.peers.remove(&peer.epoch());
        ties.windows.retain(|(epoch, _), _| *epoch != peer.epoch());
        ties.remote_watchers.retain(|_, (_, over)| !crosses(Some(over)));
        let links = ties.links.iter().filter(|(_, link)| crosses(link.peer.as_ref()));
        let mut links: Vec<_> = links.map(|(pid, _)| *pid).collect();
        let watches = ties.watches.iter().filter(|(_, watch)| crosses(watch.target.peer()));
        let mut watches: Vec<_> = watches.map(|(serial, _)| *serial).collect();
        drop(guard);

        watches.sort_unstable();
        links.sort_unstable();
        watches.into_iter().for_each(|serial| self.fire(serial, Ending::Lost(loss.clone())));
        links.into_iter().for_each(|pid| self.link_lost(pid, peer));
    }
}

impl Core {
    /// Fails the calls whose `Reply` was in a signal that will never arrive.
    pub(crate) fn give_up_on(&self, signal: &Signal) {
        signal.calls().iter().for_each(|&alias| self.refuse(alias, Refusal::Unanswered));
    }

    /// Ends the connection with this `epoch`, over which a message has come that is past a limit.
    /// Nothing else tells its sender that the message is lost.
    #[cold]
    pub(crate) fn end_for_limit(&self, epoch: u64, error: &DecodeError) {
        let Some(peer) = self.peers.all().into_iter().find(|peer| peer.epoch() == epoch) else {
            return;
        };
        peer.down_soon(Cause::Limit(format!("a message could not be received: {error}")));
    }
}

impl Peer {
    /// Ends the epoch on a task, since the caller may be reading a mailbox that must hear of it.
    pub(crate) fn down_soon(self: Arc<Self>, cause: Cause) {
        let tokio = self.core().tokio().clone();
        slice::defer(move || drop(tokio.spawn(async move { self.down(cause) })));
    }

    /// Fails a signal that was buffered before the peer's size limit was known.
    pub(super) fn fail_oversized(&self, signal: &Signal) {
        let (core, error) = (self.core(), EncodeError::TooLarge { limit: self.limit() });
        match signal {
            Signal::Call { reference, .. } => {
                core.refuse(*reference, Refusal::Rejected(error.to_string()));
            }
            Signal::Spawn(request) => {
                if let Some(parent) = core.process(request.from)
                    && let Some(serial) = parent.serial_of(request.request)
                    && let Some(spawn) = parent.take_pending_spawn(serial)
                {
                    spawn.fail(SpawnError::Unsendable(error));
                }
            }
            // The send has returned already.
            _ => self.down(Cause::Limit(format!("a message could not be sent: {error}"))),
        }
        core.give_up_on(signal);
    }
}
