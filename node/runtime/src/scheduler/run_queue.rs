//! A scheduler's run queue, which other threads push to and steal from, and the means to wake it.
//!
//! No wake-up is lost, because one lock covers both the queue and the waker. A scheduler parks only
//! if it finds the queue empty under that lock, and whoever pushes takes the waker under it. The
//! atomics are hints for choosing a queue without locking each one.

use std::task::Waker;

use crossbeam_utils::CachePadded;
use trapline_types::Priority;

use super::priority::{Levels, numbered};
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
        self.top.load(Relaxed).checked_sub(1).map(|level| numbered(level.into()))
    }

    pub(crate) fn is_parked(&self) -> bool {
        self.parked.load(Relaxed)
    }

    /// Appends tasks, and returns the scheduler's waker if it was parked.
    #[must_use = "the scheduler sleeps until it is woken"]
    #[inline]
    pub(crate) fn push(&self, at: Priority, tasks: impl IntoIterator<Item = T>) -> Option<Waker> {
        let mut inner = self.inner.lock();
        for task in tasks {
            inner.levels.push(at, task);
        }
        self.publish(&inner.levels);
        inner.sleeper.take().inspect(|_| self.parked.store(false, Relaxed))
    }

    /// Picks the task for the next slice.
    pub(crate) fn next(&self) -> Option<T> {
        self.change(|inner| inner.levels.pop())
    }

    /// Accounts for a slice, whose task is queued `again` if it has more to do. If the turn `goes_on`,
    /// this picks the next task under the same lock.
    #[inline(always)]
    pub(crate) fn end_slice(
        &self,
        priority: Priority,
        reductions: u64,
        again: Option<T>,
        goes_on: bool,
    ) -> Option<T> {
        let mut inner = self.inner.lock();
        inner.levels.charge(priority, reductions);
        if let Some(task) = again {
            inner.levels.push(priority, task);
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

    #[inline]
    fn publish(&self, levels: &Levels<T>) {
        self.len.store(levels.len(), Relaxed);
        self.top.store(levels.top().map_or(0, |priority| priority as u8 + 1), Relaxed);
    }
}
