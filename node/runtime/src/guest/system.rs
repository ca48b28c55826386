//! What Erlang's `system_info` and `statistics` tell of the schedulers, beyond a node's vitals, and
//! what `system_flag` does to them.

use super::Guest;
use crate::scheduler::slice;
use crate::{Node, yield_now};

/// Has only the first `count` schedulers run processes, from the end of the others' turns.
pub fn set_schedulers_online(node: &Node, count: usize) {
    node.core.schedulers.set_online(count);
}

impl Guest {
    /// The index of the scheduler that this process is running on.
    pub fn scheduler(&self) -> usize {
        slice::with(|slice| slice.scheduler).unwrap_or(0)
    }

    /// Waits until no scheduler that is offline runs a process, this one included.
    pub async fn offline_schedulers_stopped(&self) {
        while !self.pcb.core().schedulers.offline_are_parked() {
            yield_now().await;
        }
    }

    /// How many slices the node has begun.
    pub fn slices(&self) -> u64 {
        self.pcb.core().schedulers.slices()
    }

    /// The work that the node has done, up to this moment of this process's slice.
    pub fn node_reductions(&self) -> u64 {
        let this_slice = slice::with(crate::scheduler::reductions::spent_in).unwrap_or(0);
        self.pcb.core().schedulers.reductions() + this_slice
    }
}
