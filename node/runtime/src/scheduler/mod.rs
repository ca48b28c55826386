//! The schedulers: where a runnable process is queued, and how work spreads between cores.
//!
//! Each scheduler is a long-lived tokio task ([`run`]) with a run queue of its own. A process woken
//! by another joins its waker's queue, where the message is still in cache. Other schedulers are
//! called in only between slices, when work remains, and they steal it.
//!
//! | Module | The question that it answers |
//! |---|---|
//! | [`run`] | What does a scheduler do? Start here |
//! | [`queue`] | Who runs next? |
//! | [`reductions`] | When is a process preempted? |
//! | [`mod@slice`] | Which process is this code running in? |
//! | [`station`] | How do other threads hand over work, with no wake-up lost? |
//! | [`watchdog`] | What if a process never gives way? |
//! | [`spans`] | What if it gives way inside a `tracing` span? |
//! | [`memory`] | When does freed memory go back to the system? |
//! | [`online`] | How is a scheduler taken out of service? |
//! | [`load`] | How busy has a scheduler been? |

mod load;
mod memory;
mod online;
mod queue;
pub(crate) mod reductions;
pub(crate) mod run;
pub(crate) mod slice;
mod spans;
mod station;
pub(crate) mod watchdog;

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::task::Waker;
use std::thread;

use parking_lot::Mutex;
pub use queue::{LowPriority, Priority};
use serde::Serialize;
use tokio::runtime::Handle;

use self::load::Load;
use self::queue::RunQueue;
use self::station::Station;
use self::watchdog::Watchdog;
use crate::node::Settings;
use crate::process::table::Table;
use crate::process::{Pcb, Runnable};

/// Work that a process leaves for the end of its scheduler's turn.
type Errand = Box<dyn FnOnce() + Send>;

pub(crate) struct Scheduler {
    station: Station<Runnable>,
    errands: Mutex<Vec<Errand>>,
    /// Turns and slices begun, by which the watchdog sees progress.
    turns: AtomicU64,
    slices: AtomicU64,
    /// The id of the process in its slice, or zero.
    running: AtomicU64,
    reductions: AtomicU64,
    load: Load,
}

/// A snapshot of one scheduler.
#[derive(Debug, Clone, Serialize)]
pub struct SchedulerVitals {
    /// Microseconds for which it has had work to do.
    pub busy_us: u64,
    /// The work that processes have done on it.
    pub reductions: u64,
    /// Processes that wait for it.
    pub run_queue: usize,
    /// The function of the process that is in its slice.
    pub running: Option<String>,
}

impl Scheduler {
    /// Runs the errands that wait, and returns how many there were.
    fn run_errands(&self) -> usize {
        let errands = std::mem::take(&mut *self.errands.lock());
        let count = errands.len();
        errands.into_iter().for_each(|errand| errand());
        count
    }
}

pub(crate) struct Schedulers {
    all: Box<[Scheduler]>,
    /// How many of them, from the first, are given work.
    online: AtomicUsize,
    /// Spreads wake-ups from outside while no scheduler is parked.
    rotation: AtomicUsize,
    closed: AtomicBool,
    watchdog: Watchdog,
    tokio: Handle,
}

impl Schedulers {
    pub(crate) fn new(settings: &Settings, tokio: Handle) -> Self {
        let scheduler = |_| Scheduler {
            station: Station::new(RunQueue::new(settings.reductions.get(), settings.low_priority)),
            errands: Mutex::default(),
            turns: AtomicU64::new(0),
            slices: AtomicU64::new(0),
            running: AtomicU64::new(0),
            reductions: AtomicU64::new(0),
            load: Load::new(),
        };
        Self {
            all: (0..settings.schedulers.get()).map(scheduler).collect(),
            online: AtomicUsize::new(settings.schedulers.get()),
            rotation: AtomicUsize::new(0),
            closed: AtomicBool::new(false),
            watchdog: Watchdog::default(),
            tokio,
        }
    }

    /// Puts a process at the back of a run queue.
    #[inline]
    pub(crate) fn enqueue(&self, runnable: Runnable) {
        let priority = runnable.process().queue_priority();
        let Some(own) = slice::scheduler_among(self) else {
            return self.enqueue_from_outside(priority, runnable);
        };
        if priority == Priority::Max {
            reductions::review();
        }
        self.wake(own.station.push(priority, [runnable]));
    }

    /// Moves a runnable process up to the priority that it has borrowed. One that is in a slice is
    /// queued at that when the slice ends. One that is on its way to a queue is looked for again.
    pub(crate) fn promote(&self, process: &Pcb) {
        const TRIES: usize = 64;
        let is_it = |other: &Runnable| other.process().id == process.id;
        for _ in 0..TRIES {
            let priority = process.queue_priority();
            if !process.has_borrowed_priority()
                || self.are_running(process.id)
                || self.all.iter().any(|scheduler| scheduler.station.promote(priority, is_it))
            {
                return;
            }
            thread::yield_now();
        }
    }

    fn enqueue_from_outside(&self, priority: Priority, runnable: Runnable) {
        let scheduler = self.parked().unwrap_or_else(|| self.next_in_rotation());
        self.wake(scheduler.station.push(priority, [runnable]));
        if self.closed.load(Relaxed) {
            // The caller may hold a lock that a process takes as it exits.
            let late = Vec::from_iter(self.drain());
            let _ = thread::Builder::new().spawn(|| late.into_iter().for_each(Runnable::abandon));
        }
    }

    fn parked(&self) -> Option<&Scheduler> {
        self.online().iter().find(|scheduler| scheduler.station.is_parked())
    }

    pub(crate) fn are_parked(&self) -> bool {
        self.all.iter().all(|scheduler| scheduler.station.is_parked())
    }

    fn next_in_rotation(&self) -> &Scheduler {
        let online = self.online();
        &online[self.rotation.fetch_add(1, Relaxed) % online.len()]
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
        if let Some(sleeper) = self.parked().and_then(|helper| helper.station.unpark()) {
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
    fn steal_for(&self, thief: &Scheduler) {
        let load = |scheduler: &Scheduler| (scheduler.station.top(), scheduler.station.len());
        let others = self.all.iter().filter(|other| !std::ptr::eq(*other, thief));
        let Some(victim) = others.max_by_key(|other| load(other)) else { return };
        let ((own_top, own), (top, theirs)) = (load(thief), load(victim));
        let share = if top > own_top { theirs.div_ceil(2) } else { theirs.saturating_sub(own) / 2 };
        if share > 0
            && let Some((priority, stolen)) = victim.station.steal(share)
        {
            self.wake(thief.station.push(priority, stolen));
        }
    }

    /// Processes that wait for a scheduler.
    pub(crate) fn queued(&self) -> usize {
        self.all.iter().map(|scheduler| scheduler.station.len()).sum()
    }

    /// Whether the process `id` is in a slice.
    pub(crate) fn are_running(&self, id: u64) -> bool {
        self.all.iter().any(|scheduler| scheduler.running.load(Relaxed) == id)
    }

    pub(crate) fn reductions(&self) -> u64 {
        self.all.iter().map(|scheduler| scheduler.reductions.load(Relaxed)).sum()
    }

    pub(crate) fn slices(&self) -> u64 {
        self.all.iter().map(|scheduler| scheduler.slices.load(Relaxed)).sum()
    }

    pub(crate) fn vitals(&self, processes: &Table) -> Vec<SchedulerVitals> {
        let vitals = |scheduler: &Scheduler| SchedulerVitals {
            busy_us: scheduler.load.busy_time().as_micros() as u64,
            reductions: scheduler.reductions.load(Relaxed),
            run_queue: scheduler.station.len(),
            running: processes
                .get(scheduler.running.load(Relaxed))
                .map(|p| p.shown_origin().to_string()),
        };
        self.all.iter().map(vitals).collect()
    }

    /// Ends the watchdog and whatever is still queued, and runs the last errands.
    pub(crate) fn close(&self) {
        self.watchdog.dismiss();
        self.closed.store(true, Relaxed);
        self.abandon_if_closed();
        self.all.iter().for_each(|scheduler| _ = scheduler.run_errands());
    }

    /// Whoever has queued a process checks this afterwards. The stations' locks order the flag: a
    /// push comes before [`Schedulers::close`] drains that station, or sees that it is closed.
    fn abandon_if_closed(&self) {
        if self.closed.load(Relaxed) {
            self.drain().for_each(Runnable::abandon);
        }
    }

    fn drain(&self) -> impl Iterator<Item = Runnable> {
        self.all.iter().flat_map(|scheduler| std::iter::from_fn(|| scheduler.station.next()))
    }
}
