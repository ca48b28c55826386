//! Deleting a table or all its rows: they are gone in one step, and freed in slices afterwards.

use std::sync::Arc;
use std::task::{Poll, ready};
use std::{iter, mem};

use parking_lot::RwLockWriteGuard;
use trapline_runtime::internal::builtins::{Trap, reductions};
use trapline_runtime::{Node, Process};
use trapline_term::Term;

use super::{CallingProcess, RawTable, Right, State};
use crate::ets::steps::{RowBudget, in_steps};
use crate::ets::store::Store;
use crate::ets::{Result, TableError};

/// Up to this many rows are freed at once, rather than by a new process.
const FEW: usize = 256;

struct Rows {
    rest: Box<dyn Iterator<Item = Term> + Send>,
    len: usize,
}

impl Rows {
    fn free(&mut self, budget: &mut RowBudget) -> Poll<()> {
        while self.rest.next().is_some() {
            self.len -= 1;
            ready!(budget.spend_row());
        }
        Poll::Ready(())
    }
}

/// Rows that no one can reach. If many are left when this is dropped, as when their owner exits or
/// the process that was freeing them is killed, a new process takes over.
pub(super) struct Garbage {
    node: Node,
    rows: Rows,
}

impl Garbage {
    fn free(&mut self, budget: &mut RowBudget) -> Poll<()> {
        self.rows.free(budget)
    }
}

impl Drop for Garbage {
    fn drop(&mut self) {
        if self.rows.len <= FEW {
            return reductions::spend(self.rows.len);
        }
        let mut rows = mem::replace(&mut self.rows, Rows { rest: Box::new(iter::empty()), len: 0 });
        self.node
            .spawn(|_: Process<()>| in_steps(&"ets:free", move |budget| rows.free(budget)).run());
    }
}

impl RawTable {
    /// `ets:delete/1`. The table and its name are gone when this returns, and the trap frees its rows.
    pub fn delete(&self, caller: CallingProcess) -> Result<impl Trap<Output = ()> + use<>> {
        let state = self.state.write();
        state.as_ref().ok_or(TableError::Deleted)?.check(caller, Right::Write)?;
        let mut garbage = self.tear_down(state).ok_or(TableError::Deleted)?;
        Ok(in_steps(&"ets:delete", move |budget| garbage.free(budget)))
    }

    /// `ets:delete_all_objects/1`. Gives the number of rows.
    pub fn clear(self: Arc<Self>, caller: CallingProcess) -> impl Trap<Output = Result<usize>> {
        let (mut taken, mut count) = (None, 0);
        in_steps(&"ets:delete_all_objects", move |budget| {
            let garbage = match &mut taken {
                Some(garbage) => garbage,
                None => {
                    let store = ready!(self.writing(caller, Right::Write, budget, |state, _| {
                        Ok(mem::replace(&mut state.store, Store::new(self.schema))).into()
                    }))?;
                    count = store.len();
                    taken.insert(self.garbage(store, Default::default()))
                }
            };
            garbage.free(budget).map(|()| Ok(count))
        })
    }

    pub(super) fn tear_down(
        &self,
        mut guard: RwLockWriteGuard<'_, Option<State>>,
    ) -> Option<Garbage> {
        let state = guard.take()?;
        self.unregister(state.name);
        drop(guard);
        state.owner.release(self);
        Some(self.garbage(state.store, state.batch.map(|batch| batch.rows).unwrap_or_default()))
    }

    fn garbage(&self, store: Store, more: std::vec::IntoIter<Term>) -> Garbage {
        let len = store.len() + more.len();
        let rows = Rows { rest: Box::new(store.into_rows().chain(more)), len };
        Garbage { node: self.node.clone(), rows }
    }
}
