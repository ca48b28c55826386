//! The order of an ordered set's keys, and of the patterns that bound a scan among them.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use trapline_term::heap::Raw;
use trapline_term::{Term, TermRef};

use crate::ets::spec::is_open;

/// A key, or a point just below or just above all the keys that a pattern can match.
#[derive(Clone, Debug)]
pub(super) struct OrderedKey {
    term: Term,
    /// `Equal` for a key.
    side: Ordering,
}

impl OrderedKey {
    pub(super) fn key(key: TermRef<'_>) -> Self {
        Self { term: key.to_term(), side: Equal }
    }

    pub(super) fn below(pattern: TermRef<'_>) -> Self {
        Self { term: pattern.to_term(), side: Less }
    }

    pub(super) fn above(pattern: TermRef<'_>) -> Self {
        Self { term: pattern.to_term(), side: Greater }
    }

    /// `side` for a part of a pattern that matches many terms, and `Equal` for any other part.
    fn open_side(&self, part: TermRef<'_>) -> Ordering {
        if self.side != Equal && is_open(part) { self.side } else { Equal }
    }

    /// Compares as terms do, up to the first part that a pattern leaves open.
    fn cmp_patterns(&self, other: &Self) -> Ordering {
        let mut pending = vec![(self.term.as_ref(), other.term.as_ref())];
        while let Some((a, b)) = pending.pop() {
            let sides = (self.open_side(a), other.open_side(b));
            if sides != (Equal, Equal) {
                return sides.0.cmp(&sides.1);
            }
            if let Some((a, b)) = a.as_tuple().zip(b.as_tuple()).filter(|(a, b)| a.len() == b.len())
            {
                pending.extend(a.iter().copied().zip(b.iter().copied()).rev());
            } else if let Some((a, b)) = a.as_cell().zip(b.as_cell()) {
                pending.extend([(a[1], b[1]), (a[0], b[0])]);
            } else if let order @ (Less | Greater) = a.compare(b) {
                return order;
            }
        }
        self.side.cmp(&other.side)
    }
}

impl Ord for OrderedKey {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self.side, other.side) {
            (Equal, Equal) => self.term.compare(&other.term),
            _ => self.cmp_patterns(other),
        }
    }
}

impl PartialOrd for OrderedKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for OrderedKey {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other) == Equal
    }
}

impl Eq for OrderedKey {}
