//! Nodes for tests, which nothing but their tokio runtime drives.

use std::num::NonZeroU32;
use std::time::Duration;

use tokio::runtime::Handle;

use super::core::launch;
use super::{Node, NodeName, Settings};
use crate::scheduler::reductions;

/// Starts a node that depends on neither the real clock nor chance.
///
/// So it has no watchdog, which would reorder work whenever the machine was slow, and it never
/// waits busily.
pub fn start_simulated(
    name: NodeName,
    creation: NonZeroU32,
    settings: Settings,
    tokio: Handle,
) -> Node {
    reductions::renew_task_budget();
    launch(name, creation.get(), Settings { busy_wait: Duration::ZERO, ..settings }, tokio, None)
}

/// Ends a node at once. No process runs again, and nothing more is sent.
pub fn crash(node: &Node) {
    node.core.halt();
}
