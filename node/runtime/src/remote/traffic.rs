//! Counting what crosses a connection.

use serde::Serialize;

use super::signal::{Piece, Signal};

/// What has gone one way over a connection.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Traffic {
    /// Messages, and every other kind of signal.
    pub signals: u64,
    /// The size of their encoded terms, without envelopes and framing.
    pub bytes: u64,
}

impl Traffic {
    pub(super) fn add_signal(&mut self, signal: &mut Signal) {
        self.signals += 1;
        self.bytes += signal.body_size() as u64;
    }

    pub(super) fn add_piece(&mut self, piece: &mut Piece) {
        match piece {
            Piece::Whole(signal) | Piece::Start { signal, .. } => self.add_signal(signal),
            Piece::Chunk { bytes, .. } => self.bytes += bytes.len() as u64,
        }
    }

    pub(super) fn add(&mut self, more: Self) {
        self.signals += more.signals;
        self.bytes += more.bytes;
    }
}

/// A snapshot of one connection, or of the attempt at it.
#[derive(Debug, Clone, Serialize)]
pub struct PeerVitals {
    /// The other node.
    pub name: crate::NodeName,
    /// Tells this connection from others to that node. The traffic counts from its start.
    pub epoch: u64,
    /// Whether the handshake is done.
    pub up: bool,
    /// Whether it speaks Erlang's protocol.
    pub erlang: bool,
    /// What has left the buffer.
    pub sent: Traffic,
    /// What has arrived whole.
    pub received: Traffic,
    /// Bytes that wait in the outbound buffer.
    pub buffered: usize,
    /// Senders that wait for the connection, or for room in its buffer.
    pub trapped: usize,
}
