//! How the operations of the API fail.

use std::fmt;

use trapline_term::{EncodeError, Pid};

use crate::{Cause, Loss, NameError, NodeName, Reason};

/// Why a message was not sent.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SendFailure {
    /// The receiver would be on this node, and isn't.
    #[error("there is no such process")]
    NoProcess,
    /// A local address found a process of another message type.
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
    /// No node serves the entity now. The text says why, such as that its store is out of reach.
    #[error("{}", OneLine(.0))]
    Unavailable(String),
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
    /// The function to apply was not started.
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
    /// The `Reply` was dropped.
    #[error("the request was dropped without an answer")]
    Unanswered,
    /// The answer could not be sent, or was not of the expected type.
    #[error("bad answer: {}", OneLine(.0))]
    BadAnswer(String),
    /// The entity had to stop before it answered, as when its node's lease lapses. The text says why.
    #[error("the entity stopped before it answered: {}", OneLine(.0))]
    Interrupted(String),
    /// The entity's handler failed, or its state could not be written. The text says how.
    #[error("the entity failed: {}", OneLine(.0))]
    Failed(String),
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

/// The failure of an `apply` whose spawn has failed. Only one that certainly didn't happen is
/// `NotStarted`.
pub fn apply_error(error: SpawnError) -> CallError {
    match error {
        SpawnError::ConnectionLost { node, cause } => CallError::ConnectionLost { node, cause },
        SpawnError::Timeout => CallError::Timeout,
        SpawnError::ParentExited => CallError::Stopped,
        error => CallError::NotStarted(error),
    }
}

/// Why a process was not started.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SpawnError {
    /// The node's name is malformed, or the name to register can't be had on this node.
    #[error(transparent)]
    Name(#[from] NameError),
    /// The name to register can't be had on the other node. The text says why.
    #[error("{}", OneLine(.0))]
    RemoteName(String),
    /// The node has no function of that name and arity. The text names it.
    #[error("undefined function {}", OneLine(.0))]
    Undefined(String),
    /// The arguments don't fit the function. The text says how.
    #[error("bad arguments for {}", OneLine(.0))]
    BadArguments(String),
    /// The node can't do what an option asks. An Erlang node takes only a priority and a link.
    #[error("the node doesn't support one of the spawn's options")]
    BadOption,
    /// The arguments are too large, or their `Serialize` failed.
    #[error("the arguments can't be sent: {0}")]
    Unsendable(EncodeError),
    /// The connection could not be made.
    #[error("can't reach {node}: {cause}")]
    Unreachable {
        /// The other node.
        node: NodeName,
        /// Why not.
        cause: Cause,
    },
    /// The connection ended before the reply came, so the process may have started.
    #[error("lost the connection to {node}: {cause}")]
    ConnectionLost {
        /// The other node.
        node: NodeName,
        /// How it ended.
        cause: Cause,
    },
    /// No reply came in time. The process may have started.
    #[error("no reply came in time")]
    Timeout,
    /// The mailbox that asked has exited, as when its node stops. The process may have started.
    #[error("the parent exited before a reply came")]
    ParentExited,
    /// The node is stopping.
    #[error("the node is stopping")]
    Stopping,
    /// The node has as many processes as its `max_processes` allows.
    #[error("the node has as many processes as its max_processes allows")]
    SystemLimit,
}

impl From<Loss> for SpawnError {
    fn from(Loss { node, cause, was_up }: Loss) -> Self {
        if was_up {
            Self::ConnectionLost { node, cause }
        } else {
            Self::Unreachable { node, cause }
        }
    }
}

/// Why a link was not made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LinkError {
    /// The process would be on this node, and isn't.
    #[error("can't link: there is no such process")]
    NoProcess,
    /// A process on another node was given by name or alias.
    #[error("can't link: a link to another node needs a pid; monitor the name instead")]
    NeedsPid,
}

/// Why `Node::connect` failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// The text is not a node's name.
    #[error(transparent)]
    Name(#[from] NameError),
    /// The attempt failed.
    #[error("can't reach {node}: {cause}")]
    Unreachable {
        /// The other node.
        node: NodeName,
        /// Why not.
        cause: Cause,
    },
}

/// No matching message came in time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("no matching message came in time")]
pub struct Timeout;

/// Why a `Mailbox` gave no message.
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

/// Why a module was not loaded.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct LoadError {
    message: String,
    users: Vec<Pid>,
}

impl LoadError {
    #[doc(hidden)]
    pub fn new(message: String, users: Vec<Pid>) -> Self {
        Self { message, users }
    }

    /// The processes that run the module's old version, if that is why.
    pub fn users(&self) -> &[Pid] {
        &self.users
    }
}

/// Text from another node, shown with its control characters escaped.
struct OneLine<'a>(&'a str);

impl fmt::Display for OneLine<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c.is_control() {
            true => write!(f, "{}", c.escape_default()),
            false => write!(f, "{c}"),
        })
    }
}
