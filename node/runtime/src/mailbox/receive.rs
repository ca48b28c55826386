//! The futures that a receive returns.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use super::scan::{AnyMessage, Filter, Missed, Scan};
use crate::deadline::Deadline;
use crate::{Process, Reason};

/// A place in a mailbox. See [`Process::mark`].
#[derive(Debug, Clone, Copy)]
pub struct Mark(pub(crate) u64);

/// No matching message came in time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("no matching message came in time")]
pub struct Timeout;

/// Why a [`Mailbox`](crate::Mailbox) gave no message.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReceiveError {
    /// No matching message came in time.
    #[error("no matching message came in time")]
    Timeout,
    /// An exit signal has ended the mailbox, or its node has stopped.
    #[error("the mailbox has exited: {0:.200}")]
    Exited(Reason),
}

/// Waits for a message. Dropping it loses none.
#[must_use = "futures do nothing unless awaited"]
pub struct Receive<'a, M, F = AnyMessage>(Scan<'a, M, F>);

/// A [`Receive`] with a timeout.
#[must_use = "futures do nothing unless awaited"]
pub struct TimedReceive<'a, M, F = AnyMessage>(MailboxReceive<'a, M, F>);

/// Waits for a message in a [`Mailbox`](crate::Mailbox). Dropping it loses none.
#[must_use = "futures do nothing unless awaited"]
pub struct MailboxReceive<'a, M, F = AnyMessage> {
    scan: Scan<'a, M, F>,
    deadline: Deadline,
    /// Once the time is up, the number of the first message that came too late.
    too_late: Option<u64>,
}

impl<'a, M: Send + 'static, F: Filter<M>> Receive<'a, M, F> {
    #[inline]
    pub(crate) fn new(process: &'a Process<M>, filter: F) -> Self {
        Self(Scan::new(process, filter))
    }

    /// Gives up after `duration`. Messages that are there by then are tried first, so zero looks
    /// through the mailbox once.
    pub fn timeout(self, duration: Duration) -> TimedReceive<'a, M, F> {
        TimedReceive(self.in_mailbox().timeout(duration))
    }

    /// Tries only the messages that came after `mark`, at no cost for those before it.
    pub fn since(mut self, mark: Mark) -> Self {
        self.0.from = mark.0;
        self
    }

    /// Lets no sender past the mailbox's [`Bound`](crate::Bound) while this waits.
    ///
    /// Use it to wait for something that passes the bound anyway, such as socket data or a
    /// monitor's news. Waiting for anything else in a full mailbox then waits for ever.
    pub fn within_bound(mut self) -> Self {
        self.0.stretches_bound = false;
        self
    }

    pub(crate) fn in_mailbox(self) -> MailboxReceive<'a, M, F> {
        MailboxReceive { scan: self.0, deadline: Deadline::Never, too_late: None }
    }
}

impl<M: Send + 'static, F: Filter<M>> MailboxReceive<'_, M, F> {
    /// Gives up after `duration`. Messages that are there by then are tried first, so zero looks
    /// through the mailbox once.
    pub fn timeout(mut self, duration: Duration) -> Self {
        self.deadline = Deadline::After(duration);
        self
    }

    /// Tries only the messages that came after `mark`, at no cost for those before it.
    pub fn since(mut self, mark: Mark) -> Self {
        self.scan.from = mark.0;
        self
    }

    /// See [`Receive::within_bound`].
    pub fn within_bound(mut self) -> Self {
        self.scan.stretches_bound = false;
        self
    }

    fn poll_scan(&mut self, cx: &mut Context<'_>) -> Poll<Result<M, Missed>> {
        if self.too_late.is_none() {
            if !self.deadline.is_zero() {
                let scanned = self.scan.poll(cx, None);
                if scanned.is_ready() || self.deadline.poll(cx).is_pending() {
                    return scanned;
                }
            }
            self.too_late = Some(self.scan.process.pcb.inbox.next_number());
        }
        self.scan.poll(cx, self.too_late)
    }
}

// An exiting process gets no answer: its scheduler is about to drop it.
impl<M: Send + 'static, F: Filter<M>> Future for Receive<'_, M, F> {
    type Output = M;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<M> {
        match self.0.poll(cx, None) {
            Poll::Ready(Ok(message)) => Poll::Ready(message),
            Poll::Ready(Err(_)) | Poll::Pending => Poll::Pending,
        }
    }
}

impl<M: Send + 'static, F: Filter<M>> Future for TimedReceive<'_, M, F> {
    type Output = Result<M, Timeout>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match self.0.poll_scan(cx) {
            Poll::Ready(Ok(message)) => Poll::Ready(Ok(message)),
            Poll::Ready(Err(Missed::NoMatch)) => Poll::Ready(Err(Timeout)),
            Poll::Ready(Err(Missed::Exiting)) | Poll::Pending => Poll::Pending,
        }
    }
}

impl<M: Send + 'static, F: Filter<M>> Future for MailboxReceive<'_, M, F> {
    type Output = Result<M, ReceiveError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.poll_scan(cx).map_err(|missed| match missed {
            Missed::NoMatch => ReceiveError::Timeout,
            Missed::Exiting => ReceiveError::Exited(self.scan.process.pcb.exit_reason()),
        })
    }
}

// Nothing in a scan is ever pinned.
impl<M, F> Unpin for Scan<'_, M, F> {}

impl<M, F> fmt::Debug for Receive<'_, M, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Receive").field(self.0.process).finish()
    }
}

impl<M, F> fmt::Debug for TimedReceive<'_, M, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TimedReceive").field(self.0.scan.process).finish()
    }
}

impl<M, F> fmt::Debug for MailboxReceive<'_, M, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MailboxReceive").field(self.scan.process).finish()
    }
}
