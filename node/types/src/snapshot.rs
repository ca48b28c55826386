//! Parts of what a node shows of itself.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use crate::NodeName;

/// What a process is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProcessStatus {
    /// It is in a slice.
    Running,
    /// It is in a run queue.
    Runnable,
    /// It is in no queue until something wakes it.
    Waiting,
    /// It is in the middle of an operation that goes on by itself.
    Trapped,
    /// It has an exit pending.
    Exiting,
}

/// What has gone one way over a connection.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Traffic {
    /// Messages, and every other kind of signal.
    pub signals: u64,
    /// The size of their encoded terms, without envelopes and framing.
    pub bytes: u64,
}

/// A snapshot of one connection, or of the attempt at it.
#[derive(Debug, Clone, Serialize)]
pub struct PeerCounters {
    /// The other node.
    pub name: NodeName,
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

impl Traffic {
    /// Counts a signal whose term has `bytes`.
    #[inline]
    pub fn count(&mut self, bytes: usize) {
        self.signals += 1;
        self.bytes += bytes as u64;
    }
}

/// What has gone wrong on a node. Each node has one, as an extension.
#[derive(Debug, Default)]
pub struct Failures {
    /// Processes that have ended by a fault of their own.
    pub crashes: AtomicU64,
    /// Exits and failed starts that a supervisor has answered with a restart.
    pub restarts: AtomicU64,
}

impl Failures {
    /// Counts a process that has crashed.
    pub fn count_crash(&self) {
        self.crashes.fetch_add(1, Relaxed);
    }

    /// Counts a supervisor's decision to restart a child.
    pub fn count_restart(&self) {
        self.restarts.fetch_add(1, Relaxed);
    }
}
