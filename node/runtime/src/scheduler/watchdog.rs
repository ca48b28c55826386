//! The watchdog, which keeps a node going while a process hogs a scheduler.
//!
//! It is an OS thread, because one blocked worker can leave tokio's timers unpolled. It sleeps
//! without a timeout once every scheduler is parked and [memory](super::memory) has been given back,
//! so an idle node uses no CPU.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, fence};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use tokio::runtime::RuntimeFlavor;

use super::memory::Releaser;
use super::{Scheduler, run};
use crate::Node;
use crate::node::Core;

const TICK: Duration = Duration::from_millis(2);

#[derive(Default)]
pub(super) struct Watchdog {
    thread: OnceLock<Thread>,
    asleep: AtomicBool,
    dismissed: AtomicBool,
}

impl Watchdog {
    /// Called by a scheduler that is no longer parked. The fence pairs with the one in
    /// [`sleep_while_idle`]: either the watchdog sees the scheduler awake, or it is seen asleep.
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

/// What the watchdog last saw of one scheduler.
struct Seen {
    turns: u64,
    slices: u64,
    /// When the slice was first seen, until it has been reported.
    since: Option<Instant>,
}

/// `workers` counts the threads that the node has to itself.
pub(crate) fn start(node: Node, workers: usize) -> std::io::Result<()> {
    thread::Builder::new().name("trapline-watchdog".into()).spawn(move || watch(&node, workers))?;
    Ok(())
}

fn watch(node: &Node, workers: usize) {
    let (core, mut releaser) = (&*node.core, Releaser::new(workers));
    let (all, watchdog) = (&core.schedulers.all, &core.schedulers.watchdog);
    watchdog.thread.get_or_init(thread::current);
    let mut seen: Vec<_> = all.iter().map(|_| Seen { turns: 0, slices: 0, since: None }).collect();
    while !watchdog.dismissed.load(SeqCst) {
        thread::sleep(TICK);
        let (mut progress, mut stuck) = (false, 0);
        // Relief wakes workers, so they are counted first.
        let all_running = all.iter().all(|scheduler| scheduler.running.load(Relaxed) != 0);
        let is_any_blocked = all_running && busy_workers(core).is_some_and(|busy| busy < all.len());
        for (scheduler, seen) in all.iter().zip(&mut seen) {
            let turns = scheduler.turns.load(Relaxed);
            if std::mem::replace(&mut seen.turns, turns) != turns {
                progress = true;
            } else if scheduler.running.load(Relaxed) != 0 {
                stuck += 1;
                relieve(core, scheduler, seen);
            }
        }
        if is_any_blocked && stuck == all.len() && core.schedulers.queued() > 0 {
            // A stand-in steals from the other queues too.
            core.tokio().spawn(run::stand_in(node.clone(), 0, all[0].running.load(Relaxed)));
        }
        if progress {
            releaser.note_work();
        } else {
            sleep_while_idle(core, &mut releaser);
        }
    }
}

/// A slice keeps a worker of tokio's busy, unless it is in `block_in_place`. Such a slice may be
/// waiting for a process in its own queue.
fn busy_workers(core: &Core) -> Option<usize> {
    let metrics = core.tokio().metrics();
    // The count is odd while the worker is parked.
    let is_busy = |&worker: &usize| metrics.worker_park_unpark_count(worker).is_multiple_of(2);
    let can_block = core.tokio().runtime_flavor() == RuntimeFlavor::MultiThread;
    can_block.then(|| (0..metrics.num_workers()).filter(is_busy).count())
}

/// Does for a scheduler in an overlong turn what it would have done at the end of it.
fn relieve(core: &Core, scheduler: &Scheduler, seen: &mut Seen) {
    scheduler.run_errands();
    core.schedulers.nudge_tokio();

    let slices = scheduler.slices.load(Relaxed);
    if std::mem::replace(&mut seen.slices, slices) != slices {
        seen.since = Some(Instant::now());
        return;
    }
    hand_over_queue(core, scheduler);
    if let Some(since) = seen.since.take_if(|since| since.elapsed() >= core.settings.hog_warning)
        && let Some(hog) = core.processes.get(scheduler.running.load(Relaxed))
    {
        core.counters.hogs.fetch_add(1, Relaxed);
        let advice = match hog.is_bytecode() {
            true => {
                "it is in a built-in, an exported Rust function or a garbage collection, so give \
                 that smaller terms, or raise hog_warning"
            }
            false => "make it preemptible, or use trapline::blocking",
        };
        tracing::warn!(
            pid = %hog.pid(), function = %hog.shown_origin(), held = ?since.elapsed(),
            "a process is hogging its scheduler; {advice}"
        );
    }
}

fn hand_over_queue(core: &Core, hogged: &Scheduler) {
    let schedulers = &core.schedulers;
    let other = |scheduler: &&Scheduler| !std::ptr::eq(*scheduler, hogged);
    // What arrives meanwhile waits for the next tick, so that this loop ends.
    let mut left = hogged.station.len();
    while left > 0
        && let Some(heir) = (0..schedulers.all.len())
            .map(|_| schedulers.parked().unwrap_or_else(|| schedulers.next_in_rotation()))
            .find(other)
        && let Some((priority, processes)) = hogged.station.steal(left)
    {
        left -= processes.len();
        schedulers.wake(heir.station.push(priority, processes));
    }
    schedulers.abandon_if_closed();
}

fn sleep_while_idle(core: &Core, releaser: &mut Releaser) {
    let watchdog = &core.schedulers.watchdog;
    watchdog.asleep.store(true, Relaxed);
    fence(SeqCst);
    if core.schedulers.are_parked() && !watchdog.dismissed.load(SeqCst) {
        releaser.handle_idle(core).map_or_else(thread::park, thread::park_timeout);
    }
    watchdog.asleep.store(false, Relaxed);
}
