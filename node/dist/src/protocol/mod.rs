//! What both carriers' protocols share, without I/O.
//!
//! Nothing here touches a socket, a clock or a source of randomness: a carrier passes in what
//! arrived and what time it is. So a test can run every order of events in memory.

mod body_buffer;
mod connection_table;
mod liveness;
mod node_table;

use std::time::Duration;

use trapline_proto::v1::Feature;
use trapline_runtime::Cause;
use trapline_term::Atom;

pub(crate) use self::body_buffer::extend_towards;
pub use self::connection_table::{ConnectionTable, SocketKey};
pub(crate) use self::liveness::LONGEST_SILENCE;
pub use self::liveness::{SilenceDetector, heartbeat_interval};
pub use self::node_table::{Epoch, NodeTable, RuntimeNodes};

/// One run of a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Incarnation {
    /// The node's name.
    pub name: Atom,
    /// What tells this run from others.
    pub creation: u32,
}

/// What one end says of itself in its hello.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Profile {
    /// The node's name. It stays text, so that an unauthenticated client creates no atom.
    pub name: String,
    /// Tells this run of the node from others.
    pub creation: u32,
    /// How long the other end may be silent before this one takes it for dead.
    pub silence_timeout: Duration,
    /// The largest encoded term that it takes.
    pub max_message_size: usize,
    /// A bit for each [`Feature`] that it has.
    pub features: u64,
}

impl Profile {
    /// Whether it has `feature`.
    pub fn has(&self, feature: Feature) -> bool {
        self.features & feature as u64 != 0
    }
}

/// The end of a handshake: its socket has become the connection, and its epoch is up.
#[derive(Debug)]
pub struct Established<E, P = Profile> {
    /// The epoch whose signals the socket carries.
    pub epoch: E,
    /// What the node at the other end has said of itself.
    pub peer: P,
}

/// The cause for a peer that has broken the protocol.
pub(crate) fn violation(what: impl Into<String>) -> Cause {
    Cause::Protocol(what.into())
}

/// The cause for a peer that has ended its stream or socket.
pub(crate) fn hung_up() -> Cause {
    Cause::Closed("the other node hung up".to_owned())
}
