//! A store that takes any write, as if its owner were the present one.

use std::fmt;

use futures_util::future::BoxFuture;
use trapline_store::{
    Batch, Change, Due, Lease, LeaseId, Memory, Millis, Outcome, Store, StoreError, Table,
};

#[derive(Default)]
pub(super) struct Unfenced(Memory);

impl Store for Unfenced {
    fn update<'a>(
        &'a self,
        changes: &'a [Change],
        known: Option<u64>,
    ) -> BoxFuture<'a, Result<Table, StoreError>> {
        self.0.update(changes, known)
    }

    fn exchange<'a>(&'a self, batch: &'a Batch) -> BoxFuture<'a, Result<Outcome, StoreError>> {
        Box::pin(async {
            let (mut batch, table) = (batch.clone(), self.0.update(&[], None).await?);
            for claim in batch.writes.iter_mut().map(|write| &mut write.claim) {
                let shard = table
                    .shards
                    .iter()
                    .flatten()
                    .find(|it| *it.kind == *claim.kind && it.number == claim.shard);
                claim.epoch = shard.unwrap().epoch;
            }
            if table.leases.iter().any(|lease| lease.id == batch.lease) {
                return self.0.exchange(&batch).await;
            }
            // The store would refuse the whole batch of a lease that it has evicted.
            let id = batch.lease;
            let lease = Lease {
                id,
                node: String::new(),
                beat: 0,
                duration_ms: 0,
                leaving: true,
                kinds: Vec::new(),
            };
            self.0.update(&[Change::Join(lease)], None).await?;
            let outcome = self.0.exchange(&batch).await;
            self.0.update(&[Change::Evict { lease: id, beat: 0 }], None).await?;
            outcome
        })
    }

    fn due<'a>(
        &'a self,
        lease: LeaseId,
        kind: &'a str,
        until: Millis,
        limit: usize,
    ) -> BoxFuture<'a, Result<Vec<Due>, StoreError>> {
        self.0.due(lease, kind, until, limit)
    }
}

impl fmt::Display for Unfenced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
