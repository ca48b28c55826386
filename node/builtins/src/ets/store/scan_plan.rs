//! Which rows a scan visits, and where it goes on after a pause.

use std::ops::Bound::{Excluded, Unbounded};

use trapline_term::{Term, TermRef};

use super::group::Serial;
use super::index::Groups;
use super::ordered_key::OrderedKey;
use super::{Schema, Store};
use crate::ets::spec::is_literal;
use crate::ets::{Kind, MatchSpec};
use crate::guards::cost;

/// Which way to go through an ordered set. The other kinds have one order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the least key up.
    Forward,
    /// From the greatest key down.
    Backward,
}

/// Where a scan goes on. It points at nothing, so no change to the table can spoil it.
#[derive(Clone, Debug)]
pub struct Continuation {
    /// The key of the last row that was visited.
    pub key: Term,
    /// That row's number among the rows of its key.
    pub serial: u64,
}

/// The part of a table in which a match spec can find anything.
#[derive(Debug)]
pub(in crate::ets) struct ScanPlan {
    direction: Direction,
    range: KeyRange,
}

#[derive(Debug)]
enum KeyRange {
    All,
    /// Each head spells out its key. These are in ascending order, without repeats.
    Keys(Vec<Term>),
    /// The keys of an ordered set that lie between two points.
    Span([OrderedKey; 2]),
}

impl ScanPlan {
    pub(in crate::ets) fn new(spec: &MatchSpec, schema: Schema, direction: Direction) -> Self {
        let is_ordered = schema.kind == Kind::OrderedSet;
        let mut keys: Vec<_> = spec.key_patterns(schema.key_position).collect();
        let range = if keys.iter().copied().all(is_literal) {
            keys.sort_by(|&a, &b| schema.compare(a, b));
            keys.dedup_by(|a, b| schema.compare(*a, *b).is_eq());
            KeyRange::Keys(keys.into_iter().map(cost::copy).collect())
        } else if is_ordered {
            let low = keys.iter().copied().map(OrderedKey::below).min();
            let high = keys.iter().copied().map(OrderedKey::above).max();
            low.zip(high).map_or(KeyRange::All, |span| KeyRange::Span(span.into()))
        } else {
            KeyRange::All
        };
        Self { direction: if is_ordered { direction } else { Direction::Forward }, range }
    }
}

impl Store {
    /// The rows of a plan that come after `last`, each with its serial.
    pub(in crate::ets) fn rows<'a>(
        &'a self,
        plan: &'a ScanPlan,
        mut last: Option<&'a Continuation>,
        newest_first: bool,
    ) -> impl Iterator<Item = (Serial, &'a Term)> {
        self.groups(plan, last.map(|last| last.key.as_ref())).flat_map(move |group| {
            let key = self.schema.key(group.first());
            let last =
                last.take().filter(|last| self.schema.compare(key, last.key.as_ref()).is_eq());
            let visited = last.map_or(Unbounded, |last| Excluded(last.serial));
            let mut rows =
                group.rows(if newest_first { (Unbounded, visited) } else { (visited, Unbounded) });
            std::iter::from_fn(move || if newest_first { rows.next_back() } else { rows.next() })
        })
    }

    pub(in crate::ets) fn continuation_after(&self, row: &Term, serial: Serial) -> Continuation {
        Continuation { key: cost::copy(self.schema.key(row)), serial }
    }

    fn groups<'a>(&'a self, plan: &'a ScanPlan, from: Option<TermRef<'a>>) -> Groups<'a> {
        let keys = match &plan.range {
            KeyRange::All => return self.index.groups_from(from, plan.direction, None),
            KeyRange::Span(span) => {
                return self.index.groups_from(from, plan.direction, Some(span));
            }
            KeyRange::Keys(keys) => keys,
        };
        let at = from.and_then(|from| {
            keys.binary_search_by(|key| self.schema.compare(key.as_ref(), from)).ok()
        });
        let group = |key: &Term| self.index.get(key.as_ref());
        match plan.direction {
            Direction::Forward => Box::new(keys[at.unwrap_or(0)..].iter().filter_map(group)),
            Direction::Backward => {
                Box::new(keys[..at.map_or(keys.len(), |at| at + 1)].iter().rev().filter_map(group))
            }
        }
    }
}
