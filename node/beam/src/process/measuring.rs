//! Telling the system monitor of long slices, long collections and large heaps.

use std::time::Instant;

use trapline_term::{Atom, Term, atom, atoms};

use super::Machine;
use crate::vm::{Label, locate};

fn properties(pairs: impl IntoIterator<Item = (Atom, usize)>) -> Term {
    Term::list(pairs.into_iter().map(Term::from))
}

fn function_at(pc: Label) -> Term {
    locate(pc).map_or(atoms::UNDEFINED.into(), |location| {
        let function = location.function;
        (function.module, function.function, function.arity).into()
    })
}

impl Machine {
    #[cold]
    pub(super) fn report_slice(&self, start: Instant, entry: Label) {
        let time = start.elapsed().as_millis() as usize;
        // No limit is under a millisecond, so most slices need not look at it.
        if time > 0
            && let Some(it) = self.state.beam.system_monitor.subscription(self.process.node())
            && it.events.long_schedule.is_some_and(|limit| time >= limit)
        {
            let details = Term::list([
                (atom!("timeout"), time).into(),
                (atom!("in"), function_at(entry)).into(),
                (atom!("out"), function_at(self.pc)).into(),
            ]);
            it.report(&self.process.pcb, atom!("long_schedule"), details);
        }
    }

    #[cold]
    pub(super) fn report_collection(&self, start: Instant) {
        let time = start.elapsed().as_millis() as usize;
        let Some(it) = self.state.beam.system_monitor.subscription(self.process.node()) else {
            return;
        };
        // Every survivor has been promoted.
        let (young, old) = self.heap.words();
        let sizes = [
            (atom!("old_heap_block_size"), old),
            (atom!("heap_block_size"), young),
            (atom!("mbuf_size"), 0),
            (atom!("stack_size"), self.stack.capacity()),
            (atom!("old_heap_size"), old),
            (atom!("heap_size"), 0),
        ];
        if it.events.long_gc.is_some_and(|limit| time >= limit) {
            let details = properties([(atom!("timeout"), time)].into_iter().chain(sizes));
            it.report(&self.process.pcb, atom!("long_gc"), details);
        }
        if it.events.large_heap.is_some_and(|limit| young + old >= limit) {
            it.report(&self.process.pcb, atom!("large_heap"), properties(sizes));
        }
    }
}
