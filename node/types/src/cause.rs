//! Why connections fail and end.

use std::num::NonZeroU64;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use trapline_term::{AtomError, DecodeError};

use crate::NodeName;

/// The number of one attempt to connect and, if that succeeds, of the connection.
pub type Epoch = NonZeroU64;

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
    /// `Node::disconnect` was called.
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

/// A change among a node's peers.  See `Process::monitor_nodes`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum NodeEvent {
    /// A connection was made. This comes before any message over it.
    Up(NodeUp),
    /// It has ended. This comes after every message over it, and its links' and monitors' news.
    Down(NodeDown),
}

/// The news that `node` has been connected.
pub fn node_up(node: NodeName) -> NodeEvent {
    NodeEvent::Up(NodeUp { node })
}

/// The end of an epoch.
#[derive(Debug, Clone)]
pub struct Loss {
    /// The other node.
    pub node: NodeName,
    /// Why.
    pub cause: Cause,
    /// If it never came up, nothing was sent.
    pub was_up: bool,
}

impl From<Loss> for NodeDown {
    fn from(Loss { node, cause, .. }: Loss) -> Self {
        Self { node, cause }
    }
}

/// Whether the bytes may well be a term, which this node's settings keep it from decoding.
pub fn is_past_limit(error: &DecodeError) -> bool {
    matches!(
        error,
        DecodeError::TooLarge { .. }
            | DecodeError::TooLargeDecoded { .. }
            | DecodeError::TooDeep { .. }
            | DecodeError::Atom(AtomError::TableFull { .. } | AtomError::QuotaSpent { .. })
    )
}
