//! From a key to its rows, by hashing or in order.

use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};

use trapline_runtime::internal::builtins::reductions;
use trapline_term::TermRef;

use super::group::Group;
use super::hash_table::HashTable;
use super::ordered_key::OrderedKey;
use super::{Direction, Schema};
use crate::ets::Kind;
use crate::guards::cost;

pub(super) type Groups<'a> = Box<dyn Iterator<Item = &'a Group> + 'a>;

pub(super) enum Index {
    Hashed(HashTable),
    Ordered(BTreeMap<OrderedKey, Group>),
}

impl Index {
    pub(super) fn new(schema: Schema) -> Self {
        match schema.kind {
            Kind::OrderedSet => Self::Ordered(BTreeMap::new()),
            _ => Self::Hashed(HashTable::new(schema)),
        }
    }

    pub(super) fn get(&self, key: TermRef<'_>) -> Option<&Group> {
        cost::walk(key);
        match self {
            Self::Hashed(table) => table.get(key),
            Self::Ordered(tree) => tree.get(&OrderedKey::key(key)),
        }
    }

    pub(super) fn get_mut(&mut self, key: TermRef<'_>) -> Option<&mut Group> {
        cost::walk(key);
        match self {
            Self::Hashed(table) => table.get_mut(key),
            Self::Ordered(tree) => tree.get_mut(&OrderedKey::key(key)),
        }
    }

    /// Adds a group whose key is new.
    pub(super) fn add(&mut self, key: TermRef<'_>, group: Group) {
        match self {
            Self::Hashed(table) => table.add(group),
            Self::Ordered(tree) => drop(tree.insert(OrderedKey::key(key), group)),
        }
    }

    pub(super) fn remove(&mut self, key: TermRef<'_>) -> Option<Group> {
        cost::walk(key);
        match self {
            Self::Hashed(table) => table.remove(key),
            Self::Ordered(tree) => tree.remove(&OrderedKey::key(key)),
        }
    }

    /// The groups from `key` on. A hash table has only one direction. An ordered one stays within
    /// `span`.
    pub(super) fn groups_from<'a>(
        &'a self,
        key: Option<TermRef<'_>>,
        direction: Direction,
        span: Option<&'a [OrderedKey; 2]>,
    ) -> Groups<'a> {
        let tree = match self {
            Self::Hashed(table) => return Box::new(table.groups_from(key)),
            Self::Ordered(tree) => tree,
        };
        let key = key.map(OrderedKey::key);
        let (low, high) = span.map(|[low, high]| (low, high)).unzip();
        let start = |end| key.as_ref().or(end).map_or(Unbounded, Included);
        match direction {
            Direction::Forward => Box::new(
                tree.range((start(low), Unbounded))
                    .take_while(move |&(key, _)| high.is_none_or(|high| key < high))
                    .map(|(_, group)| group),
            ),
            Direction::Backward => Box::new(
                tree.range((Unbounded, start(high)))
                    .rev()
                    .take_while(move |&(key, _)| low.is_none_or(|low| key > low))
                    .map(|(_, group)| group),
            ),
        }
    }

    /// See [`Store::slot`](super::Store::slot).
    pub(super) fn slot(&self, index: usize) -> Result<Groups<'_>, usize> {
        match self {
            Self::Hashed(table) => Ok(Box::new(table.bucket(index)?)),
            Self::Ordered(tree) if index < tree.len() => {
                reductions::spend(index / cost::PARTS_PER_REDUCTION);
                Ok(Box::new(tree.values().skip(index).take(1)))
            }
            Self::Ordered(tree) => Err(tree.len()),
        }
    }

    pub(super) fn into_groups(self) -> Box<dyn Iterator<Item = Group> + Send> {
        match self {
            Self::Hashed(table) => Box::new(table.into_groups()),
            Self::Ordered(tree) => Box::new(tree.into_values()),
        }
    }
}
