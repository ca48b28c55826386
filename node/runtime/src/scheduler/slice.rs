//! The slice in progress on this thread, through which a runtime call finds its process.

use std::cell::Cell;
use std::ptr;
use std::sync::Arc;

use super::{Priority, Scheduler, Schedulers, reductions};
use crate::process::{Pcb, Wait};

thread_local! {
    /// Null outside [`Slice::enter`]. A `scoped_tls` key would cost a call on every use.
    static SLICE: Cell<*const Slice<'static>> = const { Cell::new(ptr::null()) };
}

pub(crate) struct Slice<'a> {
    pub(crate) process: &'a Arc<Pcb>,
    pub(crate) scheduler: usize,
    /// Reductions handed to the thread's counter so far.
    pub(super) granted: Cell<i64>,
    /// What the process will be waiting for if this slice ends now.
    pub(super) wait: Cell<Wait>,
    /// Whether a receive has found the mailbox empty, and has told nobody else.
    pub(super) expects_mail: Cell<bool>,
}

/// Puts back the slice that was current, also when a panic passes.
struct Outer(*const Slice<'static>);

impl Drop for Outer {
    #[inline]
    fn drop(&mut self) {
        SLICE.set(self.0);
    }
}

impl<'a> Slice<'a> {
    #[inline]
    pub(super) fn new(process: &'a Arc<Pcb>, scheduler: usize) -> Self {
        let (granted, expects_mail) = Default::default();
        Self { process, scheduler, granted, wait: Cell::new(Wait::FUTURE), expects_mail }
    }

    /// Runs `work` as this slice, and counts the reductions that it spends.
    #[inline]
    pub(super) fn enter<R>(&self, work: impl FnOnce() -> R) -> (R, u64) {
        let _outer = Outer(SLICE.replace(ptr::from_ref(self).cast()));
        reductions::metered(self, work)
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
    !SLICE.get().is_null()
}

/// Looks at the current slice, if this code runs in a process.
#[expect(unsafe_code)]
#[inline]
pub(crate) fn with<R>(look: impl FnOnce(&Slice) -> R) -> Option<R> {
    // SAFETY: the pointer is set only while `enter` borrows its slice further up this thread's
    // stack, and the reference can't leave `look`.
    unsafe { SLICE.get().as_ref() }.map(look)
}

/// The process that this code runs in.
pub(crate) fn process() -> Option<Arc<Pcb>> {
    with(|slice| Arc::clone(slice.process))
}

/// The scheduler that this code runs on, if it is one of `schedulers`.
#[inline]
pub(super) fn scheduler_among(schedulers: &Schedulers) -> Option<&Scheduler> {
    let own = |slice: &Slice| ptr::eq(&slice.process.core().schedulers, schedulers);
    with(|slice| own(slice).then(|| &schedulers.all[slice.scheduler])).flatten()
}

/// Records what the current process is about to wait for.
#[inline]
pub(crate) fn note(wait: Wait) {
    with(|slice| slice.wait.set(wait));
}

/// Takes back a [`note`] that `is_own`, when its future is dropped. The process may go on to await
/// something that leaves none.
#[inline]
pub(crate) fn retract(is_own: impl FnOnce(Wait) -> bool) {
    with(|slice| {
        if is_own(slice.wait.get()) {
            slice.wait.set(Wait::FUTURE);
        }
    });
}

/// Has any message wake `process` after this slice. Returns whether the slice is its own.
#[inline]
pub(crate) fn expect_mail_for(process: &Pcb) -> bool {
    let expect = |slice: &Slice| {
        let is_own = ptr::eq(&**slice.process, process);
        slice.expects_mail.update(|expects| expects || is_own);
        is_own
    };
    with(expect) == Some(true)
}

/// Runs `errand` when the scheduler's turn ends, or now outside a process.
///
/// This is how a process wakes a tokio task. Woken at once, the task would sit in
/// tokio's LIFO slot, and stay there for as long as the process hogged the thread. An errand can be
/// rescued by the watchdog, and a whole turn's sends share one.
pub(crate) fn defer(errand: impl FnOnce() + Send + 'static) {
    if is_active() {
        with(|slice| slice.scheduler().errands.lock().push(Box::new(errand)));
    } else {
        errand();
    }
}
