//! The public side of a mailbox, where senders append and the owner parks.
//!
//! ```text
//!              wake                next
//! park slot ─────────▶ run queue ────────▶ slice
//!     ▲                    ▲                 │
//!     └────────────────────┴───── park ──────┘
//! ```
//!
//! The right to run the owner, an `R`, moves round this loop. One short lock covers the list and the
//! park slot, so a message wakes its receiver with no atomic operation of its own. No wake-up is
//! lost: a wake that finds the slot empty sets a flag, and the owner looks at that flag and at the
//! list under the lock as it [parks](Inner::park).

use std::mem::take;
use std::num::NonZeroU32;
use std::sync::Weak;
use std::task::Waker;

use super::SetAside;
use super::list::{List, Message, Queue};
use super::wait_queue::{Admitted, Entry, Ticket, WaitQueue};
use crate::base::sync::{
    AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Mutex, MutexGuard, Ordering::Relaxed,
};
use crate::scheduler::slice::{TaskWaker, Wait};

/// How often a sender rereads the private queue's length, which is on the receiver's cache line.
const RECOUNT_EVERY: usize = 32;

/// The number of the first message. Those below are for priority messages.
pub(crate) const FIRST_NUMBER: u64 = 1 << 48;

pub struct Inbox<R>(Mutex<Inner<R>>);

pub(crate) struct Inner<R> {
    pub(super) list: List,
    /// How many messages have come.
    arrived: u64,
    /// The private queue's length when it was last read.
    private_len: u32,
    extras: Option<Box<Extras>>,
    closed: bool,
    parked: Option<R>,
    /// Why the owner gave up its last slice, and whether the next message wakes it.
    wait: Wait,
    wants_mail: bool,
    others: Wakers,
}

/// What only a mailbox with a limit or with priority messages pays for.
#[derive(Default)]
pub(crate) struct Extras {
    pub(super) memory_limit: Option<u64>,
    pub(super) wait_queue: Option<WaitQueue>,
    /// Whether the owner reviews the messages that find the mailbox full.
    pub(crate) reviews: bool,
    /// How many messages the bound has dropped.
    pub(crate) dropped: u64,
    pub(super) set_aside: Weak<SetAside>,
    /// Erlang's priority messages that are not in the private queue yet, and how many have come.
    priority: List,
    priority_arrived: u64,
}

/// What either side of a mailbox reads without a lock. The flags are written under the inbox's
/// lock, and the numbers under the private queue's.
#[derive(Default)]
pub struct Counts {
    len: AtomicU32,
    is_bounded: AtomicBool,
    has_arrivals: AtomicBool,
    has_had_priority: AtomicBool,
    /// Whether a wake has found the park slot empty.
    woken: AtomicBool,
    bytes: AtomicUsize,
    scanned: AtomicU64,
}

impl Counts {
    #[inline]
    pub(crate) fn update(&self, queue: &Queue) {
        self.len.store(queue.list().len().try_into().unwrap_or(u32::MAX), Relaxed);
        self.bytes.store(queue.list().bytes(), Relaxed);
    }

    #[inline]
    pub(crate) fn is_bounded(&self) -> bool {
        self.is_bounded.load(Relaxed)
    }

    pub(super) fn set_bounded(&self, is_bounded: bool) {
        self.is_bounded.store(is_bounded, Relaxed);
    }

    #[inline]
    pub(super) fn has_had_priority(&self) -> bool {
        self.has_had_priority.load(Relaxed)
    }

    /// Whether both queues seem empty, and no sender can be waiting at a bound.
    #[inline]
    pub(crate) fn seems_idle(&self) -> bool {
        !self.has_arrivals.load(Relaxed) && self.len.load(Relaxed) == 0 && !self.is_bounded()
    }

    /// Counts messages that a receive has tried.
    #[inline]
    pub(crate) fn count_scans(&self, messages: usize) {
        self.scanned.store(self.scanned() + messages as u64, Relaxed);
    }

    #[inline]
    pub(crate) fn scanned(&self) -> u64 {
        self.scanned.load(Relaxed)
    }
}

/// Who waits for the next message.
pub(crate) enum Sleeper<'a> {
    /// The process, polled with its own waker.
    Owner,
    /// Any other waker, with the key that it was last parked under.
    Other(&'a Waker, &'a mut Option<NonZeroU32>),
}

#[must_use = "sleepers must be woken"]
pub(crate) struct Sleepers<R> {
    pub(crate) owner: Option<R>,
    pub(crate) others: Wakers,
}

/// Wakers, each with the key that it is parked under.
#[must_use = "sleepers must be woken"]
#[derive(Default)]
#[expect(clippy::box_collection, reason = "one word in every process, and seldom used")]
pub(crate) struct Wakers(Option<Box<Vec<(NonZeroU32, TaskWaker)>>>);

impl Wakers {
    #[inline]
    pub(crate) fn wake(self) {
        if let Some(all) = self.0 {
            std::hint::cold_path();
            all.into_iter().for_each(|(_, waker)| waker.wake());
        }
    }

    fn forget(&mut self, key: NonZeroU32) {
        self.0.iter_mut().for_each(|all| all.retain(|(other, _)| *other != key));
    }
}

/// About how many messages the new one is behind, and whom to wake. A failure is boxed, so that a
/// success stays in registers.
pub(crate) type Pushed<R> = Result<(usize, Sleepers<R>), Box<Stopped>>;

pub(crate) enum Stopped {
    /// The message would take the process past its memory limit.
    OverMemory(Message),
    /// The process is exiting.
    Closed(Message),
    /// The message and its sender wait at the bound.
    Waiting(Ticket),
    /// They would have to, and the sender won't.
    Full(Message),
    /// The message waits for the owner's review, and its sender goes on.
    UnderReview { backlog: usize },
    /// The bound says to drop the message.
    Dropped(Message),
    /// The bound says to kill the process.
    Overflow(Message),
}

#[must_use]
#[derive(Debug, PartialEq)]
pub(crate) enum Fetched {
    /// The private queue has new messages.
    More,
    /// There are none. A sleeper, if one was given, is parked.
    Nothing,
    /// There will be none.
    Closed,
}

impl<R> Inner<R> {
    /// Returns the owner if it is for the caller to queue.
    #[must_use]
    #[inline]
    pub(crate) fn wake(&mut self, counts: &Counts) -> Option<R> {
        if self.parked.is_none() {
            counts.woken.store(true, Relaxed);
        }
        self.parked.take()
    }

    #[inline]
    pub(super) fn sleepers(&mut self, counts: &Counts) -> Sleepers<R> {
        let owner = if take(&mut self.wants_mail) { self.wake(counts) } else { None };
        Sleepers { owner, others: take(&mut self.others) }
    }

    /// Ends the owner's slice, and gives it back if it has more to do. If it `expects_mail`, the
    /// mailbox [seemed idle](Counts::seems_idle) to it, so any message there is new.
    #[must_use]
    #[inline]
    pub(crate) fn park(
        &mut self,
        owner: R,
        wait: Wait,
        expects_mail: bool,
        counts: &Counts,
    ) -> Option<R> {
        let has_mail = expects_mail && self.len(counts) > 0;
        (self.wait, self.wants_mail) = (wait, (self.wants_mail | expects_mail) & !has_mail);
        if counts.woken.load(Relaxed) || has_mail {
            counts.woken.store(false, Relaxed);
            return Some(owner);
        }
        self.parked.replace(owner)
    }

    /// Whether the owner is parked, and why it gave up its last slice.
    pub(crate) fn resting(&self) -> (bool, Wait) {
        (self.parked.is_some(), self.wait)
    }

    pub(super) fn exceeds_limit(&self, counts: &Counts, more: usize) -> bool {
        let limit = self.extras.as_ref().and_then(|extras| extras.memory_limit);
        limit.is_some_and(|limit| (self.bytes(counts) + more) as u64 > limit)
    }

    pub(super) fn bytes(&self, counts: &Counts) -> usize {
        let priority = self.extras.as_ref().map_or(0, |extras| extras.priority.bytes());
        self.list.bytes() + counts.bytes.load(Relaxed) + priority
    }

    #[inline]
    pub(super) fn len(&self, counts: &Counts) -> usize {
        self.list.len() + counts.len.load(Relaxed) as usize + self.priority_len()
    }

    fn priority_len(&self) -> usize {
        self.extras.as_ref().map_or(0, |extras| extras.priority.len())
    }

    pub(super) fn has_arrivals(&self) -> bool {
        self.list.len() > 0
    }

    pub(super) fn next_number(&self) -> u64 {
        FIRST_NUMBER + self.arrived
    }

    pub(crate) fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    /// The wait queue, if there is a bound and messages can still get in.
    pub(super) fn wait_queue(&mut self) -> Option<&mut WaitQueue> {
        self.extras.as_mut().filter(|_| !self.closed)?.wait_queue.as_mut()
    }

    /// Appends a message, and returns about how many it is behind.
    #[inline(always)]
    pub(super) fn enqueue(&mut self, mut message: Message, counts: &Counts) -> usize {
        if self.list.len().is_multiple_of(RECOUNT_EVERY) {
            self.private_len = counts.len.load(Relaxed);
            counts.has_arrivals.store(true, Relaxed);
        }
        let backlog = self.list.len() + self.private_len as usize;
        message.stamp_mut().number = self.next_number();
        self.arrived += 1;
        self.list.push(message);
        backlog
    }

    /// Lets a message past the limits, or says what has become of it.
    #[inline(never)]
    fn check(
        &mut self,
        message: Message,
        counts: &Counts,
        entry: Option<Entry>,
    ) -> Result<Message, Box<Stopped>> {
        if self.closed {
            return Err(Stopped::Closed(message).into());
        }
        let (len, extras) = (self.len(counts), self.extras());
        let message = match extras.wait_queue.as_mut().zip(entry) {
            Some((queue, entry)) => queue.pass(message, entry, len, extras.reviews)?,
            None => message,
        };
        match self.exceeds_limit(counts, message.stamp().size as usize) {
            true => Err(Stopped::OverMemory(message).into()),
            false => Ok(message),
        }
    }
}

impl<R> Inbox<R> {
    pub(crate) fn new() -> Self {
        let (list, arrived, private_len, extras, closed) = Default::default();
        let (parked, wait, wants_mail, others) = Default::default();
        let inner =
            Inner { list, arrived, private_len, extras, closed, parked, wait, wants_mail, others };
        Self(Mutex::new(inner))
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, Inner<R>> {
        self.0.lock()
    }

    pub(crate) fn look<T: Default>(&self, look: impl FnOnce(&Extras) -> T) -> T {
        self.lock().extras.as_deref().map(look).unwrap_or_default()
    }

    /// `entry` is asked only if there is a bound.
    #[inline(always)]
    pub(crate) fn push(
        &self,
        mut message: Message,
        counts: &Counts,
        entry: impl FnOnce() -> Entry,
    ) -> Pushed<R> {
        let mut inner = self.lock();
        if inner.closed || inner.extras.is_some() {
            let entry = inner.wait_queue().map(|_| entry());
            message = inner.check(message, counts, entry)?;
        }
        Ok((inner.enqueue(message, counts), inner.sleepers(counts)))
    }

    /// Appends a priority message. Its number is below those of ordinary ones, so the private queue
    /// stays in the order of its numbers.
    #[cold]
    pub(crate) fn push_priority(&self, message: Message, counts: &Counts) -> Pushed<R> {
        let mut inner = self.lock();
        let mut message = inner.check(message, counts, None)?;
        let extras = inner.extras();
        message.stamp_mut().number = extras.priority_arrived;
        extras.priority_arrived += 1;
        extras.priority.push(message);
        counts.has_had_priority.store(true, Relaxed);
        Ok((inner.priority_len(), inner.sleepers(counts)))
    }

    /// Splices what has arrived onto `queue`, or parks `who` if nothing has.
    #[inline(always)]
    pub(crate) fn fetch(
        &self,
        queue: &mut Queue,
        counts: &Counts,
        who: Option<Sleeper>,
    ) -> Fetched {
        let mut inner = self.lock();
        if inner.closed {
            return Fetched::Closed;
        }
        if inner.has_arrivals() || inner.priority_len() > 0 {
            queue.splice(&mut inner.list);
            counts.update(queue);
            counts.has_arrivals.store(false, Relaxed);
            return Fetched::More;
        }
        match who {
            None => {}
            Some(Sleeper::Owner) => inner.wants_mail = true,
            Some(Sleeper::Other(waker, key)) => {
                let key = *key.get_or_insert_with(fresh_key);
                inner.others.forget(key);
                inner.others.0.get_or_insert_default().push((key, TaskWaker::new(waker)));
            }
        }
        Fetched::Nothing
    }

    /// Moves the new priority messages into `queue`, and returns how many have ever come.
    pub(super) fn fetch_priority(&self, queue: &mut Queue, counts: &Counts) -> u64 {
        let mut inner = self.lock();
        if inner.priority_len() > 0 {
            queue.seek(FIRST_NUMBER);
            queue.insert_all(take(&mut inner.extras().priority));
            counts.update(queue);
        }
        inner.extras.as_ref().map_or(0, |extras| extras.priority_arrived)
    }

    /// Removes the waker of a receive that was dropped.
    pub(crate) fn forget_waker(&self, key: NonZeroU32) {
        self.lock().others.forget(key);
    }

    /// Clears the flag of the wakes that came while the owner was queued, since this slice serves
    /// them. Taking the lock shows the slice what their wakers wrote.
    #[inline]
    pub(crate) fn begin_slice(&self, counts: &Counts) {
        if counts.woken.load(Relaxed) {
            let _inner = self.lock();
            counts.woken.store(false, Relaxed);
        }
    }

    /// Refuses all later messages.
    pub(crate) fn close(&self) -> Wakers {
        let mut inner = self.0.lock();
        inner.closed = true;
        take(&mut inner.others)
    }

    /// Closes the inbox, and empties it and its wait queue, unless they have nothing to give.
    #[inline]
    pub(crate) fn drain(&self) -> Option<([List; 2], Wakers, Option<Admitted<R>>)> {
        let inner = &mut *self.lock();
        inner.closed = true;
        if inner.list.len() == 0 && inner.others.0.is_none() && inner.extras.is_none() {
            return None;
        }
        let extras = inner.extras.as_mut().map(|it| (take(&mut it.priority), it.wait_queue.take()));
        let (priority, waiting) = extras.unwrap_or_default();
        let lists = [priority, take(&mut inner.list)];
        Some((lists, take(&mut inner.others), waiting.map(WaitQueue::close)))
    }
}

fn fresh_key() -> NonZeroU32 {
    static KEYS: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    NonZeroU32::MIN.saturating_add(KEYS.fetch_add(1, Relaxed))
}
