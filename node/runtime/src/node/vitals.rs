//! The figures behind metrics and `top`. Reading them costs the same however many processes there
//! are.

use std::fs;

use serde::Serialize;

use super::{Node, Status};
use crate::remote::PeerVitals;
use crate::scheduler::SchedulerVitals;

/// A snapshot of a node, with each scheduler and each connection.
#[derive(Debug, Clone, Serialize)]
pub struct Vitals {
    /// The node as a whole.
    pub status: Status,
    /// In the order of their numbers.
    pub schedulers: Vec<SchedulerVitals>,
    /// In the order of their names.
    pub peers: Vec<PeerVitals>,
    /// The bytes that the whole OS process has in RAM. Only Linux tells.
    pub resident_memory: Option<u64>,
}

/// Takes a snapshot of `node`.
pub fn vitals(node: &Node) -> Vitals {
    Vitals {
        status: node.status(),
        schedulers: node.core.schedulers.vitals(&node.core.processes),
        peers: node.core.peers.all().iter().map(|peer| peer.vitals()).collect(),
        resident_memory: resident_memory(),
    }
}

fn resident_memory() -> Option<u64> {
    // The file has the program's name in it, which need not be UTF-8.
    let status = fs::read("/proc/self/status").ok()?;
    let status = String::from_utf8_lossy(&status);
    let size = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(size.strip_suffix("kB")?.trim().parse::<u64>().ok()? * 1024)
}
