//! The timeout of a receive, a send or a call.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::Sleep;

/// A timer that is set only if the operation has to wait, and freed when it is dropped.
pub(crate) enum Deadline {
    Never,
    After(Duration),
    Running(Pin<Box<Sleep>>),
}

impl Deadline {
    pub(crate) fn is_zero(&self) -> bool {
        matches!(self, Self::After(Duration::ZERO))
    }

    #[inline]
    pub(crate) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if matches!(self, Self::Never) { Poll::Pending } else { self.poll_timer(cx) }
    }

    fn poll_timer(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        match self {
            Self::Never => Poll::Pending,
            Self::After(Duration::ZERO) => Poll::Ready(()),
            Self::After(duration) => {
                *self = Self::Running(Box::pin(tokio::time::sleep(*duration)));
                self.poll(cx)
            }
            Self::Running(sleep) => sleep.as_mut().poll(cx),
        }
    }
}
