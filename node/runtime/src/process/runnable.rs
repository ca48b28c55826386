//! The right to run a process, and one slice of its life.
//!
//! A process's code lies in its control block with no lock around it. That is sound because only a
//! [`Runnable`] reaches the code, through `&mut self`, and a block gives out at most one. It is a
//! single word, so that it passes from the waker to the queue to the scheduler in a register.
#![expect(unsafe_code)]

use std::cell::UnsafeCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use futures_util::task::{ArcWake, waker_ref};

use super::{Pcb, Wait};
use crate::Reason;
use crate::scheduler::reductions;
use crate::scheduler::slice::Slice;

/// The code of a process, which ends in its exit reason.
pub type Body = Pin<Box<dyn Future<Output = Reason> + Send>>;

#[derive(Default)]
pub(super) struct Code(UnsafeCell<Option<Body>>);

// SAFETY: one thread at a time reaches the body, as the module's header says, and it is `Send`.
unsafe impl Sync for Code {}

pub(crate) struct Runnable(Arc<Pcb>);

#[must_use]
#[derive(Debug, PartialEq)]
pub(crate) enum AfterSlice {
    Park,
    Exited,
}

impl Runnable {
    /// Gives a process its code, unless it has had some.
    pub(super) fn new(process: &Arc<Pcb>, body: Body) -> Option<Self> {
        let mut runnable =
            (!process.has_code.swap(true, Relaxed)).then(|| Self(Arc::clone(process)))?;
        *runnable.open().1 = Some(body);
        Some(runnable)
    }

    #[inline]
    pub(crate) fn process(&self) -> &Arc<Pcb> {
        &self.0
    }

    #[inline]
    fn open(&mut self) -> (&Arc<Pcb>, &mut Option<Body>) {
        // SAFETY: this is the only `Runnable`, and it is borrowed for as long as the result.
        (&self.0, unsafe { &mut *self.0.code.0.get() })
    }

    /// Lends the process to a slice, along with the means to run it once.
    #[inline]
    pub(crate) fn lend(&mut self) -> (&Arc<Pcb>, impl FnOnce(&Slice<'_>) -> AfterSlice) {
        let (process, body) = self.open();
        (process, move |slice: &Slice<'_>| process.run(body, slice))
    }

    /// Replaces the code with what `wrap` makes of it, unless the process has exited.
    pub(crate) fn wrap(&mut self, wrap: impl FnOnce(Body) -> Body) {
        let body = self.open().1;
        *body = body.take().map(wrap);
    }

    /// Ends a slice. Gives the process back if it has more to do.
    #[must_use]
    #[inline]
    pub(crate) fn park(self, wait: Wait, expects_mail: bool) -> Option<Self> {
        // SAFETY: `self` keeps the block alive, in this frame or in the berth. Nobody can take it
        // from there before the inbox is unlocked, which is the last use of the block here.
        let Pcb { inbox, held, .. } = unsafe { &*Arc::as_ptr(&self.0) };
        inbox.lock().park(self, wait, expects_mail, held)
    }

    /// Ends a process that no scheduler will run again.
    pub(crate) fn abandon(mut self) {
        let (process, body) = self.open();
        process.finish(body.take(), Reason::KILLED);
    }
}

impl Pcb {
    /// Gives a new process its code, and queues it if there still are schedulers.
    pub(crate) fn launch(self: &Arc<Self>, body: Body) {
        if self.is_exiting() && self.core().is_closed() {
            return self.finish(Some(body), Reason::SHUTDOWN);
        }
        self.enqueue(Runnable::new(self, body));
    }

    #[inline]
    pub(crate) fn enqueue(&self, runnable: Option<Runnable>) {
        if let Some(runnable) = runnable {
            self.core().schedulers.enqueue(runnable);
        }
    }

    #[inline]
    pub(crate) fn wake(&self) {
        self.enqueue(self.inbox.wake_owner(&self.held));
    }

    /// Runs the process until it waits, is preempted or exits.
    #[inline]
    fn run(self: &Arc<Self>, body: &mut Option<Body>, slice: &Slice<'_>) -> AfterSlice {
        self.inbox.begin_slice(&self.held);
        let ended = body.as_mut().filter(|_| !self.is_exiting()).and_then(|body| self.poll(body));
        let reductions = self.reductions.load(Relaxed) + reductions::spent_in(slice);
        self.reductions.store(reductions, Relaxed);
        if ended.is_none() && !self.is_exiting() {
            return AfterSlice::Park;
        }
        self.finish(body.take(), ended.unwrap_or(Reason::KILLED));
        AfterSlice::Exited
    }

    /// Gives the exit reason, if the code has ended.
    #[inline]
    fn poll(self: &Arc<Self>, body: &mut Body) -> Option<Reason> {
        let (waker, mut ended) = (waker_ref(self), None);
        let poll = || {
            if let Poll::Ready(reason) = body.as_mut().poll(&mut Context::from_waker(&waker)) {
                ended = Some(reason);
            }
        };
        let reason = match catch_unwind(AssertUnwindSafe(poll)) {
            Ok(()) => ended?,
            Err(panic) => Reason::from_panic(&*panic),
        };
        if !reason.is_normal() && !reason.is_shutdown() {
            self.report_crash(&reason);
        }
        Some(reason)
    }
}

impl ArcWake for Pcb {
    fn wake_by_ref(process: &Arc<Self>) {
        Pcb::wake(process);
    }
}
