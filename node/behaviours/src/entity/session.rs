//! A coordinator's session with the store: it keeps the node's lease, and reads and changes the table.
//!
//! One request is under way at a time. Every change is conditional, so telling the store twice or late
//! does no harm.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout};
use trapline_runtime::internal::behaviours::core;
use trapline_runtime::{Priority, Process, Reason, local};
use trapline_store::{self as store, Change, Fault, LeaseId, Store, StoreError, Table};

use super::EntitySettings;
use super::active::millis;
use super::committer::{self, Committer};
use super::coordinator::Event;
use super::directory::Trouble;
use super::lease::{Lease, Leases, offers};
use super::region::Regions;

/// How soon the store is read again for a shard that senders wait for. The pause then doubles.
const FIRST_PAUSE: Duration = Duration::from_millis(4);
/// A request has half a lease, and at least the time that a store needs to say that it is locked.
const SHORTEST_WAIT: Duration = Duration::from_millis(1250);

pub(super) struct Session<'a> {
    p: &'a Process<Event>,
    pub(super) store: Arc<dyn Store>,
    settings: EntitySettings,
    /// The lease, and what the store was last told of it.
    lease: Option<(Arc<Lease>, store::Lease)>,
    /// Leases that this node has given up, and which the store may still have.
    retired: Vec<LeaseId>,
    pub(super) leases: Leases,
    /// The store's id, and the generation of the shards that the regions have.
    seen: Option<(i64, Option<u64>)>,
    /// When the request that is under way was made.
    asked: Option<Instant>,
    /// The changes that it holds, besides the lease's own.
    told: Vec<Change>,
    /// When the lease is next renewed, or else the table read.
    next_tick: Instant,
    /// When the store is next asked if there is a reason, and the pause after that.
    next_look: (Instant, Duration),
    /// Whether a peer seems to know of a newer table.
    is_behind: bool,
    /// The store's last error, and when the first of the failed requests was made.
    failure: Option<(StoreError, Instant)>,
}

impl<'a> Session<'a> {
    pub(super) fn new(
        p: &'a Process<Event>,
        store: Arc<dyn Store>,
        settings: EntitySettings,
    ) -> Self {
        Self {
            p,
            store,
            settings,
            lease: None,
            retired: Vec::new(),
            leases: Leases::default(),
            seen: None,
            asked: None,
            told: Vec::new(),
            next_tick: Instant::now(),
            next_look: (Instant::now(), FIRST_PAUSE),
            is_behind: false,
            failure: None,
        }
    }

    /// The node's lease, once the store has it.
    pub(super) fn held(&self) -> Option<&Arc<Lease>> {
        self.lease.as_ref().map(|(lease, _)| lease).filter(|it| it.deadline().is_some())
    }

    /// When that lapses.
    pub(super) fn deadline(&self) -> Option<Instant> {
        self.held()?.deadline()
    }

    /// Whether the store says that this node takes shards of `kind`.
    pub(super) fn offers(&self, kind: &str) -> bool {
        self.stored().is_some_and(|lease| offers(lease, kind))
    }

    fn stored(&self) -> Option<&store::Lease> {
        self.leases.get(self.held()?.id)
    }

    /// Says so if another node of this one's name hosts `kind`, and was first. Shards are placed by name,
    /// so the two would take them from each other without end.
    pub(super) fn namesake(&self, kind: &str) -> Option<String> {
        let (name, own) = (self.p.node().name(), self.stored().filter(|it| offers(it, kind)));
        let is_first = |other: &store::Lease| {
            other.node == name.as_str()
                && offers(other, kind)
                && !other.leaving
                && !self.retired.contains(&other.id)
                && own.is_none_or(|own| (own.beat, own.id) < (other.beat, other.id))
        };
        self.leases.beating().any(is_first).then(|| {
            format!(
                "another node called {name} hosts {kind} in {}: give each its own name",
                self.store
            )
        })
    }

    /// What tells this store from others, once it has answered.
    pub(super) fn store_id(&self) -> Option<i64> {
        self.seen.map(|(id, _)| id)
    }

    /// Why the store can't be used.
    pub(super) fn trouble(&self, now: Instant) -> Option<Trouble> {
        let (error, since) = self.failure.as_ref()?;
        let is_lasting = !error.fault.is_transient() || now - *since >= self.settings.lease;
        Some(Trouble { why: error.to_string(), is_lasting })
    }

    /// Has the shards read even if they have not changed, for a new region.
    pub(super) fn read_shards_again(&mut self) {
        self.seen.iter_mut().for_each(|(_, generation)| *generation = None);
        self.is_behind = true;
    }

    /// Starts the pauses between two looks at the table afresh.
    pub(super) fn look_soon(&mut self) {
        self.next_look = (Instant::now() + FIRST_PAUSE, FIRST_PAUSE);
    }

    /// Has the table read soon, unless the store is failing.
    pub(super) fn look_now(&mut self) {
        self.is_behind = true;
        if self.failure.is_none() {
            self.next_look.0 = Instant::now();
        }
    }

    /// Takes in the answer to an [`update`](Self::update).
    pub(super) fn updated(&mut self, table: Result<Table, StoreError>, regions: &mut Regions) {
        let (now, asked) = (Instant::now(), self.asked.take().unwrap_or_else(Instant::now));
        self.next_look = (now + self.next_look.1, self.settings.tick().min(2 * self.next_look.1));
        if let Some((lease, _)) = &self.lease {
            *lease.failure.lock() = table.as_ref().err().map(StoreError::to_string);
        }
        let table = match table {
            Ok(table) => table,
            Err(error) => {
                if self.failure.as_ref().is_none_or(|(last, _)| last.fault != error.fault) {
                    tracing::warn!(%error, "the entities' store has failed; trying again");
                }
                self.failure = Some((error, self.failure.take().map_or(asked, |(_, since)| since)));
                return;
            }
        };
        // A store that is full or read-only can still be read.
        let may_have_written = !self.told.is_empty() || self.lease.is_none();
        if self
            .failure
            .take_if(|(error, _)| may_have_written || error.fault.is_transient())
            .is_some()
        {
            tracing::info!(store = %self.store, "the entities' store is back");
        }
        if self.seen.is_none() {
            tracing::info!(store = %self.store, "opened the entities' store");
        }
        // If a region has been added meanwhile, or the store replaced, the shards must be read again.
        let is_current =
            table.shards.is_some() || self.seen == Some((table.store, Some(table.generation)));
        self.seen = Some((table.store, is_current.then_some(table.generation)));
        self.is_behind |= !is_current;
        self.leases.update(table.leases);
        self.retired.retain(|&id| self.leases.get(id).is_some());
        if let Some((lease, record)) = &self.lease {
            match self.leases.get(lease.id) {
                None if lease.deadline().is_some() => self.retire(regions),
                Some(stored)
                    if stored.beat == record.beat && self.told.first().is_some_and(is_own) =>
                {
                    lease.extend(asked);
                }
                _ => {}
            }
        }
        if let Some(shards) = table.shards {
            regions.values_mut().for_each(|region| region.table.clear());
            for of_kind in shards.chunk_by(|a, b| a.kind == b.kind) {
                if let Some(region) = regions.get_mut(of_kind[0].kind.as_str()) {
                    region.table.extend(of_kind.iter().map(|it| (it.owner, it.epoch)));
                }
            }
            self.look_soon();
        }
        for region in regions.values_mut() {
            region.survey(&self.leases);
            region
                .wanted
                .iter()
                .for_each(|&number| region.ask_for(number, &self.leases, self.p.pid()));
        }
    }

    /// Gives the lease up, and kills the entities that are still under it.
    pub(super) fn retire(&mut self, regions: &mut Regions) {
        let Some((lease, _)) = self.lease.take() else { return };
        lease.give_up();
        for region in regions.values_mut().filter(|region| !region.owned.is_empty()) {
            let why = lease.why_lapsed();
            tracing::warn!(
                r#type = &*region.kind.name,
                why,
                "stopping entities, since the node's lease has lapsed"
            );
            *region.kind.last_lapse.lock() = Some(why);
            region.abandon();
            region.owned.clear();
        }
        let committer = lease.committer.0.pid().and_then(|pid| core(self.p.node()).process(pid));
        committer.inspect(|committer| committer.kill(Reason::NORMAL));
        self.retired.push(lease.id);
        // The failure has lasted as long as a lease does.
        if let Some((_, since)) = &mut self.failure {
            *since = since.checked_sub(self.settings.lease).unwrap_or(*since);
        }
    }

    /// Makes a request to the store if one is due, or else says when the next is.
    pub(super) fn update(&mut self, regions: &Regions, now: Instant) -> Option<Instant> {
        if self.asked.is_some() || !regions.values().any(|region| region.is_awake) {
            return None;
        }
        let mut kinds: Vec<_> =
            regions.values().filter(|it| it.hosts()).map(|it| it.kind.name.to_string()).collect();
        if self.lease.is_none() && !kinds.is_empty() {
            self.lease = Some(self.new_lease());
        }
        // A node that gets no answers from the store could serve no shard, so it must attract none.
        if self.lease.as_ref().is_some_and(|(lease, _)| lease.deadline().is_none()) {
            kinds.clear();
        }
        let mut changes: Vec<_> =
            self.retired.iter().map(|&lease| Change::Evict { lease, beat: i64::MAX }).collect();
        let (leaving, mut is_outdated) = (self.p.node().is_stopping(), false);
        if let Some((lease, _)) = &self.lease {
            changes.extend(self.leases.evictions());
            regions.values().for_each(|region| region.changes(lease.id, &mut changes));
            is_outdated = self
                .leases
                .get(lease.id)
                .is_none_or(|it| it.kinds != kinds || it.leaving != leaving);
        }
        let is_wanted = regions.values().any(|region| !region.wanted.is_empty());
        let is_news = self.failure.is_none()
            && (is_outdated || !changes.is_empty() && !self.told.ends_with(&changes));
        let has_reason = self.is_behind
            || is_wanted
            || is_outdated
            || !changes.is_empty()
            || self.failure.is_some();
        let due = if has_reason { self.next_look.0.min(self.next_tick) } else { self.next_tick };
        if !is_news && now < due {
            return Some(due);
        }
        if now >= self.next_tick || is_outdated {
            self.next_tick = now + self.settings.tick();
            if let Some((lease, record)) = &mut self.lease {
                (record.beat, record.kinds, record.leaving) = (record.beat + 1, kinds, leaving);
                changes.insert(0, Change::Renew(record.clone()));
                if lease.deadline().is_none() {
                    changes.insert(0, Change::Join(record.clone()));
                }
            }
        }
        self.request(changes, now);
        None
    }

    /// Has a process of its own tell the store, so that the coordinator never waits.
    fn request(&mut self, changes: Vec<Change>, now: Instant) {
        (self.asked, self.told, self.is_behind) = (Some(now), changes.clone(), false);
        let (store, known, me) =
            (Arc::clone(&self.store), self.seen.and_then(|it| it.1), self.p.addr());
        let limit = SHORTEST_WAIT.max(self.settings.lease / 2);
        let _ = self.p.spawner().priority(Priority::Max).spawn::<()>(local(move |_| async move {
            let silent = |_| StoreError {
                store: store.to_string(),
                fault: Fault::Unreachable,
                detail: format!("it gave no answer within {limit:?}"),
            };
            let table =
                timeout(limit, store.update(&changes, known)).await.map_err(silent).flatten();
            let _ = me.force_send(Event::Updated(table));
        }));
    }

    fn new_lease(&self) -> (Arc<Lease>, store::Lease) {
        let (id, node) = ((self.settings.draw)(), self.p.node());
        let (store, settings) = (Arc::clone(&self.store), self.settings.clone());
        let committer =
            Committer(node.spawn(local(move |p| committer::run(p, store, settings, id))));
        let lease = Lease::new(node, id, committer, Arc::clone(&self.store), self.settings.clone());
        let (node, duration_ms) = (node.name().to_string(), millis(self.settings.lease) + 1);
        (
            Arc::new(lease),
            store::Lease { id, node, beat: 0, duration_ms, leaving: false, kinds: Vec::new() },
        )
    }
}

fn is_own(change: &Change) -> bool {
    matches!(change, Change::Join(_) | Change::Renew(_))
}
