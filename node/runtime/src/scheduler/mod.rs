//! The schedulers: where a runnable task is queued, and how work spreads between cores.
//!
//! Each scheduler is a long-lived tokio task with a run queue of its own; [`run`] is its loop. A
//! task that another wakes joins its waker's queue, where the message is still in cache. Other
//! schedulers are woken only between slices, when work remains, and they steal it.

mod priority;
pub mod reductions;
mod run;
mod run_queue;
pub(crate) mod slice;
mod spans;
mod task;
mod timers;
mod trap;
mod watchdog;

pub(crate) use self::watchdog::*;
use self::{priority::*, run_queue::*, spans::*};
pub use self::{reductions::*, slice::*, task::*, timers::*, trap::*};

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::task::Waker;
use std::thread;
use std::time::Duration;

use tokio::runtime::Handle;
use trapline_types::{LowPriority, Priority, Stopwatch};

pub struct Scheduler<T> {
    queue: RunQueue<Runnable<T>>,
    deferred: Deferred,
    /// Turns and slices begun, by which the watchdog sees progress.
    turns: AtomicU64,
    slices: AtomicU64,
    running: AtomicU64,
    reductions: AtomicU64,
    /// Runs while the scheduler has work, so a slice pays nothing for it.
    busy: Stopwatch,
}

impl<T> Scheduler<T> {
    pub fn queued(&self) -> usize {
        self.queue.len()
    }

    /// The id of the task that is in its slice, or zero.
    pub fn running(&self) -> u64 {
        self.running.load(Relaxed)
    }

    pub fn slices(&self) -> u64 {
        self.slices.load(Relaxed)
    }

    pub fn reductions(&self) -> u64 {
        self.reductions.load(Relaxed)
    }

    pub fn busy_time(&self) -> Duration {
        self.busy.total()
    }

    pub fn is_parked(&self) -> bool {
        self.queue.is_parked()
    }
}

pub struct Schedulers<T> {
    /// In the order of their numbers.
    pub all: Box<[Scheduler<T>]>,
    /// How many of them, from the first, are given work. The others pass on what reaches them.
    online: AtomicUsize,
    /// The reductions of one slice.
    budget: u32,
    /// Spreads wake-ups from outside while no scheduler is parked.
    rotation: AtomicUsize,
    closed: AtomicBool,
    watchdog: Watchdog,
    tokio: Handle,
}

impl<T: Task> Schedulers<T> {
    pub(crate) fn new(count: usize, budget: u32, policy: LowPriority, tokio: &Handle) -> Self {
        let scheduler = |_| Scheduler {
            queue: RunQueue::new(Levels::new(budget, policy)),
            deferred: Deferred::default(),
            turns: 0.into(),
            slices: 0.into(),
            running: 0.into(),
            reductions: 0.into(),
            busy: Stopwatch::default(),
        };
        let (rotation, closed, watchdog) = Default::default();
        let (all, tokio) = ((0..count).map(scheduler).collect(), tokio.clone());
        Self { all, online: count.into(), budget, rotation, closed, watchdog, tokio }
    }

    /// Puts a task at the back of a run queue: this thread's, if it is one of these schedulers.
    #[inline]
    pub(crate) fn enqueue(&self, runnable: Runnable<T>) {
        let priority = runnable.task().header().queue_priority();
        let Some(own) = slice::index_among(self) else {
            return self.enqueue_from_outside(priority, runnable);
        };
        if priority == Priority::Max {
            reductions::review();
        }
        self.wake(self.all[own].queue.push(priority, [runnable]));
    }

    fn enqueue_from_outside(&self, priority: Priority, runnable: Runnable<T>) {
        self.wake(self.least_busy().queue.push(priority, [runnable]));
        if self.closed.load(Relaxed) {
            // The caller may hold a lock that a task takes as it ends.
            let late = Vec::from_iter(self.drain());
            let _ = thread::Builder::new().spawn(|| late.into_iter().for_each(Runnable::abandon));
        }
    }

    /// Moves a queued task up to the priority that it has borrowed. A task that is between a slice
    /// and a queue is in neither, so the search is repeated.
    pub fn promote(&self, task: &T) {
        const TRIES: usize = 64;
        let header = task.header();
        let is_it = |other: &Runnable<T>| other.task().header().id == header.id;
        for _ in 0..TRIES {
            let priority = header.queue_priority();
            if priority == header.priority()
                || self.are_running(header.id)
                || self.all.iter().any(|scheduler| scheduler.queue.promote(priority, is_it))
            {
                return;
            }
            thread::yield_now();
        }
    }

    /// The schedulers that are given work.
    pub fn online(&self) -> &[Scheduler<T>] {
        &self.all[..self.online.load(Relaxed)]
    }

    /// Has only the first `count` schedulers run tasks, from the end of the others' turns.
    pub fn set_online(&self, count: usize) {
        self.online.store(count.clamp(1, self.all.len()), Relaxed);
    }

    pub fn are_parked(&self) -> bool {
        self.all.iter().all(Scheduler::is_parked)
    }

    pub fn queued(&self) -> usize {
        self.all.iter().map(Scheduler::queued).sum()
    }

    pub(crate) fn are_running(&self, id: u64) -> bool {
        self.all.iter().any(|scheduler| scheduler.running() == id)
    }

    fn parked(&self) -> Option<&Scheduler<T>> {
        self.online().iter().find(|scheduler| scheduler.is_parked())
    }

    /// A parked scheduler, or else the next in rotation.
    fn least_busy(&self) -> &Scheduler<T> {
        let online = self.online();
        self.parked().unwrap_or_else(|| &online[self.rotation.fetch_add(1, Relaxed) % online.len()])
    }

    #[inline]
    fn wake(&self, sleeper: Option<Waker>) {
        let Some(sleeper) = sleeper else { return };
        sleeper.wake();
        if slice::is_active() {
            self.nudge_tokio();
        }
    }

    /// Sends a parked scheduler to steal, if there is one.
    #[inline]
    fn call_for_help(&self) {
        if let Some(sleeper) = self.parked().and_then(|helper| helper.queue.unpark()) {
            sleeper.wake();
            self.nudge_tokio();
        }
    }

    /// A task woken from a worker lands in that worker's LIFO slot, which nobody can steal from.
    /// Spawning an empty task pushes it out. From another thread, it rouses a worker to poll I/O.
    fn nudge_tokio(&self) {
        self.tokio.spawn(async {});
    }

    /// Takes work from the scheduler that has the most urgent or the most, if `thief` has less.
    fn steal_for(&self, thief: &Scheduler<T>) {
        let load = |scheduler: &Scheduler<T>| (scheduler.queue.top(), scheduler.queue.len());
        let others = self.all.iter().filter(|other| !std::ptr::eq(*other, thief));
        let Some(victim) = others.max_by_key(|other| load(other)) else { return };
        let ((own_top, own), (top, theirs)) = (load(thief), load(victim));
        let share = if top > own_top { theirs.div_ceil(2) } else { theirs.saturating_sub(own) / 2 };
        if share > 0
            && let Some((priority, stolen)) = victim.queue.steal(share)
        {
            self.wake(thief.queue.push(priority, stolen));
        }
    }

    /// Gives what is queued at `from` to the other schedulers. What arrives meanwhile stays.
    #[cold]
    fn hand_over(&self, from: &Scheduler<T>) {
        let other = |heir: &&Scheduler<T>| !std::ptr::eq(*heir, from);
        let mut left = from.queued();
        while left > 0
            && let Some(heir) = self.all.iter().map(|_| self.least_busy()).find(other)
            && let Some((priority, tasks)) = from.queue.steal(left)
        {
            left -= tasks.len();
            self.wake(heir.queue.push(priority, tasks));
        }
    }

    /// Ends the watchdog and whatever is still queued, and runs the last deferred wakes.
    pub(crate) fn close(&self) {
        self.watchdog.dismiss();
        self.closed.store(true, Relaxed);
        self.abandon_if_closed();
        self.all.iter().for_each(|scheduler| _ = scheduler.deferred.run());
    }

    /// Whoever has queued a task calls this afterwards. The queues' locks order the flag: a push
    /// either comes before [`Schedulers::close`] drains that queue, or sees the flag.
    fn abandon_if_closed(&self) {
        if self.closed.load(Relaxed) {
            self.drain().for_each(Runnable::abandon);
        }
    }

    fn drain(&self) -> impl Iterator<Item = Runnable<T>> {
        self.all.iter().flat_map(|scheduler| std::iter::from_fn(|| scheduler.queue.next()))
    }
}
