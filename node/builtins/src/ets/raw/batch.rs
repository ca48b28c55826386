//! Inserting many rows at once, in slices, without anyone seeing half of them.
//!
//! The rows are checked first, and then handed to the table in one step. From then on the insert
//! can't be undone: whoever wants the table works on it until it is over. So no one waits for a
//! process that has been preempted, and killing the caller leaves all of the rows or none.

use std::sync::{Arc, OnceLock};
use std::task::{Poll, ready};
use std::{mem, vec};

use trapline_runtime::internal::builtins::Trap;
use trapline_term::Term;

use super::{CallingProcess, RawTable, Right, State};
use crate::ets::Result;
use crate::ets::steps::{RowBudget, in_steps};
use crate::ets::store::{Schema, Store};

/// What a batch does if one of its keys is in the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnConflict {
    /// Goes on, as `ets:insert/2` does.
    Allow,
    /// Inserts nothing, as `ets:insert_new/2` does.
    Refuse,
}

pub(super) struct Batch {
    pub(super) rows: vec::IntoIter<Term>,
    /// How many rows have yet to be checked for a key that is in the table.
    unchecked: usize,
    refused: bool,
    /// Whether the rows went in. It is set when the batch ends.
    outcome: Arc<OnceLock<bool>>,
}

impl Batch {
    fn advance(&mut self, store: &mut Store, schema: Schema, budget: &mut RowBudget) -> Poll<()> {
        while self.unchecked > 0 && !self.refused {
            self.unchecked -= 1;
            let key = schema.checked_key(&self.rows.as_slice()[self.unchecked]);
            self.refused = key.is_ok_and(|key| store.member(key));
            ready!(budget.spend_row());
        }
        for row in &mut self.rows {
            if !self.refused {
                store.insert(row).expect("a batch's rows have been checked");
            }
            ready!(budget.spend_row());
        }
        self.outcome.get_or_init(|| !self.refused);
        Poll::Ready(())
    }
}

impl State {
    pub(super) fn finish_batch(&mut self, schema: Schema, budget: &mut RowBudget) -> Poll<()> {
        if let Some(batch) = &mut self.batch {
            ready!(batch.advance(&mut self.store, schema, budget));
            self.batch = None;
        }
        Poll::Ready(())
    }
}

impl RawTable {
    /// Inserts all of the rows or none, and returns which.
    pub fn insert_all(
        self: Arc<Self>,
        caller: CallingProcess,
        rows: impl Iterator<Item = Result<Term>>,
        on_conflict: OnConflict,
    ) -> impl Trap<Output = Result<bool>> {
        let (mut rows, mut checked) = (rows.fuse(), Vec::new());
        let (outcome, mut handed_over) = (Arc::new(OnceLock::new()), false);
        in_steps(&"ets:insert", move |budget| {
            for row in &mut rows {
                let row = row?;
                self.schema.checked_key(&row)?;
                checked.push(row);
                ready!(budget.spend_row());
            }
            if !handed_over {
                ready!(self.writing(caller, Right::Write, budget, |state, _| {
                    let unchecked =
                        if on_conflict == OnConflict::Refuse { checked.len() } else { 0 };
                    let (rows, outcome) =
                        (mem::take(&mut checked).into_iter(), Arc::clone(&outcome));
                    state.batch = Some(Batch { rows, unchecked, refused: false, outcome });
                    Ok(()).into()
                }))?;
                handed_over = true;
            }
            // Others may have ended this batch, and even begun another or deleted the table.
            let helped = self.locked(caller, Right::Inspect, |state| {
                outcome.get().is_some() || state.finish_batch(self.schema, budget).is_ready()
            });
            match outcome.get() {
                Some(&inserted) => Poll::Ready(Ok(inserted)),
                None => helped.map(|_| Poll::Pending)?,
            }
        })
    }
}
