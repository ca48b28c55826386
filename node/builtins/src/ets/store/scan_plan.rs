//! Which rows a scan visits, and how it finds its place again.

use std::ops::Bound::{Excluded, Unbounded};

use trapline_term::{Term, TermRef};

use super::group::Serial;
use super::index::Groups;
use super::ordered::Point;
use super::{Layout, Store};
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
pub(in crate::ets) struct Route {
    direction: Direction,
    stops: Stops,
}

#[derive(Debug)]
enum Stops {
    All,
    /// Each head spells out its key. These are in ascending order, without repeats.
    Keys(Vec<Term>),
    /// The keys of an ordered set that lie between two points.
    Span([Point; 2]),
}

impl Route {
    pub(in crate::ets) fn plan(spec: &MatchSpec, layout: Layout, direction: Direction) -> Self {
        let is_ordered = layout.kind == Kind::OrderedSet;
        let mut keys: Vec<_> = spec.key_patterns(layout.key_position).collect();
        let stops = if keys.iter().copied().all(is_literal) {
            keys.sort_by(|&a, &b| layout.compare(a, b));
            keys.dedup_by(|a, b| layout.compare(*a, *b).is_eq());
            Stops::Keys(keys.into_iter().map(cost::copy).collect())
        } else if is_ordered {
            let low = keys.iter().copied().map(Point::below).min();
            let high = keys.iter().copied().map(Point::above).max();
            low.zip(high).map_or(Stops::All, |span| Stops::Span(span.into()))
        } else {
            Stops::All
        };
        Self { direction: if is_ordered { direction } else { Direction::Forward }, stops }
    }
}

impl Store {
    /// The rows of a route that come after `place`, each with its serial.
    pub(in crate::ets) fn rows<'a>(
        &'a self,
        route: &'a Route,
        continuation: Option<&'a Continuation>,
        newest_first: bool,
    ) -> impl Iterator<Item = (Serial, &'a Term)> {
        let mut unfinished = continuation;
        self.groups(route, continuation.map(|continuation| continuation.key.as_ref())).flat_map(
            move |group| {
                let key = self.layout.key(group.first());
                let continuation = unfinished.take();
                let continuation = continuation.filter(|continuation| {
                    self.layout.compare(key, continuation.key.as_ref()).is_eq()
                });
                let visited =
                    continuation.map_or(Unbounded, |continuation| Excluded(continuation.serial));
                let mut rows = group.rows(if newest_first {
                    (Unbounded, visited)
                } else {
                    (visited, Unbounded)
                });
                std::iter::from_fn(
                    move || if newest_first { rows.next_back() } else { rows.next() },
                )
            },
        )
    }

    pub(in crate::ets) fn continuation_after(&self, row: &Term, serial: Serial) -> Continuation {
        Continuation { key: cost::copy(self.layout.key(row)), serial }
    }

    fn groups<'a>(&'a self, route: &'a Route, from: Option<TermRef<'a>>) -> Groups<'a> {
        let keys = match &route.stops {
            Stops::All => return self.index.groups_from(from, route.direction, None),
            Stops::Span(span) => return self.index.groups_from(from, route.direction, Some(span)),
            Stops::Keys(keys) => keys,
        };
        let at = from.and_then(|from| {
            keys.binary_search_by(|key| self.layout.compare(key.as_ref(), from)).ok()
        });
        let group = |key: &Term| self.index.get(key.as_ref());
        match route.direction {
            Direction::Forward => Box::new(keys[at.unwrap_or(0)..].iter().filter_map(group)),
            Direction::Backward => {
                Box::new(keys[..at.map_or(keys.len(), |at| at + 1)].iter().rev().filter_map(group))
            }
        }
    }
}
