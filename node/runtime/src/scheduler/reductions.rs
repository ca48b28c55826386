//! Counting work, and preemption.
//!
//! A slice's budget is handed to a thread-local counter in instalments, so the check at a
//! preemption point is one decrement. Between instalments the slice looks at what other threads may
//! have changed: an exit signal, or a `Max` process in the queue.

use std::cell::Cell;
use std::pin::Pin;
use std::task::{Context, Poll};

use trapline_types::Priority;

use super::{Flag, Slice, Wait, slice};

const INSTALMENT: i64 = 256;
/// What a plain tokio task may spend on runtime calls before it yields to its neighbours.
const TASK_BUDGET: i64 = 2000;

/// Bytes that are encoded, decoded or copied for one reduction.
pub const BYTES_PER_REDUCTION: usize = 64;

thread_local! {
    static LEFT: Cell<i64> = const { Cell::new(TASK_BUDGET) };
}

/// Runs `work` on the budget of `slice`, and returns how much it spent.
#[inline]
pub(super) fn metered(slice: &Slice, work: impl FnOnce()) -> u64 {
    let first = slice.turn.budget.min(INSTALMENT);
    slice.granted.set(first);
    let outside = LEFT.replace(first);
    work();
    (slice.granted.get() - LEFT.replace(outside)).unsigned_abs()
}

/// What the running process has spent in this slice.
pub fn spent() -> u64 {
    slice::with(|slice| (slice.granted.get() - LEFT.get()).unsigned_abs()).unwrap_or(0)
}

/// Charges the running process. It is preempted at its next preemption point if that was too much.
#[inline]
pub fn spend(reductions: usize) {
    let reductions = u32::try_from(reductions).unwrap_or(u32::MAX);
    LEFT.set(LEFT.get().saturating_sub(reductions.into()));
}

/// Whether the running process may go on.
#[inline]
pub fn remain() -> bool {
    LEFT.get() > 0 || next_instalment()
}

/// Spends one reduction, and returns whether the running process may go on.
#[inline(always)]
pub fn tick() -> bool {
    LEFT.set(LEFT.get().wrapping_sub(1));
    remain()
}

#[cold]
fn next_instalment() -> bool {
    let grant = |Slice { turn, header, granted, .. }: &Slice| {
        let spent = granted.get() - LEFT.get();
        let instalment = (turn.budget - spent).min(INSTALMENT);
        let is_outranked = (turn.has_max)() && header.priority() < Priority::Max;
        let goes_on = instalment > 0 && !is_outranked && !header.has(Flag::Exiting);
        if goes_on {
            granted.set(spent + instalment);
            LEFT.set(instalment);
        }
        goes_on
    };
    slice::with(grant).unwrap_or_else(|| {
        LEFT.set(TASK_BUDGET);
        false
    })
}

/// Forgets what tasks have spent on this thread, so that one test doesn't shift the next one's yields.
pub(crate) fn renew_task_budget() {
    if !slice::is_active() {
        LEFT.set(TASK_BUDGET);
    }
}

/// Takes back the rest of the instalment, so that the next preemption point checks whether the
/// slice is cut short.
pub(crate) fn review() {
    slice::with(|slice| slice.granted.set(slice.granted.get() - LEFT.replace(0)));
}

/// Sends the running process to the back of its queue.
#[cold]
pub fn preempt<T>(cx: &Context<'_>) -> Poll<T> {
    slice::note(Wait::SCHEDULER);
    cx.waker().wake_by_ref();
    Poll::Pending
}

/// A preemption point: costs a reduction, and gives way first if there is none left.
///
/// It gives way only once. Otherwise a busy branch of a `join!` or `select!` would use up every
/// budget before the other branches were polled.
#[derive(Debug, Default)]
#[must_use = "futures do nothing unless awaited"]
pub struct Checkpoint {
    gave_way: bool,
}

impl Checkpoint {
    #[inline]
    pub const fn new() -> Self {
        Self { gave_way: false }
    }

    #[inline]
    pub(crate) fn pass(&mut self, cx: &Context<'_>) -> Poll<()> {
        if !remain() && !self.gave_way {
            self.gave_way = true;
            return preempt(cx);
        }
        self.gave_way = false;
        spend(1);
        Poll::Ready(())
    }
}

impl Future for Checkpoint {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.pass(cx)
    }
}

/// Spends `reductions` from the running process's budget, and gives way if that uses it up.
///
/// Use it to account for work that has no preemption points of its own, such as a call into a
/// library or a loop that has opted out.
pub async fn bump_reductions(reductions: usize) {
    spend(reductions);
    if !remain() {
        super::trap::yield_now().await;
    }
}
