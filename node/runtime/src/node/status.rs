//! Looking into a node.

use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};
use trapline_types::{Dest, NodeName};

use crate::process::{Node, ProcessInfo};
use crate::remote::Peer;

/// A snapshot of a node. The counters count from its start.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Status {
    /// The node's name.
    pub name: NodeName,
    /// Tells this incarnation from others with the same name.
    pub creation: u32,
    /// Milliseconds since it started.
    pub uptime_ms: u64,
    /// How many processes can run at once.
    pub schedulers: usize,
    /// Live processes, counting tasks' mailboxes.
    pub processes: usize,
    /// Processes that wait for a scheduler.
    pub run_queue: usize,
    /// The work that all processes have done.
    pub reductions: u64,
    /// Messages that wait for their time.
    pub timers: usize,
    /// The connected nodes.
    pub peers: Vec<NodeName>,
    /// Those of them that are connected over Erlang's protocol.
    pub erlang_peers: Vec<NodeName>,
    /// The nodes that an attempt to connect is under way with.
    pub connecting: Vec<NodeName>,
    /// Connections made, in either direction.
    pub connections: u64,
    /// Attempts to connect that failed.
    pub connect_failures: u64,
    /// Times that a process trapped because a node was not connected.
    pub connect_traps: u64,
    /// Times that a process trapped because a connection's buffer was full.
    pub busy_traps: u64,
    /// Times that a process trapped because a bounded mailbox was full.
    pub mailbox_traps: u64,
    /// Messages dropped because a bounded mailbox was full.
    pub mailbox_dropped: u64,
    /// Messages dropped because they were corrupt, or not of their receiver's type.
    pub corrupt_dropped: u64,
    /// Slices in which a process hogged its scheduler.
    pub hogs: u64,
}

impl Node {
    /// A snapshot of the node.
    pub fn status(&self) -> Status {
        let (core, counters) = (&self.core, &self.core.counters);
        Status {
            name: core.name(),
            creation: core.creation(),
            uptime_ms: core.started.elapsed().as_millis().try_into().unwrap_or(u64::MAX),
            schedulers: core.settings.schedulers.get(),
            processes: core.processes.len(),
            run_queue: core.schedulers.queued(),
            reductions: core.schedulers.all.iter().map(|it| it.reductions()).sum(),
            timers: core.timers.len(),
            peers: self.peers(),
            erlang_peers: self.peer_names(|peer| peer.is_up() && peer.is_erlang()),
            connecting: self.peer_names(|peer| !peer.is_up()),
            connections: counters.connections.load(Relaxed),
            connect_failures: counters.connect_failures.load(Relaxed),
            connect_traps: counters.connect_traps.load(Relaxed),
            busy_traps: counters.busy_traps.load(Relaxed),
            mailbox_traps: counters.mailbox_traps.load(Relaxed),
            mailbox_dropped: counters.mailbox_dropped.load(Relaxed),
            corrupt_dropped: counters.corrupt_dropped.load(Relaxed),
            hogs: counters.hogs.load(Relaxed),
        }
    }

    /// The connected nodes, in order of name: Erlang's `nodes(connected)`.
    pub fn peers(&self) -> Vec<NodeName> {
        self.peer_names(Peer::is_up)
    }

    fn peer_names(&self, is_wanted: impl Fn(&Peer) -> bool) -> Vec<NodeName> {
        let peers = self.core.peers().all().into_iter().filter(|peer| is_wanted(peer));
        peers.map(|peer| peer.name()).collect()
    }

    /// A snapshot of each process, oldest first.
    pub fn processes(&self) -> Vec<ProcessInfo> {
        self.core.processes.all().iter().filter_map(|process| process.info()).collect()
    }

    /// A snapshot of one process, if it is alive on this node.
    pub fn process_info(&self, process: impl Into<Dest>) -> Option<ProcessInfo> {
        self.core.local(process.into())?.info()
    }

    /// Whether a process is on this node and has not begun to exit.
    pub fn is_alive(&self, process: impl Into<Dest>) -> bool {
        self.core.local(process.into()).is_some_and(|process| !process.is_exiting())
    }
}
