//! Traps: operations that save their state, give up the scheduler and go on later.
//!
//! One mechanism serves long work (`md5`), deferred work (a send that has to connect) and giving way
//! ([`yield_now`]). The saved state is the [`Trap`] value itself. It lives inside the process's
//! future, so killing the process drops it.

use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use super::{Wait, reductions, slice};

/// An operation that can stop in the middle.
pub trait Trap: Unpin + Sized {
    type Output;

    /// What `ps` shows while a process is trapped here.
    fn name(&self) -> &'static &'static str;

    /// Does a bounded amount of work, and [charges](reductions::spend) for it.
    fn resume(&mut self, cx: &mut Context<'_>) -> Step<Self::Output>;

    /// Resumes for as long as this slice allows, for a caller that is a future itself.
    fn drive(&mut self, cx: &mut Context<'_>) -> Poll<Self::Output> {
        loop {
            match self.resume(cx) {
                Step::Done(result) => return Poll::Ready(result),
                Step::Continue if reductions::remain() => continue,
                Step::Continue | Step::GiveWay => cx.waker().wake_by_ref(),
                Step::Park => {}
            }
            slice::note(Wait(self.name()));
            return Poll::Pending;
        }
    }

    /// Runs to the end, over as many slices as that takes.
    fn run(self) -> Trapping<Self> {
        Trapping(self)
    }
}

/// What should happen after a piece of a trap's work.
#[derive(Debug)]
#[must_use]
pub enum Step<T> {
    Done(T),
    /// There is more to do, now if the budget allows.
    Continue,
    /// Go to the back of the run queue.
    GiveWay,
    /// Leave the run queue. The trap has arranged for the context's waker to be called.
    Park,
}

/// The future that drives a [`Trap`].
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct Trapping<T>(T);

impl<T: Trap> Future for Trapping<T> {
    type Output = T::Output;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T::Output> {
        self.0.drive(cx)
    }
}

impl<T> Drop for Trapping<T> {
    fn drop(&mut self) {
        slice::retract(Wait::is_trap);
    }
}

/// Awaits `future` as a trap, which `ps` shows by `name`.
pub async fn as_trap<F: Future>(name: &'static &'static str, future: F) -> F::Output {
    struct Named<'a, F>(&'static &'static str, Pin<&'a mut F>);

    impl<F: Future> Trap for Named<'_, F> {
        type Output = F::Output;

        fn name(&self) -> &'static &'static str {
            self.0
        }

        fn resume(&mut self, cx: &mut Context<'_>) -> Step<F::Output> {
            match self.1.as_mut().poll(cx) {
                Poll::Ready(output) => Step::Done(output),
                Poll::Pending => Step::Park,
            }
        }
    }

    Named(name, pin!(future)).run().await
}

/// Gives up the rest of the slice. The process joins the back of its priority's queue.
pub fn yield_now() -> impl Future<Output = ()> + Send {
    struct Yield {
        gave_way: bool,
    }

    impl Trap for Yield {
        type Output = ();

        fn name(&self) -> &'static &'static str {
            &"yield"
        }

        fn resume(&mut self, _: &mut Context<'_>) -> Step<()> {
            if std::mem::replace(&mut self.gave_way, true) {
                return Step::Done(());
            }
            reductions::spend(1);
            Step::GiveWay
        }
    }

    Yield { gave_way: false }.run()
}
