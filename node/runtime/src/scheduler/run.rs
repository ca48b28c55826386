//! The scheduler's loop.
//!
//! A *slice* is one run of one process. A *turn* is the slices between two chances to visit tokio,
//! which runs other tasks on this thread only when the scheduler lets it.

use std::future::poll_fn;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Poll;
use std::time::{Duration, Instant};

use tokio::task::coop;
use tracing::span::Id;

use super::slice::Slice;
use super::spans::{self, InSpans};
use super::station::{Parking, Ran, Station};
use super::{Scheduler, Schedulers};
use crate::Node;
use crate::address::duty;
use crate::process::{AfterSlice, Runnable};

/// Reductions in a turn. A visit to tokio costs about as much as 500 of them.
const TURN: u64 = 16_000;
/// What a switch of process adds to the turn, so that it ends however little the slices spend.
const SWITCH: u64 = 16;
/// How long a busy scheduler may go without a visit, where a spare worker serves the sockets and
/// timers. Each visit wakes that worker, which then takes a core from a scheduler for a moment.
const BETWEEN_VISITS: Duration = Duration::from_millis(1);

#[must_use]
enum AfterTurn {
    /// The turn is used up, and there may be more to run.
    Yield,
    /// There is nothing to run, here or to steal.
    Park,
}

/// Runs scheduler `index` of `node` until the task is aborted.
pub(crate) async fn run(node: Node, index: usize, has_spare_worker: bool) {
    let schedulers = &node.core.schedulers;
    let scheduler = &schedulers.all[index];
    let mut visited = Instant::now();
    scheduler.load.begin_work();
    loop {
        let after = turn(schedulers, index, &scheduler.running);
        schedulers.abandon_if_closed();
        // A task that an errand wakes runs next on this thread, since the scheduler steps aside.
        let had_errands = scheduler.run_errands() > 0;
        match after {
            AfterTurn::Yield => {
                let may_put_off_visit =
                    has_spare_worker && !had_errands && coop::has_budget_remaining();
                if !may_put_off_visit || visited.elapsed() >= BETWEEN_VISITS {
                    tokio::task::yield_now().await;
                    visited = Instant::now();
                }
            }
            AfterTurn::Park => {
                scheduler.load.end_work();
                wait_for_work(&scheduler.station).await;
                scheduler.load.begin_work();
                schedulers.watchdog.rouse();
            }
        }
    }
}

/// Runs the queue of scheduler `index` while that is blocked in the process `blocked`. It never
/// parks, since a station keeps one waker: the watchdog starts another when more work has come.
pub(super) async fn stand_in(node: Node, index: usize, blocked: u64) {
    let schedulers = &node.core.schedulers;
    let scheduler = &schedulers.all[index];
    while scheduler.running.load(Relaxed) == blocked && !schedulers.closed.load(Relaxed) {
        let after = turn(schedulers, index, &AtomicU64::new(0));
        schedulers.abandon_if_closed();
        scheduler.run_errands();
        match after {
            AfterTurn::Yield => tokio::task::yield_now().await,
            AfterTurn::Park => return,
        }
    }
    // The scheduler may have parked before the last turn put a process back.
    schedulers.wake(scheduler.station.unpark());
}

/// Steps aside at least once, even if work is there. A task that an errand has woken is in this
/// thread's LIFO slot, where it would be stranded if the next process hogged the thread.
async fn wait_for_work(station: &Station<Runnable>) {
    match poll_fn(|cx| Poll::Ready(station.park(cx.waker()))).await {
        Parking::HasWork => tokio::task::yield_now().await,
        // Whoever takes the waker clears the flag, and then wakes it.
        Parking::Parked => loop {
            futures_util::pending!();
            if !station.is_parked() {
                break;
            }
        },
    }
}

/// Runs one slice after another, until the turn is used up or no process is left. `running` shows
/// whose slice it is.
fn turn(schedulers: &Schedulers, index: usize, running: &AtomicU64) -> AfterTurn {
    let scheduler = &schedulers.all[index];
    let station = &scheduler.station;
    add(&scheduler.turns, 1);
    if index >= schedulers.online().len() {
        schedulers.evacuate(scheduler);
        return AfterTurn::Park;
    }
    schedulers.steal_for(scheduler);
    let outer_span = spans::current();
    let (mut next, mut spent) = (station.next(), 0);
    loop {
        let stolen = || {
            schedulers.steal_for(scheduler);
            station.next()
        };
        let Some(runnable) = next.or_else(stolen) else { return AfterTurn::Park };
        if station.len() > 0 {
            schedulers.call_for_help();
        }
        let ran = slice(scheduler, index, running, &outer_span, runnable);
        spent += ran.reductions + SWITCH;
        // All the processes here share this task's allowance of tokio operations.
        if spent >= TURN || !coop::has_budget_remaining() {
            station.rest(ran);
            return AfterTurn::Yield;
        }
        next = station.next_after(ran);
    }
}

/// Runs one process until it waits, is preempted or exits.
#[inline]
fn slice(
    scheduler: &Scheduler,
    index: usize,
    running: &AtomicU64,
    outer_span: &Option<Id>,
    mut runnable: Runnable,
) -> Ran<Runnable> {
    let (process, run) = runnable.lend();
    add(&scheduler.slices, 1);
    running.store(process.id, Relaxed);
    let slice = Slice::new(process, index);
    let (after, reductions) = slice.enter(|| {
        let after = run(&slice);
        duty::release_held();
        after
    });
    running.store(0, Relaxed);
    add(&scheduler.reductions, reductions);
    let (priority, wait, expects_mail) =
        (process.queue_priority(), slice.wait.get(), slice.expects_mail.get());
    if spans::current() != *outer_span {
        let spans = spans::exit_to(outer_span);
        runnable.wrap(|body| Box::pin(InSpans { spans, body }));
    }
    let again = match after {
        AfterSlice::Park => runnable.park(wait, expects_mail),
        AfterSlice::Exited => None,
    };
    Ran { priority, reductions, again }
}

/// Adds to a counter that only this thread writes.
#[inline]
fn add(counter: &AtomicU64, amount: u64) {
    counter.store(counter.load(Relaxed).wrapping_add(amount), Relaxed);
}
