//! Keeping a process's `tracing` spans with the process.
//!
//! An entered span belongs to a thread. A process that holds a guard when its slice ends would put
//! the next processes on that thread in its span. So the span is exited for it, and entered again
//! for each of its later slices. Any other process pays only for a look at the current span.

use std::pin::Pin;
use std::task::{Context, Poll};

use tracing::span::Id;
use tracing::{Span, dispatcher};
use trapline_types::Reason;

use super::Body;

/// Ends the search under a subscriber whose current span doesn't change with an exit.
const DEEPEST: usize = 1024;

#[inline]
pub(super) fn current() -> Option<Id> {
    dispatcher::get_default(|subscriber| subscriber.current_span().id().cloned())
}

/// Exits the spans that were entered inside `outer`, and gives them, the innermost first.
#[cold]
pub(super) fn exit_to(outer: &Option<Id>) -> Vec<Span> {
    let exit_one = || {
        let span = current().filter(|id| Some(id) != outer.as_ref()).map(|_| Span::current())?;
        span.with_subscriber(|(id, subscriber)| subscriber.exit(id));
        Some(span)
    };
    std::iter::from_fn(exit_one).take(DEEPEST).collect()
}

/// Code that runs inside the spans which it was in when it last gave way.
pub(super) struct InSpans {
    pub(super) spans: Vec<Span>,
    pub(super) body: Body,
}

impl InSpans {
    fn enter(&mut self) {
        for span in self.spans.drain(..).rev() {
            span.with_subscriber(|(id, subscriber)| subscriber.enter(id));
        }
    }
}

impl Future for InSpans {
    type Output = Reason;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Reason> {
        let outer = current();
        self.enter();
        let polled = self.body.as_mut().poll(cx);
        self.spans = exit_to(&outer);
        polled
    }
}

impl Drop for InSpans {
    /// The guards in the body are dropped next, and each exits its span.
    fn drop(&mut self) {
        self.enter();
    }
}
