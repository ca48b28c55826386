//! Where entities keep their state, and where nodes agree on who owns a shard.
//!
//! Trapline has no consensus of its own. A [`Store`] runs each of its three operations as one
//! transaction, and all of their decisions are comparisons with what the caller last saw. So no
//! store needs a clock, and any request may be repeated or arrive late.

mod error;
mod memory;
mod records;

use std::fmt;

use futures_util::future::BoxFuture;

pub use error::{Fault, StoreError};
pub use memory::Memory;
pub use records::*;

/// A place for leases, shards and state. It displays as its location, without any password.
pub trait Store: fmt::Display + Send + Sync + 'static {
    /// Applies the changes in order, and returns the table as it then is. A change whose condition
    /// fails is skipped, which the table shows.
    ///
    /// The shards are left out if their generation is still `known`.
    fn update<'a>(
        &'a self,
        changes: &'a [Change],
        known: Option<u64>,
    ) -> BoxFuture<'a, Result<Table, StoreError>>;

    /// Applies the batch's writes durably, and then does its reads.
    fn exchange<'a>(&'a self, batch: &'a Batch) -> BoxFuture<'a, Result<Outcome, StoreError>>;

    /// Up to `limit` entities of `kind` with a reminder that is due by `until`, the earliest first,
    /// in the shards that `lease` owns. Those due at the same time are in the order of their keys' bytes.
    fn due<'a>(
        &'a self,
        lease: LeaseId,
        kind: &'a str,
        until: Millis,
        limit: usize,
    ) -> BoxFuture<'a, Result<Vec<Due>, StoreError>>;
}
