//! The slice in progress on this thread, through which a runtime call finds its process.

use std::cell::Cell;
use std::mem::discriminant;
use std::sync::Arc;

use super::{Priority, Scheduler, Schedulers, reductions};
use crate::process::{Pcb, Wait};

scoped_tls::scoped_thread_local!(static SLICE: Slice);

pub(crate) struct Slice {
    pub(crate) process: Arc<Pcb>,
    pub(crate) scheduler: usize,
    /// Reductions handed to the thread's counter so far.
    pub(super) granted: Cell<i64>,
    /// What the process will be waiting for if this slice ends now.
    pub(crate) wait: Cell<Wait>,
}

impl Slice {
    #[inline]
    pub(super) fn new(process: Arc<Pcb>, scheduler: usize) -> Self {
        Self { process, scheduler, granted: Cell::new(0), wait: Cell::new(Wait::Future) }
    }

    /// Runs `work` as this slice, and counts the reductions that it spends.
    #[inline]
    pub(super) fn enter<R>(&self, work: impl FnOnce() -> R) -> (R, u64) {
        reductions::metered(self, || SLICE.set(self, work))
    }

    #[inline]
    pub(super) fn budget(&self) -> i64 {
        self.process.core().settings.reductions.get().into()
    }

    /// Whether the slice must end although it has reductions left.
    pub(super) fn is_cut_short(&self) -> bool {
        let outranked = self.scheduler().station.top() == Some(Priority::Max)
            && self.process.priority() < Priority::Max;
        outranked || self.process.is_exiting()
    }

    #[inline]
    fn scheduler(&self) -> &Scheduler {
        &self.process.core().schedulers.all[self.scheduler]
    }
}

#[inline]
pub(crate) fn is_active() -> bool {
    SLICE.is_set()
}

/// Looks at the current slice, if this code runs in a process.
#[inline]
pub(crate) fn with<R>(look: impl FnOnce(&Slice) -> R) -> Option<R> {
    is_active().then(|| SLICE.with(look))
}

/// The process that this code runs in.
pub(crate) fn process() -> Option<Arc<Pcb>> {
    with(|slice| Arc::clone(&slice.process))
}

/// The scheduler that this code runs on, if it is one of `schedulers`.
#[inline]
pub(super) fn scheduler_among(schedulers: &Schedulers) -> Option<&Scheduler> {
    let own = |slice: &Slice| std::ptr::eq(&slice.process.core().schedulers, schedulers);
    with(|slice| own(slice).then(|| &schedulers.all[slice.scheduler])).flatten()
}

/// Records what the current process is about to wait for.
#[inline]
pub(crate) fn note(wait: Wait) {
    with(|slice| slice.wait.set(wait));
}

/// Takes back a [`note`] of this kind, when its future is dropped. The process may go on to await
/// something that leaves none.
#[inline]
pub(crate) fn retract(wait: Wait) {
    with(|slice| {
        if discriminant(&slice.wait.get()) == discriminant(&wait) {
            slice.wait.set(Wait::Future);
        }
    });
}

/// Runs `errand` when the scheduler's turn ends, or now outside a process.
///
/// This is how a process wakes a tokio task. Woken at once, the task would sit in
/// tokio's LIFO slot, and stay there for as long as the process hogged the thread. An errand can be
/// rescued by the watchdog, and a whole turn's sends share one.
pub(crate) fn defer(errand: impl FnOnce() + Send + 'static) {
    if is_active() {
        SLICE.with(|slice| slice.scheduler().errands.lock().push(Box::new(errand)));
    } else {
        errand();
    }
}
