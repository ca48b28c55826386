//! Mailboxes.
//!
//! ```text
//!           push           fetch                  peek
//! senders ───────▶ inbox ────────▶ private queue ──────▶ take, or skip
//!                                   tried ▲ untried
//!                                       cursor
//! ```
//!
//! Senders append to the [`inbox`]. The owner splices that onto its private queue when it runs out,
//! and reads the queue with a [`cursor`]. At a bound, senders stand in a [`wait_queue`]. Those
//! parts only change state under their locks; this file does the waking and killing that follows.

mod cursor;
mod inbox;
mod list;
mod wait_queue;

pub use self::{cursor::*, list::*};
pub(crate) use self::{inbox::*, wait_queue::*};

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use trapline_types::{Bound, Overflow};

use crate::base::sync::Mutex;
use crate::scheduler::{Runnable, Task, reductions};

/// A sender pays a reduction for this many messages in the receiver's backlog, up to a cap. So the
/// further a receiver falls behind, the shorter its senders' slices are.
const BACKLOG_PER_REDUCTION: usize = 8;
const MOST_FOR_BACKLOG: usize = 200;

/// What a mailbox needs of its process, which lays the three parts out on separate cache lines.
pub trait Owner: Task {
    fn inbox(&self) -> &Inbox<Runnable<Self>>;
    /// A receive holds this while it runs the process's filter and decoder, so no sender takes it.
    fn queue(&self) -> &Mutex<Queue>;
    fn counts(&self) -> &Counts;
    fn reached(self: &Arc<Self>, limit: Limit);
}

/// What a mailbox has run into.
pub enum Limit {
    /// The bound has dropped a message.
    Dropped,
    /// The bound, or its hard cap, ends the process.
    Length,
    /// The memory limit does.
    Memory,
}

/// The failure is boxed, so that a success passes in a register.
pub(crate) type Delivery = Result<(), Box<KeptOut>>;

/// Why a message is not in the mailbox that it was sent to.
pub(crate) enum KeptOut {
    /// It is in the wait queue, and its sender is to trap.
    Waiting(Ticket),
    /// The bound has turned it away.
    Full(Message),
    /// The process is exiting, or the alias has ended.
    Gone(Message),
}

/// Messages that the owner has taken out and that still count as in the mailbox, by their numbers.
/// A timer or a monitor can still withdraw them.
pub type SetAside = parking_lot::Mutex<BTreeMap<u64, Message>>;

/// The mailbox of a process.
pub struct MailboxRef<'a, P>(pub(crate) &'a Arc<P>);

impl<P: Owner> MailboxRef<'_, P> {
    /// Appends a message and wakes the process. `entry` is asked only if there is a bound.
    #[inline(always)]
    pub(crate) fn push(&self, message: Message, entry: impl FnOnce() -> Entry) -> Delivery {
        self.follow_up(self.0.inbox().push(message, self.0.counts(), entry))
    }

    /// Appends a message past any bound while `lock` is held, and then wakes the process.
    #[inline(always)]
    pub(crate) fn push_under<L>(&self, lock: L, message: Message, has_priority: bool) -> Delivery {
        let pushed = match has_priority {
            true => self.0.inbox().push_priority(message, self.0.counts()),
            false => self.0.inbox().push(message, self.0.counts(), || Entry::Exempt),
        };
        drop(lock);
        self.follow_up(pushed)
    }

    /// Appends a message past any bound, and returns whether the process was there to take it.
    pub fn force(&self, message: Message) -> bool {
        self.push(message, || Entry::Exempt).is_ok()
    }

    #[inline(always)]
    fn follow_up(&self, pushed: Pushed<Runnable<P>>) -> Delivery {
        let (backlog, sleepers) = match pushed {
            Ok(queued) => queued,
            Err(stopped) => return self.keep_out(stopped),
        };
        charge_for(backlog);
        self.wake(sleepers);
        Ok(())
    }

    #[cold]
    #[expect(clippy::boxed_local, reason = "the hot path passes a word")]
    fn keep_out(&self, stopped: Box<Stopped>) -> Delivery {
        let (kept_out, limit) = match *stopped {
            Stopped::UnderReview { backlog } => {
                charge_for(backlog);
                return Ok(());
            }
            Stopped::Waiting(ticket) => (KeptOut::Waiting(ticket), None),
            Stopped::Closed(message) => (KeptOut::Gone(message), None),
            Stopped::OverMemory(message) => (KeptOut::Gone(message), Some(Limit::Memory)),
            Stopped::Full(message) => (KeptOut::Full(message), None),
            Stopped::Dropped(message) => (KeptOut::Full(message), Some(Limit::Dropped)),
            Stopped::Overflow(message) => (KeptOut::Full(message), Some(Limit::Length)),
        };
        limit.into_iter().for_each(|limit| self.0.reached(limit));
        Err(Box::new(kept_out))
    }

    #[inline(always)]
    fn wake(&self, Sleepers { owner, others }: Sleepers<Runnable<P>>) {
        if let Some(owner) = owner {
            self.0.schedulers().enqueue(owner);
        }
        others.wake();
    }

    /// Tells those who have left the wait queue.
    pub(crate) fn release(&self, admitted: Admitted<Runnable<P>>) {
        admitted.senders.into_iter().for_each(|sender| sender.wake());
        admitted.grants.into_iter().for_each(|(grant, credit)| grant(credit));
        if let Some(sleepers) = admitted.sleepers {
            self.wake(sleepers);
            self.enforce_memory_limit();
        }
        if admitted.overflowed {
            self.0.reached(Limit::Length);
        }
    }

    /// Publishes the private queue's length after messages have left it, and lets senders in.
    #[inline]
    fn make_room(&self, queue: &Queue) {
        self.0.counts().update(queue);
        if self.0.counts().is_bounded() {
            MailboxRef(self.0).fill_room();
        }
    }

    #[inline(never)]
    fn fill_room(self) {
        self.release(self.0.inbox().admit(self.0.counts()));
    }

    fn enforce_memory_limit(&self) {
        if self.0.inbox().lock().exceeds_limit(self.0.counts(), 0) {
            self.0.reached(Limit::Memory);
        }
    }

    /// Has the process killed if its messages ever take more than `bytes`.
    pub fn set_memory_limit(&self, bytes: Option<u64>) {
        self.0.inbox().lock().extras().memory_limit = bytes;
        self.enforce_memory_limit();
    }

    pub fn memory_limit(&self) -> Option<u64> {
        self.0.inbox().look(|extras| extras.memory_limit)
    }

    pub(crate) fn set_bound(&self, bound: Option<Bound>) {
        self.release(self.0.inbox().set_bound(bound, self.0.counts()));
    }

    pub fn bound(&self) -> Option<Bound> {
        self.0.inbox().look(|extras| extras.wait_queue.as_ref().map(|queue| queue.bound))
    }

    /// The count and the bytes of the messages.
    pub fn size(&self) -> (usize, usize) {
        let inner = self.0.inbox().lock();
        (inner.len(self.0.counts()), inner.bytes(self.0.counts()))
    }

    pub fn next_number(&self) -> u64 {
        self.0.inbox().lock().next_number()
    }

    /// A number above those of the messages that are here now, which a cursor finds at no cost.
    pub fn mark(&self) -> u64 {
        let mut queue = self.0.queue().lock();
        let _ = self.0.inbox().fetch(&mut queue, self.0.counts(), None);
        queue.mark_end()
    }

    /// Shows the owner what has come to wait at the bound, and lets in what it finds urgent. Unless
    /// senders wait, the rest now meets the bound's policy. Returns the messages that this drops.
    #[inline]
    pub fn review(&self, mut is_urgent: impl FnMut(&Cell) -> bool) -> Vec<Message> {
        let (inbox, mut dropped) = (self.0.inbox(), Vec::new());
        let (tickets, previews) =
            if self.0.counts().is_bounded() { inbox.unreviewed() } else { return dropped };
        reductions::spend(tickets.len() + previews.len());
        for ticket in tickets {
            let urgent = ticket.message.lock().as_deref().is_some_and(&mut is_urgent);
            match self.bound().map(|bound| bound.overflow()) {
                _ if urgent => self.release(inbox.prefer(&ticket, self.0.counts())),
                Some(Overflow::Drop) => {
                    self.0.reached(Limit::Dropped);
                    dropped.extend(inbox.leave(&ticket));
                }
                Some(Overflow::Kill) => self.0.reached(Limit::Length),
                _ => {}
            }
        }
        previews.into_iter().filter(|it| is_urgent(&it.message)).for_each(|it| (it.accept)());
        dropped
    }

    /// Lets timers and monitors find what the owner sets aside there.
    pub fn share_set_aside(&self, set_aside: &Arc<SetAside>) {
        self.0.inbox().lock().extras().set_aside = Arc::downgrade(set_aside);
    }

    /// Stops counting a message of `size` bytes that was set aside.
    pub fn stop_counting(&self, size: u32) {
        let mut queue = self.0.queue().lock();
        queue.stop_counting(size);
        self.make_room(&queue);
    }

    /// Removes the `wanted` messages that have one of `numbers`, and returns whether there were any.
    pub fn withdraw(&self, numbers: Range<u64>, mut wanted: impl FnMut(Stamp) -> bool) -> bool {
        let (mut queue, mut found) = (self.0.queue().lock(), Vec::new());
        let _ = self.0.inbox().fetch(&mut queue, self.0.counts(), None);
        self.0.inbox().fetch_priority(&mut queue, self.0.counts());
        queue.seek(numbers.start);
        while let Some(stamp) = queue.current().map(|cell| cell.stamp())
            && stamp.number < numbers.end
        {
            reductions::spend(1);
            if wanted(stamp) { found.extend(queue.unlink()) } else { queue.advance() }
        }
        self.make_room(&queue);
        drop(queue);
        // The fetch may have emptied the inbox behind the back of an owner that is about to park.
        if !self.0.header().is_current() {
            self.wake_owner();
        }
        found.extend(self.withdraw_set_aside(numbers, |cell| wanted(cell.stamp())));
        !found.is_empty()
    }

    /// Removes the `wanted` among the messages that are set aside, and gives them in order.
    pub fn withdraw_set_aside(
        &self,
        numbers: Range<u64>,
        mut wanted: impl FnMut(&Cell) -> bool,
    ) -> Vec<Message> {
        let Some(aside) = self.0.inbox().look(|extras| extras.set_aside.upgrade()) else {
            return Vec::new();
        };
        let wanted = |_: &u64, message: &mut Message| {
            reductions::spend(1);
            wanted(message)
        };
        let found: Vec<_> = aside.lock().extract_if(numbers, wanted).map(|it| it.1).collect();
        found.iter().for_each(|message| self.stop_counting(message.stamp().size));
        found
    }

    /// Wakes the owner, whatever it waits for. Returns whether it was parked.
    #[inline]
    pub fn wake_owner(&self) -> bool {
        let owner = self.0.inbox().lock().wake(self.0.counts());
        owner.map(|owner| self.0.schedulers().enqueue(owner)).is_some()
    }

    /// Takes the messages of a process that is exiting, which can no longer receive them.
    pub fn salvage(&self) -> Vec<Message> {
        let mut queue = self.0.queue().lock();
        queue.splice(&mut self.0.inbox().lock().list);
        queue.seek(0);
        std::iter::from_fn(|| queue.unlink()).collect()
    }

    /// Closes the mailbox and drops all that is in it.
    pub(crate) fn clear(&self) {
        let drained = self.0.inbox().drain();
        let mut locked = self.0.queue().lock();
        if drained.is_none() && locked.list().len() == 0 {
            return;
        }
        let queue = std::mem::take(&mut *locked);
        drop(locked);
        let (arrivals, sleepers, waiting) = drained.unwrap_or_default();
        sleepers.wake();
        waiting.into_iter().for_each(|waiting| self.release(waiting));
        drop((queue, arrivals));
    }
}

#[inline]
fn charge_for(backlog: usize) {
    reductions::spend((backlog / BACKLOG_PER_REDUCTION).min(MOST_FOR_BACKLOG));
}
