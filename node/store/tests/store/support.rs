//! Short ways to write requests.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::{Duration, Instant};

use trapline_store::*;

pub(crate) const KIND: &str = "carts";

pub(crate) fn open(location: &str) -> Arc<dyn Store> {
    location.parse::<Location>().unwrap().open()
}

pub(crate) fn lease(id: LeaseId, beat: i64) -> Lease {
    Lease {
        id,
        node: format!("n{id}@host"),
        beat,
        duration_ms: 4000,
        leaving: false,
        kinds: vec![KIND.into()],
    }
}

pub(crate) fn assign(shard: u16, epoch: i64, to: LeaseId) -> Change {
    Change::Assign { kind: KIND.into(), shard, epoch, to: Some(to) }
}

/// Joins as lease `id`, which then owns the shard of that number at epoch 1.
pub(crate) async fn join(store: &dyn Store, id: LeaseId) -> Table {
    let changes = [
        Change::Declare { kind: KIND.into(), shards: 16 },
        Change::Join(lease(id, 0)),
        assign(id as u16, 0, id),
    ];
    retry(|| store.update(&changes, None)).await
}

/// A key in the shard that [`join`] gave the lease.
pub(crate) fn claim(lease: LeaseId, key: &str) -> Claim {
    Claim { kind: KIND.into(), shard: lease as u16, epoch: 1, key: key.into() }
}

pub(crate) fn write(claim: Claim, state: &[u8]) -> Write {
    Write { claim, state: Some(state.into()), due: None, answers: Vec::new() }
}

pub(crate) fn batch(
    lease: LeaseId,
    sequence: i64,
    writes: impl IntoIterator<Item = Write>,
) -> Batch {
    Batch {
        lease,
        sequence: Some(sequence),
        writes: writes.into_iter().collect(),
        ..Batch::default()
    }
}

/// Writes a key as lease 1.
pub(crate) async fn put(store: &dyn Store, key: &str, state: &[u8]) -> Result<(), StoreError> {
    let outcome = store.exchange(&batch(1, 1, [write(claim(1, key), state)])).await?;
    assert_eq!(outcome.writes, [Ok(())]);
    Ok(())
}

/// Reads a key as lease 1.
pub(crate) async fn get(store: &dyn Store, key: &str) -> Result<Option<Vec<u8>>, StoreError> {
    let batch = Batch {
        lease: 1,
        reads: vec![Read { claim: claim(1, key), call: None }],
        ..Batch::default()
    };
    Ok(store.exchange(&batch).await?.reads.remove(0).unwrap())
}

/// Repeats a request while it meets the transient faults that a busy machine may cause.
pub(crate) async fn retry<T, F: Future<Output = Result<T, StoreError>>>(
    request: impl Fn() -> F,
) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        match request().await {
            Err(error) if error.fault.is_transient() && Instant::now() < deadline => {}
            result => return result.unwrap(),
        }
    }
}

/// Checks that a request failed with `fault`, and named its store. Gives the error's detail.
#[track_caller]
pub(crate) fn fails<T: Debug>(
    store: &dyn Store,
    fault: Fault,
    result: Result<T, StoreError>,
) -> String {
    let error = result.unwrap_err();
    assert_eq!((error.fault, &error.store), (fault, &store.to_string()), "{error}");
    error.detail
}

/// Checks a store that was loaded from one of `tests/fixtures`.
pub(crate) async fn holds_fixture(store: &dyn Store) {
    let table = retry(|| store.update(&[], None)).await;
    assert_eq!((table.store, table.leases), (42, vec![lease(1, 7)]));
    let shard = |number, owner, epoch| Shard { kind: KIND.into(), number, owner, epoch };
    assert_eq!(table.shards.unwrap(), [shard(0, None, 0), shard(1, Some(1), 1)]);
    assert_eq!(store.due(1, KIND, 500, 9).await.unwrap(), [Due { key: "k\0é".into(), at: 500 }]);

    let reads =
        [None, Some("call".into())].map(|call| Read { claim: claim(1, "k\0é"), call }).to_vec();
    let late = Batch { reads, ..batch(1, 2, [write(claim(1, "new"), b"")]) };
    assert_eq!(store.exchange(&late).await.unwrap().writes, [Err(Fenced)]);
    let outcome = store.exchange(&Batch { sequence: Some(3), ..late }).await.unwrap();
    assert_eq!(
        outcome,
        Outcome {
            writes: vec![Ok(())],
            reads: vec![Ok(Some(b"state".into())), Ok(Some(b"reply".into()))]
        }
    );
}
