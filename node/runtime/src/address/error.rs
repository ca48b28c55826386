//! How sends and calls fail.

use std::fmt;

use trapline_term::EncodeError;

use crate::process::spawn::OneLine;
use crate::remote::Loss;
use crate::remote::signal::Refusal;
use crate::{Cause, NodeName, Reason, SpawnError};

/// A message that was not sent, and why.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("the message was not sent: {failure}")]
#[non_exhaustive]
pub struct SendError<M> {
    /// The message, to keep or to send elsewhere.
    pub message: M,
    /// What stood in the way.
    pub failure: SendFailure,
}

impl<M> fmt::Debug for SendError<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SendError").field("failure", &self.failure).finish_non_exhaustive()
    }
}

/// Why a message was not sent.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SendFailure {
    /// The receiver would be on this node, and isn't.
    #[error("there is no such process")]
    NoProcess,
    /// A [local address](crate::Node::local_addr) found a process of another message type.
    #[error("the receiver takes another type of message")]
    WrongType,
    /// A process called itself, and would have waited for ever.
    #[error("a process can't call itself")]
    CallingSelf,
    /// There is no room in the connection's buffer or the mailbox, and the sender would not wait or
    /// the mailbox would not have it.
    #[error("the mailbox or the connection's buffer is full")]
    Full,
    /// There was no room in time.
    #[error("timed out")]
    Timeout,
    /// There is no connection, and the sender would not have one made.
    #[error("the node is not connected")]
    NotConnected,
    /// The connection could not be made, or has just ended.
    #[error("can't reach {node}: {cause}")]
    Unreachable {
        /// The receiver's node.
        node: NodeName,
        /// Why not.
        cause: Cause,
    },
    /// The message is too large, or its `Serialize` failed.
    #[error(transparent)]
    Unsendable(EncodeError),
}

impl From<Loss> for SendFailure {
    fn from(Loss { node, cause, .. }: Loss) -> Self {
        Self::Unreachable { node, cause }
    }
}

/// Why a call got no answer. [`CallError::may_have_been_handled`] says whether it is safe to repeat.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// The request did not reach a process. A timeout before it left is one of these.
    #[error("the request was not delivered: {0}")]
    NotDelivered(SendFailure),
    /// The receiver could not read the request as its own type.
    #[error("the receiver rejected the request: {}", OneLine(.0))]
    Rejected(String),
    /// The function to [apply](crate::Node::apply) was not started.
    #[error(transparent)]
    NotStarted(SpawnError),
    /// The request has left, and no answer came in time.
    #[error("no answer came in time")]
    Timeout,
    /// The receiver exited before it answered.
    #[error("the process exited before it answered: {0:.1000}")]
    Exited(Reason),
    /// The connection ended before an answer came.
    #[error("lost the connection to {node}: {cause}")]
    ConnectionLost {
        /// The receiver's node.
        node: NodeName,
        /// How it ended.
        cause: Cause,
    },
    /// The [`Reply`](crate::Reply) was dropped.
    #[error("the request was dropped without an answer")]
    Unanswered,
    /// The answer could not be sent, or was not of the expected type.
    #[error("bad answer: {}", OneLine(.0))]
    BadAnswer(String),
    /// The caller's own node has stopped.
    #[error("this node stopped before an answer came")]
    Stopped,
}

impl CallError {
    /// `false` if it is certain that no process has seen the request, or ever will.
    pub fn may_have_been_handled(&self) -> bool {
        !matches!(self, Self::NotDelivered(_) | Self::Rejected(_) | Self::NotStarted(_))
    }

    /// Whether the call ran out of time, before or after the request left.
    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::Timeout | Self::NotDelivered(SendFailure::Timeout))
    }
}

impl From<Loss> for CallError {
    fn from(loss: Loss) -> Self {
        match loss {
            Loss { node, cause, was_up: true } => Self::ConnectionLost { node, cause },
            unsent => Self::NotDelivered(unsent.into()),
        }
    }
}

impl CallError {
    /// Only a spawn that certainly didn't happen is `NotStarted`.
    pub(crate) fn of_spawn(error: SpawnError) -> Self {
        match error {
            SpawnError::ConnectionLost { node, cause } => Self::ConnectionLost { node, cause },
            SpawnError::Timeout => Self::Timeout,
            SpawnError::ParentExited => Self::Stopped,
            error => Self::NotStarted(error),
        }
    }
}

impl From<Refusal> for CallError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::NoProcess => Self::NotDelivered(SendFailure::NoProcess),
            Refusal::Full => Self::NotDelivered(SendFailure::Full),
            Refusal::Rejected(why) => Self::Rejected(why),
            Refusal::Unanswered => Self::Unanswered,
            Refusal::BadAnswer(why) => Self::BadAnswer(why),
        }
    }
}
