//! What every store must do. Each test gets a function that opens one more node's view of an empty store.

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use futures_util::future::{join_all, poll_immediate};
use trapline_store::testing::PostgresServer;
use trapline_store::*;

use crate::support::*;

type Open<'a> = &'a dyn Fn() -> Arc<dyn Store>;

macro_rules! on_each_store {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use super::*;

            #[tokio::test]
            async fn memory() {
                let store = Memory::default();
                $test(&|| Arc::new(store.clone())).await;
            }

            #[tokio::test]
            async fn sqlite() {
                let folder = tempfile::tempdir().unwrap();
                $test(&|| open(&format!("sqlite:{}/store", folder.path().display()))).await;
            }

            #[tokio::test]
            async fn postgres() {
                let Some(server) = PostgresServer::new() else { return };
                // A server's defaults must not matter.
                server.sql("ALTER DATABASE postgres SET default_transaction_isolation = 'repeatable read'");
                $test(&|| open(&server.url())).await;
                assert_eq!(server.sql("SELECT sum(deadlocks) FROM pg_stat_database"), "0");
            }
        }
    )*};
}

on_each_store!(
    e1_stale_owners_and_late_requests_are_refused,
    e1_no_write_lands_after_a_takeover,
    odd_and_large_values_are_kept,
    reminders_come_in_order_and_answers_are_forgotten,
    random_requests_do_as_in_memory,
);

async fn e1_stale_owners_and_late_requests_are_refused(open: Open<'_>) {
    // The first requests of several nodes come at once, and on both of each node's connections.
    let nodes = [(); 4].map(|()| open());
    let empty = Batch::default();
    let first = nodes.iter().zip(1..).map(async |(node, id)| {
        tokio::join!(join(&**node, id), retry(|| node.exchange(&empty))).0.store
    });
    assert_eq!(BTreeSet::from_iter(join_all(first).await).len(), 1);

    let store = &*nodes[0];
    let writes = async |batch: Batch| store.exchange(&batch).await.unwrap().writes;
    let owner = async |change| {
        let shard = store.update(&[change], None).await.unwrap().shards.unwrap().remove(1);
        (shard.owner, shard.epoch)
    };
    assert_eq!(writes(batch(1, 5, [write(claim(1, "k"), b"five")])).await, [Ok(())]);
    assert_eq!(writes(batch(1, 5, [write(claim(1, "k"), b"again")])).await, [Ok(())]);
    assert_eq!(writes(batch(1, 4, [write(claim(1, "k"), b"late")])).await, [Err(Fenced)]);
    assert_eq!(get(store, "k").await.unwrap().unwrap(), b"again");

    assert_eq!(owner(assign(1, 0, 2)).await, (Some(1), 1));
    assert_eq!(owner(Change::Renew(lease(1, 3))).await, (Some(1), 1));
    assert_eq!(owner(Change::Evict { lease: 1, beat: 2 }).await, (Some(1), 1));
    assert_eq!(owner(assign(1, 1, 2)).await, (Some(2), 2));
    assert_eq!(writes(batch(1, 6, [write(claim(1, "k"), b"stale")])).await, [Err(Fenced)]);
    let read = |epoch| Read { claim: Claim { epoch, ..claim(1, "k") }, call: None };
    let reads = Batch { lease: 2, reads: vec![read(1), read(2)], ..Batch::default() };
    assert_eq!(
        store.exchange(&reads).await.unwrap().reads,
        [Err(Fenced), Ok(Some(b"again".into()))]
    );

    assert_eq!(owner(Change::Evict { lease: 2, beat: 0 }).await, (None, 3));
    assert_eq!(owner(assign(1, 3, 2)).await, (None, 4));
    let leaving =
        store.update(&[Change::Renew(Lease { leaving: true, ..lease(3, 1) })], None).await.unwrap();
    assert_eq!(
        store.update(&[], Some(leaving.generation)).await.unwrap(),
        Table { shards: None, ..leaving }
    );
    assert_eq!(owner(assign(1, 4, 3)).await, (None, 5));
    assert_eq!(
        writes(batch(2, 1, [write(Claim { epoch: 5, ..claim(1, "k") }, b"evicted")])).await,
        [Err(Fenced)]
    );
}

/// Nodes take the shards from each other, by eviction too. Each loads its counters once, and then
/// counts on from memory as an entity does, so a write that lands after a takeover counts twice.
async fn e1_no_write_lands_after_a_takeover(open: Open<'_>) {
    const SHARDS: u16 = 3;
    let node = async |number: i64| {
        let (store, mut random, mut acknowledged) =
            (open(), Rng::with_seed(number as u64), Vec::new());
        let id = |round| number * 1000 + round;
        for round in 0..40 {
            let entry = [
                Change::Declare { kind: KIND.into(), shards: SHARDS },
                Change::Join(lease(id(round), 0)),
            ];
            let table = retry(|| store.update(&entry, None)).await;
            let mut changes: Vec<_> = table
                .shards
                .unwrap()
                .iter()
                .map(|s| assign(s.number, s.epoch, id(round)))
                .collect();
            let others = table.leases.iter().filter(|other| other.id != id(round) && random.bool());
            changes.extend(others.map(|other| Change::Evict { lease: other.id, beat: 0 }));
            random.shuffle(&mut changes);
            let mut shards = retry(|| store.update(&changes, None)).await.shards.unwrap();
            shards.retain(|shard| shard.owner == Some(id(round)));
            random.shuffle(&mut shards);

            let claims = shards
                .iter()
                .map(|s| Claim { epoch: s.epoch, ..claim(s.number.into(), &s.number.to_string()) });
            let reads = claims.map(|claim| Read { claim, call: None }).collect();
            let load = Batch { lease: id(round), reads, ..Batch::default() };
            let states = retry(|| store.exchange(&load)).await.reads;
            let parse = |state: Option<Vec<u8>>| {
                state.map_or(0, |bytes| u32::from_le_bytes(bytes.try_into().unwrap()))
            };
            let mut counters: Vec<_> = (load.reads.iter().zip(states))
                .filter_map(|(read, state)| Some((&read.claim, parse(state.ok()?))))
                .collect();
            for sequence in 1..=random.i64(1..8) {
                counters.iter_mut().for_each(|(_, count)| *count += 1);
                let next = batch(
                    id(round),
                    sequence,
                    counters
                        .iter()
                        .map(|&(claim, count)| write(claim.clone(), &count.to_le_bytes())),
                );
                let mut results = retry(|| store.exchange(&next)).await.writes.into_iter();
                counters.retain(|_| results.next() == Some(Ok(())));
                acknowledged.extend(counters.iter().map(|(claim, count)| (claim.shard, *count)));
                tokio::task::yield_now().await;
            }
        }
        acknowledged
    };
    let acknowledged = join_all((1..=3).map(node)).await.concat();
    assert!(acknowledged.len() > 20, "only {} writes landed", acknowledged.len());
    assert_eq!(BTreeSet::from_iter(&acknowledged).len(), acknowledged.len());
}

async fn odd_and_large_values_are_kept(open: Open<'_>) {
    let store = open();
    let mut random = Rng::with_seed(1);
    // Noise, which no index can compress to make it fit.
    let mut noise = |length| String::from_iter((0..length).map(|_| random.alphanumeric()));
    let (kind, call) = (format!("'\"é{}", noise(251)), format!("\0{}", noise(255)));
    let keys = [
        "",
        "\0",
        "a",
        "a\0",
        "a\0b",
        "A",
        "'); DROP TABLE trapline_entities; --",
        "\"{,}\\x00 $1 ?1 %",
        "🛒",
        &noise(1024),
    ];
    let lease = Lease {
        node: "'é\"@{}".into(),
        kinds: vec![String::new(), kind.clone(), "NULL".into()],
        ..lease(i64::MIN, i64::MAX)
    };
    let changes = [
        Change::Declare { kind: kind.clone(), shards: 1 },
        Change::Join(lease.clone()),
        Change::Assign { kind: kind.clone(), shard: 0, epoch: 0, to: Some(lease.id) },
    ];
    assert_eq!(retry(|| store.update(&changes, None)).await.leases, std::slice::from_ref(&lease));

    let claim =
        |key: &str| Claim { kind: kind.as_str().into(), shard: 0, epoch: 1, key: key.into() };
    let state = |key: &str| key.repeat(if key.len() == 1024 { 8192 } else { 1 }).into_bytes();
    let writes = keys.map(|key| Write {
        due: Some(i64::MIN),
        answers: vec![Answer { call: call.as_str().into(), reply: key.into(), expires: i64::MAX }],
        ..write(claim(key), &state(key))
    });
    let writes = batch(lease.id, i64::MAX, writes);
    assert_eq!(retry(|| store.exchange(&writes)).await.writes, [Ok(()); 10]);

    let other = open();
    for key in keys {
        let reads = [None, Some(call.as_str().into()), Some("".into())]
            .map(|call| Read { claim: claim(key), call })
            .to_vec();
        let reads = Batch { lease: lease.id, reads, ..Batch::default() };
        assert!(
            retry(|| other.exchange(&reads)).await.reads
                == [Ok(Some(state(key))), Ok(Some(key.into())), Ok(None)],
            "{key:?}"
        );
    }
    let due = other.due(lease.id, &kind, i64::MIN, usize::MAX).await.unwrap();
    assert!(due.iter().map(|due| &due.key).eq(BTreeSet::from(keys)));
}

async fn reminders_come_in_order_and_answers_are_forgotten(open: Open<'_>) {
    let store = open();
    join(&*store, 1).await;
    join(&*store, 2).await;
    let remind = |lease, key, at| Write { due: Some(at), ..write(claim(lease, key), b"") };
    store
        .exchange(&batch(
            1,
            1,
            [remind(1, "c", 10), remind(1, "b", 20), remind(1, "a", 20), remind(1, "d", 21)],
        ))
        .await
        .unwrap();
    store.exchange(&batch(2, 1, [remind(2, "e", 5)])).await.unwrap();
    let due = async |limit| {
        String::from_iter(
            store.due(1, KIND, 20, limit).await.unwrap().into_iter().map(|due| due.key),
        )
    };
    assert_eq!([due(9).await, due(2).await, due(0).await], ["cab", "ca", ""]);
    store.update(&[assign(2, 1, 1)], None).await.unwrap();
    store
        .exchange(&batch(
            1,
            2,
            [write(claim(1, "c"), b""), Write { state: None, ..remind(1, "a", 20) }],
        ))
        .await
        .unwrap();
    assert_eq!(due(9).await, "eb");

    let answers = (0..10_003)
        .map(|n: i64| Answer { call: n.to_string().into(), reply: vec![1], expires: n })
        .collect();
    let answered = batch(1, 3, [Write { state: None, answers, ..write(claim(1, "k"), b"") }]);
    retry(|| store.exchange(&answered)).await;
    let reads = ["9999", "10000", "10002"]
        .map(|call| Read { claim: claim(1, "k"), call: Some(call.into()) })
        .to_vec();
    let forget = Batch { reads, forget_before: Some(10_002), ..batch(1, 4, []) };
    assert_eq!(
        store.exchange(&forget).await.unwrap().reads,
        [Ok(None), Ok(Some(vec![1])), Ok(Some(vec![1]))]
    );
    assert_eq!(
        store.exchange(&forget).await.unwrap().reads,
        [Ok(None), Ok(None), Ok(Some(vec![1]))]
    );

    // A request that is given up on may land, but not after its successor.
    for sequence in (5..45).step_by(2) {
        drop(
            poll_immediate(store.exchange(&batch(1, sequence, [write(claim(1, "k"), b"dropped")])))
                .await,
        );
        let next = batch(1, sequence + 1, [write(claim(1, "k"), b"kept")]);
        assert_eq!(retry(|| store.exchange(&next)).await.writes, [Ok(())]);
        assert_eq!(retry(|| get(&*store, "k")).await.unwrap(), b"kept");
    }
}

async fn random_requests_do_as_in_memory(open: Open<'_>) {
    let (store, model) = (open(), Memory::default());
    let mut requests = Requests {
        random: Rng::with_seed(14),
        table: model.update(&[], None).await.unwrap(),
        sequence: 1,
    };
    let (mut written, mut found, mut reminded) = (0, 0, 0);
    for step in 0..1500 {
        match requests.random.u8(..10) {
            0..3 => {
                let changes = requests.some(4, Requests::change);
                let known = requests.random.bool().then_some(requests.table.generation);
                let expected = model.update(&changes, known).await.unwrap();
                let table = retry(|| store.update(&changes, known)).await;
                assert_eq!(
                    Table { store: expected.store, ..table },
                    expected,
                    "step {step}: {changes:?}"
                );
                requests.table = model.update(&[], None).await.unwrap();
            }
            3..8 => {
                let batch = requests.batch();
                let expected = model.exchange(&batch).await.unwrap();
                assert_eq!(
                    retry(|| store.exchange(&batch)).await,
                    expected,
                    "step {step}: {batch:?}"
                );
                written += expected.writes.iter().flatten().count();
                found += expected.reads.iter().flatten().flatten().count();
            }
            _ => {
                let (lease, kind, until, limit) =
                    (requests.id(), requests.kind(), requests.time(), requests.random.usize(..4));
                let expected = model.due(lease, &kind, until, limit).await.unwrap();
                assert_eq!(
                    retry(|| store.due(lease, &kind, until, limit)).await,
                    expected,
                    "step {step}"
                );
                reminded += expected.len();
            }
        }
    }
    assert!(
        written > 200 && found > 100 && reminded > 10,
        "the requests missed: {written}, {found}, {reminded}"
    );
}

/// Makes requests from so few names that they meet, and whose conditions mostly hold.
struct Requests {
    random: Rng,
    table: Table,
    sequence: i64,
}

impl Requests {
    fn some<T>(&mut self, most: usize, make: impl Fn(&mut Self) -> T) -> Vec<T> {
        (0..self.random.usize(..=most)).map(|_| make(self)).collect()
    }

    fn mostly<T>(&mut self, make: impl Fn(&mut Self) -> T) -> Option<T> {
        (self.random.u8(..5) > 0).then(|| make(self))
    }

    fn near(&mut self, value: i64) -> i64 {
        value + self.random.choice([0, 0, 0, 0, 0, 0, -1, 1]).unwrap()
    }

    fn id(&mut self) -> LeaseId {
        self.random.i64(-1..2)
    }

    fn time(&mut self) -> Millis {
        self.random.i64(0..6)
    }

    fn kind(&mut self) -> String {
        self.random.choice(["a", "B", "é"]).unwrap().into()
    }

    fn name(&mut self) -> Arc<str> {
        self.random.choice(["", "\0", "k", "K", "é"]).unwrap().into()
    }

    fn bytes(&mut self) -> Vec<u8> {
        self.some(2, |this| this.random.u8(..))
    }

    fn claim(&mut self) -> Claim {
        let (kind, shard) = (self.kind(), self.random.u16(..3));
        let found = self
            .table
            .shards
            .iter()
            .flatten()
            .find(|found| found.kind == kind && found.number == shard);
        Claim {
            epoch: self.near(found.map_or(0, |found| found.epoch)),
            kind: kind.into(),
            shard,
            key: self.name(),
        }
    }

    fn change(&mut self) -> Change {
        let id = self.id();
        let beat =
            self.table.leases.iter().find(|lease| lease.id == id).map_or(0, |lease| lease.beat)
                + self.random.i64(-1..=1);
        let lease = Lease {
            leaving: self.random.u8(..5) == 0,
            kinds: self.some(2, Self::kind),
            duration_ms: self.time(),
            ..lease(id, beat)
        };
        match self.random.u8(..12) {
            0 => Change::Declare {
                kind: self.kind(),
                shards: self.random.choice([0, 2, 3]).unwrap(),
            },
            1..4 => Change::Join(lease),
            4..6 => Change::Renew(lease),
            6 => Change::Evict { lease: id, beat },
            _ => {
                let Claim { kind, shard, epoch, .. } = self.claim();
                Change::Assign { kind: kind.to_string(), shard, epoch, to: self.mostly(Self::id) }
            }
        }
    }

    fn batch(&mut self) -> Batch {
        let answer = |this: &mut Self| Answer {
            call: this.name(),
            reply: this.bytes(),
            expires: this.time(),
        };
        let mut writes = self.some(4, |this| Write {
            claim: this.claim(),
            state: this.mostly(Self::bytes),
            due: this.mostly(Self::time),
            answers: this.some(3, answer),
        });
        let mut keys = BTreeSet::new();
        writes.retain(|write| keys.insert((write.claim.kind.clone(), write.claim.key.clone())));
        self.sequence += self.random.i64(-1..=2);
        Batch {
            lease: self.id(),
            sequence: self.mostly(|this| this.sequence),
            writes,
            reads: self.some(4, |this| Read {
                claim: this.claim(),
                call: this.random.bool().then(|| this.name()),
            }),
            forget_before: (self.random.u8(..20) == 0).then(|| self.time()),
        }
    }
}
