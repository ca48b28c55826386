//! How a bounded mailbox paces senders on other nodes. Their side is the [window](super::window).
//!
//! A process remembers each node that it has told of its window or of the lack of one, so that it
//! can tell of a change, and lift the window when it exits.
//! Announcements are posted under the lock of its ties, so none follows that.

use std::collections::BTreeMap;
use std::sync::Arc;

use trapline_term::Ref;

use super::Peer;
use super::lane::CONTROL;
use super::signal::{Payload, Refusal, Room, Signal, Target};
use crate::mailbox::admission::{KeptOut, turn_down};
use crate::mailbox::form::Encoded;
use crate::mailbox::gate::{Entry, Preview};
use crate::process::Pcb;
use crate::{Overflow, SendFailure};

/// After this many messages without a knock, the other node has lost the window: a name that has
/// changed hands may have been lifted by its last holder. It is more than any window holds.
const REMIND_AFTER: u32 = 2048;

/// The windows that a process has announced, by the connection's epoch and the address used.
pub(crate) type Announced = BTreeMap<(u64, Target), Announcement>;

pub(crate) struct Announcement {
    peer: Arc<Peer>,
    /// How many messages have come since it was last told.
    unprompted: u32,
}

impl Pcb {
    /// What other nodes are to know of the bound.
    fn room(&self) -> Room {
        match self.inbox.bound().filter(|bound| bound.overflow() == Overflow::Wait) {
            Some(bound) => Room::Window { size: bound.window(), reviews: self.inbox.reviews() },
            None => Room::Unbounded,
        }
    }

    /// Makes sure that `peer` knows of the window for `to`. With `anew`, it is told even if it has
    /// been before, or if there is none. Returns `false` if nothing was or will be told.
    pub(super) fn announce(&self, peer: &Arc<Peer>, to: Target, anew: bool) -> bool {
        let Some(mut ties) = self.ties() else { return false };
        let room = self.room();
        if room == Room::Unbounded && !anew || peer.add_dependent(self, ties.get()).is_err() {
            return false;
        }
        let fresh = || Announcement { peer: Arc::clone(peer), unprompted: REMIND_AFTER };
        let count =
            &mut ties.get().windows.entry((peer.epoch(), to)).or_insert_with(fresh).unprompted;
        *count += 1;
        if anew || *count > REMIND_AFTER {
            *count = 0;
            peer.post(CONTROL, Signal::Room { of: to, room });
        }
        true
    }

    /// Tells every node of the window for this process's name, which they may know as unbounded from
    /// before it had that name or that bound.
    pub(crate) fn announce_name(&self) {
        if !self.held.is_gated() || self.room() == Room::Unbounded {
            return;
        }
        let Some(name) = self.ties().and_then(|ties| ties.peek()?.name) else { return };
        for peer in self.core().peers.all().iter().filter(|it| it.is_up() && !it.is_erlang()) {
            self.announce(peer, Target::Name(name), true);
        }
    }

    /// Tells the nodes that have a window that the bound has changed.
    pub(crate) fn restate_windows(&self) {
        self.announce_name();
        let Some(mut ties) = self.ties().filter(|ties| ties.peek().is_some()) else { return };
        let (windows, room) = (&mut ties.get().windows, self.room());
        tell(windows, room);
        if room == Room::Unbounded {
            windows.clear();
        }
    }
}

pub(crate) fn tell(windows: &Announced, room: Room) {
    for (&(_, of), Announcement { peer, .. }) in windows {
        peer.post(CONTROL, Signal::Room { of, room });
    }
}

impl Peer {
    /// Delivers a message that came addressed as `to`. `call` is the call that it is the request of.
    #[inline]
    pub(super) fn take_message(
        self: &Arc<Self>,
        process: &Arc<Pcb>,
        to: Target,
        payload: Payload,
        call: Option<Ref>,
    ) {
        let exempt = payload.passes_bound;
        let message = Encoded::from_peer(self, payload, call);
        let mut bounded = false;
        let entered = process.enter(message.into_message(), || match (exempt, self.is_erlang()) {
            (true, _) => Entry::Exempt,
            (false, true) => Entry::Unpaced,
            (false, false) => {
                bounded = true;
                Entry::Committed
            }
        });
        match entered.map_err(|kept_out| *kept_out) {
            Err(KeptOut::Refused(message, SendFailure::Full)) => turn_down(message, Refusal::Full),
            Err(KeptOut::Refused(message, _)) => turn_down(message, Refusal::NoProcess),
            _ if bounded => _ = process.announce(self, to, false),
            _ => {}
        }
    }

    pub(super) fn take_knock(self: &Arc<Self>, to: Target) {
        let peer = Arc::clone(self);
        let answer = move |room| peer.post(CONTROL, Signal::Room { of: to, room });
        match self.core().find(to).filter(|process| process.announce(self, to, true)) {
            Some(process) if process.room() == Room::Unbounded => {}
            Some(process) => {
                let grant = Box::new(move |credit| answer(Room::Credit(credit)));
                process.let_go(process.inbox.knock(grant, &process.held));
            }
            None => answer(Room::Unbounded),
        }
    }

    pub(super) fn take_preview(self: &Arc<Self>, to: Target, ticket: u64, bytes: Vec<u8>) {
        let Some(process) = self.core().find(to) else { return };
        let peer = Arc::clone(self);
        let accept =
            move || peer.post(CONTROL, Signal::Room { of: to, room: Room::Ticket(ticket) });
        process.inbox.preview(Preview { bytes, accept: Box::new(accept) });
    }
}
