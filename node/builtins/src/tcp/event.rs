//! What an active socket puts in its owner's mailbox.

use serde::{Deserialize, Serialize};
use trapline_term::{Binary, Port};

use super::Error;

/// News from an active socket, which is named by its [id](super::Socket::id).
///
/// As terms, events have `gen_tcp`'s shapes, such as `{tcp, Port, Data}`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Event {
    /// A frame.
    #[serde(rename = "tcp")]
    Data(Port, Binary),
    /// The frames that [`active_for`](super::Socket::active_for) asked for have all been delivered.
    #[serde(rename = "tcp_passive")]
    Passive(Port),
    /// There are no more frames: the peer has finished sending, or this end was closed.
    #[serde(rename = "tcp_closed")]
    Closed(Port),
    /// The next frame can't be read. The socket is now passive, so no `Closed` follows.
    #[serde(rename = "tcp_error")]
    Error(Port, Error),
}

impl Event {
    /// The socket that it comes from.
    pub fn socket_id(&self) -> Port {
        match *self {
            Self::Data(port, _) | Self::Error(port, _) => port,
            Self::Passive(port) | Self::Closed(port) => port,
        }
    }
}
