//! A bounded mailbox as its process sees it: who gets in, and what follows when one doesn't.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Context;

use super::bound::{Bound, Overflow};
use super::form::Encoded;
use super::gate::{Admitted, Bell, Entry, Ticket};
use super::inbox::{Queued, Sleepers, Stopped};
use super::list::{Message, Queue};
use crate::process::Pcb;
use crate::remote::signal::Refusal;
use crate::scheduler::{reductions, slice};
use crate::trap::{Step, Trap};
use crate::{Reason, SendFailure};

/// Why a message is not in the mailbox that it was sent to.
pub(crate) enum KeptOut {
    Waiting(AwaitTurn),
    Refused(Message, SendFailure),
}

impl Pcb {
    /// Delivers a message that the bound applies to. `entry` is asked only if there is a bound.
    #[inline]
    pub(crate) fn enter(
        self: &Arc<Self>,
        message: Message,
        entry: impl FnOnce() -> Entry,
    ) -> Result<(), Box<KeptOut>> {
        match self.inbox.push(message, &self.held, entry) {
            Ok(queued) => {
                self.queued(queued);
                Ok(())
            }
            Err(stopped) => self.keep_out(stopped),
        }
    }

    #[cold]
    #[expect(clippy::boxed_local, reason = "the hot path passes a word")]
    fn keep_out(self: &Arc<Self>, stopped: Box<Stopped>) -> Result<(), Box<KeptOut>> {
        let full = |message| KeptOut::Refused(message, SendFailure::Full);
        Err(Box::new(match *stopped {
            Stopped::Deposited(backlog) => {
                self.queued(Queued { backlog, wake: Sleepers::default() });
                return Ok(());
            }
            Stopped::Waiting(ticket) => {
                self.core().counters.mailbox_traps.fetch_add(1, Relaxed);
                KeptOut::Waiting(AwaitTurn { receiver: Arc::clone(self), ticket })
            }
            Stopped::Full(message) => full(message),
            Stopped::Dropped(message) => {
                self.count_drop();
                full(message)
            }
            Stopped::Overflow(message) => {
                self.kill_for_overflow();
                full(message)
            }
            stopped => KeptOut::Refused(self.give_back(stopped), SendFailure::NoProcess),
        }))
    }

    fn count_drop(&self) {
        self.inbox.count_drop();
        self.core().counters.mailbox_dropped.fetch_add(1, Relaxed);
    }

    #[cold]
    fn kill_for_overflow(self: &Arc<Self>) {
        if !self.is_exiting() {
            tracing::error!(
                pid = %self.pid(), function = %self.origin, messages = self.inbox.size(&self.held).0,
                "killed a process whose mailbox overflowed"
            );
        }
        self.kill(Reason::MAILBOX_OVERFLOW);
    }

    pub(crate) fn set_bound(self: &Arc<Self>, bound: Option<Bound>) {
        self.let_go(self.inbox.set_bound(bound, &self.held));
        self.restate_windows();
    }

    /// Publishes the length of the private queue after messages have left it.
    #[inline]
    pub(crate) fn make_room(self: &Arc<Self>, queue: &Queue) {
        self.held.update(queue);
        if self.held.is_gated() {
            self.fill_room();
        }
    }

    #[inline(never)]
    fn fill_room(self: &Arc<Self>) {
        self.let_go(self.inbox.admit(&self.held));
    }

    /// Keeps a receive that is about to wait from waiting for a sender that waits for it.
    #[inline(never)]
    pub(crate) fn admit_one(self: &Arc<Self>) {
        self.let_go(self.inbox.admit_one(&self.held));
    }

    /// Tells those who have left the line.
    pub(crate) fn let_go(self: &Arc<Self>, admitted: Admitted) {
        for Bell { waker, is_task } in admitted.bells {
            if is_task { slice::defer(|| waker.wake()) } else { waker.wake() }
        }
        admitted.grants.into_iter().for_each(|(grant, credit)| grant(credit));
        if let Some(sleepers) = admitted.sleepers {
            self.wake_sleepers(sleepers);
            self.enforce_memory_limit();
        }
        if admitted.overflowed {
            self.kill_for_overflow();
        }
    }

    /// Shows the owner what has come to wait at the bound, and lets in what it finds urgent. Unless
    /// senders wait, the rest now meets the fate that it was spared on arrival.
    pub(crate) fn review(self: &Arc<Self>, mut is_urgent: impl FnMut(Candidate<'_>) -> bool) {
        let (tickets, previews) = self.inbox.unreviewed();
        reductions::spend(tickets.len() + previews.len());
        for ticket in tickets {
            let urgent = ticket.parcel.lock().as_ref().is_some_and(|message| {
                let bytes = message.peek().map(Encoded::bytes);
                is_urgent(bytes.map_or(Candidate::Moved(message), Candidate::Bytes))
            });
            match self.inbox.bound().map(|bound| bound.overflow()) {
                _ if urgent => self.let_go(self.inbox.prefer(&ticket, &self.held)),
                Some(Overflow::Drop) => {
                    self.count_drop();
                    self.inbox
                        .withdraw(&ticket)
                        .into_iter()
                        .for_each(|m| turn_down(m, Refusal::Full));
                }
                Some(Overflow::Kill) => self.kill_for_overflow(),
                Some(Overflow::Wait) | None => {}
            }
        }
        for preview in previews {
            if is_urgent(Candidate::Bytes(&preview.bytes)) {
                (preview.accept)();
            }
        }
    }
}

/// A message under review.
pub(crate) enum Candidate<'a> {
    Moved(&'a Message),
    Bytes(&'a [u8]),
}

/// Drops a committed message, and tells a caller on another node why.
pub(crate) fn turn_down(mut message: Message, why: Refusal) {
    if let Some(encoded) = message.take::<Encoded>() {
        encoded.refuse(why);
    }
}

/// Waits until a message has left the line in front of a mailbox, one way or the other.
pub(crate) struct AwaitTurn {
    receiver: Arc<Pcb>,
    ticket: Ticket,
}

impl AwaitTurn {
    /// Takes the message back, unless it has been committed.
    pub(crate) fn withdraw(&self) -> Option<Message> {
        self.receiver.inbox.withdraw(&self.ticket)
    }
}

impl Trap for &AwaitTurn {
    type Output = ();

    fn name(&self) -> &'static &'static str {
        &"mailbox"
    }

    fn resume(&mut self, cx: &mut Context<'_>) -> Step<()> {
        let bell = Bell { waker: cx.waker().clone(), is_task: !slice::is_active() };
        if self.receiver.inbox.wait(&self.ticket, bell) { Step::Park } else { Step::Done(()) }
    }
}
