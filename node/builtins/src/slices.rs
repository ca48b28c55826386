//! The trap that every long built-in runs in.
//!
//! A built-in is a step function that works until it is done or out of *fuel*, as the term crate's
//! encoder and decoder are. One unit pays for about one term, or for copying 64 bytes.

use std::task::{Context, Poll};

use trapline_runtime::internal::builtins::{Step, Trap, reductions};
use trapline_term::heap::{Copier, TermBuilder};
use trapline_term::{Term, TermRef};

const FUEL_PER_REDUCTION: usize = 8;
const FUEL_PER_STEP: usize = 64 * FUEL_PER_REDUCTION;

/// What `ps` shows while a process is in a built-in.
pub type TrapName = &'static &'static str;

/// Calls `step` until it is ready, charging for the fuel that it takes and for the call.
pub async fn in_slices<T>(name: TrapName, mut step: impl FnMut(&mut usize) -> Poll<T>) -> T {
    reductions::Checkpoint::new().await;
    let resume = move || {
        let mut fuel = FUEL_PER_STEP;
        let progress = step(&mut fuel);
        reductions::spend((FUEL_PER_STEP - fuel) / FUEL_PER_REDUCTION);
        if let Poll::Ready(result) = progress { Step::Done(result) } else { Step::Continue }
    };
    FnTrap { name, resume }.run().await
}

/// A trap whose saved state is what a closure holds.
pub(crate) struct FnTrap<F> {
    pub(crate) name: TrapName,
    pub(crate) resume: F,
}

impl<F> Unpin for FnTrap<F> {}

impl<T, F: FnMut() -> Step<T>> Trap for FnTrap<F> {
    type Output = T;

    fn name(&self) -> TrapName {
        self.name
    }

    fn resume(&mut self, _: &mut Context<'_>) -> Step<T> {
        (self.resume)()
    }
}

/// Takes one unit of fuel, if there is any.
#[inline]
pub fn burn(fuel: &mut usize) -> Poll<()> {
    let Some(left) = fuel.checked_sub(1) else { return Poll::Pending };
    *fuel = left;
    Poll::Ready(())
}

/// Calls `each` on every item, for a unit of fuel apiece.
pub async fn for_each<T>(
    name: TrapName,
    mut items: impl Iterator<Item = T>,
    mut each: impl FnMut(T),
) {
    in_slices(name, |fuel| {
        items.by_ref().take(*fuel).for_each(|item| {
            *fuel -= 1;
            each(item);
        });
        if *fuel == 0 { Poll::Pending } else { Poll::Ready(()) }
    })
    .await;
}

/// `[Items... | Tail]`, which shares the items and the tail.
pub(crate) async fn list_of<'h>(
    name: TrapName,
    items: impl DoubleEndedIterator<Item: Into<TermRef<'h>>>,
    tail: TermRef<'h>,
) -> TermBuilder<'h> {
    let mut list = TermBuilder::from(tail);
    for_each(name, items.rev(), |item| {
        list.push(item.into());
        list.prepend();
    })
    .await;
    list
}

/// Makes a result independent of the arguments that it came from.
pub async fn detach(mut result: TermBuilder<'_>) -> Term {
    if let Some(term) = result.take() {
        return term;
    }
    let mut copier = Copier::new(result.top());
    in_slices(&"copy", |fuel| copier.step(fuel)).await
}
