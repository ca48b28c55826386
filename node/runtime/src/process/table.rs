//! The table of a node's processes.

use std::hash::{BuildHasherDefault, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crossbeam_utils::CachePadded;
use dashmap::DashMap;

use super::Pcb;

/// Ids count up and are never used again, so a stale pid finds nobody. Zero is the node itself.
#[derive(Default)]
pub(crate) struct Table {
    by_id: DashMap<u64, Arc<Pcb>, BuildHasherDefault<Neighbourly>>,
    /// Every spawn writes this and the node's reference count. The padding keeps both from sharing
    /// a cache line with what every send reads.
    last_id: CachePadded<AtomicU64>,
    /// No id up to this one can be past the limit, even if nobody has exited since it was set. So
    /// the table is counted only now and then, and neither a spawn nor an exit keeps a count.
    safe_id: AtomicU64,
    refusals: AtomicU64,
}

/// Scatters runs of ids, and keeps each run together. Processes that are born together tend to be
/// used and to end together, and so share their cache misses.
#[derive(Default, Clone)]
struct Neighbourly(u64);

impl Hasher for Neighbourly {
    fn write(&mut self, _: &[u8]) {
        unreachable!("only ids are hashed");
    }

    #[inline]
    fn write_u64(&mut self, id: u64) {
        const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
        const RUN: u64 = 16;
        let (run, place) = ((id / RUN).wrapping_mul(GOLDEN_RATIO), id % RUN);
        // The table picks a bucket by the lowest bits, and tells neighbours apart by the highest.
        self.0 = ((run ^ run >> 32) & !(RUN - 1) | place) ^ place << 60;
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}

impl Table {
    pub(super) fn insert(&self, make: impl FnOnce(u64) -> Pcb) -> Arc<Pcb> {
        let id = self.last_id.fetch_add(1, Relaxed) + 1;
        let process = Arc::new(make(id));
        self.by_id.insert(id, Arc::clone(&process));
        process
    }

    /// Whether the table has more than `limit` processes, now that `id` is in it. Spawns that race
    /// may pass the limit by one for each thread.
    #[inline]
    pub(super) fn overflows(&self, id: u64, limit: usize) -> bool {
        id > self.safe_id.load(Relaxed) && self.recount(id, limit)
    }

    #[cold]
    fn recount(&self, id: u64, limit: usize) -> bool {
        let Some(room) = limit.checked_sub(self.len()) else { return true };
        self.safe_id.store(id.saturating_add(room as u64), Relaxed);
        false
    }

    /// Counts a spawn that the limit has refused, and gives the total.
    pub(super) fn count_refusal(&self) -> u64 {
        self.refusals.fetch_add(1, Relaxed) + 1
    }

    pub(crate) fn get(&self, id: u64) -> Option<Arc<Pcb>> {
        self.by_id.get(&id).map(|entry| Arc::clone(&entry))
    }

    pub(super) fn remove(&self, id: u64) {
        self.by_id.remove(&id);
    }

    pub(crate) fn len(&self) -> usize {
        self.by_id.len()
    }

    /// The processes at this moment, oldest first.
    pub(crate) fn all(&self) -> Vec<Arc<Pcb>> {
        let mut all: Vec<_> = self.by_id.iter().map(|entry| Arc::clone(&entry)).collect();
        all.sort_by_cached_key(|process| process.id);
        all
    }
}
