//! The list of workloads.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum, Serialize, Deserialize)]
#[value(rename_all = "snake_case")]
pub(crate) enum Workload {
    /// A round trip between two processes
    PingPong,
    /// A call of a server
    ServerCall,
    /// A hop of a token round 1,000 processes
    Ring,
    /// A message, when 100 processes send to one
    FanIn,
    /// A process in a tree of 1,111,111 that adds up its leaves
    SpawnTree,
    /// The memory of one of a million waiting processes
    IdleProcess,
    /// A round trip at high priority among 200 busy processes
    WakeUnderLoad,
    /// One of 2,000 queued requests, each of which waits for a backend
    #[value(name = "backlog_2k")]
    Backlog2k,
    /// The same of 20,000
    #[value(name = "backlog_20k")]
    Backlog20k,
    /// A round trip between two nodes on loopback
    RemoteRoundTrip,
    /// A message, when 10 processes send to one on another node
    RemoteStream,
    /// A message of 1 MiB to another node
    RemoteBulk,
    /// A round trip between two nodes, beside a stream of 16 MiB messages
    RemoteBesideBulk,
    /// An element, in sorting 100,000 integers
    Sort,
    /// An update of one of 10,000 counters in a map
    MapUpdate,
    /// A call of the naive Fibonacci function
    Fib,
    /// A byte, in counting lines
    BinaryScan,

    // The benchmark's own experiments, which only Rust processes run.
    /// A step of a computation that 8 processes do separately
    #[value(hide = true)]
    Independent,
    /// A step of a tight loop without preemption points
    #[value(hide = true)]
    TightLoop,
    /// The same with one in each step
    #[value(hide = true)]
    PreemptibleLoop,
}

impl Workload {
    pub(crate) const IDLE_PROCESSES: u64 = 1_000_000;

    /// Those of `workloads.erl`.
    pub(crate) fn shared() -> impl Iterator<Item = Self> {
        let is_shown = |it: &Self| it.to_possible_value().is_some_and(|it| !it.is_hide_set());
        Self::value_variants().iter().copied().filter(is_shown)
    }

    pub(crate) fn needs_peer(self) -> bool {
        use Workload::*;
        matches!(self, RemoteRoundTrip | RemoteStream | RemoteBulk | RemoteBesideBulk)
    }

    pub(crate) fn is_for_libraries(self) -> bool {
        use Workload::*;
        matches!(self, PingPong | ServerCall | Ring | FanIn | SpawnTree | IdleProcess)
    }

    pub(crate) fn unit(self) -> &'static str {
        match self {
            Self::IdleProcess => "bytes",
            Self::WakeUnderLoad | Self::RemoteBesideBulk => "us_p99",
            _ => "ns",
        }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.pad(value.get_name()))
    }
}
