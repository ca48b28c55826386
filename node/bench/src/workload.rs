//! The list of workloads.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum, Serialize, Deserialize)]
#[value(rename_all = "snake_case")]
pub(crate) enum Workload {
    /// A round trip between two processes
    PingPong,
    /// A message, when 100 processes send to one
    FanIn,
    /// A process in a tree of 1,111,111 that adds up its leaves
    SpawnTree,
    /// The memory of one of a million waiting processes
    IdleProcess,
    /// A round trip between two nodes on loopback
    RemoteRoundTrip,
    /// A message, when 10 processes send to one on another node
    RemoteStream,
}

impl Workload {
    pub(crate) const IDLE_PROCESSES: u32 = 1_000_000;

    pub(crate) fn needs_peer(self) -> bool {
        matches!(self, Self::RemoteRoundTrip | Self::RemoteStream)
    }

    pub(crate) fn unit(self) -> &'static str {
        if self == Self::IdleProcess { "bytes" } else { "ns" }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.pad(value.get_name()))
    }
}
