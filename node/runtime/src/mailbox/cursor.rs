//! Selective receive, for Rust and for bytecode: peek, then take or skip.
//!
//! A cursor holds only the number of the first message that it has not tried. So dropping it loses
//! nothing, a new arrival doesn't rescan the old ones, and several cursors can share a mailbox. A
//! [`Peeked`] message is out of the queue, so no other reader can change or free it.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::task::Waker;

use sync_wrapper::SyncWrapper;

use super::{Cell, FIRST_NUMBER, Fetched, MailboxRef, Message, Owner, Queue, Sleeper, Stamp};
use crate::base::sync::MutexGuard;
use crate::scheduler::{Flag, Wait, reductions, slice};

/// How far a receive has come.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct Cursor {
    /// The number of the first message not tried.
    pub next: u64,
    /// Where to go on after the priority messages, or 0 until this receive has turned to those.
    resume_at: u64,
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

/// A message that a receive is matching. It still counts as in the mailbox.
#[must_use = "the message is lost unless it is taken or put back"]
pub struct Peeked<M> {
    pub value: M,
    /// The allocation that it came in, with its place in the order.
    shell: SyncWrapper<Message>,
}

impl<M> Peeked<M> {
    /// Keeps the message outside the queue. It counts until [`MailboxRef::stop_counting`].
    pub fn set_aside(self) -> (M, Stamp) {
        (self.value, self.shell.into_inner().stamp())
    }
}

/// What a peek gives. The queue stays locked until the caller has taken or put back the message.
pub(crate) type Found<'a, P, M> = Result<(Peeked<M>, LockedQueue<'a, P>), Missed>;

/// A mailbox's private queue, locked.
pub struct LockedQueue<'a, P> {
    mailbox: MailboxRef<'a, P>,
    queue: MutexGuard<'a, Queue>,
}

impl<'a, P: Owner> MailboxRef<'a, P> {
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
                self.turn_to_priority(&mut locked);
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
            let value = match cell.slot::<M>() {
                Some(slot) => {
                    counts.count_scans(1);
                    scan.accepts(slot).then(|| slot.take()).flatten()
                }
                None => locked.convert(scan),
            };
            if let Some(value) = value
                && let Some(shell) = locked.queue.unlink()
            {
                locked.queue.keep_counting(shell.stamp().size);
                return Ok((Peeked { value, shell: SyncWrapper::new(shell) }, locked));
            }
            self.next = number + 1;
            // An unreadable message has left the queue, and the next is current already.
            if locked.queue.current().is_some_and(|cell| cell.stamp().number == number) {
                locked.queue.advance();
            }
        }
    }

    /// A priority message goes before every cursor. So a receive tries those messages at its start
    /// and whenever one has come, and then goes on from where it was.
    #[cold]
    fn turn_to_priority<P: Owner>(&mut self, LockedQueue { mailbox, queue }: &mut LockedQueue<P>) {
        if mailbox.0.inbox().fetch_priority(queue, mailbox.0.counts()) || self.resume_at == 0 {
            self.resume_at = self.resume_at.max(self.next).max(FIRST_NUMBER);
            self.next = 0;
        }
        queue.seek(self.next);
        if queue.current().is_none_or(|cell| cell.stamp().number >= FIRST_NUMBER) {
            self.next = self.next.max(self.resume_at);
            queue.seek(self.next);
        }
    }
}

impl<P: Owner> LockedQueue<'_, P> {
    /// Takes a message out of the mailbox for good.
    pub fn take<M>(&mut self, peeked: Peeked<M>) -> M {
        self.queue.stop_counting(peeked.shell.into_inner().stamp().size);
        self.mailbox.make_room(&self.queue);
        peeked.value
    }

    /// Returns a message to its place, where the cursor that peeked it still is.
    pub fn put_back<M: Send + 'static>(&mut self, Peeked { value, shell }: Peeked<M>) {
        let mut shell = shell.into_inner();
        let stamp = shell.stamp();
        self.queue.stop_counting(stamp.size);
        self.queue.seek(stamp.number);
        match shell.slot::<M>() {
            Some(slot) => {
                *slot = Some(value);
                self.queue.insert(shell);
            }
            None => self.insert_converted(Message::moved(value), stamp),
        }
    }

    /// Moves `cursor` past the message that it is at, and then past some of those behind it that
    /// are `unwanted`, for a reduction each.
    pub fn skip<M: 'static>(&mut self, cursor: &mut Cursor, unwanted: impl FnMut(&M) -> bool) {
        /// Few enough that a slice hardly passes its budget.
        const AT_ONCE: usize = 256;

        cursor.next += 1;
        self.queue.seek(cursor.next);
        let (skipped, last) = self.queue.advance_while(AT_ONCE, unwanted);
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
            self.admit_one();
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

    #[inline(never)]
    fn admit_one(&self) {
        self.mailbox.release(self.mailbox.0.inbox().admit_one(self.mailbox.0.counts()));
    }

    /// Tries the current message, which is not an `M`. If it stays, it stays converted.
    #[inline(never)]
    fn convert<M: Send + 'static>(&mut self, scan: &mut impl Scan<M>) -> Option<M> {
        self.mailbox.0.counts().count_scans(1);
        loop {
            let cell = self.queue.current()?;
            if let Some(slot) = cell.slot::<M>() {
                return scan.accepts(slot).then(|| slot.take())?;
            }
            let (mut slot, drop_copy) = match scan.read(cell) {
                Read::Value(value) => (Some(value), None),
                Read::Copy(copy, drop_copy) => (Some(copy), Some(drop_copy)),
                Read::Became(message) => {
                    self.replace_current(message);
                    continue;
                }
                Read::Foreign => return None,
                Read::Unreadable => {
                    self.queue.unlink();
                    self.mailbox.make_room(&self.queue);
                    return None;
                }
            };
            if scan.accepts(&mut slot) {
                return slot;
            }
            match drop_copy {
                Some(drop_copy) => drop_copy(slot?),
                None => self.replace_current(Message::moved(slot?)),
            }
            return None;
        }
    }

    fn replace_current(&mut self, message: Message) {
        if let Some(original) = self.queue.unlink() {
            self.insert_converted(message, original.stamp());
        }
    }

    /// A decoded term may take more memory than its bytes did.
    fn insert_converted(&mut self, mut message: Message, original: Stamp) {
        let size = message.stamp().size.max(original.size);
        *message.stamp_mut() = Stamp { size, ..original };
        self.queue.insert(message);
        if size > original.size {
            self.mailbox.0.counts().update(&self.queue);
            self.mailbox.enforce_memory_limit();
        }
    }
}
