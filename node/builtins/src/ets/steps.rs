//! Traps that go through rows a few at a time.
//!
//! A step is an ordinary function call, so a lock that it takes is gone before its process can be
//! preempted.

use std::task::{Context, Poll, ready};

use trapline_runtime::internal::{Step, Trap, reductions};

use super::Result;
use crate::slices::TrapName;

/// Bounds how long other schedulers wait for a table's lock.
const ROWS_PER_STEP: usize = 128;

/// Says when a step has done enough.
pub(super) struct Pace {
    rows: usize,
    out_of_budget: bool,
}

impl Pace {
    /// Charges for a row that is done with. `Pending` means that the step must end.
    pub(super) fn row(&mut self) -> Poll<()> {
        reductions::spend(1);
        self.rows += 1;
        self.out_of_budget = self.out_of_budget || !reductions::remain();
        if self.out_of_budget || self.rows >= ROWS_PER_STEP {
            Poll::Pending
        } else {
            Poll::Ready(())
        }
    }
}

struct InSteps<F> {
    name: TrapName,
    step: F,
}

impl<F> Unpin for InSteps<F> {}

impl<T, F: FnMut(&mut Pace) -> Poll<T>> Trap for InSteps<F> {
    type Output = T;

    fn name(&self) -> TrapName {
        self.name
    }

    fn resume(&mut self, _: &mut Context<'_>) -> Step<T> {
        let mut pace = Pace { rows: 0, out_of_budget: false };
        match (self.step)(&mut pace) {
            Poll::Ready(result) => Step::Done(result),
            Poll::Pending if pace.out_of_budget => Step::GiveWay,
            Poll::Pending => Step::Continue,
        }
    }
}

/// A trap that calls `step` until that is ready. What the closure holds is the saved state.
pub(super) fn in_steps<T>(
    name: TrapName,
    step: impl FnMut(&mut Pace) -> Poll<T>,
) -> impl Trap<Output = T> {
    InSteps { name, step }
}

/// A trap that gathers what `convert` makes of each item, and stops at the first error.
pub(super) fn filter_map<I: Iterator, T>(
    name: TrapName,
    mut items: I,
    mut convert: impl FnMut(I::Item) -> Result<Option<T>>,
) -> impl Trap<Output = Result<Vec<T>>> {
    let mut results = Vec::new();
    in_steps(name, move |pace| {
        for item in &mut items {
            results.extend(convert(item)?);
            ready!(pace.row());
        }
        Poll::Ready(Ok(std::mem::take(&mut results)))
    })
}
