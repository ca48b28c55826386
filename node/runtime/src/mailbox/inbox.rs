//! The public side of a mailbox, where senders append and receivers park.
//!
//! One short lock covers the list and the sleepers. A receiver parks only if it finds the list
//! empty under that lock, and a sender takes the sleepers under it, so a message that arrives just
//! as the receiver starts to wait is either seen or wakes it. A process may take the mailbox for
//! empty without the lock, because it looks again as it [parks](Inner::park).

use std::num::NonZeroU64;
use std::task::Waker;

use super::berth::{Berth, Resting, Woken};
use super::bound::Bound;
use super::gate::{Admitted, Entry, Gate, Ticket};
use super::list::{List, Message, Queue};
use crate::process::{Runnable, Wait};
use crate::sync::{
    AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Mutex, MutexGuard, Ordering::Relaxed,
};

/// How often a sender rereads the private queue's length, which is on the receiver's cache line.
const RECOUNT_EVERY: usize = 32;

/// The number of the first message. Those below are for priority messages.
pub(crate) const FIRST_NUMBER: u64 = 1 << 48;

#[derive(Default)]
pub(crate) struct Inbox(Mutex<Inner>);

#[derive(Default)]
pub(crate) struct Inner {
    list: List,
    /// How many messages have come.
    next: u64,
    /// The private queue's length when it was last read.
    private_len: u32,
    limits: Option<Box<Limits>>,
    closed: bool,
    /// The process itself needs no `Waker`, since the sender has it in hand.
    berth: Berth,
    others: Wakers,
}

/// What only a mailbox with a limit pays for.
#[derive(Default)]
pub(super) struct Limits {
    memory: Option<NonZeroU64>,
    pub(super) gate: Option<Gate>,
    /// Whether the owner looks through what finds the mailbox full.
    reviews: bool,
    dropped: u64,
    /// The bytes of the priority messages that are in neither queue yet.
    priority_bytes: usize,
}

/// The receiver's side of a mailbox, for those who don't hold the private queue's lock.
#[derive(Default)]
pub(crate) struct Held {
    len: AtomicU32,
    /// Whether there is a bound, so that other receivers never lock the inbox to look.
    gated: AtomicBool,
    /// Whether the inbox has messages. This one is written under the inbox's lock.
    has_arrivals: AtomicBool,
    woken: Woken,
    bytes: AtomicUsize,
    scanned: AtomicU64,
}

impl Held {
    #[inline]
    pub(crate) fn update(&self, queue: &Queue) {
        self.len.store(queue.list().len().try_into().unwrap_or(u32::MAX), Relaxed);
        self.bytes.store(queue.list().bytes(), Relaxed);
    }

    #[inline]
    pub(crate) fn is_gated(&self) -> bool {
        self.gated.load(Relaxed)
    }

    /// Whether both queues seem empty, and no sender can be waiting at a bound.
    #[inline]
    pub(crate) fn seems_idle(&self) -> bool {
        !self.has_arrivals.load(Relaxed) && self.len.load(Relaxed) == 0 && !self.is_gated()
    }

    pub(super) fn set_gated(&self, gated: bool) {
        self.gated.store(gated, Relaxed);
    }

    /// Counts messages that a receive has tried. The private queue is locked.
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
    Other(&'a Waker, &'a mut Option<u32>),
}

#[must_use = "sleepers must be woken"]
#[derive(Default)]
pub(crate) struct Sleepers {
    pub(crate) owner: Option<Runnable>,
    pub(crate) others: Wakers,
}

/// Wakers, each with the key that it is parked under.
#[must_use = "sleepers must be woken"]
#[derive(Default)]
#[expect(clippy::box_collection, reason = "one word in every process, and seldom used")]
pub(crate) struct Wakers(Option<Box<Vec<(u32, Waker)>>>);

impl Wakers {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn wake(self) {
        self.0.into_iter().flat_map(|all| *all).for_each(|(_, waker)| waker.wake());
    }

    fn forget(&mut self, key: u32) {
        self.0.iter_mut().for_each(|all| all.retain(|(other, _)| *other != key));
    }

    fn park(&mut self, key: u32, waker: &Waker) {
        self.forget(key);
        self.0.get_or_insert_default().push((key, waker.clone()));
    }
}

/// What is unusual is boxed, so that the usual stays in registers.
pub(crate) type Pushed = Result<Queued, Box<Stopped>>;

/// The message is behind about `backlog` others.
pub(crate) struct Queued {
    pub(crate) backlog: usize,
    pub(crate) wake: Sleepers,
}

pub(crate) enum Stopped {
    /// The message would take the process past its memory limit: kill it.
    OverLimit(Message),
    /// The process is exiting.
    Closed(Message),
    /// The message waits at the bound.
    Waiting(Ticket),
    /// It would have to, and its sender won't.
    Full(Message),
    /// It waits for the owner's review, behind about this many others, and its sender goes on.
    Deposited(usize),
    /// The bound says to drop it.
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

impl Inner {
    #[inline]
    pub(super) fn sleepers(&mut self, held: &Held) -> Sleepers {
        Sleepers {
            owner: self.berth.wake_for_mail(&held.woken),
            others: std::mem::take(&mut self.others),
        }
    }

    /// Ends the owner's slice, and gives it back if it has more to do. If it `expects_mail`, the
    /// mailbox [seemed idle](Held::seems_idle) to it, and so any message there is news.
    #[must_use]
    #[inline]
    pub(crate) fn park(
        &mut self,
        owner: Runnable,
        wait: Wait,
        expects_mail: bool,
        held: &Held,
    ) -> Option<Runnable> {
        self.berth.wants_mail |= expects_mail;
        let has_news = expects_mail && self.len(held) > 0;
        let woken = self.berth.park(owner, wait, &held.woken);
        if woken.is_none() && has_news { self.berth.wake_for_mail(&held.woken) } else { woken }
    }

    fn exceeds_limit(&self, held: &Held, more: usize) -> bool {
        let limit = self.limits.as_ref().and_then(|limits| limits.memory);
        limit.is_some_and(|limit| (self.bytes(held) + more) as u64 > limit.get())
    }

    fn bytes(&self, held: &Held) -> usize {
        let priority_bytes = self.limits.as_ref().map_or(0, |limits| limits.priority_bytes);
        self.list.bytes() + held.bytes.load(Relaxed) + priority_bytes
    }

    /// The messages in both queues.
    pub(super) fn len(&self, held: &Held) -> usize {
        self.list.len() + held.len.load(Relaxed) as usize
    }

    pub(super) fn has_arrivals(&self) -> bool {
        self.list.len() > 0
    }

    pub(super) fn limits(&mut self) -> &mut Limits {
        self.limits.get_or_insert_default()
    }

    /// The gate, if there is a bound and messages can still get in.
    pub(super) fn gate(&mut self) -> Option<&mut Gate> {
        self.limits.as_mut().filter(|_| !self.closed)?.gate.as_mut()
    }

    /// Appends a message, and returns about how many it is behind.
    #[inline]
    pub(super) fn enqueue(&mut self, mut message: Message, held: &Held) -> usize {
        if self.list.len().is_multiple_of(RECOUNT_EVERY) {
            self.private_len = held.len.load(Relaxed);
            held.has_arrivals.store(true, Relaxed);
        }
        let backlog = self.list.len() + self.private_len as usize;
        message.stamp().number = FIRST_NUMBER + self.next;
        self.next += 1;
        self.list.push(message);
        backlog
    }

    /// Lets a message past the limits, or says what has become of it.
    #[inline(never)]
    fn check(
        &mut self,
        message: Message,
        held: &Held,
        entry: Option<Entry>,
    ) -> Result<Message, Box<Stopped>> {
        let (len, limits) = (self.len(held), self.limits());
        let mut message = match limits.gate.as_mut().zip(entry) {
            Some((gate, entry)) => gate.pass(message, entry, len, limits.reviews)?,
            None => message,
        };
        match self.exceeds_limit(held, message.stamp().size as usize) {
            true => Err(Stopped::OverLimit(message).into()),
            false => Ok(message),
        }
    }
}

impl Inbox {
    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, Inner> {
        self.0.lock()
    }

    /// `entry` is asked only if there is a bound.
    #[inline(always)]
    pub(crate) fn push(
        &self,
        mut message: Message,
        held: &Held,
        entry: impl FnOnce() -> Entry,
    ) -> Pushed {
        let mut inner = self.0.lock();
        if inner.closed {
            return Err(Stopped::Closed(message).into());
        }
        if let Some(limits) = &inner.limits {
            let entry = limits.gate.is_some().then(entry);
            message = inner.check(message, held, entry)?;
        }
        Ok(Queued { backlog: inner.enqueue(message, held), wake: inner.sleepers(held) })
    }

    /// Lets a priority message past the memory limit, and counts it until [`Inbox::settle_priority`].
    pub(crate) fn charge_priority(
        &self,
        message: Message,
        held: &Held,
    ) -> Result<Message, Box<Stopped>> {
        let mut inner = self.0.lock();
        if inner.closed {
            return Err(Stopped::Closed(message).into());
        }
        let mut message = inner.check(message, held, None)?;
        inner.limits().priority_bytes += message.stamp().size as usize;
        Ok(message)
    }

    /// Counts the priority messages as part of `queue`, which now has them all.
    pub(crate) fn settle_priority(&self, queue: &Queue, held: &Held) {
        let mut inner = self.0.lock();
        inner.limits().priority_bytes = 0;
        held.update(queue);
    }

    /// Splices what has arrived onto `queue`, or parks `sleeper` if nothing has.
    #[inline]
    pub(crate) fn fetch(
        &self,
        queue: &mut Queue,
        held: &Held,
        sleeper: Option<Sleeper>,
    ) -> Fetched {
        let mut inner = self.0.lock();
        if inner.closed {
            return Fetched::Closed;
        }
        if inner.list.len() > 0 {
            queue.splice(&mut inner.list);
            held.update(queue);
            held.has_arrivals.store(false, Relaxed);
            return Fetched::More;
        }
        match sleeper {
            None => {}
            Some(Sleeper::Owner) => inner.berth.wants_mail = true,
            Some(Sleeper::Other(waker, key)) => {
                inner.others.park(*key.get_or_insert_with(fresh_key), waker);
            }
        }
        Fetched::Nothing
    }

    /// Removes the waker of a receive that was dropped.
    pub(crate) fn unpark(&self, key: u32) {
        self.0.lock().others.forget(key);
    }

    /// Wakes the owner, whatever it waits for. Returns it if it is for the caller to queue.
    #[must_use]
    #[inline]
    pub(crate) fn wake_owner(&self, held: &Held) -> Option<Runnable> {
        self.0.lock().berth.wake(&held.woken)
    }

    /// Has the owner's slice answer the wakes that came while it was queued. The lock shows it what
    /// their wakers wrote. One that this misses costs another slice.
    #[inline]
    pub(crate) fn begin_slice(&self, held: &Held) {
        if held.woken.is_set() {
            self.0.lock().berth.answer(&held.woken);
        }
    }

    pub(crate) fn resting(&self) -> Resting {
        self.0.lock().berth.resting()
    }

    /// The number that the next message will get.
    pub(crate) fn next_number(&self) -> u64 {
        FIRST_NUMBER + self.0.lock().next
    }

    /// Refuses all later messages.
    pub(crate) fn close(&self) -> Wakers {
        let mut inner = self.0.lock();
        inner.closed = true;
        std::mem::take(&mut inner.others)
    }

    /// Closes the inbox and empties it, and the line in front of it.
    pub(crate) fn drain(&self) -> (List, Wakers, Option<Admitted>) {
        let mut inner = self.0.lock();
        inner.closed = true;
        let gate = inner.limits.as_mut().and_then(|limits| limits.gate.take());
        (std::mem::take(&mut inner.list), std::mem::take(&mut inner.others), gate.map(Gate::close))
    }

    fn look<T: Default>(&self, look: impl FnOnce(&Limits) -> T) -> T {
        self.0.lock().limits.as_deref().map(look).unwrap_or_default()
    }

    pub(crate) fn memory_limit(&self) -> Option<u64> {
        self.look(|limits| limits.memory.map(NonZeroU64::get))
    }

    pub(crate) fn set_memory_limit(&self, bytes: Option<u64>) {
        let at_least_one = |bytes| NonZeroU64::new(bytes).unwrap_or(NonZeroU64::MIN);
        self.0.lock().limits().memory = bytes.map(at_least_one);
    }

    pub(crate) fn bound(&self) -> Option<Bound> {
        self.look(|limits| limits.gate.as_ref().map(|gate| gate.bound))
    }

    pub(crate) fn reviews(&self) -> bool {
        self.look(|limits| limits.reviews)
    }

    pub(crate) fn start_reviewing(&self) {
        self.0.lock().limits().reviews = true;
    }

    /// How many messages the bound has dropped.
    pub(crate) fn dropped(&self) -> u64 {
        self.look(|limits| limits.dropped)
    }

    pub(crate) fn count_drop(&self) {
        self.0.lock().limits().dropped += 1;
    }

    pub(crate) fn exceeds_limit(&self, held: &Held) -> bool {
        self.0.lock().exceeds_limit(held, 0)
    }

    /// The count and the bytes of the messages in both queues.
    pub(crate) fn size(&self, held: &Held) -> (usize, usize) {
        let inner = self.0.lock();
        (inner.len(held), inner.bytes(held))
    }
}

fn fresh_key() -> u32 {
    static KEYS: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    KEYS.fetch_add(1, Relaxed)
}
