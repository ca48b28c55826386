//! Traps that go through rows a few at a time.
//!
//! A step is an ordinary function call, so a lock that it takes is gone before its process can be
//! preempted.

use std::task::{Poll, ready};

use trapline_runtime::internal::builtins::{Step, Trap, reductions};

use super::Result;
use crate::slices::{FnTrap, TrapName};

/// Bounds how long other schedulers wait for a table's lock.
const ROWS_PER_STEP: usize = 128;

/// Ends a step after [`ROWS_PER_STEP`] rows, or when the process has spent its reductions.
pub(super) struct RowBudget {
    rows: usize,
    must_yield: bool,
}

impl RowBudget {
    /// Charges for a row that is done with. `Pending` means that the step must end.
    pub(super) fn spend_row(&mut self) -> Poll<()> {
        reductions::spend(1);
        self.rows += 1;
        self.must_yield = self.must_yield || !reductions::remain();
        if self.must_yield || self.rows >= ROWS_PER_STEP { Poll::Pending } else { Poll::Ready(()) }
    }
}

/// A trap that calls `step` until that is ready.
pub(super) fn in_steps<T>(
    name: TrapName,
    mut step: impl FnMut(&mut RowBudget) -> Poll<T>,
) -> impl Trap<Output = T> {
    let resume = move || {
        let mut budget = RowBudget { rows: 0, must_yield: false };
        match step(&mut budget) {
            Poll::Ready(result) => Step::Done(result),
            Poll::Pending if budget.must_yield => Step::GiveWay,
            Poll::Pending => Step::Continue,
        }
    };
    FnTrap { name, resume }
}

/// A trap that gathers what `convert` makes of each item, and stops at the first error.
pub(super) fn filter_map<I: Iterator, T>(
    name: TrapName,
    mut items: I,
    mut convert: impl FnMut(I::Item) -> Result<Option<T>>,
) -> impl Trap<Output = Result<Vec<T>>> {
    let mut results = Vec::new();
    in_steps(name, move |budget| {
        for item in &mut items {
            results.extend(convert(item)?);
            ready!(budget.spend_row());
        }
        Poll::Ready(Ok(std::mem::take(&mut results)))
    })
}
