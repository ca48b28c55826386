//! The futures that a send returns.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use trapline_term::{EncodeError, atoms};

use super::route::Place;
use super::transfer::{Class, Patience, Transfer};
use super::{Addr, SendError, SendFailure};
use crate::deadline::Deadline;
use crate::scheduler::slice;
use crate::{Cause, Reason};

/// A send. If it is dropped, the message has been sent whole or not at all.
///
/// A message that can't be encoded, such as one past the size limit, is the sender's fault: the
/// sending process exits with `{system_limit, Text}` or `{badarg, Text}`, and outside a process an
/// error is logged, and one that is too large ends its connection. [`Sending::checked`] returns the
/// error instead.
#[must_use = "a message is not sent until this is awaited"]
pub struct Sending<'a, M>(Transfer<'a, M>);

/// A send that hands its message back if it fails.
///
/// `Ok` means that the message is in the receiver's mailbox or, for another node, in the
/// connection's buffer.
#[must_use = "a message is not sent until this is awaited"]
pub struct CheckedSend<'a, M> {
    transfer: Transfer<'a, M>,
    deadline: Deadline,
}

impl<'a, M: Send + 'static> Sending<'a, M> {
    #[inline]
    pub(super) fn new(addr: &'a Addr<M>, message: M) -> Self {
        Self(Transfer::new(addr, message))
    }

    pub(super) fn of_class(mut self, class: Class) -> Self {
        self.0.class = class;
        self
    }

    /// Reports a failure, with the message.
    pub fn checked(self) -> CheckedSend<'a, M> {
        CheckedSend { transfer: self.0, deadline: Deadline::Never }
    }

    /// Hands the message back if it is still waiting after `duration`.
    pub fn timeout(self, duration: Duration) -> CheckedSend<'a, M> {
        self.checked().timeout(duration)
    }

    /// Hands the message back if the receiver's node is not connected: Erlang's `noconnect`.
    /// An attempt that is old enough to buffer signals counts as a connection.
    pub fn no_connect(self) -> CheckedSend<'a, M> {
        self.checked().no_connect()
    }
}

impl<M: Send + 'static> CheckedSend<'_, M> {
    /// Hands the message back if it is still waiting after `duration`.
    pub fn timeout(mut self, duration: Duration) -> Self {
        self.deadline = Deadline::After(duration);
        self
    }

    /// Hands the message back if the receiver's node is not connected: Erlang's `noconnect`.
    /// An attempt that is old enough to buffer signals counts as a connection.
    pub fn no_connect(mut self) -> Self {
        self.transfer.may_connect = false;
        self
    }

    /// Sends without waiting, like [`Addr::try_send`].
    pub fn now(self) -> Result<(), SendError<M>> {
        self.transfer.now(Patience::Refuse)
    }

    /// Sends unless an ordinary send would wait. That is what follows if this fails.
    pub(crate) fn now_or_retry(self) -> Result<(), SendError<M>> {
        self.transfer.now(Patience::Retry)
    }
}

/// Has a message for an alias on another node ask for priority.
pub fn asking_priority<M>(mut send: CheckedSend<'_, M>) -> CheckedSend<'_, M> {
    send.transfer.class = Class::Priority;
    send
}

impl<M: Send + 'static> Future for Sending<'_, M> {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        match ready!(self.0.poll(cx, None)) {
            Ok(()) => Poll::Ready(()),
            Err(failure) => {
                drop(self.0.hand_back(Ok(())));
                blame_sender(self.0.addr, &failure)
            }
        }
    }
}

#[cold]
fn blame_sender<M>(addr: &Addr<M>, failure: &SendFailure) -> Poll<()> {
    let (SendFailure::Unsendable(error), Some(sender)) = (failure, slice::process()) else {
        report_untold(addr, failure);
        return Poll::Ready(());
    };
    report_unsendable(addr, failure);
    let too_large = matches!(error, EncodeError::TooLarge { .. });
    let tag = if too_large { atoms::SYSTEM_LIMIT } else { atoms::BADARG };
    sender.kill(Reason::tagged(tag, error.to_string()));
    Poll::Pending
}

/// Reports a failure that its sender can't be told of. A message that is too large for another node
/// is lost with its connection, so that links and monitors tell of it.
pub(super) fn report_untold<M>(addr: &Addr<M>, failure: &SendFailure) {
    report_unsendable(addr, failure);
    let core = &addr.node().core;
    if let SendFailure::Unsendable(error @ EncodeError::TooLarge { .. }) = failure
        && let Place::On(node, _) = core.locate(addr.dest())
        && let Some(peer) = core.peers.get(node)
    {
        peer.down_soon(Cause::Limit(format!("a message could not be sent: {error}")));
    }
}

/// Logs the failures that no link or monitor would tell of.
fn report_unsendable<M>(addr: &Addr<M>, failure: &SendFailure) {
    match failure {
        SendFailure::Unsendable(error) => {
            tracing::error!(to = %addr, %error, "a message could not be sent");
        }
        SendFailure::WrongType => {
            addr.node().core.drop_corrupt(addr, std::any::type_name::<M>(), failure);
        }
        _ => {}
    }
}

impl<M: Send + 'static> Future for CheckedSend<'_, M> {
    type Output = Result<(), SendError<M>>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let outcome = match self.transfer.poll(cx, None) {
            Poll::Ready(outcome) => outcome,
            // Being preempted is not waiting for the receiver.
            Poll::Pending if !self.transfer.is_trapped() => return Poll::Pending,
            Poll::Pending => {
                ready!(self.deadline.poll(cx));
                self.transfer.give_up(SendFailure::Timeout)
            }
        };
        Poll::Ready(self.transfer.hand_back(outcome))
    }
}

impl<M> fmt::Debug for Sending<'_, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Sending").field(self.0.addr).finish()
    }
}

impl<M> fmt::Debug for CheckedSend<'_, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CheckedSend").field(self.transfer.addr).finish()
    }
}
