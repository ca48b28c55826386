//! The record of `ets:safe_fixtable/2`.
//!
//! A table's order never changes, so fixing it has nothing to hold still. But Erlang can ask who has
//! fixed a table, and only a fixed one lets it step on from a key that has gone.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use trapline_runtime::internal::builtins::{Pcb, reductions};

use super::{CallingProcess, RawTable, Right};
use crate::ets::Result;

/// Who has fixed a table.
#[derive(Clone, Debug)]
pub struct Fixation {
    /// When the table last became fixed, as the node's uptime and by the system's clock.
    pub since: (Duration, SystemTime),
    /// Each process, and how many times it has fixed the table and not released it.
    pub holders: Vec<(Arc<Pcb>, usize)>,
}

impl Fixation {
    /// Drops the holders that have released the table or exited. `None` if there are no others.
    fn pruned(mut self) -> Option<Self> {
        reductions::spend(self.holders.len());
        self.holders.retain(|(process, count)| *count > 0 && !process.is_exiting());
        (!self.holders.is_empty()).then_some(self)
    }
}

impl RawTable {
    /// Fixes the table once more for `process`, or once less. `now` is the node's uptime.
    pub fn fix(
        &self,
        caller: CallingProcess,
        process: Arc<Pcb>,
        is_more: bool,
        now: Duration,
    ) -> Result<()> {
        self.locked(caller, Right::Read, |state| {
            let fresh = || Fixation { since: (now, SystemTime::now()), holders: Vec::new() };
            let mut fixation =
                state.fixation.take().and_then(Fixation::pruned).unwrap_or_else(fresh);
            match fixation.holders.iter_mut().find(|(holder, _)| *holder == process) {
                Some((_, count)) if is_more => *count += 1,
                Some((_, count)) => *count -= 1,
                None => fixation.holders.push((process, is_more.into())),
            }
            state.fixation = fixation.pruned();
        })
    }

    /// `None` unless a live process has the table fixed.
    pub fn fixation(&self) -> Option<Fixation> {
        self.state.read().as_ref()?.fixation.clone()?.pruned()
    }
}
