//! The part of a scheduler that other threads reach: its run queue, and the means to wake it.
//!
//! No wake-up is lost, because one lock covers both the queue and the waker. A scheduler parks only
//! if it finds the queue empty under that lock, and whoever pushes takes the waker under it. The
//! atomics are hints for choosing a station without locking each one.

use std::task::Waker;

use crossbeam_utils::CachePadded;

use super::queue::{Priority, RunQueue};
use crate::sync::{AtomicBool, AtomicU8, AtomicUsize, Mutex, Ordering::Relaxed};

pub(crate) struct Station<T> {
    inner: Mutex<Inner<T>>,
    len: AtomicUsize,
    /// One more than the highest priority waiting, or zero.
    top: AtomicU8,
    /// The other schedulers read this before each slice, so it is kept away from what changes with
    /// each. Its alignment also keeps two schedulers from sharing a cache line.
    parked: CachePadded<AtomicBool>,
}

struct Inner<T> {
    queue: RunQueue<T>,
    sleeper: Option<Waker>,
}

/// A slice that has just ended.
pub(crate) struct Ran<T> {
    pub(crate) priority: Priority,
    pub(crate) reductions: u64,
    /// The process, if it has more to do.
    pub(crate) again: Option<T>,
}

#[must_use]
#[derive(Debug, PartialEq)]
pub(crate) enum Parking {
    /// The next push wakes the scheduler.
    Parked,
    /// Work came in first: run it.
    HasWork,
}

impl<T> Station<T> {
    pub(crate) fn new(queue: RunQueue<T>) -> Self {
        Self {
            inner: Mutex::new(Inner { queue, sleeper: None }),
            len: AtomicUsize::new(0),
            top: AtomicU8::new(0),
            parked: AtomicBool::new(false).into(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    pub(crate) fn top(&self) -> Option<Priority> {
        self.top.load(Relaxed).checked_sub(1).map(|level| Priority::ALL[usize::from(level)])
    }

    pub(crate) fn is_parked(&self) -> bool {
        self.parked.load(Relaxed)
    }

    /// Appends processes, and returns the scheduler's waker if it was parked.
    #[must_use = "the scheduler sleeps until it is woken"]
    #[inline]
    pub(crate) fn push(
        &self,
        priority: Priority,
        processes: impl IntoIterator<Item = T>,
    ) -> Option<Waker> {
        let mut inner = self.inner.lock();
        processes.into_iter().for_each(|process| inner.queue.push(priority, process));
        self.publish(&inner.queue);
        inner.sleeper.take().inspect(|_| self.parked.store(false, Relaxed))
    }

    /// Picks the process for the next slice.
    pub(crate) fn next(&self) -> Option<T> {
        self.with_queue(RunQueue::pop)
    }

    /// Does that after accounting for the last slice.
    #[inline(always)]
    pub(crate) fn next_after(&self, last: Ran<T>) -> Option<T> {
        let mut inner = self.inner.lock();
        Self::settle(&mut inner.queue, last);
        let next = inner.queue.pop();
        self.publish(&inner.queue);
        next
    }

    /// Accounts for the last slice of a turn.
    #[inline(always)]
    pub(crate) fn rest(&self, last: Ran<T>) {
        let mut inner = self.inner.lock();
        Self::settle(&mut inner.queue, last);
        self.publish(&inner.queue);
    }

    pub(crate) fn steal(&self, most: usize) -> Option<(Priority, Vec<T>)> {
        self.with_queue(|queue| queue.steal(most))
    }

    pub(crate) fn promote(&self, priority: Priority, is_it: impl Fn(&T) -> bool) -> bool {
        self.with_queue(|queue| queue.promote(priority, is_it))
    }

    pub(crate) fn park(&self, waker: &Waker) -> Parking {
        let mut inner = self.inner.lock();
        if inner.queue.len() > 0 {
            return Parking::HasWork;
        }
        inner.sleeper = Some(waker.clone());
        self.parked.store(true, Relaxed);
        Parking::Parked
    }

    /// Returns the scheduler's waker if it was parked, so that it can be sent to look for work.
    #[must_use = "the scheduler sleeps until it is woken"]
    pub(crate) fn unpark(&self) -> Option<Waker> {
        self.push(Priority::Normal, None)
    }

    #[inline(always)]
    fn settle(queue: &mut RunQueue<T>, Ran { priority, reductions, again }: Ran<T>) {
        queue.charge(priority, reductions);
        if let Some(process) = again {
            queue.push(priority, process);
        }
    }

    #[inline]
    fn with_queue<R>(&self, change: impl FnOnce(&mut RunQueue<T>) -> R) -> R {
        let mut inner = self.inner.lock();
        let result = change(&mut inner.queue);
        self.publish(&inner.queue);
        result
    }

    #[inline]
    fn publish(&self, queue: &RunQueue<T>) {
        self.len.store(queue.len(), Relaxed);
        self.top.store(queue.top().map_or(0, |priority| priority as u8 + 1), Relaxed);
    }
}
