//! The one process of a node that talks to the store about ownership, and to other nodes about routes.
//!
//! It never waits. After each event it works out afresh what is due.

use std::sync::Arc;

use serde::de::IgnoredAny;
use tokio::sync::oneshot;
use tokio::time::Instant;
use trapline_runtime::internal::behaviours::{
    Cell, Decoder, Encoded, Pcb, Read, Refusal, read, turn_down,
};
use trapline_runtime::{Addr, Node, NodeEvent, Priority, Process, Reason, Reply, Timer, local};
use trapline_store::{LeaseId, StoreError, Table};

use super::EntitySettings;
use super::delivery::peek;
use super::directory::{Kind, TypeInfo};
use super::handoff::Owned;
use super::host::Hosting;
use super::peers::Peers;
use super::region::{Region, Regions};
use super::session::Session;
use super::shard::{Place, Route};
use super::wire::{Wire, coordinator_name};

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
        let session = Session::new(&p, store, settings);
        let (regions, peers, alarm) = Default::default();
        let mut coordinator = Coordinator { p: &p, session, regions, peers, alarm };
        loop {
            if coordinator.handle(p.receive().await) {
                coordinator.advance();
            }
        }
    });
    // Busy processes must not cost the node its lease.
    let spawned =
        node.spawner().priority(Priority::Max).register(coordinator_name()).spawn::<Event>(code);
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
    session: Session<'a>,
    regions: Regions,
    peers: Peers,
    alarm: Option<(Instant, Timer)>,
}

impl<'a> Coordinator<'a> {
    fn node(&self) -> &'a Node {
        self.p.node()
    }

    fn region(&mut self, kind: &Arc<Kind>) -> &mut Region {
        self.regions.entry(Arc::clone(&kind.name)).or_insert_with(|| {
            self.session.read_shards_again();
            Region::new(Arc::clone(kind))
        })
    }

    /// Returns whether there may be something to [`advance`](Self::advance).
    fn handle(&mut self, event: Event) -> bool {
        match event {
            Event::Peer(message, bytes) => return self.hear(message, bytes),
            Event::Node(NodeEvent::Up(up)) => self.peers.greet(self.node(), up.node),
            Event::Node(NodeEvent::Down(down)) => {
                self.peers.forget(down.node);
                self.regions.values_mut().for_each(|region| region.lose(down.node));
            }
            Event::Node(_) | Event::Drained | Event::Alarm => {}
            Event::Host(kind, hosting, reply) => {
                let is_used = self.peers.host(&kind.name);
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
                    self.regions[&kind.name].ask_for(number, &self.session.leases, self.p.pid());
                    if is_first {
                        self.session.look_soon();
                    }
                }
            }
            Event::Updated(table) => self.session.updated(table, &mut self.regions),
            Event::Inspect(reply) => {
                reply.force_send(self.regions.values().map(|it| self.describe(it)).collect());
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
                for region in self.regions.values_mut() {
                    region.is_awake |= hello.hosts(&region.kind.name);
                }
                self.peers.meet(node, peer, hello);
                self.session.look_now();
            }
            Wire::Open { from, shard: (kind, number) } => {
                let Some(region) = self.regions.get_mut(kind.as_str()) else { return false };
                if region.grant(number, from) {
                    return false;
                }
                region.is_awake = true;
                self.session.look_now();
            }
            Wire::Granted { shard, route: id, epoch } => {
                let Ok(owner) = id.node().try_into() else { return false };
                let (sent, taken_over) = Default::default();
                let route = Route { node: node.clone(), owner, shard, id, epoch, sent, taken_over };
                if let Some(region) = self.regions.get_mut(route.shard.0.as_str()) {
                    region.take_route(route);
                }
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

    /// Does all that is due.
    fn advance(&mut self) {
        let Self { p, session, regions, peers, .. } = self;
        let (now, me) = (Instant::now(), p.addr());
        if session.deadline().is_some_and(|deadline| deadline <= now) {
            session.retire(regions);
        }
        for region in regions.values_mut() {
            let with_peer = peers.conflict(&region.kind);
            region.set_conflict(with_peer.or_else(|| session.namesake(&region.kind.name)));
            region.advance(session.held(), &me, now);
            if region.owned.is_empty()
                && !session.offers(&region.kind.name)
                && let Some(host) = region.leaving.take()
            {
                region.hosting = None;
                let _ = host.send(());
            }
            region.set_trouble(region.trouble(session.trouble(now)));
        }
        if regions.values().all(|it| !it.hosts() && it.owned.is_empty() && it.leaving.is_none()) {
            session.retire(regions);
        }
        if let Some(store) = session.store_id() {
            peers.announce(p.node(), store, &*session.store, regions);
        }
        let update = session.update(regions, now);
        let owned = regions.values().flat_map(|region| region.owned.values());
        let next = owned.filter_map(|it| it.alarm(now)).chain(session.deadline()).chain(update);
        if let Some(next) = next.min()
            && self.alarm.as_ref().is_none_or(|(at, _)| *at <= now || next < *at)
        {
            let alarm = (next, self.p.send_after(next - now, Event::Alarm));
            self.alarm.replace(alarm).map(|(_, old)| old.cancel());
        }
    }

    fn describe(&self, region: &Region) -> TypeInfo {
        let name = |owner: Option<LeaseId>| Some(self.session.leases.get(owner?)?.node.clone());
        TypeInfo {
            name: region.kind.name.to_string(),
            shards: region.table.iter().map(|&(owner, epoch)| (name(owner), epoch)).collect(),
            trouble: region.kind.trouble.lock().clone().map(|it| it.why),
        }
    }
}

/// Without its coordinator a node can keep no promise, so its entities and their hosts end too.
impl Drop for Coordinator<'_> {
    fn drop(&mut self) {
        self.session.retire(&mut self.regions);
        for region in self.regions.values() {
            region.set_trouble(None);
            region.kind.shards.iter().for_each(|shard| shard.move_to(Place::default()));
            region.hosting.iter().for_each(|hosting| hosting.host.kill(Reason::KILLED));
        }
    }
}
