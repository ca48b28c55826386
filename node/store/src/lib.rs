//! Where entities keep their state, and where nodes agree on who owns a shard.
//!
//! Trapline has no consensus of its own. A [`Store`] makes a request's changes in one
//! transaction, and all of its decisions are comparisons with what the caller last saw. So no
//! store needs a clock, and any request may be repeated or arrive late.
//!
//! A request's reads see one moment, at or after its commit. They hold no lock, so a node that
//! freezes while it takes them in holds nobody up.

#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod database;
mod error;
mod location;
mod memory;
#[cfg(feature = "postgres")]
mod postgres;
mod records;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(feature = "testing")]
pub mod testing;

use std::fmt;

use futures_util::future::BoxFuture;

pub use error::{Fault, StoreError};
pub use location::{Location, LocationError};
pub use memory::Memory;
pub use records::*;

/// A place for leases, shards and state. It displays as its location, without any password.
///
/// A request needs a tokio runtime with I/O and time, and its future may be dropped at any point.
pub trait Store: fmt::Display + Send + Sync + 'static {
    /// Applies the changes in order, and returns the table as it then is. A change whose condition
    /// fails is skipped, which the table shows.
    ///
    /// The shards are left out if their generation is still `known`.
    ///
    /// A [`Change::Renew`] is best sent alone. In PostgreSQL it then waits for no batch, as an
    /// eviction or an assignment must.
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
