//! A node's way to its cluster's store, which a test can slow down or break.

use std::fmt;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use trapline_store::{
    Batch, Change, Due, Fault, LeaseId, Millis, Outcome, Store, StoreError, Table,
};

use super::link::Link;

/// The address of the store in the cluster's network. No node's is like it.
pub(super) const STORE: &str = "the store";

pub(super) struct Distant {
    pub(super) store: Arc<dyn Store>,
    pub(super) there: Arc<Link>,
    pub(super) back: Arc<Link>,
}

impl Distant {
    /// A request that is on its way arrives even if its sender has given up or crashed.
    fn request<T: Send + 'static>(
        &self,
        request: impl Future<Output = Result<T, StoreError>> + Send + 'static,
    ) -> BoxFuture<'static, Result<T, StoreError>> {
        let (there, back, store) =
            (Arc::clone(&self.there), Arc::clone(&self.back), self.to_string());
        let broken = move || StoreError {
            store,
            fault: Fault::Unreachable,
            detail: "the test has cut it off".into(),
        };
        let travelling = async move {
            there.cross().await.ok()?;
            let answer = request.await;
            back.cross().await.ok().map(|()| answer)
        };
        tokio::spawn(travelling)
            .map(|answer| answer.ok().flatten().unwrap_or_else(|| Err(broken())))
            .boxed()
    }
}

impl Store for Distant {
    fn update<'a>(
        &'a self,
        changes: &'a [Change],
        known: Option<u64>,
    ) -> BoxFuture<'a, Result<Table, StoreError>> {
        let (store, changes) = (Arc::clone(&self.store), changes.to_vec());
        self.request(async move { store.update(&changes, known).await })
    }

    fn exchange<'a>(&'a self, batch: &'a Batch) -> BoxFuture<'a, Result<Outcome, StoreError>> {
        let (store, batch) = (Arc::clone(&self.store), batch.clone());
        self.request(async move { store.exchange(&batch).await })
    }

    fn due<'a>(
        &'a self,
        lease: LeaseId,
        kind: &'a str,
        until: Millis,
        limit: usize,
    ) -> BoxFuture<'a, Result<Vec<Due>, StoreError>> {
        let (store, kind) = (Arc::clone(&self.store), kind.to_owned());
        self.request(async move { store.due(lease, &kind, until, limit).await })
    }
}

impl fmt::Display for Distant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.store.fmt(f)
    }
}
