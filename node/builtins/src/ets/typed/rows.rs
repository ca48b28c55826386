//! Reading and writing rows by their keys. Each operation is atomic.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use trapline_runtime::internal::builtins::Trap;
use trapline_term::Term;

use super::convert::{decode, decode_all, encode, encode_each};
use super::{AsKey, Table};
use crate::ets::raw::{Direction, OnConflict, Store};
use crate::ets::{Counter, Result};

/// Reading by key.
impl<K: 'static, R: DeserializeOwned + 'static> Table<K, R> {
    /// The key's row. In a bag, that is its oldest.
    pub async fn get(&self, key: &(impl AsKey<K> + ?Sized)) -> Result<Option<R>> {
        let key = key.to_key()?;
        let row = self.read(|store| Ok(store.get(key.as_ref()))).await?;
        row.map(|row| decode(self.raw.node(), &row)).transpose()
    }

    /// The key's rows, oldest first.
    pub async fn lookup(&self, key: &(impl AsKey<K> + ?Sized)) -> Result<Vec<R>> {
        let key = key.to_key()?;
        let rows = self.read(|store| Ok(store.rows_with(key.as_ref()).cloned().collect())).await?;
        decode_all(self.raw.node(), rows).await
    }

    /// The element at `position` in each of the key's rows. Positions count from 1.
    pub async fn lookup_element<T: DeserializeOwned + 'static>(
        &self,
        key: &(impl AsKey<K> + ?Sized),
        position: usize,
    ) -> Result<Vec<T>> {
        let key = key.to_key()?;
        let elements = self.read(|store| store.lookup_element(key.as_ref(), position)).await?;
        decode_all(self.raw.node(), elements).await
    }

    /// Whether a row has the key.
    #[doc(alias = "contains_key")]
    pub async fn member(&self, key: &(impl AsKey<K> + ?Sized)) -> Result<bool> {
        let key = key.to_key()?;
        self.read(|store| Ok(store.member(key.as_ref()))).await
    }

    /// Deletes the key's rows, and returns them.
    pub async fn take(&self, key: &(impl AsKey<K> + ?Sized)) -> Result<Vec<R>> {
        let key = key.to_key()?;
        let rows = self.write(|store| Ok(store.take(key.as_ref()))).await?;
        // With no preemption point here, dropping the future can't lose the rows.
        rows.iter().map(|row| decode(self.raw.node(), row)).collect()
    }
}

/// Writing by key.
impl<K: 'static, R: Serialize + 'static> Table<K, R> {
    /// Adds a row. In a set it replaces the key's old one.
    pub async fn insert(&self, row: R) -> Result<()> {
        let row = encode(&row)?;
        self.write(|store| store.insert(row.clone())).await
    }

    /// Adds a row unless its key has one, and returns whether it did.
    pub async fn insert_new(&self, row: R) -> Result<bool> {
        let row = encode(&row)?;
        self.write(|store| store.insert_new(row.clone())).await
    }

    /// Adds any number of rows, in slices. No one ever sees only some of them, even if one is bad
    /// or the caller is killed.
    pub fn insert_all(
        &self,
        rows: impl IntoIterator<Item = R, IntoIter: Send>,
    ) -> impl Future<Output = Result<()>> + Send {
        let inserting = self.insert_batch(encode_each(rows), OnConflict::Allow);
        async { inserting.await.map(drop) }
    }

    /// As [`insert_all`](Table::insert_all), but adds none if any of their keys has a row. Returns
    /// whether they were added.
    pub fn insert_all_new(
        &self,
        rows: impl IntoIterator<Item = R, IntoIter: Send>,
    ) -> impl Future<Output = Result<bool>> + Send {
        self.insert_batch(encode_each(rows), OnConflict::Refuse)
    }

    /// Deletes the key's rows, and counts them.
    #[doc(alias = "remove")]
    pub async fn delete(&self, key: &(impl AsKey<K> + ?Sized)) -> Result<usize> {
        let key = key.to_key()?;
        Ok(self.write(|store| Ok(store.take(key.as_ref()))).await?.len())
    }

    /// Deletes the rows that are exactly `row`, and counts them.
    pub async fn delete_object(&self, row: &R) -> Result<usize> {
        let row = encode(row)?;
        self.write(|store| store.delete_object(&row)).await
    }

    /// Changes an integer in a set's row, and returns its new value. The row must be there.
    pub async fn update_counter(
        &self,
        key: &(impl AsKey<K> + ?Sized),
        counter: impl Into<Counter>,
    ) -> Result<i64> {
        Ok(self.update_counters(key, &[counter.into()], None).await?[0])
    }

    /// As [`update_counter`](Table::update_counter), but a key with no row starts from `default`,
    /// whose own key is ignored.
    pub async fn update_counter_or(
        &self,
        key: &(impl AsKey<K> + ?Sized),
        counter: impl Into<Counter>,
        default: R,
    ) -> Result<i64> {
        Ok(self.update_counters(key, &[counter.into()], Some(default)).await?[0])
    }

    /// Applies all of the counters in turn or none, and returns the value after each.
    pub async fn update_counters<T: DeserializeOwned + 'static>(
        &self,
        key: &(impl AsKey<K> + ?Sized),
        counters: &[Counter],
        default: Option<R>,
    ) -> Result<Vec<T>> {
        let (key, default) = (key.to_key()?, default.as_ref().map(encode).transpose()?);
        let update =
            |store: &mut Store| store.update_counters(key.as_ref(), counters, default.as_ref());
        self.write(update).await?.iter().map(|value| decode(self.raw.node(), value)).collect()
    }

    /// Sets one element of a set's row, and returns whether the key has a row. Positions count
    /// from 1.
    pub async fn update_element(
        &self,
        key: &(impl AsKey<K> + ?Sized),
        position: usize,
        value: impl Serialize,
    ) -> Result<bool> {
        self.update_elements(key, &[(position, Term::from_value(&value)?)], None).await
    }

    /// Sets all of the elements or none. A key with no row starts from `default`, if there is one.
    pub async fn update_elements(
        &self,
        key: &(impl AsKey<K> + ?Sized),
        changes: &[(usize, Term)],
        default: Option<R>,
    ) -> Result<bool> {
        let (key, default) = (key.to_key()?, default.as_ref().map(encode).transpose()?);
        self.write(|store| store.update_elements(key.as_ref(), changes, default.as_ref())).await
    }

    async fn insert_batch(
        &self,
        rows: impl Iterator<Item = Result<Term>>,
        on_conflict: OnConflict,
    ) -> Result<bool> {
        let caller = self.enter().await;
        Arc::clone(&self.raw).insert_all(caller, rows, on_conflict).run().await
    }
}

/// Stepping through the keys. Only an ordered set has a meaningful order, and a reverse one.
impl<K: DeserializeOwned + 'static, R: 'static> Table<K, R> {
    /// The first key.
    pub async fn first(&self) -> Result<Option<K>> {
        self.key_after(None, Direction::Forward).await
    }

    /// The key after `key`, which need not be in the table.
    pub async fn next(&self, key: &(impl AsKey<K> + ?Sized)) -> Result<Option<K>> {
        self.key_after(Some(key.to_key()?), Direction::Forward).await
    }

    /// The last key of an ordered set. For the other kinds, this is [`first`](Table::first).
    pub async fn last(&self) -> Result<Option<K>> {
        self.key_after(None, Direction::Backward).await
    }

    /// The key before `key` in an ordered set. For the other kinds, this is [`next`](Table::next).
    pub async fn prev(&self, key: &(impl AsKey<K> + ?Sized)) -> Result<Option<K>> {
        self.key_after(Some(key.to_key()?), Direction::Backward).await
    }

    async fn key_after(&self, key: Option<Term>, direction: Direction) -> Result<Option<K>> {
        let key = key.as_ref().map(Term::as_ref);
        let found = self.read(|store| Ok(store.key_after(key, direction))).await?;
        found.map(|key| decode(self.raw.node(), &key)).transpose()
    }
}

impl<K: 'static, R: 'static> Table<K, R> {
    async fn read<T>(&self, look: impl Fn(&Store) -> Result<T>) -> Result<T> {
        self.raw.read(self.enter().await, look).run().await
    }

    async fn write<T>(&self, change: impl FnMut(&mut Store) -> Result<T>) -> Result<T> {
        self.raw.write(self.enter().await, change).run().await
    }
}
