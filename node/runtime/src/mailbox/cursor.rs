//! Selective receive, for Rust and for bytecode: peek, then take or skip.
//!
//! A cursor holds only the number of the first message that it has not tried. So dropping it loses
//! nothing, a new arrival doesn't rescan the old ones, and several cursors can share a mailbox. A
//! [`Peeked`] message is out of the queue, so no other reader can change or free it.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::task::Waker;

use trapline_term::Term;

use super::{Cell, FIRST_NUMBER, Fetched, MailboxRef, Message, Owner, Peeked, Queue, Sleeper};
use crate::base::sync::MutexGuard;
use crate::scheduler::{Flag, Wait, reductions, slice};

/// How far a receive has come.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct Cursor {
    /// The number of the first message not tried.
    pub next: u64,
    /// The same among the priority messages while `next` is among the ordinary ones, and the reverse.
    other: u64,
}

/// What a peek does when it runs out of messages.
pub enum AtEnd<'a> {
    /// The next message wakes the process. If it `stretches` the bound, one sender gets past that.
    Park { stretches: bool },
    /// The same for a waker that is not the process's own, which is parked under `key`.
    ParkWaker { stretches: bool, waker: &'a Waker, key: &'a mut Option<NonZeroU32> },
    /// It gives up, and tries no message from this number on.
    StopAt(u64),
}

/// Why a peek has no message.
// A byte would overlay part of a message in a result, which would then be copied in odd pieces.
#[repr(usize)]
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Missed {
    /// It has tried all that it was to try, and has parked if it was to.
    NoMatch,
    /// It was told to give way.
    Preempted,
    /// The process is exiting.
    Exiting,
}

/// One receive's view of the messages.
pub trait Scan<M> {
    /// Whether to take the message. The slot is full, and must be left so.
    fn accepts(&mut self, slot: &mut Option<M>) -> bool;

    /// Converts a message that is not an `M`.
    fn read(&mut self, message: &mut Cell) -> Read<M>;

    /// Asked before each message is tried.
    fn may_go_on(&mut self) -> bool;
}

/// What a message of another type has turned out to be.
pub enum Read<M> {
    /// This, which takes the message's place.
    Value(M),
    /// A copy, which leaves the message as it is. The function drops the copy if it isn't taken.
    Copy(M, Box<dyn FnOnce(M)>),
    /// Another form, which takes the message's place and is read in turn.
    Became(Message),
    /// Something for another reader.
    Foreign,
    /// Nothing. It has been counted and logged.
    Unreadable,
}

/// What a peek gives. The queue stays locked until the caller has taken or put back the message.
pub(crate) type Found<'a, P, M> = Result<(Peeked<M>, LockedQueue<'a, P>), Missed>;

/// A mailbox's private queue, locked.
pub struct LockedQueue<'a, P> {
    mailbox: MailboxRef<'a, P>,
    queue: MutexGuard<'a, Queue>,
}

impl<'a, P: Owner> MailboxRef<'a, P> {
    #[inline]
    pub fn lock(&self) -> LockedQueue<'a, P> {
        LockedQueue { mailbox: MailboxRef(self.0), queue: self.0.queue().lock() }
    }
}

impl Cursor {
    /// Moves to the first message that `scan` accepts, and gives it with the queue still locked.
    #[inline(always)]
    pub fn peek<'a, P: Owner, M: Send + 'static>(
        &mut self,
        owner: &'a Arc<P>,
        mut at_end: AtEnd<'_>,
        scan: &mut impl Scan<M>,
    ) -> Found<'a, P, M> {
        let (header, counts) = (owner.header(), owner.counts());
        // An empty mailbox needs no lock, since the scheduler looks again as it parks the process.
        if matches!(at_end, AtEnd::Park { .. })
            && counts.seems_idle()
            && !counts.has_had_priority()
            && !header.has(Flag::Exiting)
            && slice::expect_mail_for(header)
        {
            slice::note(Wait::MESSAGE);
            return Err(Missed::NoMatch);
        }
        let mut locked = MailboxRef(owner).lock();
        locked.queue.seek(self.next);
        loop {
            if header.has(Flag::Exiting) {
                return Err(Missed::Exiting);
            }
            if counts.has_had_priority() {
                *self = self.turn_to_priority(MailboxRef(owner), &mut locked.queue);
            }
            let Some(cell) = locked.queue.current() else {
                locked.refill(&mut at_end)?;
                continue;
            };
            let number = cell.stamp().number;
            if matches!(at_end, AtEnd::StopAt(end) if number >= end) {
                return Err(Missed::NoMatch);
            }
            if !scan.may_go_on() {
                return Err(Missed::Preempted);
            }
            self.next = number;
            counts.count_scans(1);
            let tried = locked.queue.peek(|slot| scan.accepts(slot));
            if let Some(peeked) =
                tried.unwrap_or_else(|| MailboxRef(owner).convert(&mut locked.queue, scan))
            {
                return Ok((peeked, locked));
            }
            self.next = number + 1;
            // An unreadable message has left the queue, and the next is current already.
            if locked.queue.current().is_some_and(|cell| cell.stamp().number == number) {
                locked.queue.advance();
            }
        }
    }

    /// Turns to the first priority message that has not been tried, or else back to the ordinary ones.
    #[cold]
    fn turn_to_priority<P: Owner>(self, mailbox: MailboxRef<P>, queue: &mut Queue) -> Self {
        let arrived = mailbox.0.inbox().fetch_priority(queue, mailbox.0.counts());
        let priority = self.next.min(self.other);
        let ordinary = self.next.max(self.other).max(FIRST_NUMBER);
        if priority < arrived {
            queue.seek(priority);
            if queue.current().is_some_and(|cell| cell.stamp().number < FIRST_NUMBER) {
                return Self { next: priority, other: ordinary };
            }
        }
        queue.seek(ordinary);
        Self { next: ordinary, other: arrived }
    }
}

impl<P: Owner> LockedQueue<'_, P> {
    /// Takes a message out of the mailbox for good.
    #[inline(always)]
    pub fn take<M: Send + 'static>(mut self, peeked: Peeked<M>) -> M {
        self.queue.stop_counting(peeked.stamp().size);
        self.mailbox.make_room(&self.queue);
        drop(self);
        peeked.into_value()
    }

    /// Returns a message to its place, where the cursor that peeked it still is.
    #[inline]
    pub fn put_back<M: Send + 'static>(&mut self, peeked: Peeked<M>) {
        self.queue.stop_counting(peeked.stamp().size);
        self.queue.seek(peeked.stamp().number);
        self.queue.insert(peeked.into_message());
    }

    /// Moves `cursor` past the message that it is at, and then past some of those behind it that
    /// are `unwanted`, for a reduction each.
    #[inline]
    pub fn skip<M: 'static>(&mut self, cursor: &mut Cursor, unwanted: impl FnMut(&M) -> bool) {
        /// Few enough that a slice hardly passes its budget.
        const AT_ONCE: usize = 256;

        cursor.next += 1;
        self.queue.seek(cursor.next);
        // Only a peek may turn from the priority messages to the ordinary ones.
        let most = if cursor.next < FIRST_NUMBER { 0 } else { AT_ONCE };
        let (skipped, last) = self.queue.advance_while(most, unwanted);
        cursor.next = last.map_or(cursor.next, |number| number + 1);
        self.mailbox.0.counts().count_scans(skipped);
        reductions::spend(skipped);
    }

    /// Drops the message that `cursor` is at, if nobody else has taken it.
    #[cold]
    pub fn discard(&mut self, cursor: Cursor) {
        self.queue.seek(cursor.next);
        if self.queue.current().is_some_and(|cell| cell.stamp().number == cursor.next) {
            self.queue.unlink();
        }
        self.mailbox.make_room(&self.queue);
    }

    /// Fetches what has arrived. If nothing has, this does what `at_end` says.
    #[inline(always)]
    fn refill(&mut self, at_end: &mut AtEnd<'_>) -> Result<(), Missed> {
        let owner = self.mailbox.0;
        let (stretches, sleeper) = match at_end {
            AtEnd::Park { stretches } => (*stretches, Some(Sleeper::Owner)),
            AtEnd::ParkWaker { stretches, waker, key } => {
                (*stretches, Some(Sleeper::Other(waker, key)))
            }
            AtEnd::StopAt(_) => (false, None),
        };
        // Otherwise a receive could wait for a sender that waits for the receive.
        if stretches && owner.counts().is_bounded() {
            MailboxRef(owner).admit_one();
        }
        let parks = sleeper.is_some();
        match owner.inbox().fetch(&mut self.queue, owner.counts(), sleeper) {
            Fetched::More => Ok(()),
            Fetched::Closed => Err(Missed::Exiting),
            Fetched::Nothing => {
                parks.then(|| slice::note(Wait::MESSAGE));
                Err(Missed::NoMatch)
            }
        }
    }
}

impl<P: Owner> MailboxRef<'_, P> {
    #[inline(never)]
    fn admit_one(self) {
        self.release(self.0.inbox().admit_one(self.0.counts()));
    }

    /// Tries the current message, which is not an `M`. If it stays, it stays converted.
    #[inline(never)]
    fn convert<M: Send + 'static>(
        self,
        queue: &mut Queue,
        scan: &mut impl Scan<M>,
    ) -> Option<Peeked<M>> {
        // Out of the queue, so that a panic in a user's code leaves no emptied cell there.
        let mut original = queue.unlink()?;
        let (mut converted, is_accepted) = match scan.read(&mut original) {
            Read::Became(message) => (message, false),
            Read::Value(value) => (Message::moved(value), false),
            Read::Copy(copy, drop_copy) => {
                let mut slot = Some(copy);
                if !scan.accepts(&mut slot) {
                    queue.insert(original);
                    drop_copy(slot?);
                    return None;
                }
                (Message::moved(slot?), true)
            }
            Read::Foreign => {
                queue.insert(original);
                return None;
            }
            Read::Unreadable => {
                self.make_room(queue);
                return None;
            }
        };
        // A decoded term may take more memory than its bytes did.
        let of_term = converted.get::<Term>().map(|_| converted.stamp().size);
        let size = original.stamp().size.max(of_term.unwrap_or(0));
        *converted.stamp_mut() = original.stamp();
        converted.stamp_mut().size = size;
        queue.insert(converted);
        if size > original.stamp().size {
            self.0.counts().update(queue);
            self.enforce_memory_limit();
        }
        queue
            .peek(|slot| is_accepted || scan.accepts(slot))
            .unwrap_or_else(|| self.convert(queue, scan))
    }
}
