//! The scheduler's loop.
//!
//! A *slice* is one run of one process. A *turn* is the slices between two chances to visit tokio,
//! which runs other tasks on this thread only when the scheduler lets it.

use std::future::poll_fn;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Poll;
use std::time::{Duration, Instant};

use tokio::task::coop;

use super::slice::Slice;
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
        let after = turn(schedulers, index);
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

/// Runs one slice after another, until the turn is used up or no process is left.
fn turn(schedulers: &Schedulers, index: usize) -> AfterTurn {
    let scheduler = &schedulers.all[index];
    let station = &scheduler.station;
    add(&scheduler.turns, 1);
    schedulers.steal_for(scheduler);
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
        let ran = slice(scheduler, index, runnable);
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
fn slice(scheduler: &Scheduler, index: usize, mut runnable: Runnable) -> Ran<Runnable> {
    let (process, run) = runnable.lend();
    add(&scheduler.slices, 1);
    scheduler.running.store(process.id, Relaxed);
    let slice = Slice::new(process, index);
    let (after, reductions) = slice.enter(|| {
        let after = run(&slice);
        duty::release_held();
        after
    });
    scheduler.running.store(0, Relaxed);
    add(&scheduler.reductions, reductions);
    let (priority, wait, expects_mail) =
        (process.priority(), slice.wait.get(), slice.expects_mail.get());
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
