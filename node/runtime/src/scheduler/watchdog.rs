//! The watchdog, which keeps a node going while a process hogs a scheduler.
//!
//! It is an OS thread, because one blocked worker can leave tokio's timers unpolled. Once every
//! scheduler is parked it has the allocator give memory back, which an allocator does only while it
//! is being called. Then it sleeps without a timeout, so an idle node uses no CPU.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, fence};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::thread::Thread;
use std::time::{Duration, Instant};

use tokio::runtime::{Handle, RuntimeFlavor};

use super::{Scheduler, Schedulers, Task};

const TICK: Duration = Duration::from_millis(2);

/// How long a node must have had nothing to run. Shorter pauses are part of its work, which would
/// only fault the same pages in again.
const QUIET: Duration = Duration::from_secs(2);
/// How often a node whose pauses are all shorter than that gives back what no thread has cached.
const INTERVAL: Duration = Duration::from_secs(5);
/// How long a worker keeps its thread, so that the next task goes to another.
const HOLD: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct Watchdog {
    thread: OnceLock<Thread>,
    asleep: AtomicBool,
    dismissed: AtomicBool,
}

impl Watchdog {
    /// Called by a scheduler that is no longer parked. The fence pairs with the one in [`watch`]:
    /// either the watchdog sees the scheduler awake, or it is seen asleep.
    pub(super) fn rouse(&self) {
        fence(SeqCst);
        if self.asleep.load(Relaxed)
            && let Some(thread) = self.thread.get()
        {
            thread.unpark();
        }
    }

    pub(super) fn dismiss(&self) {
        self.dismissed.store(true, SeqCst);
        self.rouse();
    }
}

/// The node that a watchdog looks after.
pub(crate) trait Watched: Send + Sync + 'static {
    type Task: Task;

    fn schedulers(&self) -> &Schedulers<Self::Task>;

    /// The task `id` has been in one slice for `held`. Returns whether that has been reported.
    fn report_hog(&self, id: u64, held: Duration) -> bool;
}

/// What the watchdog last saw of one scheduler.
#[derive(Default, Clone)]
struct Seen {
    turns: u64,
    slices: u64,
    /// When the slice was first seen, until it has been reported.
    since: Option<Instant>,
}

/// The watchdog's thread. `release` has the allocator give back what the calling thread caches, and
/// `workers` counts the threads that the node has to itself.
pub(crate) fn watch(node: &Arc<impl Watched>, release: Option<fn()>, workers: usize) {
    let schedulers @ Schedulers { all, watchdog, tokio, .. } = node.schedulers();
    let mut memory = Memory { release, workers, worked: None, released: Instant::now() };
    let mut seen = vec![Seen::default(); all.len()];
    watchdog.thread.get_or_init(thread::current);
    while !watchdog.dismissed.load(SeqCst) {
        thread::sleep(TICK);
        let (mut progress, mut stuck) = (false, 0);
        // Relief wakes workers, so they are counted first.
        let all_running = all.iter().all(|scheduler| scheduler.running() != 0);
        let is_any_blocked =
            all_running && busy_workers(tokio).is_some_and(|busy| busy < all.len());
        for (scheduler, seen) in all.iter().zip(&mut seen) {
            let turns = scheduler.turns.load(Relaxed);
            if std::mem::replace(&mut seen.turns, turns) != turns {
                progress = true;
            } else if scheduler.running() != 0 {
                stuck += 1;
                relieve(&**node, scheduler, seen);
            }
        }
        if is_any_blocked && stuck == all.len() && schedulers.queued() > 0 {
            // A stand-in steals from the other queues too.
            let (node, blocked) = (Arc::clone(node), all[0].running());
            tokio.spawn(async move { node.schedulers().stand_in(blocked).await });
        }
        if progress {
            memory.worked = Some(Instant::now());
            continue;
        }
        watchdog.asleep.store(true, Relaxed);
        fence(SeqCst);
        if schedulers.are_parked() && !watchdog.dismissed.load(SeqCst) {
            memory.release_if_due(tokio).map_or_else(thread::park, thread::park_timeout);
        }
        watchdog.asleep.store(false, Relaxed);
    }
}

/// A slice keeps a worker of tokio's busy, unless it is in `block_in_place`. Such a slice may be
/// waiting for a process in its own queue.
fn busy_workers(tokio: &Handle) -> Option<usize> {
    let metrics = tokio.metrics();
    // The count is odd while the worker is parked.
    let is_busy = |&worker: &usize| metrics.worker_park_unpark_count(worker).is_multiple_of(2);
    let can_block = tokio.runtime_flavor() == RuntimeFlavor::MultiThread;
    can_block.then(|| (0..metrics.num_workers()).filter(is_busy).count())
}

/// Does for a scheduler in an overlong turn what it would have done at the end of it.
fn relieve<N: Watched>(node: &N, scheduler: &Scheduler<N::Task>, seen: &mut Seen) {
    scheduler.deferred.run();
    node.schedulers().nudge_tokio();
    let slices = scheduler.slices();
    if std::mem::replace(&mut seen.slices, slices) != slices {
        seen.since = Some(Instant::now());
        return;
    }
    node.schedulers().hand_over(scheduler);
    node.schedulers().abandon_if_closed();
    seen.since.take_if(|since| node.report_hog(scheduler.running(), since.elapsed()));
}

struct Memory {
    release: Option<fn()>,
    workers: usize,
    /// When the node last ran a process, unless memory has been given back since.
    worked: Option<Instant>,
    released: Instant,
}

impl Memory {
    /// Returns when to be called again, if the node stays idle.
    fn release_if_due(&mut self, tokio: &Handle) -> Option<Duration> {
        let (release, quiet) = (self.release?, self.worked?.elapsed());
        if quiet >= QUIET {
            self.worked = None;
            // Each thread caches pages that only it can give up.
            for _ in 0..self.workers {
                tokio.spawn(async move {
                    thread::sleep(HOLD);
                    release();
                });
            }
        } else if self.released.elapsed() < INTERVAL {
            return Some(QUIET - quiet);
        }
        release();
        self.released = Instant::now();
        self.worked.map(|_| QUIET - quiet)
    }
}
