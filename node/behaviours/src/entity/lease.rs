//! This node's lease, and the watch that it keeps on the others'.
//!
//! No decision here reads the time of day, or compares two machines' clocks. A holder trusts a renewal
//! for the lease's duration from *before* it asked. Another node evicts a lease whose beat has stood
//! still for a little longer, from *after* it first saw that beat. So the holder has always stopped first.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use trapline_runtime::{Node, NodeName};
use trapline_store::{self as store, Change, LeaseId, Millis, Store};

use super::EntitySettings;
use super::committer::Committer;

/// A lease of this node's, as its entities see it.
pub(super) struct Lease {
    pub(super) id: LeaseId,
    pub(super) committer: Committer,
    pub(super) store: Arc<dyn Store>,
    pub(super) settings: EntitySettings,
    node: NodeName,
    made: Instant,
    /// Nanoseconds after `made`. It is zero until the store has the lease, and once it is given up.
    until: AtomicU64,
    /// Why the last renewal failed.
    pub(super) failure: Mutex<Option<String>>,
}

impl Lease {
    pub(super) fn new(
        node: &Node,
        id: LeaseId,
        committer: Committer,
        store: Arc<dyn Store>,
        settings: EntitySettings,
    ) -> Self {
        let (node, made) = (node.name(), Instant::now());
        Self {
            id,
            committer,
            store,
            settings,
            node,
            made,
            until: 0.into(),
            failure: Mutex::default(),
        }
    }

    #[inline]
    pub(super) fn is_held(&self) -> bool {
        self.made.elapsed().as_nanos() < u128::from(self.until.load(Acquire))
    }

    /// When it lapses, if the store has ever had it.
    pub(super) fn deadline(&self) -> Option<Instant> {
        Some(self.until.load(Acquire))
            .filter(|&it| it > 0)
            .map(|it| self.made + Duration::from_nanos(it))
    }

    /// Takes note of a renewal that was asked for at `asked`.
    pub(super) fn extend(&self, asked: Instant) {
        self.until.store((asked + self.settings.lease - self.made).as_nanos() as u64, Release);
    }

    pub(super) fn give_up(&self) {
        self.until.store(0, Release);
    }

    #[cold]
    pub(super) fn why_lapsed(&self) -> String {
        let failure = self.failure.lock().clone();
        failure.unwrap_or_else(|| format!("the lease of {} has lapsed", self.node))
    }

    /// The time of day.
    pub(super) fn now(&self) -> Millis {
        (self.settings.clock)()
    }
}

/// The leases in the store.
#[derive(Default)]
pub(super) struct Leases(BTreeMap<LeaseId, Watched>);

struct Watched {
    lease: store::Lease,
    /// When its beat was first seen.
    since: Instant,
    /// Whether it has been seen with another beat.
    has_beaten: bool,
}

impl Watched {
    /// The margin allows for clocks that run at different rates.
    fn has_lapsed(&self) -> bool {
        let duration = Duration::from_millis(self.lease.duration_ms.unsigned_abs());
        self.since.elapsed() > duration + duration / 50
    }
}

impl Leases {
    pub(super) fn update(&mut self, leases: Vec<store::Lease>) {
        let (old, now) = (std::mem::take(&mut self.0), Instant::now());
        for lease in leases {
            let (since, has_beaten) = match old.get(&lease.id) {
                Some(old) if old.lease.beat == lease.beat => (old.since, old.has_beaten),
                old => (now, old.is_some()),
            };
            self.0.insert(lease.id, Watched { lease, since, has_beaten });
        }
    }

    pub(super) fn get(&self, id: LeaseId) -> Option<&store::Lease> {
        self.0.get(&id).map(|it| &it.lease)
    }

    /// The leases whose holders are known to run.
    pub(super) fn beating(&self) -> impl Iterator<Item = &store::Lease> {
        self.0.values().filter(|it| it.has_beaten && !it.has_lapsed()).map(|it| &it.lease)
    }

    /// The nodes that take shards of `kind`, by name. Of a node's two leases, the one that beats wins.
    pub(super) fn candidates(&self, kind: &str) -> BTreeMap<String, LeaseId> {
        let mut all: Vec<_> =
            self.0.values().filter(|it| !it.lease.leaving && offers(&it.lease, kind)).collect();
        all.sort_by_key(|it| it.since);
        all.into_iter().map(|it| (it.lease.node.clone(), it.lease.id)).collect()
    }

    /// Evicts the leases that have lapsed.
    pub(super) fn evictions(&self) -> impl Iterator<Item = Change> {
        let lapsed = self.0.values().filter(|it| it.has_lapsed());
        lapsed.map(|it| Change::Evict { lease: it.lease.id, beat: it.lease.beat })
    }
}

pub(super) fn offers(lease: &store::Lease, kind: &str) -> bool {
    lease.kinds.iter().any(|it| it == kind)
}
