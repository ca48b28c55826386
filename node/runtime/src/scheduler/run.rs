//! The scheduler's loop.
//!
//! A *slice* is one run of one process. A *turn* is the slices between two visits to tokio, which
//! polls sockets and timers only when the scheduler lets it.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Poll;

use tokio::task::coop;

use super::slice::Slice;
use super::station::{Parking, Ran};
use super::{Scheduler, Schedulers};
use crate::Node;
use crate::address::duty;
use crate::process::{AfterSlice, Pcb};

/// Reductions in a turn. A visit to tokio costs about as much as 500 of them.
const TURN: u64 = 16_000;
/// What a switch of process adds to the turn, so that it ends however little the slices spend.
const SWITCH: u64 = 16;

#[must_use]
enum AfterTurn {
    Yield,
    Park,
}

/// Runs scheduler `index` of `node` until the task is aborted.
pub(crate) async fn run(node: Node, index: usize) {
    let schedulers = &node.core.schedulers;
    let scheduler = &schedulers.all[index];
    loop {
        let after = turn(schedulers, index);
        // A task that an errand wakes runs next on this thread, since the scheduler steps aside.
        scheduler.run_errands();
        match after {
            AfterTurn::Yield => tokio::task::yield_now().await,
            AfterTurn::Park => {
                park(scheduler).await;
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
    let (mut last, mut spent) = (None, 0);
    loop {
        let next = station.next(last).or_else(|| {
            schedulers.steal_for(scheduler);
            station.next(None)
        });
        let Some(process) = next else { return AfterTurn::Park };
        if station.len() > 0 {
            schedulers.call_for_help();
        }
        let ran = slice(scheduler, index, process);
        spent += ran.reductions + SWITCH;
        // All the processes here share this task's allowance of tokio operations.
        if spent >= TURN || !coop::has_budget_remaining() {
            station.rest(ran);
            return AfterTurn::Yield;
        }
        last = Some(ran);
    }
}

#[inline]
fn slice(scheduler: &Scheduler, index: usize, process: Arc<Pcb>) -> Ran<Arc<Pcb>> {
    add(&scheduler.slices, 1);
    scheduler.running.store(process.id, Relaxed);
    let slice = Slice::new(process, index);
    let (after, reductions) = slice.enter(|| {
        let after = slice.process.run(&slice);
        duty::release_held();
        after
    });
    scheduler.running.store(0, Relaxed);
    add(&scheduler.reductions, reductions);
    let priority = slice.process.priority();
    Ran { priority, reductions, again: (after == AfterSlice::Requeue).then_some(slice.process) }
}

async fn park(scheduler: &Scheduler) {
    let mut woken = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut woken, true) {
            // A wake-up may be spurious, and then nobody has taken the waker.
            if scheduler.station.is_parked() {
                drop(scheduler.station.unpark());
            }
            return Poll::Ready(());
        }
        match scheduler.station.park(cx.waker()) {
            Parking::Parked => Poll::Pending,
            Parking::HasWork => Poll::Ready(()),
        }
    })
    .await;
}

/// Adds to a counter that only this thread writes.
#[inline]
fn add(counter: &AtomicU64, amount: u64) {
    counter.store(counter.load(Relaxed).wrapping_add(amount), Relaxed);
}
