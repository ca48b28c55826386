//! The one process of a node that talks to the store about ownership, and to other nodes about routes.
//!
//! It never waits: a helper makes each request to the store. After each event it works out afresh what
//! the store should be told. Every change is conditional, so telling it twice or late does no harm.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::de::IgnoredAny;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};
use trapline_runtime::internal::behaviours::{
    Cell, Decoder, Encoded, Pcb, Read, Refusal, core, read, turn_down,
};
use trapline_runtime::{
    Addr, Node, NodeEvent, NodeName, Priority, Process, Reason, Reply, Timer, local,
};
use trapline_store::{self as store, Change, Fault, LeaseId, Store, StoreError, Table};

use super::EntitySettings;
use super::active::millis;
use super::committer::{self, Committer};
use super::delivery::peek;
use super::directory::{Kind, Trouble, TypeInfo};
use super::handoff::Owned;
use super::host::Hosting;
use super::lease::{Lease, Leases};
use super::region::Region;
use super::shard::{Place, Route};
use super::wire::{self, COORDINATOR, Hello, Wire};

/// How soon the store is read again for a shard that senders wait for. The pause then doubles.
const FIRST_PAUSE: Duration = Duration::from_millis(4);

pub(super) enum Event {
    Peer(Wire<IgnoredAny>, Encoded),
    Node(NodeEvent),
    /// The node's tree has this type, and hosts it if there is a `Hosting`.
    Host(Arc<Kind>, Option<Arc<Hosting>>, oneshot::Sender<Result<(), String>>),
    /// Hand the type's shards over.
    Leave(Arc<Kind>, oneshot::Sender<()>),
    /// The host has ended.
    Abandon(Arc<Hosting>),
    /// A sender waits for this shard.
    Want(Arc<Kind>, u16),
    /// A shard's last entity has stopped.
    Drained,
    Updated(Result<Table, StoreError>),
    Inspect(Reply<Vec<TypeInfo>>),
    Alarm,
}

pub(super) fn start(node: &Node, settings: &EntitySettings) -> Result<Addr<Event>, String> {
    let (store, settings) = (settings.store.clone()?, settings.clone());
    let code = local(move |mut p: Process<Event>| async move {
        p.reader.read = read_event;
        p.monitor_nodes(Event::Node);
        let mut coordinator = Coordinator::new(&p, store, settings);
        loop {
            if coordinator.handle(p.receive().await) {
                coordinator.advance();
            }
        }
    });
    // Busy processes must not cost the node its lease.
    let spawned = node.spawner().priority(Priority::Max).register(COORDINATOR).spawn::<Event>(code);
    spawned.map_err(|error| format!("entities can't be used on {}: {error}", node.name()))
}

fn read_event(cell: &mut Cell, coordinator: &Pcb, _: Option<Decoder<Event>>) -> Read<Event> {
    let wire = cell.get::<Encoded>().and_then(|bytes| peek(coordinator.node(), bytes));
    match wire.and_then(|wire| Some(Event::Peer(wire, cell.take()?))) {
        Some(event) => Read::Value(event),
        None => read(
            cell,
            coordinator,
            Some(|_, _| Err(serde::de::Error::custom("it is no message between coordinators"))),
        ),
    }
}

struct Coordinator<'a> {
    p: &'a Process<Event>,
    store: Arc<dyn Store>,
    settings: EntitySettings,
    regions: BTreeMap<Arc<str>, Region>,
    /// The lease, and what the store was last told of it.
    lease: Option<(Arc<Lease>, store::Lease)>,
    /// Leases that this node has given up, and which the store may still have.
    retired: Vec<LeaseId>,
    leases: Leases,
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
    hello: Option<Hello>,
    peers: BTreeMap<NodeName, Hello>,
    alarm: Option<(Instant, Timer)>,
}

impl<'a> Coordinator<'a> {
    fn new(p: &'a Process<Event>, store: Arc<dyn Store>, settings: EntitySettings) -> Self {
        let (regions, retired, leases, told, peers) = Default::default();
        let (lease, seen, asked, failure, hello, alarm) = Default::default();
        let (next_tick, next_look) = (Instant::now(), (Instant::now(), FIRST_PAUSE));
        Self {
            p,
            store,
            settings,
            regions,
            lease,
            retired,
            leases,
            seen,
            asked,
            told,
            next_tick,
            next_look,
            is_behind: false,
            failure,
            hello,
            peers,
            alarm,
        }
    }

    fn node(&self) -> &'a Node {
        self.p.node()
    }

    fn region(&mut self, kind: &Arc<Kind>) -> &mut Region {
        self.regions.entry(Arc::clone(&kind.name)).or_insert_with(|| {
            // The new region needs the shards, even if they have not changed.
            self.seen.iter_mut().for_each(|(_, generation)| *generation = None);
            self.is_behind = true;
            Region::new(Arc::clone(kind))
        })
    }

    /// Returns whether there may be something to [`advance`](Self::advance).
    fn handle(&mut self, event: Event) -> bool {
        match event {
            Event::Peer(message, bytes) => return self.hear(message, bytes),
            Event::Node(NodeEvent::Up(up)) => self.greet(up.node),
            Event::Node(NodeEvent::Down(down)) => {
                self.peers.remove(&down.node);
                self.regions.values_mut().for_each(|region| region.lose(down.node));
            }
            Event::Node(_) | Event::Drained | Event::Alarm => {}
            Event::Host(kind, hosting, reply) => {
                let is_used = self
                    .peers
                    .values()
                    .any(|hello| hello.kinds.iter().any(|it| **it == *kind.name));
                let region = self.region(&kind);
                let _ = reply.send(match hosting {
                    Some(_) if region.hosting.is_some() => {
                        Err(format!("this node already hosts {}", kind.name))
                    }
                    Some(hosting) => {
                        region.is_awake |= is_used || !hosting.is_lazy;
                        region.hosting = Some(hosting);
                        Ok(())
                    }
                    None => Ok(()),
                });
            }
            Event::Leave(kind, reply) => {
                let region = self.region(&kind);
                region.leaving = Some(reply);
                region.owned.values_mut().for_each(Owned::hurry);
            }
            Event::Abandon(hosting) => {
                let region = self.region(&hosting.kind);
                if region.hosting.take_if(|it| Arc::ptr_eq(it, &hosting)).is_some() {
                    region.leaving = None;
                    region.abandon();
                }
            }
            Event::Want(kind, number) => {
                if matches!(*kind.shards[usize::from(number)].place.lock(), Place::Unknown { .. }) {
                    let region = self.region(&kind);
                    region.is_awake = true;
                    let is_first = region.wanted.is_empty();
                    region.wanted.insert(number);
                    self.regions[&kind.name].ask_for(number, &self.leases, self.p.pid());
                    if is_first {
                        self.next_look = (Instant::now() + FIRST_PAUSE, FIRST_PAUSE);
                    }
                }
            }
            Event::Updated(table) => self.updated(table),
            Event::Inspect(reply) => {
                reply.force_send(self.regions.values().map(|it| self.describe(it)).collect())
            }
        }
        true
    }

    fn hear(&mut self, message: Wire<IgnoredAny>, bytes: Encoded) -> bool {
        let node = self.node();
        match message {
            Wire::Deliver(header, _) => match self.regions.get_mut(header.0.0.as_str()) {
                Some(region) => return region.deliver(header, bytes),
                None => turn_down(
                    bytes.into_message(),
                    Refusal::Unavailable(format!("{} hosts no such entities", node.name())),
                ),
            },
            Wire::Hello(peer, hello) => {
                for kind in &hello.kinds {
                    self.regions.get_mut(kind.as_str()).map(|region| region.is_awake = true);
                }
                if self.peers.insert(peer, hello).is_none() {
                    self.greet(peer);
                }
                self.look_now();
            }
            Wire::Open { from, shard: (kind, number) } => {
                let Some(region) = self.regions.get_mut(kind.as_str()) else { return false };
                if region.grant(number, from) {
                    return false;
                }
                region.is_awake = true;
                self.look_now();
            }
            Wire::Granted { shard, route: id, epoch } => {
                let Ok(owner) = id.node().try_into() else { return false };
                let (sent, taken_over) = Default::default();
                let route = Route { node: node.clone(), owner, shard, id, epoch, sent, taken_over };
                self.regions.get_mut(route.shard.0.as_str()).map(|region| region.take_route(route));
                return false;
            }
            Wire::Recall { shard: (kind, number), route } => {
                let shard = self
                    .regions
                    .get(kind.as_str())
                    .and_then(|it| it.kind.shards.get(usize::from(number)));
                shard.inspect(|shard| shard.drop_route(|it| it.id == route));
                return false;
            }
            Wire::Closed { shard: (kind, number), route, sent } => {
                let owned =
                    self.regions.get_mut(kind.as_str()).and_then(|it| it.owned.get_mut(&number));
                return owned.and_then(|it| it.count(route, |grant| grant.sent = Some(sent)))
                    == Some(true);
            }
        }
        true
    }

    fn greet(&self, peer: NodeName) {
        self.hello.iter().for_each(|hello| {
            wire::post(self.node(), peer, Wire::Hello(self.node().name(), hello.clone()))
        });
    }

    /// Has the table read soon, unless the store is failing.
    fn look_now(&mut self) {
        self.is_behind = true;
        if self.failure.is_none() {
            self.next_look.0 = Instant::now();
        }
    }

    fn updated(&mut self, table: Result<Table, StoreError>) {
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
        if self.failure.take().is_some() {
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
                None if lease.deadline().is_some() => self.retire(),
                Some(stored)
                    if stored.beat == record.beat && self.told.first().is_some_and(is_own) =>
                {
                    lease.extend(asked)
                }
                _ => {}
            }
        }
        if let Some(shards) = table.shards {
            self.regions.values_mut().for_each(|region| region.table.clear());
            for of_kind in shards.chunk_by(|a, b| a.kind == b.kind) {
                let region = self.regions.get_mut(of_kind[0].kind.as_str());
                region.map(|region| {
                    region.table.extend(of_kind.iter().map(|it| (it.owner, it.epoch)))
                });
            }
            self.next_look = (now + FIRST_PAUSE, FIRST_PAUSE);
        }
        for region in self.regions.values_mut() {
            region.survey(&self.leases);
            region
                .wanted
                .iter()
                .for_each(|&number| region.ask_for(number, &self.leases, self.p.pid()));
        }
    }

    /// Gives the lease up, and kills the entities that are still under it.
    fn retire(&mut self) {
        let Some((lease, _)) = self.lease.take() else { return };
        lease.give_up();
        for region in self.regions.values_mut().filter(|region| !region.owned.is_empty()) {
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
        let committer = lease.committer.0.pid().and_then(|pid| core(self.node()).process(pid));
        committer.inspect(|committer| committer.kill(Reason::NORMAL));
        self.retired.push(lease.id);
        // The failure has lasted as long as a lease does.
        if let Some((_, since)) = &mut self.failure {
            *since = since.checked_sub(self.settings.lease).unwrap_or(*since);
        }
    }

    /// Does all that is due.
    fn advance(&mut self) {
        let now = Instant::now();
        if self.lease.as_ref().and_then(|(lease, _)| lease.deadline()).is_some_and(|it| it <= now) {
            self.retire();
        }
        let (held, me) = (
            self.lease.as_ref().map(|(lease, _)| lease).filter(|it| it.deadline().is_some()),
            self.p.addr(),
        );
        for region in self.regions.values_mut() {
            region.conflict = conflict(region, self.hello.as_ref(), &self.peers);
            region.advance(held, &me, now);
            let stored = held.and_then(|it| self.leases.get(it.id));
            let is_offered =
                stored.is_some_and(|it| it.kinds.iter().any(|kind| **kind == *region.kind.name));
            if region.owned.is_empty()
                && !is_offered
                && let Some(host) = region.leaving.take()
            {
                region.hosting = None;
                let _ = host.send(());
            }
        }
        self.regions.values().for_each(|region| region.set_trouble(self.trouble(region, now)));
        if self
            .regions
            .values()
            .all(|it| !it.hosts() && it.owned.is_empty() && it.leaving.is_none())
        {
            self.retire();
        }
        self.announce();
        let next = self.update(now);
        let owned = self.regions.values().flat_map(|region| region.owned.values());
        let deadline = self.lease.as_ref().and_then(|(lease, _)| lease.deadline());
        let next = owned.filter_map(|it| it.alarm(now)).chain(deadline).chain(next).min();
        if let Some(next) =
            next.filter(|&next| self.alarm.as_ref().is_none_or(|(at, _)| *at <= now || next < *at))
        {
            self.alarm
                .replace((next, self.p.send_after(next - now, Event::Alarm)))
                .map(|(_, old)| old.cancel());
        }
    }

    fn trouble(&self, region: &Region, now: Instant) -> Option<Trouble> {
        if let Some(why) = region.conflict.clone() {
            return Some(Trouble { why, is_lasting: true });
        }
        if let Some((error, since)) = &self.failure {
            let is_lasting = !error.fault.is_transient() || now - *since >= self.settings.lease;
            return Some(Trouble { why: error.to_string(), is_lasting });
        }
        let unhosted =
            || Trouble { why: format!("no node hosts {}", region.kind.name), is_lasting: false };
        (region.is_awake && !region.has_candidates() && !region.hosts()).then(unhosted)
    }

    /// Tells the peers if what this node hosts has changed.
    fn announce(&mut self) {
        let Some((store, _)) = self.seen else { return };
        let kinds = self.regions.values().filter(|it| it.means_to_host()).map(|it| &*it.kind.name);
        if self.hello.as_ref().is_none_or(|it| {
            it.store != store || it.kinds.iter().map(String::as_str).ne(kinds.clone())
        }) {
            self.hello = Some(Hello {
                store,
                location: self.store.to_string(),
                kinds: kinds.map(str::to_owned).collect(),
            });
            self.node().peers().into_iter().for_each(|peer| self.greet(peer));
        }
    }

    /// Makes a request to the store if one is due, or else says when the next is.
    fn update(&mut self, now: Instant) -> Option<Instant> {
        if self.asked.is_some() || !self.regions.values().any(|region| region.is_awake) {
            return None;
        }
        let mut kinds: Vec<_> = self
            .regions
            .values()
            .filter(|it| it.hosts())
            .map(|it| it.kind.name.to_string())
            .collect();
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
            self.regions.values().for_each(|region| region.changes(lease.id, &mut changes));
            is_outdated = self
                .leases
                .get(lease.id)
                .is_none_or(|it| it.kinds != kinds || it.leaving != leaving);
        }
        let is_wanted = self.regions.values().any(|region| !region.wanted.is_empty());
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
        (self.asked, self.told, self.is_behind) = (Some(now), changes.clone(), false);
        let (store, known, me) =
            (Arc::clone(&self.store), self.seen.and_then(|it| it.1), self.p.addr());
        let limit = self.settings.lease / 2;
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
        None
    }

    fn new_lease(&self) -> (Arc<Lease>, store::Lease) {
        let (id, node) = ((self.settings.draw)(), self.node());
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

    fn describe(&self, region: &Region) -> TypeInfo {
        let name = |owner: Option<LeaseId>| Some(self.leases.get(owner?)?.node.clone());
        TypeInfo {
            name: region.kind.name.to_string(),
            shards: region.table.iter().map(|&(owner, epoch)| (name(owner), epoch)).collect(),
            trouble: region.kind.trouble.lock().clone().map(|it| it.why),
        }
    }
}

fn is_own(change: &Change) -> bool {
    matches!(change, Change::Join(_) | Change::Renew(_))
}

/// Why this node can't use a type, whatever the store's health.
fn conflict(
    region: &Region,
    own: Option<&Hello>,
    peers: &BTreeMap<NodeName, Hello>,
) -> Option<String> {
    let (kind, stored) = (&region.kind, region.table.len());
    let fits = match &region.hosting {
        Some(hosting) => stored == usize::from(hosting.shards()),
        None => stored == kind.shards.len() || stored == 1,
    };
    let why = if stored > 0 && !fits {
        let here = region.hosting.as_ref().map_or(kind.shards.len(), |it| it.shards().into());
        format!("the store has {} in {stored} shards, and this build in {here}", kind.name)
    } else {
        let own = own?;
        let differs = |hello: &Hello| {
            hello.store != own.store && hello.kinds.iter().any(|it| **it == *kind.name)
        };
        let (peer, theirs) = peers.iter().find(|(_, hello)| differs(hello))?;
        let (name, node) = (&kind.name, kind.node.name());
        format!(
            "{node} keeps {name} in {}, and {peer} in another store, {}: give them the same `store`",
            own.location, theirs.location
        )
    };
    if region.conflict.as_ref() != Some(&why) {
        tracing::error!(why, "refusing to host entities");
    }
    Some(why)
}

/// Without its coordinator a node can keep no promise, so its entities and their hosts end too.
impl Drop for Coordinator<'_> {
    fn drop(&mut self) {
        self.retire();
        for region in self.regions.values() {
            region.set_trouble(None);
            region.kind.shards.iter().for_each(|shard| shard.move_to(Place::default()));
            region.hosting.iter().for_each(|hosting| hosting.host.kill(Reason::KILLED));
        }
    }
}
