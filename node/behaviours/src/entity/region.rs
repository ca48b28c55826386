//! A coordinator's part for one entity type: the shards that it owns, and the routes that it needs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::oneshot;
use tokio::time::Instant;
use trapline_runtime::internal::behaviours::{Encoded, Refusal};
use trapline_runtime::{Addr, NodeName};
use trapline_store::{Change, LeaseId};
use trapline_term::Pid;

use super::coordinator::Event;
use super::delivery::{Body, Delivery, Inbound, Ticket};
use super::directory::{Kind, Trouble};
use super::handoff::{Grant, Owned, Stage};
use super::host::Hosting;
use super::lease::{Lease, Leases};
use super::placement::place;
use super::shard::{self, Gate, Local, Place, Route, Tenure};
use super::wire::{self, Header, Wire, coordinator_on, shard_id};

/// How many shards a node hands over at a time, unless it is leaving.
const MOVES_AT_ONCE: usize = 8;

/// By the type's name.
pub(super) type Regions = BTreeMap<Arc<str>, Region>;

pub(super) struct Region {
    pub(super) kind: Arc<Kind>,
    pub(super) hosting: Option<Arc<Hosting>>,
    /// Whether anyone has used the type, or the node hosts it from the start.
    pub(super) is_awake: bool,
    /// The host, while it waits for its shards to be handed over.
    pub(super) leaving: Option<oneshot::Sender<()>>,
    /// Why the type can't be used with this store.
    conflict: Option<String>,
    /// Each shard's owner and epoch, as last read.
    pub(super) table: Vec<(Option<LeaseId>, i64)>,
    candidates: BTreeMap<String, LeaseId>,
    /// Each shard's rightful owner.
    preferred: Vec<Option<LeaseId>>,
    pub(super) owned: BTreeMap<u16, Owned>,
    /// The shards that senders wait for.
    pub(super) wanted: BTreeSet<u16>,
}

impl Region {
    pub(super) fn new(kind: Arc<Kind>) -> Self {
        let (table, candidates, preferred, owned, wanted) = Default::default();
        Self {
            kind,
            hosting: None,
            is_awake: false,
            leaving: None,
            conflict: None,
            table,
            candidates,
            preferred,
            owned,
            wanted,
        }
    }

    /// Whether the node is to host the type, were it not for a conflict.
    pub(super) fn means_to_host(&self) -> bool {
        self.hosting.is_some() && self.is_awake && self.leaving.is_none()
    }

    pub(super) fn hosts(&self) -> bool {
        self.means_to_host() && self.conflict.is_none()
    }

    /// Refuses the type if the store has another number of shards for it, or for a conflict `with_peer`.
    pub(super) fn set_conflict(&mut self, with_peer: Option<String>) {
        let (name, stored) = (&self.kind.name, self.table.len());
        let here = self.hosting.as_ref().map_or(self.kind.shards.len(), |it| it.shards().into());
        // A node that only sends can't tell that a type is a singleton.
        let fits = stored == 0 || stored == here || stored == 1 && self.hosting.is_none();
        let unfit = || format!("the store has {name} in {stored} shards, and this build in {here}");
        let conflict = (!fits).then(unfit).or(with_peer);
        if let Some(why) = conflict.as_ref().filter(|_| conflict != self.conflict) {
            tracing::error!(why, "refusing to host entities");
        }
        self.conflict = conflict;
    }

    /// Why its entities can't be reached, given the `store`'s trouble.
    pub(super) fn trouble(&self, store: Option<Trouble>) -> Option<Trouble> {
        let conflict = self.conflict.clone().map(|why| Trouble { why, is_lasting: true });
        // A node that is stopping can't wait for a host to come.
        let is_lasting = self.kind.node.is_stopping() && !self.table.is_empty();
        let rest = if is_lasting { ", and this one is stopping" } else { "" };
        let unhosted =
            || Trouble { why: format!("no node hosts {}{rest}", self.kind.name), is_lasting };
        let is_unhosted = self.is_awake && self.candidates.is_empty() && !self.hosts();
        conflict.or(store).or_else(|| is_unhosted.then(unhosted))
    }

    /// Takes in a new table.
    pub(super) fn survey(&mut self, leases: &Leases) {
        let candidates = leases.candidates(&self.kind.name);
        if candidates != self.candidates || self.preferred.len() != self.table.len() {
            let (ids, placed): (Vec<_>, _) = (
                candidates.values().collect(),
                place(&self.kind.name, self.table.len(), candidates.keys()),
            );
            self.preferred = placed.into_iter().map(|node| node.map(|node| *ids[node])).collect();
            self.candidates = candidates;
        }
        for (shard, &(_, epoch)) in self.kind.shards.iter().zip(&self.table) {
            // An owner that hands over recalls its routes first, so this one was cut off or paused.
            shard.drop_route(|route| route.epoch < epoch && route.taken_over.set(()).is_ok());
        }
    }

    /// Opens the shards that the store has given to `lease`, and hands over those that should move.
    pub(super) fn advance(
        &mut self,
        lease: Option<&Arc<Lease>>,
        coordinator: &Addr<Event>,
        now: Instant,
    ) {
        let (id, hosts, kind) = (lease.map(|it| it.id), self.hosts(), &self.kind);
        let is_own = |number: u16, epoch| {
            id.is_some() && self.table.get(usize::from(number)) == Some(&(id, epoch))
        };
        for (_, mut lost) in
            self.owned.extract_if(.., |&number, owned| !is_own(number, owned.epoch))
        {
            kind.moves.fetch_add((lost.stage == Stage::Released).into(), Relaxed);
            lost.release(kind);
        }
        let Some(lease) = lease else { return };
        for (number, &(_, epoch)) in (0..).zip(&self.table).filter(|(_, (owner, _))| *owner == id) {
            self.owned.entry(number).or_insert_with(|| {
                let Some(hosting) = self.hosting.clone().filter(|_| hosts) else {
                    return Owned::new(number, epoch, Stage::Released);
                };
                let (lease, coordinator) = (Arc::clone(lease), coordinator.clone());
                let tenure = Tenure {
                    hosting: Arc::clone(&hosting),
                    lease,
                    coordinator,
                    shard: number,
                    epoch,
                };
                kind.shards[usize::from(number)].move_to(Place::Local(Local::new(tenure)));
                self.wanted.remove(&number);
                kind.last_lapse.lock().take();
                hosting.wake();
                Owned::new(number, epoch, Stage::Open)
            });
        }
        let is_sticky = self.hosting.as_ref().is_some_and(|it| it.is_singleton);
        let is_last = !hosts && self.candidates.values().all(|&it| it == lease.id);
        let gate = if is_last { Gate::Type } else { Gate::Shard };
        let mut moving = self.owned.values().filter(|owned| owned.stage != Stage::Open).count();
        for (&number, owned) in &mut self.owned {
            let is_misplaced =
                !is_sticky && self.preferred[usize::from(number)].is_some_and(|it| it != lease.id);
            if owned.stage == Stage::Open && (!hosts || is_misplaced && moving < MOVES_AT_ONCE) {
                owned.close(kind, now, !hosts);
                moving += usize::from(owned.stage != Stage::Open);
            }
            owned.advance(kind, now, !hosts, gate);
        }
        // An entity may have woken another in a shard that this has already looked at.
        let activations = kind.activations.load(Relaxed);
        if self.owned.values().all(|owned| owned.is_drained(kind))
            && kind.activations.load(Relaxed) == activations
        {
            self.abandon();
        }
    }

    /// What the store should be told, by the holder of `lease`.
    pub(super) fn changes(&self, lease: LeaseId, changes: &mut Vec<Change>) {
        let kind = || self.kind.name.to_string();
        if let Some(hosting) =
            self.hosting.as_ref().filter(|_| self.table.is_empty() && self.hosts())
        {
            changes.push(Change::Declare { kind: kind(), shards: hosting.shards() });
        }
        for (shard, (&(owner, epoch), &to)) in (0..).zip(self.table.iter().zip(&self.preferred)) {
            let is_due = match owner {
                None => to == Some(lease) && self.hosts(),
                Some(_) => self.owned.get(&shard).is_some_and(|it| it.stage == Stage::Released),
            };
            if is_due {
                changes.push(Change::Assign {
                    kind: kind(),
                    shard,
                    epoch,
                    to: to.filter(|&to| to != lease || self.hosts()),
                });
            }
        }
    }

    /// Asks the owner of a shard for a route. One without an owner is asked for where it should be, which
    /// has that node look at the store.
    pub(super) fn ask_for(&self, number: u16, leases: &Leases, from: Pid) {
        let (node, at) = (&self.kind.node, usize::from(number));
        let owner = self.table.get(at).and_then(|(owner, _)| owner.or(self.preferred[at]));
        let owner = owner.and_then(|it| leases.get(it)?.node.parse::<NodeName>().ok());
        if let Some(owner) = owner.filter(|&owner| owner != node.name()) {
            let open = Wire::<()>::Open { from, shard: shard_id(&self.kind.name, number) };
            let _ = coordinator_on(node, owner).try_send(open);
        }
    }

    /// Grants `holder` a route, and returns whether the shard is this node's.
    pub(super) fn grant(&mut self, number: u16, holder: Pid) -> bool {
        let (Some(owned), Ok(node)) = (self.owned.get_mut(&number), holder.node().try_into())
        else {
            return false;
        };
        owned.grants.retain(|grant| grant.node != node || grant.holder == holder);
        if owned.stage == Stage::Open && !owned.grants.iter().any(|grant| grant.holder == holder) {
            let (id, shard) = (self.kind.node.make_ref(), shard_id(&self.kind.name, number));
            owned.grants.push(Grant {
                id,
                node,
                holder,
                received: 0,
                sent: None,
                is_recalled: false,
            });
            wire::post(
                &self.kind.node,
                node,
                Wire::Granted { shard, route: id, epoch: owned.epoch },
            );
        }
        true
    }

    /// Takes a route, unless the shard has a place.
    pub(super) fn take_route(&mut self, route: Route) {
        let number = route.shard.1;
        let is_stale =
            self.table.get(usize::from(number)).is_some_and(|(_, epoch)| route.epoch < *epoch);
        if let Some(shard) = self.kind.shards.get(usize::from(number))
            && matches!(*shard.place.lock(), Place::Unknown { .. })
            && !is_stale
        {
            shard.move_to(Place::Remote(Arc::new(route)));
            self.wanted.remove(&number);
        }
    }

    /// Gives a message from another node to its entity. Returns whether that has settled its route.
    pub(super) fn deliver(
        &mut self,
        Header((_, number), (route, epoch), key, call, id): Header,
        bytes: Encoded,
    ) -> bool {
        let (ticket, id) = (Ticket::new(&self.kind, call), id.map(Arc::from));
        let delivery = Inbound::Delivery(Delivery { ticket, id, body: Body::Bytes(bytes) });
        let owned = self
            .owned
            .get_mut(&number)
            .filter(|it| it.epoch == epoch && matches!(it.stage, Stage::Open | Stage::Closing));
        let is_key = !self.kind.is_singleton.load(Relaxed) || key == shard::SINGLETON_KEY;
        let is_served =
            owned.is_some() && is_key && shard::shard_of(&key, self.kind.shards.len()) == number;
        let counted = owned.and_then(|owned| owned.count(route, |grant| grant.received += 1));
        let refused = match is_served {
            true => {
                let place = self.kind.shards[usize::from(number)].place.lock();
                shard::deliver(place, &key, delivery).err().map(|it| (it.0, it.1.to_string()))
            }
            false => Some((delivery, self.kind.why())),
        };
        if let Some((Inbound::Delivery(delivery), why)) = refused {
            self.kind.turn_down(delivery.ticket, Refusal::Unavailable(why));
        }
        counted == Some(true)
    }

    /// Forgets the routes to and from a node whose connection has ended. If it has a new one already, it
    /// may have been granted some of them over that.
    pub(super) fn lose(&mut self, node: NodeName) {
        self.kind.shards.iter().for_each(|shard| shard.drop_route(|route| route.owner == node));
        for (&number, owned) in &mut self.owned {
            let lost = owned.grants.extract_if(.., |grant| grant.node == node);
            lost.for_each(|mut grant| grant.recall(&self.kind, number));
        }
    }

    pub(super) fn set_trouble(&self, trouble: Option<Trouble>) {
        let is_lasting = trouble.as_ref().is_some_and(|it| it.is_lasting);
        if std::mem::replace(&mut *self.kind.trouble.lock(), trouble.clone()) != trouble
            && is_lasting
        {
            self.kind.shards.iter().for_each(|shard| shard.changed.notify_waiters());
        }
    }

    /// Kills the entities, and lets go of their shards.
    pub(super) fn abandon(&mut self) {
        self.owned.values_mut().for_each(|owned| owned.release(&self.kind));
    }
}
