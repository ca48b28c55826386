//! The public side of a mailbox, where senders append and receivers park.
//!
//! One short lock covers the list and the sleepers. A receiver parks only if it finds the list
//! empty under that lock, and a sender takes the sleepers under it, so a message that arrives just
//! as the receiver starts to wait is either seen or wakes it.

use std::num::NonZeroU64;
use std::task::Waker;

use super::list::{List, Message, Queue};
use crate::sync::{AtomicUsize, Mutex, Ordering::Relaxed};

/// How often a sender rereads the private queue's length, which is on the receiver's cache line.
const RECOUNT_EVERY: usize = 32;

#[derive(Default)]
pub(crate) struct Inbox(Mutex<Inner>);

#[derive(Default)]
struct Inner {
    list: List,
    /// The number of the next message.
    next: u64,
    /// The private queue's length when it was last read.
    private_len: usize,
    memory_limit: Option<NonZeroU64>,
    /// The process itself is parked here. It needs no `Waker`, since the sender has it in hand.
    owner_waits: bool,
    closed: bool,
    #[expect(clippy::box_collection, reason = "one word in every process, and seldom used")]
    others: Option<Box<Vec<(u32, Waker)>>>,
}

/// The size of the private queue, for those who don't hold its lock.
#[derive(Default)]
pub(crate) struct Held {
    len: AtomicUsize,
    bytes: AtomicUsize,
}

impl Held {
    #[inline]
    pub(crate) fn update(&self, queue: &Queue) {
        self.len.store(queue.list().len(), Relaxed);
        self.bytes.store(queue.list().bytes(), Relaxed);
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
    pub(crate) owner: bool,
    #[expect(clippy::box_collection, reason = "taken as it is from the inbox")]
    others: Option<Box<Vec<(u32, Waker)>>>,
}

impl Sleepers {
    #[inline]
    pub(crate) fn has_others(&self) -> bool {
        self.others.is_some()
    }

    #[inline]
    pub(crate) fn wake_others(self) {
        if let Some(others) = self.others {
            others.into_iter().for_each(|(_, waker)| waker.wake());
        }
    }
}

#[must_use]
pub(crate) enum Pushed {
    /// The message is behind about `backlog` others.
    Queued { backlog: usize, wake: Sleepers },
    /// The message would take the process past its memory limit: kill it.
    OverLimit(Message),
    /// The process is exiting.
    Closed(Message),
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
    fn sleepers(&mut self) -> Sleepers {
        Sleepers { owner: std::mem::take(&mut self.owner_waits), others: self.others.take() }
    }

    fn forget(&mut self, key: u32) {
        if let Some(others) = &mut self.others {
            others.retain(|(other, _)| *other != key);
        }
    }

    fn exceeds_limit(&self, held: &Held, more: usize) -> bool {
        self.memory_limit.is_some_and(|limit| {
            (self.list.bytes() + held.bytes.load(Relaxed) + more) as u64 > limit.get()
        })
    }
}

impl Inbox {
    #[inline]
    pub(crate) fn push(&self, mut message: Message, held: &Held) -> Pushed {
        let mut inner = self.0.lock();
        if inner.closed {
            return Pushed::Closed(message);
        }
        if inner.exceeds_limit(held, message.stamp().size as usize) {
            return Pushed::OverLimit(message);
        }
        if inner.list.len().is_multiple_of(RECOUNT_EVERY) {
            inner.private_len = held.len.load(Relaxed);
        }
        let backlog = inner.list.len() + inner.private_len;
        message.stamp().number = inner.next;
        inner.next += 1;
        inner.list.push(message);
        Pushed::Queued { backlog, wake: inner.sleepers() }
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
            return Fetched::More;
        }
        match sleeper {
            None => {}
            Some(Sleeper::Owner) => inner.owner_waits = true,
            Some(Sleeper::Other(waker, key)) => {
                let key = *key.get_or_insert_with(fresh_key);
                inner.forget(key);
                inner.others.get_or_insert_default().push((key, waker.clone()));
            }
        }
        Fetched::Nothing
    }

    /// Removes the waker of a receive that was dropped.
    pub(crate) fn unpark(&self, key: u32) {
        self.0.lock().forget(key);
    }

    /// The number that the next message will get.
    pub(crate) fn next_number(&self) -> u64 {
        self.0.lock().next
    }

    /// Refuses all later messages.
    pub(crate) fn close(&self) -> Sleepers {
        let mut inner = self.0.lock();
        inner.closed = true;
        inner.sleepers()
    }

    /// Closes the inbox and empties it.
    pub(crate) fn drain(&self) -> (List, Sleepers) {
        let mut inner = self.0.lock();
        inner.closed = true;
        (std::mem::take(&mut inner.list), inner.sleepers())
    }

    pub(crate) fn memory_limit(&self) -> Option<u64> {
        self.0.lock().memory_limit.map(NonZeroU64::get)
    }

    pub(crate) fn set_memory_limit(&self, bytes: Option<u64>) {
        let at_least_one = |bytes| NonZeroU64::new(bytes).unwrap_or(NonZeroU64::MIN);
        self.0.lock().memory_limit = bytes.map(at_least_one);
    }

    pub(crate) fn exceeds_limit(&self, held: &Held) -> bool {
        self.0.lock().exceeds_limit(held, 0)
    }

    /// The count and the bytes of the messages in both queues.
    pub(crate) fn size(&self, held: &Held) -> (usize, usize) {
        let inner = self.0.lock();
        (inner.list.len() + held.len.load(Relaxed), inner.list.bytes() + held.bytes.load(Relaxed))
    }
}

fn fresh_key() -> u32 {
    static KEYS: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    KEYS.fetch_add(1, Relaxed)
}
