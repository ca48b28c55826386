//! Running a match spec over a table, in slices.
//!
//! Between steps a scan holds only a [`Continuation`]. Keys keep their order whatever happens to the
//! table, so a row that is there from the scan's start to its end is visited exactly once.

use std::mem;
use std::num::NonZeroUsize;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::task::{Poll, ready};

use trapline_runtime::internal::builtins::Trap;
use trapline_term::Term;

use super::{CallingProcess, Continuation, Direction, RawTable, Right, Store};
use crate::ets::steps::{RowBudget, in_steps};
use crate::ets::store::{ScanPlan, Serial};
use crate::ets::{Kind, MatchSpec, Result, TableError};
use crate::slices::TrapName;

/// A match spec on its way through a table.
#[derive(Clone, Debug)]
pub struct Scan {
    table: Arc<RawTable>,
    spec: MatchSpec,
    direction: Direction,
    plan: Arc<ScanPlan>,
    /// `None` at the start. It is all the state that a scan has, so Erlang can keep one as a term.
    pub continuation: Option<Continuation>,
    /// Whether it visits the rows of each key from the newest to the oldest.
    pub newest_first: bool,
}

/// Some results of a select.
#[derive(Debug)]
pub struct Page {
    /// In the scan's order.
    pub results: Vec<Term>,
    /// `None` if the scan has reached its end.
    pub rest: Option<Scan>,
}

impl Scan {
    /// A scan that is at its start.
    pub fn new(table: Arc<RawTable>, spec: MatchSpec, direction: Direction) -> Self {
        let plan = Arc::new(ScanPlan::new(&spec, table.schema, direction));
        Self { table, spec, direction, plan, continuation: None, newest_first: false }
    }

    /// `ets:select` and `ets:select_reverse`, with or without a limit.
    pub fn select(
        mut self,
        caller: CallingProcess,
        limit: Option<NonZeroUsize>,
    ) -> impl Trap<Output = Result<Page>> {
        let name = match self.direction {
            Direction::Forward => &"ets:select",
            Direction::Backward => &"ets:select_reverse",
        };
        let limit = limit.map_or(usize::MAX, NonZeroUsize::get);
        let (table, spec, mut results) = (Arc::clone(&self.table), self.spec.clone(), Vec::new());
        in_steps(name, move |budget| {
            let end = ready!(table.reading(caller, Right::Read, budget, |state, budget| {
                let visited = self.visit(&state.store, budget, |row, _| {
                    results.extend(spec.result(row, caller));
                    if results.len() < limit { Continue(()) } else { Break(()) }
                });
                visited.map(Ok)
            }))?;
            let rest = end.is_break().then(|| self.clone());
            Poll::Ready(Ok(Page { results: mem::take(&mut results), rest }))
        })
    }

    /// `ets:select_count/2`.
    pub fn count(mut self, caller: CallingProcess) -> impl Trap<Output = Result<usize>> {
        let (table, spec, mut count) = (Arc::clone(&self.table), self.spec.clone(), 0);
        in_steps(&"ets:select_count", move |budget| {
            table.reading(caller, Right::Read, budget, |state, budget| {
                let visited = self.visit(&state.store, budget, |row, _| {
                    count += usize::from(spec.accepts(row, caller));
                    Continue(())
                });
                visited.map(|_| Ok(count))
            })
        })
    }

    /// Shows every row to `see`, whatever the table's access.
    pub fn inspect(
        mut self,
        caller: CallingProcess,
        mut see: impl FnMut(&Term),
    ) -> impl Trap<Output = Result<()>> {
        let table = Arc::clone(&self.table);
        in_steps(&"ets:info", move |budget| {
            table.reading(caller, Right::Inspect, budget, |state, budget| {
                let visited = self.visit(&state.store, budget, |row, _| {
                    see(row);
                    Continue(())
                });
                visited.map(|_| Ok(()))
            })
        })
    }

    /// `ets:select_delete/2`.
    pub fn delete(self, caller: CallingProcess) -> impl Trap<Output = Result<usize>> {
        let spec = self.spec.clone();
        let pick = move |row: &Term| spec.accepts(row, caller).then(|| row.clone());
        self.change(&"ets:select_delete", caller, pick, |store, row, serial| {
            store.remove(&row, serial);
        })
    }

    /// `ets:select_replace/2`.
    pub fn replace(self, caller: CallingProcess) -> Result<impl Trap<Output = Result<usize>>> {
        let (spec, schema) = (self.spec.clone(), self.table.schema);
        // Two of a key's rows could become the same.
        if schema.kind == Kind::Bag {
            return Err(TableError::WrongKind(Kind::Bag));
        }
        if !spec.keeps_key(schema.key_position) {
            return Err(TableError::KeyChange);
        }
        let pick = move |row: &Term| spec.result(row, caller);
        Ok(self.change(&"ets:select_replace", caller, pick, Store::replace))
    }

    /// A row is picked and changed within one step, so no other write comes in between.
    fn change(
        mut self,
        name: TrapName,
        caller: CallingProcess,
        pick: impl Fn(&Term) -> Option<Term>,
        apply: fn(&mut Store, Term, Serial),
    ) -> impl Trap<Output = Result<usize>> {
        let (table, mut picked, mut count) = (Arc::clone(&self.table), Vec::new(), 0);
        in_steps(name, move |budget| {
            table.writing(caller, Right::Write, budget, |state, budget| {
                let visited = self.visit(&state.store, budget, |row, serial| {
                    picked.extend(pick(row).map(|row| (row, serial)));
                    Continue(())
                });
                count += picked.len();
                picked.drain(..).for_each(|(row, serial)| apply(&mut state.store, row, serial));
                visited.map(|_| Ok(count))
            })
        })
    }

    /// Goes on until the rows run out, `see` breaks, or the step must end.
    fn visit(
        &mut self,
        store: &Store,
        budget: &mut RowBudget,
        mut see: impl FnMut(&Term, Serial) -> ControlFlow<()>,
    ) -> Poll<ControlFlow<()>> {
        let stop = store.rows(&self.plan, self.continuation.as_ref(), self.newest_first).find_map(
            |(serial, row)| {
                let why = match (see(row, serial), budget.spend_row()) {
                    (Break(()), _) => Poll::Ready(Break(())),
                    (_, Poll::Pending) => Poll::Pending,
                    _ => return None,
                };
                Some((store.continuation_after(row, serial), why))
            },
        );
        let Some((continuation, why)) = stop else { return Poll::Ready(Continue(())) };
        self.continuation = Some(continuation);
        why
    }
}
