//! The order of an ordered set's keys, and of the patterns that bound a scan among them.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use trapline_term::heap::Raw;
use trapline_term::{Term, TermRef};

use crate::ets::spec::is_open;

/// A key, or a point just below or just above all the keys that a pattern can match.
#[derive(Clone, Debug)]
pub(super) struct Point {
    term: Term,
    /// `Equal` for a key.
    side: Ordering,
}

impl Point {
    pub(super) fn key(key: TermRef<'_>) -> Self {
        Self { term: key.to_term(), side: Equal }
    }

    pub(super) fn below(pattern: TermRef<'_>) -> Self {
        Self { term: pattern.to_term(), side: Less }
    }

    pub(super) fn above(pattern: TermRef<'_>) -> Self {
        Self { term: pattern.to_term(), side: Greater }
    }

    /// Which way a part of this point leans, if it stands for many terms.
    fn lean(&self, part: TermRef<'_>) -> Ordering {
        if self.side != Equal && is_open(part) { self.side } else { Equal }
    }

    /// Compares as terms do, up to the first part that a pattern leaves open.
    fn cmp_patterns(&self, other: &Self) -> Ordering {
        let mut pending = vec![(self.term.as_ref(), other.term.as_ref())];
        while let Some((a, b)) = pending.pop() {
            let leans = (self.lean(a), other.lean(b));
            if leans != (Equal, Equal) {
                return leans.0.cmp(&leans.1);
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

impl Ord for Point {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self.side, other.side) {
            (Equal, Equal) => self.term.compare(&other.term),
            _ => self.cmp_patterns(other),
        }
    }
}

impl PartialOrd for Point {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Point {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other) == Equal
    }
}

impl Eq for Point {}
