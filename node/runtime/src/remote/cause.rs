//! Why connections fail and end.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::NodeName;

/// Why a connection could not be made, or why it ended.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Cause {
    /// The name could not be resolved, or the socket could not be opened.
    #[error("{0}")]
    Unreachable(String),
    /// The two nodes have different cookies.
    #[error("wrong cookie: the two sides don't have the same one")]
    WrongCookie,
    /// Only one end uses TLS, or one of them doesn't accept the other's certificate.
    #[error("TLS: {0}")]
    Tls(String),
    /// A limit was reached, on connections or on a message. The text names its setting.
    #[error("{0}")]
    Limit(String),
    /// Another node, with this name, is at that address.
    #[error("the node at that address is called {}", .0.escape_debug())]
    WrongName(String),
    /// The attempt to connect took longer than this.
    #[error("no answer within {0:?}")]
    Timeout(Duration),
    /// Nothing came from the peer for this long.
    #[error("silent for {0:?}")]
    Silent(Duration),
    /// The peer or the network closed the connection.
    #[error("the connection was closed: {0}")]
    Closed(String),
    /// The peer broke the protocol.
    #[error("protocol error: {0}")]
    Protocol(String),
    /// The peer connected anew, after a restart or after it had lost its side of the connection.
    #[error("replaced by a new connection")]
    Replaced,
    /// [`Node::disconnect`](crate::Node::disconnect) was called.
    #[error("disconnected on request")]
    Disconnected,
    /// This node has stopped.
    #[error("this node has stopped")]
    Stopped,
    /// This node was started without a name.
    #[error("this node has no name, so it can't connect to others")]
    NotDistributed,
}

/// The news that a node has been connected.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NodeUp {
    /// The other node.
    pub node: NodeName,
}

/// The news that the connection to a node has ended, or could not be made.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NodeDown {
    /// The other node.
    pub node: NodeName,
    /// What happened.
    pub cause: Cause,
}

/// A change among a node's peers. See [`Process::monitor_nodes`](crate::Process::monitor_nodes).
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum NodeEvent {
    /// A connection was made. This comes before any message over it.
    Up(NodeUp),
    /// It has ended. This comes after every message over it, and its links' and monitors' news.
    Down(NodeDown),
}

/// The end of one epoch.
#[derive(Debug, Clone)]
pub(crate) struct Loss {
    pub(crate) node: NodeName,
    pub(crate) cause: Cause,
    /// If not, then nothing was ever sent.
    pub(crate) was_up: bool,
}

impl Loss {
    pub(crate) fn unsent(node: NodeName, cause: Cause) -> Self {
        Self { node, cause, was_up: false }
    }
}

impl From<Loss> for NodeDown {
    fn from(Loss { node, cause, .. }: Loss) -> Self {
        Self { node, cause }
    }
}
