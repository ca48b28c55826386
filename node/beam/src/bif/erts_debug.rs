//! The module `erts_debug`: how large a term is, and what it shares.

use std::task::{Poll, ready};

use foldhash::HashSet;
use trapline_builtins::guards::cost;
use trapline_builtins::slices::{burn, in_slices};
use trapline_runtime::internal::beam::reductions::Checkpoint;
use trapline_term::TermRef;
use trapline_term::heap::Raw;

use crate::vm::Context;

bifs! { "erts_debug":
    "copy_shared" / 2 => plain copy_shared,
    "flat_size" / 1 => computes flat_size,
    "same" / 2 => pure same,
    "size_shared" / 1 => sliced size_shared,
}

/// A part that the term has twice is copied twice.
fn copy_shared<'h>(cx: &mut Context<'h>, term: TermRef<'h>, _with_literals: bool) -> TermRef<'h> {
    cx.make(cost::copy(term))
}

fn same<'h>(a: TermRef<'h>, b: TermRef<'h>) -> bool {
    a.is_same(b)
}

/// The words that a copy of a term takes on a heap.
async fn flat_size(term: TermRef<'_>) -> usize {
    let (mut pending, mut words) = (vec![std::slice::from_ref(&term)], 0);
    let step = |fuel: &mut usize| loop {
        ready!(burn(fuel));
        let Some(run) = pending.pop() else { return Poll::Ready(words) };
        let Some((first, rest)) = run.split_first() else { continue };
        let (own, parts) = first.layout();
        words += own;
        pending.extend([rest, parts].into_iter().filter(|run| !run.is_empty()));
    };
    in_slices(&"flat_size", step).await
}

/// Each object and cell on a heap that `roots` reach, once.
pub(super) fn reachable(mut roots: Vec<TermRef<'_>>) -> impl Iterator<Item = TermRef<'_>> {
    let mut seen = HashSet::default();
    std::iter::from_fn(move || {
        let is_new = |part: &TermRef<'_>| !part.is_literal() && seen.insert(part.word_value());
        let part = std::iter::from_fn(|| roots.pop()).find(is_new)?;
        roots.extend(part.layout().1);
        Some(part)
    })
}

/// The words that a term takes on its heap. A shared part counts once, and a literal not at all.
async fn size_shared(term: TermRef<'_>) -> usize {
    let mut words = 0;
    for part in reachable(vec![term]) {
        Checkpoint::new().await;
        words += part.layout().0;
    }
    words
}
