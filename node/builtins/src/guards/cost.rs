//! Walking, copying and comparing terms, charged by their size.

use std::cmp::Ordering;

use smallvec::SmallVec;
use trapline_runtime::internal::builtins::reductions::{self, BYTES_PER_REDUCTION};
use trapline_term::heap::Raw;
use trapline_term::{Term, TermRef, View, metering_comparisons};

/// How many of a term's parts are visited for one reduction.
pub(crate) const PARTS_PER_REDUCTION: usize = 16;

/// The weight of each part of a term. Bytes are much cheaper to pass over than parts are.
fn weights(term: TermRef<'_>) -> impl Iterator<Item = usize> {
    let mut pending = SmallVec::<[TermRef<'_>; 16]>::from_slice(&[term]);
    std::iter::from_fn(move || {
        let term = pending.pop()?;
        let mut bytes = 0;
        match term.view() {
            View::Tuple(elements) => pending.extend_from_slice(elements),
            View::List(_) => pending.extend(term.as_cell().into_iter().flat_map(|&[a, b]| [b, a])),
            View::Map(map) => pending.extend(map.iter().flat_map(<[_; 2]>::from)),
            View::Fun(fun) => pending.extend_from_slice(fun.captured()),
            View::Record(record) => pending.extend(record.fields().map(|(_, value)| value)),
            View::Binary(binary) => bytes = binary.len(),
            View::Bitstring(bits) => bytes = bits.bytes().len(),
            View::BigInt(big) => bytes = size_of_val(big.digits()),
            _ => {}
        }
        Some(1 + bytes / BYTES_PER_REDUCTION)
    })
}

fn is_tiny(term: TermRef<'_>) -> bool {
    term.as_atom().is_some() || term.as_int().is_some()
}

/// Charges for one pass over a term, as hashing or converting it takes.
pub fn walk(term: TermRef<'_>) {
    if !is_tiny(term) {
        reductions::spend(weights(term).sum::<usize>() / PARTS_PER_REDUCTION);
    }
}

/// Runs `work`, and charges for the comparisons that it makes.
#[inline]
pub fn comparing<T>(work: impl FnOnce() -> T) -> T {
    let (result, parts) = metering_comparisons(work);
    if parts >= PARTS_PER_REDUCTION {
        reductions::spend(parts / PARTS_PER_REDUCTION);
    }
    result
}

/// An owned copy.
pub fn copy(term: TermRef<'_>) -> Term {
    walk(term);
    term.to_term()
}

/// `=:=`.
pub fn equal<'h>(a: TermRef<'h>, b: TermRef<'h>) -> bool {
    comparing(|| a == b)
}

/// The order of `<` and `==`.
pub fn compare(a: TermRef<'_>, b: TermRef<'_>) -> Ordering {
    comparing(|| a.compare(b))
}
