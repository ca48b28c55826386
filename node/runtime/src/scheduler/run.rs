//! The scheduler's loop.
//!
//! A *slice* is one run of one process. A *turn* is the slices between two chances to visit tokio,
//! which runs other tasks on this thread only when the scheduler lets it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio::task::coop;

use super::idle::Idler;
use super::slice::Slice;
use super::station::Ran;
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
    Yield,
    Park,
}

/// Runs scheduler `index` of `node` until the task is aborted.
pub(crate) async fn run(node: Node, index: usize, has_spare_worker: bool) {
    let schedulers = &node.core.schedulers;
    let scheduler = &schedulers.all[index];
    let (mut idler, mut visited) = (Idler::default(), Instant::now());
    scheduler.load.begin_work();
    loop {
        let after = turn(schedulers, index);
        schedulers.abandon_if_closed();
        // A task that an errand wakes runs next on this thread, since the scheduler steps aside.
        let expects_news = scheduler.run_errands() > 0;
        match after {
            AfterTurn::Yield => {
                let may_wait = has_spare_worker && !expects_news && coop::has_budget_remaining();
                if !may_wait || visited.elapsed() >= BETWEEN_VISITS {
                    tokio::task::yield_now().await;
                    visited = Instant::now();
                }
            }
            AfterTurn::Park => {
                let patience =
                    if expects_news { node.core.settings.busy_wait } else { Duration::ZERO };
                scheduler.load.end_work();
                idler.wait(scheduler, patience).await;
                scheduler.load.begin_work();
                schedulers.watchdog.rouse();
            }
        }
    }
}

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
