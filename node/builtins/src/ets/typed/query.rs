//! Finding rows with match specs.

use std::fmt;
use std::marker::PhantomData;
use std::num::NonZeroUsize;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use trapline_runtime::Node;
use trapline_runtime::internal::builtins::Trap;
use trapline_runtime::internal::builtins::reductions::Checkpoint;
use trapline_term::{Term, atom, atoms};

use super::convert::{decode_all, encode_each};
use super::{Table, caller};
use crate::ets::raw::{Direction, Page, Scan, run_spec};
use crate::ets::{MatchSpec, Result, TableError};

/// Scans. Each goes in slices, and others may change the table in between: a row that is there all
/// along is seen exactly once. Only the rows that the heads' keys allow are visited.
impl<K: 'static, R: 'static> Table<K, R> {
    /// The spec's result for each row that it takes.
    pub async fn select<T: DeserializeOwned + 'static>(&self, spec: &MatchSpec) -> Result<Vec<T>> {
        self.select_all(spec, Direction::Forward).await
    }

    /// As [`select`](Table::select), from an ordered set's last key to its first.
    pub async fn select_reverse<T: DeserializeOwned + 'static>(
        &self,
        spec: &MatchSpec,
    ) -> Result<Vec<T>> {
        self.select_all(spec, Direction::Backward).await
    }

    /// The results of [`select`](Table::select), `limit` at a time.
    pub fn pages<T>(&self, spec: &MatchSpec, limit: usize) -> Pages<T> {
        self.paged(spec, limit, Direction::Forward)
    }

    /// The results of [`select_reverse`](Table::select_reverse), `limit` at a time.
    pub fn pages_reverse<T>(&self, spec: &MatchSpec, limit: usize) -> Pages<T> {
        self.paged(spec, limit, Direction::Backward)
    }

    /// Counts the rows for which the spec gives `true`.
    pub async fn select_count(&self, spec: &MatchSpec) -> Result<usize> {
        self.scan(spec, Direction::Forward).count(self.enter().await).run().await
    }

    /// Deletes the rows for which the spec gives `true`, and counts them.
    pub async fn select_delete(&self, spec: &MatchSpec) -> Result<usize> {
        self.scan(spec, Direction::Forward).delete(self.enter().await).run().await
    }

    /// Replaces each row that the spec takes with its result, and counts them. Each row changes
    /// atomically, so this can compare and swap.
    ///
    /// The spec is refused unless each body is `'$_'` or plainly rebuilds its head's key. A
    /// [`Bag`](crate::ets::Kind::Bag) doesn't have this operation.
    pub async fn select_replace(&self, spec: &MatchSpec) -> Result<usize> {
        let replacing = self.scan(spec, Direction::Forward).replace(self.enter().await)?;
        replacing.run().await
    }

    /// For each row that matches `pattern`, the list of its variables' values.
    #[doc(alias = "match")]
    pub async fn match_bindings<T: DeserializeOwned + 'static>(
        &self,
        pattern: &Term,
    ) -> Result<Vec<T>> {
        self.select(&MatchSpec::bindings(pattern)?).await
    }

    /// The rows that match `pattern`.
    pub async fn match_object(&self, pattern: &Term) -> Result<Vec<R>>
    where
        R: DeserializeOwned,
    {
        self.select(&MatchSpec::objects(pattern)?).await
    }

    /// Deletes the rows that match `pattern`, and counts them.
    pub async fn match_delete(&self, pattern: &Term) -> Result<usize> {
        self.select_delete(&MatchSpec::giving(pattern, atoms::TRUE)?).await
    }

    /// Every row.
    #[doc(alias = "tab2list")]
    pub async fn to_vec(&self) -> Result<Vec<R>>
    where
        R: DeserializeOwned,
    {
        self.match_object(&atom!("_").into()).await
    }

    fn scan(&self, spec: &MatchSpec, direction: Direction) -> Scan {
        Scan::new(Arc::clone(&self.raw), spec.clone(), direction)
    }

    async fn select_all<T: DeserializeOwned + 'static>(
        &self,
        spec: &MatchSpec,
        direction: Direction,
    ) -> Result<Vec<T>> {
        let page = self.scan(spec, direction).select(self.enter().await, None).run().await?;
        decode_all(self.raw.node(), page.results).await
    }

    fn paged<T>(&self, spec: &MatchSpec, limit: usize, direction: Direction) -> Pages<T> {
        let rest = Some(self.scan(spec, direction));
        Pages { table: self.cast(), rest, limit, results: PhantomData }
    }
}

/// A select that gives its results a page at a time: Erlang's continuation.
///
/// It holds no lock and no rows, so it may be kept for any time, cloned, or sent to another process.
#[must_use = "nothing is selected until `next` is called"]
pub struct Pages<T = Term> {
    table: Table,
    rest: Option<Scan>,
    limit: usize,
    results: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned + 'static> Pages<T> {
    /// The next page, which is full unless it is the last, and never empty. If this fails or is
    /// dropped, the next call tries the same page again.
    pub async fn next(&mut self) -> Result<Option<Vec<T>>> {
        let limit = NonZeroUsize::new(self.limit).ok_or(TableError::EmptyPage)?;
        let caller = self.table.enter().await;
        let Some(scan) = self.rest.clone() else { return Ok(None) };
        let Page { results, rest } = scan.select(caller, Some(limit)).run().await?;
        let results = decode_all(self.table.raw.node(), results).await?;
        self.rest = rest;
        Ok(Some(results).filter(|results| !results.is_empty()))
    }
}

impl<T> Clone for Pages<T> {
    fn clone(&self) -> Self {
        Self { table: self.table.clone(), rest: self.rest.clone(), ..*self }
    }
}

impl<T> fmt::Debug for Pages<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { table, limit, .. } = self;
        f.debug_struct("Pages").field("table", table).field("limit", limit).finish_non_exhaustive()
    }
}

impl MatchSpec {
    /// The spec's result for each of `values` that it takes, in slices. They need not be tuples.
    #[doc(alias = "match_spec_run")]
    pub fn run<T: DeserializeOwned + Send + 'static>(
        &self,
        node: &Node,
        values: impl IntoIterator<Item: Serialize + 'static, IntoIter: Send>,
    ) -> impl Future<Output = Result<Vec<T>>> + Send {
        let terms = encode_each(values);
        async {
            Checkpoint::new().await;
            let results = run_spec(self.clone(), caller(node, None), terms).run().await?;
            decode_all(node, results).await
        }
    }
}
