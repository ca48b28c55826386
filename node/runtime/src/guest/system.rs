//! What Erlang's `system_info` and `statistics` tell of the schedulers, beyond a node's vitals.

use super::Guest;
use crate::scheduler::slice;

impl Guest {
    /// The index of the scheduler that this process is running on.
    pub fn scheduler(&self) -> usize {
        slice::with(|slice| slice.scheduler).unwrap_or(0)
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
