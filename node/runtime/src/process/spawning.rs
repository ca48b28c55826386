//! The future that a spawn by name returns.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::future::BoxFuture;

use crate::SpawnError;
use crate::deadline::Deadline;

/// A spawn on any node, or an [`apply`](crate::Node::apply). It has no timeout unless it is given
/// one. If it is dropped or times out, a child that was to be linked gets the signal `shutdown`.
#[must_use = "nothing is spawned until this is awaited"]
pub struct Spawning<'a, T, E = SpawnError> {
    /// `None` once it has timed out.
    request: Option<BoxFuture<'a, Result<T, E>>>,
    deadline: Deadline,
    timed_out: fn() -> E,
}

impl<'a, T, E> Spawning<'a, T, E> {
    pub(super) fn new(
        timed_out: fn() -> E,
        request: impl Future<Output = Result<T, E>> + Send + 'a,
    ) -> Self {
        Self { request: Some(Box::pin(request)), deadline: Deadline::Never, timed_out }
    }

    /// Gives up after `duration`, which includes any time spent connecting.
    pub fn timeout(mut self, duration: Duration) -> Self {
        self.deadline = Deadline::After(duration);
        self
    }
}

impl<T, E> Future for Spawning<'_, T, E> {
    type Output = Result<T, E>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T, E>> {
        if let Some(Poll::Ready(result)) = self.request.as_mut().map(|r| r.as_mut().poll(cx)) {
            return Poll::Ready(result);
        }
        ready!(self.deadline.poll(cx));
        self.request = None;
        Poll::Ready(Err((self.timed_out)()))
    }
}

impl<T, E> fmt::Debug for Spawning<'_, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Spawning").finish_non_exhaustive()
    }
}
