//! The table of a node's processes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use dashmap::DashMap;
use foldhash::fast::FixedState;

use super::Pcb;

/// Ids count up and are never used again, so a stale pid finds nobody. Zero is the node itself.
#[derive(Default)]
pub(crate) struct Table {
    by_id: DashMap<u64, Arc<Pcb>, FixedState>,
    last_id: AtomicU64,
}

impl Table {
    pub(super) fn insert(&self, make: impl FnOnce(u64) -> Pcb) -> Arc<Pcb> {
        let id = self.last_id.fetch_add(1, Relaxed) + 1;
        let process = Arc::new(make(id));
        self.by_id.insert(id, Arc::clone(&process));
        process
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
