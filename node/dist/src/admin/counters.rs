//! The figures behind metrics and `top`. Reading them costs the same however many processes there
//! are.

use serde::Serialize;
use trapline_builtins::resident_memory;
use trapline_runtime::internal::dist::{PeerCounters, core};
use trapline_runtime::{Node, Status};

/// A snapshot of a node, with each scheduler and each connection.
#[derive(Debug, Clone, Serialize)]
pub struct Counters {
    /// The node as a whole.
    pub status: Status,
    /// In the order of their numbers.
    pub schedulers: Vec<SchedulerCounters>,
    /// In the order of their names.
    pub peers: Vec<PeerCounters>,
    /// The bytes that the whole OS process has in RAM. Only Linux tells.
    pub resident_memory: Option<u64>,
}
/// A snapshot of one scheduler.
#[derive(Debug, Clone, Serialize)]
pub struct SchedulerCounters {
    /// Microseconds for which it has had work to do.
    pub busy_us: u64,
    /// The work that processes have done on it.
    pub reductions: u64,
    /// Processes that wait for it.
    pub run_queue: usize,
    /// The function of the process that is in its slice.
    pub running: Option<String>,
}

impl Counters {
    /// Takes a snapshot of `node`.
    pub fn of(node: &Node) -> Self {
        let core = core(node);
        let schedulers = core.schedulers.all.iter().map(|scheduler| SchedulerCounters {
            busy_us: scheduler.busy_time().as_micros() as u64,
            reductions: scheduler.reductions(),
            run_queue: scheduler.queued(),
            running: core.processes.get(scheduler.running()).map(|it| it.function().to_string()),
        });
        let peers = core.peers().all().iter().map(|peer| peer.counters()).collect();
        Self {
            status: node.status(),
            schedulers: schedulers.collect(),
            peers,
            resident_memory: resident_memory(),
        }
    }
}
