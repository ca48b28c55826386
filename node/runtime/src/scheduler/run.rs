//! The scheduler's loop.
//!
//! A *slice* is one run of one process. A *turn* is the slices between two chances to visit tokio,
//! which runs other tasks on this thread only when the scheduler lets it.

use std::future::poll_fn;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::{Duration, Instant};

use tokio::task::coop;
use tracing::span::Id;
use trapline_types::Priority;

use super::{
    InSpans, Parking, RunQueue, Runnable, Scheduler, Schedulers, Slice, Task, Turn, spans,
};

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

impl<T: Task> Schedulers<T> {
    /// Runs scheduler `index` until the future is dropped.
    pub(crate) async fn run(&self, index: usize, has_spare_worker: bool) {
        let scheduler = &self.all[index];
        let mut visited = Instant::now();
        scheduler.busy.start();
        loop {
            let after = self.turn(index, &scheduler.running);
            // A tokio task that this wakes runs next on this thread, since the scheduler steps aside.
            let has_woken = scheduler.deferred.run();
            match after {
                AfterTurn::Yield => {
                    let may_put_off_visit =
                        has_spare_worker && !has_woken && coop::has_budget_remaining();
                    if !may_put_off_visit || visited.elapsed() >= BETWEEN_VISITS {
                        tokio::task::yield_now().await;
                        visited = Instant::now();
                    }
                }
                AfterTurn::Park => {
                    scheduler.busy.stop();
                    wait_for_work(&scheduler.queue).await;
                    scheduler.busy.start();
                    self.watchdog.rouse();
                }
            }
        }
    }

    /// Runs the first scheduler's queue while that scheduler is blocked in the task `blocked`. This
    /// never parks, since a queue keeps one waker: the watchdog starts another for more work.
    pub(super) async fn stand_in(&self, blocked: u64) {
        let scheduler = &self.all[0];
        while scheduler.running() == blocked && !self.closed.load(Relaxed) {
            let after = self.turn(0, &AtomicU64::new(0));
            scheduler.deferred.run();
            match after {
                AfterTurn::Yield => tokio::task::yield_now().await,
                AfterTurn::Park => return,
            }
        }
        // The scheduler may have parked before the last turn put a task back.
        self.wake(scheduler.queue.unpark());
    }

    /// Runs one slice after another, until the turn is used up or no task is left. `running` shows
    /// whose slice it is.
    fn turn(&self, index: usize, running: &AtomicU64) -> AfterTurn {
        let scheduler @ Scheduler { queue, deferred, .. } = &self.all[index];
        add(&scheduler.turns, 1);
        if index >= self.online().len() {
            self.hand_over(scheduler);
            self.abandon_if_closed();
            return AfterTurn::Park;
        }
        let (schedulers, budget) = (std::ptr::from_ref(self).addr(), self.budget.into());
        let has_max = &|| queue.top() == Some(Priority::Max);
        let turn = Turn { schedulers, index, budget, deferred, has_max };
        let steal = || {
            self.steal_for(scheduler);
            queue.next()
        };
        let (outer_span, mut next, mut spent) = (spans::current(), None, 0);
        let after = loop {
            let Some(runnable) = next.or_else(steal) else { break AfterTurn::Park };
            if queue.len() > 0 {
                self.call_for_help();
            }
            let (priority, reductions, again) =
                scheduler.slice(&turn, running, &outer_span, runnable);
            spent += reductions + SWITCH;
            // All the tasks here share this tokio task's allowance of operations.
            let goes_on = spent < TURN && coop::has_budget_remaining();
            next = queue.end_slice(priority, reductions, again, goes_on);
            if !goes_on {
                break AfterTurn::Yield;
            }
        };
        self.abandon_if_closed();
        after
    }
}

impl<T: Task> Scheduler<T> {
    /// Runs one task until it waits, is preempted or ends. The result is for [`RunQueue::end_slice`].
    #[inline]
    fn slice(
        &self,
        turn: &Turn,
        running: &AtomicU64,
        outer_span: &Option<Id>,
        mut runnable: Runnable<T>,
    ) -> (Priority, u64, Option<Runnable<T>>) {
        let (task, body) = runnable.open();
        let header = task.header();
        add(&self.slices, 1);
        running.store(header.id, Relaxed);
        let slice = Slice::new(turn, task, header);
        let reductions = slice.enter(|| task.run(body));
        add(&header.reductions, reductions);
        running.store(0, Relaxed);
        add(&self.reductions, reductions);
        if spans::current() != *outer_span {
            let spans = spans::exit_to(outer_span);
            *body = body.take().map(|body| Box::pin(InSpans { spans, body }) as _);
        }
        let (priority, wait, expects_mail) =
            (header.queue_priority(), slice.wait.get(), slice.expects_mail.get());
        let again = if body.is_some() { T::park(runnable, wait, expects_mail) } else { None };
        (priority, reductions, again)
    }
}

/// Steps aside at least once, even if work is there. A tokio task that the turn has woken is in
/// this thread's LIFO slot, where it would be stranded if the next slice hogged the thread.
async fn wait_for_work<T>(queue: &RunQueue<T>) {
    match poll_fn(|cx| Poll::Ready(queue.park(cx.waker()))).await {
        Parking::HasWork => tokio::task::yield_now().await,
        // Whoever takes the waker clears the flag, and then wakes it.
        Parking::Parked => loop {
            futures_util::pending!();
            if !queue.is_parked() {
                break;
            }
        },
    }
}

/// Adds to a counter that only this thread writes.
#[inline]
fn add(counter: &AtomicU64, amount: u64) {
    counter.store(counter.load(Relaxed).wrapping_add(amount), Relaxed);
}
