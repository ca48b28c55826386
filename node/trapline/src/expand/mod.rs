//! What the macros expand to, and the stock binary's `main`. None of this is for use by hand.

mod probe;

use futures_util::FutureExt;
pub use inventory;
pub use trapline_builtins::functions::{
    Codecs, Exported, ExportedCode, ProcessFunction, exported_argument, exported_result,
};
pub use trapline_runtime::internal::trapline::reductions::Checkpoint;
use trapline_runtime::internal::trapline::{Body, Filter, receive_with};
pub use trapline_runtime::internal::trapline::{FunctionName, function};

pub use self::probe::{
    Probe, ProbeArguments, ProbeFailure, ProbeMessage, ProbeResult, ProbeServer,
};
#[cfg(feature = "cli")]
pub use crate::app::stock_main;
use crate::{Process, Reason, Receive};

/// Boxes a process's code.
#[inline]
pub fn body<R>(
    code: impl Future<Output = R> + Send + 'static,
    reason: impl FnOnce(R) -> Reason + Send + 'static,
) -> Body {
    Box::pin(code.map(reason))
}

/// A process's code: any type that is `Send`. The error for that bound itself names the value at
/// fault, and can't be added to. This one's follows it, with the advice.
#[diagnostic::on_unimplemented(
    message = "this process holds a value that isn't `Send`, such as a lock's guard, where it can be \
               suspended",
    label = "the other error names the value",
    note = "in a `#[process]` or `#[preemptible]` function, each turn of a loop is such a point: to \
            hold a lock through a loop, put `#[no_preempt]` on the loop",
    note = "before an `.await`, drop the value"
)]
pub trait Suspendable {}

#[diagnostic::do_not_recommend]
impl<F: Send> Suspendable for F {}

/// Checks a process's code, and gives it back.
#[inline]
pub fn suspendable<F: Suspendable>(code: F) -> F {
    code
}

/// A filter that takes a message and gives it back, so that its patterns bind as they would in a
/// `match` on the message itself.
#[derive(Debug)]
pub struct ByValue<F>(F);

impl<M, F: FnMut(M) -> (bool, M)> Filter<M> for ByValue<F> {
    #[inline]
    fn accepts(&mut self, slot: &mut Option<M>) -> bool {
        let Some((accepted, message)) = slot.take().map(&mut self.0) else { return false };
        *slot = Some(message);
        accepted
    }
}

/// What `receive!` takes: a process, or a reference to one.
#[diagnostic::on_unimplemented(
    message = "`receive!` takes a `Process`, not `{Self}`",
    note = "a `Mailbox` can exit while its task goes on; use its `receive_if`, which reports that"
)]
pub trait Receiver<M> {
    /// The process.
    fn process(&self) -> &Process<M>;
}

impl<M> Receiver<M> for Process<M> {
    fn process(&self) -> &Process<M> {
        self
    }
}

impl<M, R: Receiver<M>> Receiver<M> for &R {
    fn process(&self) -> &Process<M> {
        R::process(self)
    }
}

/// Starts a `receive!`.
#[inline]
pub fn receive<M: Send + 'static, F: FnMut(M) -> (bool, M)>(
    receiver: &impl Receiver<M>,
    filter: F,
) -> Receive<'_, M, ByValue<F>> {
    receive_with(receiver.process(), ByValue(filter))
}
