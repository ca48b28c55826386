//! The rows of one table, and what is done to them under its lock.
//!
//! A row is a term that never changes, so a reader takes a share of it and copies nothing.

mod group;
mod hash_table;
mod index;
mod ordered_key;
mod scan_plan;
mod update;

use std::cmp::Ordering;
use std::fmt;

use trapline_runtime::internal::builtins::reductions;
use trapline_term::{Term, TermRef};

use self::group::Group;
pub(super) use self::group::Serial;
use self::index::Index;
pub(super) use self::scan_plan::ScanPlan;
pub use self::scan_plan::{Continuation, Direction};
pub use self::update::Counter;
use super::{Kind, Result, TableError};
use crate::guards::cost;

/// How many of one key's rows are shared, compared or freed for one reduction.
const ROWS_PER_REDUCTION: usize = 4;
/// About what an index takes for each row.
const BYTES_PER_ENTRY: usize = 48;

/// What is fixed when a table is made.
#[derive(Clone, Copy, Debug)]
pub(super) struct Schema {
    pub(super) kind: Kind,
    /// From 1.
    pub(super) key_position: usize,
}

impl Schema {
    pub(super) fn checked_key(self, row: &Term) -> Result<TermRef<'_>> {
        let Self { key_position, .. } = self;
        element(row, key_position)
            .map_err(|_| TableError::BadRow { row: row.clone(), key_position })
    }

    fn key(self, row: &Term) -> TermRef<'_> {
        element(row, self.key_position).expect("a row is checked before it is stored")
    }

    /// `Equal` for what the table takes to be one key.
    fn compare<'h>(self, a: TermRef<'h>, b: TermRef<'h>) -> Ordering {
        if self.kind == Kind::OrderedSet { a.compare(b) } else { a.cmp(&b) }
    }
}

fn element(row: &Term, position: usize) -> Result<TermRef<'_>> {
    let find = || row.as_tuple()?.get(position.checked_sub(1)?).copied();
    find().ok_or(TableError::BadPosition(position))
}

fn footprint(row: &Term) -> usize {
    BYTES_PER_ENTRY + row.memory()
}

/// A table's rows. Each method is one of Erlang's operations on a key, and charges for its work.
pub struct Store {
    schema: Schema,
    index: Index,
    len: usize,
    memory: usize,
}

impl Store {
    pub(super) fn new(schema: Schema) -> Self {
        Self { schema, index: Index::new(schema), len: 0, memory: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn memory(&self) -> usize {
        self.memory
    }

    /// Whether a row has the key.
    pub fn member(&self, key: TermRef<'_>) -> bool {
        self.index.get(key).is_some()
    }

    /// The key's oldest row.
    pub fn get(&self, key: TermRef<'_>) -> Option<Term> {
        self.index.get(key).map(|group| group.first().clone())
    }

    /// The key's rows, oldest first.
    pub fn rows_with<'a>(&'a self, key: TermRef<'_>) -> impl Iterator<Item = &'a Term> + use<'a> {
        self.rows_of(key).map(|(_, row)| row)
    }

    /// The rows in one of the table's slots, which are its buckets, or an ordered set's rows. Past
    /// the last slot, the error is how many there are.
    pub fn slot(&self, index: usize) -> Result<impl Iterator<Item = &Term>, usize> {
        Ok(self.index.slot(index)?.flat_map(|group| group.rows(..)).map(|(_, row)| row))
    }

    /// One element of each of the key's rows.
    pub fn lookup_element(&self, key: TermRef<'_>, position: usize) -> Result<Vec<Term>> {
        if position == 0 {
            return Err(TableError::BadPosition(0));
        }
        self.rows_of(key).map(|(_, row)| element(row, position).map(cost::copy)).collect()
    }

    /// The key that follows `key`, which need not be in the table, or else the very first.
    pub fn key_after(&self, key: Option<TermRef<'_>>, direction: Direction) -> Option<Term> {
        key.into_iter().for_each(cost::walk);
        (self.index.groups_from(key, direction, None))
            .map(|group| self.schema.key(group.first()))
            .find(|&found| key.is_none_or(|key| self.schema.compare(found, key).is_ne()))
            .map(cost::copy)
    }

    /// Adds a row. In a set it takes the place of the key's old one.
    pub fn insert(&mut self, row: Term) -> Result<()> {
        let key = self.schema.checked_key(&row)?;
        if self.schema.kind == Kind::Bag && self.copies_of(key, &row).next().is_some() {
            return Ok(());
        }
        self.len += 1;
        self.memory += footprint(&row);
        match self.index.get_mut(key) {
            None => self.index.add(key, Group::One(row.clone())),
            Some(Group::One(old)) if self.schema.kind.is_set() => {
                let old = std::mem::replace(old, row);
                self.forget(&old);
            }
            Some(group) => group.push(row),
        }
        Ok(())
    }

    /// Adds a row unless its key has one, and returns whether it did.
    pub fn insert_new(&mut self, row: Term) -> Result<bool> {
        if self.member(self.schema.checked_key(&row)?) {
            return Ok(false);
        }
        self.insert(row).map(|()| true)
    }

    /// Takes out the key's rows.
    pub fn take(&mut self, key: TermRef<'_>) -> Vec<Term> {
        let rows: Vec<_> = self.index.remove(key).into_iter().flat_map(Group::into_rows).collect();
        reductions::spend(rows.len() / ROWS_PER_REDUCTION);
        rows.iter().for_each(|row| self.forget(row));
        rows
    }

    /// Deletes every row that matches `row` exactly, and counts them.
    pub fn delete_object(&mut self, row: &Term) -> Result<usize> {
        let key = self.schema.checked_key(row)?;
        let copies: Vec<_> = self.copies_of(key, row).collect();
        copies.iter().for_each(|&serial| self.remove(row, serial));
        Ok(copies.len())
    }

    /// Deletes the row with this serial and the key of `row`, which must be there.
    pub(super) fn remove(&mut self, row: &Term, serial: Serial) {
        let key = self.schema.key(row);
        match self.index.get_mut(key).and_then(|group| group.remove_unless_last(serial)) {
            Some(removed) => self.forget(&removed),
            None => drop(self.take(key)),
        }
    }

    /// Puts `row` in the place of the one with its key and this serial.
    pub(super) fn replace(&mut self, row: Term, serial: Serial) {
        let group = self.index.get_mut(self.schema.key(&row));
        if let Some(old) = group.and_then(|group| group.get_mut(serial)) {
            self.memory = self.memory + footprint(&row) - footprint(old);
            *old = row;
        }
    }

    /// Gives up the rows one by one, freeing the index as it goes.
    pub(super) fn into_rows(self) -> impl Iterator<Item = Term> + Send {
        self.index.into_groups().flat_map(Group::into_rows)
    }

    fn rows_of<'a>(
        &'a self,
        key: TermRef<'_>,
    ) -> impl Iterator<Item = (Serial, &'a Term)> + use<'a> {
        let group = self.index.get(key);
        reductions::spend(group.map_or(0, Group::len) / ROWS_PER_REDUCTION);
        group.into_iter().flat_map(|group| group.rows(..))
    }

    fn copies_of(&self, key: TermRef<'_>, row: &Term) -> impl Iterator<Item = Serial> {
        let is_copy = |(_, other): &(_, &Term)| cost::equal(other.as_ref(), row.as_ref());
        self.rows_of(key).filter(is_copy).map(|(serial, _)| serial)
    }

    fn forget(&mut self, row: &Term) {
        self.len -= 1;
        self.memory -= footprint(row);
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("len", &self.len).finish_non_exhaustive()
    }
}
