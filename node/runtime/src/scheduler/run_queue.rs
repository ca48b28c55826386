//! A scheduler's run queue, which other threads push to and steal from, and the means to wake it.
//!
//! No wake-up is lost, because one lock covers both the queue and the waker. A scheduler parks only
//! if it finds the queue empty under that lock, and whoever pushes takes the waker under it. The
//! atomics are hints for choosing a queue without locking each one.

use std::task::Waker;

use crossbeam_utils::CachePadded;
use trapline_types::Priority;

use super::priority::{Levels, PRIORITIES};
use crate::base::sync::{AtomicBool, AtomicU8, AtomicUsize, Mutex, Ordering::Relaxed};

pub(crate) struct RunQueue<T> {
    inner: Mutex<Inner<T>>,
    len: AtomicUsize,
    /// One more than the highest priority waiting, or zero.
    top: AtomicU8,
    /// The other schedulers read this before each slice, so it is kept away from what changes with
    /// each. Its alignment also keeps two schedulers from sharing a cache line.
    parked: CachePadded<AtomicBool>,
}

struct Inner<T> {
    levels: Levels<T>,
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

impl<T> RunQueue<T> {
    pub(crate) fn new(levels: Levels<T>) -> Self {
        let (len, top, parked) = Default::default();
        Self { inner: Mutex::new(Inner { levels, sleeper: None }), len, top, parked }
    }

    pub(crate) fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    pub(crate) fn top(&self) -> Option<Priority> {
        self.top.load(Relaxed).checked_sub(1).map(|level| PRIORITIES[usize::from(level)])
    }

    pub(crate) fn is_parked(&self) -> bool {
        self.parked.load(Relaxed)
    }

    /// Appends tasks, and returns the scheduler's waker if it was parked.
    #[must_use = "the scheduler sleeps until it is woken"]
    pub(crate) fn push(&self, at: Priority, tasks: impl IntoIterator<Item = T>) -> Option<Waker> {
        self.change(|inner| {
            tasks.into_iter().for_each(|task| inner.levels.push(at, task));
            inner.sleeper.take().inspect(|_| self.parked.store(false, Relaxed))
        })
    }

    /// Picks the task for the next slice.
    pub(crate) fn next(&self) -> Option<T> {
        self.change(|inner| inner.levels.pop())
    }

    /// Accounts for a slice and, if the turn `goes_on`, picks the next task under the same lock.
    #[inline(always)]
    pub(crate) fn end_slice(&self, last: Ran<T>, goes_on: bool) -> Option<T> {
        let mut inner = self.inner.lock();
        inner.levels.charge(last.priority, last.reductions);
        if let Some(task) = last.again {
            inner.levels.push(last.priority, task);
        }
        let next = if goes_on { inner.levels.pop() } else { None };
        self.publish(&inner.levels);
        next
    }

    pub(crate) fn steal(&self, most: usize) -> Option<(Priority, Vec<T>)> {
        self.change(|inner| inner.levels.steal(most))
    }

    pub(crate) fn promote(&self, priority: Priority, is_it: impl Fn(&T) -> bool) -> bool {
        self.change(|inner| inner.levels.promote(priority, is_it))
    }

    pub(crate) fn park(&self, waker: &Waker) -> Parking {
        let mut inner = self.inner.lock();
        if inner.levels.len() > 0 {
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
    fn change<R>(&self, change: impl FnOnce(&mut Inner<T>) -> R) -> R {
        let mut inner = self.inner.lock();
        let result = change(&mut inner);
        self.publish(&inner.levels);
        result
    }

    fn publish(&self, levels: &Levels<T>) {
        self.len.store(levels.len(), Relaxed);
        self.top.store(levels.top().map_or(0, |priority| priority as u8 + 1), Relaxed);
    }
}
