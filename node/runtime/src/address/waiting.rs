//! A message that is not committed yet, because its sender has trapped.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use trapline_term::Ref;

use super::duty;
use crate::mailbox::admission::AwaitTurn;
use crate::mailbox::form::Encoded;
use crate::mailbox::list::Message;
use crate::remote::connect::AwaitRoom;
use crate::remote::lane::current_lane;
use crate::remote::signal::{Payload, Target};
use crate::remote::window::Seat;
use crate::remote::{Loss, Peer};
use crate::trap::{self, Trap, Trapping};

pub(super) enum Waiting<M> {
    Here(Deposit<M>),
    Remote(Departure),
}

/// What a sender keeps of a message that it hands to a mailbox on this node.
pub(super) enum Kept<M> {
    /// The message itself was moved.
    Nothing,
    /// It was encoded. This is the original, and the calls whose replies are in it.
    Original(M, Vec<Ref>),
}

impl<M> Kept<M> {
    /// The mailbox has the message.
    #[inline]
    pub(super) fn commit(self) {
        if let Self::Original(original, calls) = self {
            duty::discard(original, calls);
        }
    }

    /// The mailbox has not taken `returned`, so the original is all there is again.
    fn recover(self, returned: &mut Message) -> Option<M> {
        let Self::Original(original, _) = self else { return None };
        returned.take().into_iter().for_each(Encoded::cancel);
        Some(original)
    }
}

impl<M: 'static> Kept<M> {
    pub(super) fn take_back(self, mut returned: Message) -> Option<M> {
        self.recover(&mut returned).or_else(|| returned.take())
    }
}

/// A message in the line of a mailbox on this node. Dropping this withdraws it.
pub(super) struct Deposit<M> {
    pub(super) turn: AwaitTurn,
    pub(super) kept: Kept<M>,
}

impl<M: 'static> Deposit<M> {
    pub(super) fn poll(&self, cx: &mut Context<'_>) -> Poll<()> {
        (&self.turn).drive(cx)
    }

    /// Returns the message, unless it has been committed.
    pub(super) fn end(mut self) -> Option<M> {
        let returned = self.turn.withdraw()?;
        std::mem::replace(&mut self.kept, Kept::Nothing).take_back(returned)
    }
}

impl<M> Drop for Deposit<M> {
    fn drop(&mut self) {
        trap::leave();
        let kept = std::mem::replace(&mut self.kept, Kept::Nothing);
        match self.turn.withdraw() {
            Some(mut returned) => drop(kept.recover(&mut returned)),
            None => kept.commit(),
        }
    }
}

/// A message for another node. It waits for its mailbox's window first, so that it holds no place
/// in the connection's buffer meanwhile.
pub(super) struct Departure {
    pub(super) seat: Option<Seat>,
    pub(super) room: Trapping<AwaitRoom>,
    pub(super) to: Target,
    pub(super) payload: Payload,
}

impl Departure {
    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<Arc<Peer>, Loss>> {
        loop {
            if let Some(seat) = self.seat.as_mut().filter(|seat| !seat.is_cleared()) {
                ready!(seat.wait(&self.payload).drive(cx));
            }
            let peer = ready!(Pin::new(&mut self.room).poll(cx))?;
            // The connection may have come up meanwhile, or the window been announced.
            if self.seat.is_none() && !self.payload.passes_bound {
                self.seat = peer.seat(self.to, true);
            }
            if self.seat.as_ref().is_none_or(Seat::is_cleared) {
                return Poll::Ready(Ok(peer));
            }
            self.room = AwaitRoom::new(peer, current_lane(), self.payload.size()).run();
        }
    }
}
