//! Running a server's handler, which may fail.

use std::fmt;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::Poll;

use crate::Reason;
use crate::address::duty::{self, Postponed};

/// How a handler failed.
///
/// The calls that it dropped on its way out are failed only when this is dropped. If that is with
/// the server, their callers hear its exit reason instead.
pub struct Fault {
    /// What the handler returned, or its panic.
    pub reason: Reason,
    _calls: Postponed,
}

/// Runs `handler`, and catches its panic.
#[inline]
pub fn guard<T, E: Into<Reason>>(
    mut handler: Pin<&mut impl Future<Output = Result<T, E>>>,
) -> impl Future<Output = Result<T, Fault>> {
    poll_fn(move |cx| {
        let poll = || catch_unwind(AssertUnwindSafe(|| handler.as_mut().poll(cx)));
        let reason = match duty::withholding(poll) {
            Ok(Poll::Ready(Err(error))) => error.into(),
            Err(panic) => Reason::from_panic(&*panic),
            Ok(Poll::Ready(Ok(value))) => {
                duty::release_held();
                return Poll::Ready(Ok(value));
            }
            Ok(Poll::Pending) => {
                duty::release_held();
                return Poll::Pending;
            }
        };
        Poll::Ready(Err(Fault { reason, _calls: duty::postpone() }))
    })
}

impl fmt::Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Fault").field(&self.reason).finish()
    }
}
