//! Where a shard's entities are: in this node's table, or at the end of a route.
//!
//! A message enters an entity's mailbox under the shard's lock, and an entity leaves the table under
//! it too, with what its mailbox still holds. So no message falls between two activations.

use std::any::TypeId;
use std::collections::HashMap;
use std::mem::replace;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, SetOnce};
use trapline_runtime::internal::behaviours::{Origin, Pcb, WITHHELD, addr_of};
use trapline_runtime::{Addr, Node, NodeName, Reason, SendFailure};
use trapline_term::Ref;

use super::coordinator::Event;
use super::delivery::Inbound;
use super::directory::Kind;
use super::host::Hosting;
use super::lease::Lease;
use super::wire::{self, ShardId, Wire};

pub(super) const SINGLETON_KEY: &str = "";

/// The shard of a key. Stores depend on this, so it never changes. The singleton's key is in shard 0.
pub(super) fn shard_of(key: &str, shards: usize) -> u16 {
    (crc32fast::hash(key.as_bytes()) as usize % shards) as u16
}

#[derive(Default)]
pub(super) struct Shard {
    pub(super) place: Mutex<Place>,
    /// Wakes the senders that wait for the place to change.
    pub(super) changed: Notify,
}

pub(super) enum Place {
    /// `is_wanted` once a sender has asked the coordinator to find it.
    Unknown {
        is_wanted: bool,
    },
    Remote(Arc<Route>),
    Local(Local),
}

impl Default for Place {
    fn default() -> Self {
        Self::Unknown { is_wanted: false }
    }
}

/// Leave to send to a shard on another node. Senders hold it while they send, so when it is dropped
/// its count is final.
pub(super) struct Route {
    pub(super) node: Node,
    pub(super) owner: NodeName,
    pub(super) shard: ShardId,
    pub(super) id: Ref,
    pub(super) epoch: i64,
    pub(super) sent: AtomicU64,
    /// Set when the shard has been taken from its owner, who will answer nothing more.
    pub(super) taken_over: Arc<SetOnce<()>>,
}

impl Drop for Route {
    fn drop(&mut self) {
        let (shard, sent) = (std::mem::take(&mut self.shard), self.sent.load(SeqCst));
        wire::post(&self.node, self.owner, Wire::Closed { shard, route: self.id, sent });
    }
}

/// This node's hold on a shard, for one epoch.
pub(super) struct Tenure {
    pub(super) hosting: Arc<Hosting>,
    pub(super) lease: Arc<Lease>,
    pub(super) coordinator: Addr<Event>,
    pub(super) shard: u16,
    pub(super) epoch: i64,
}

impl Tenure {
    pub(super) fn kind(&self) -> &Arc<Kind> {
        &self.hosting.kind
    }
}

/// Which entity a process is.
#[derive(Clone)]
pub(super) struct Identity {
    pub(super) tenure: Arc<Tenure>,
    pub(super) key: Arc<str>,
}

impl std::fmt::Display for Identity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.tenure.kind().name)?;
        match &*self.key {
            SINGLETON_KEY => Ok(()),
            key => write!(f, "/{}", key.escape_debug()),
        }
    }
}

pub(super) struct Local {
    pub(super) tenure: Arc<Tenure>,
    /// Whether its entities have been told to stop, so that the shard can move.
    pub(super) is_draining: bool,
    entities: HashMap<Arc<str>, Slot, foldhash::fast::RandomState>,
}

struct Slot {
    process: Arc<Pcb>,
    /// How many sweeps have found it unused.
    idle: u8,
}

/// A message that the shard didn't take, and why.
pub(super) type Refused = (Inbound, SendFailure);

impl Local {
    pub(super) fn new(tenure: Tenure) -> Self {
        Self { tenure: Arc::new(tenure), is_draining: false, entities: HashMap::default() }
    }

    /// A shard that drains still takes what its own entities send, since they can't stop before.
    #[inline]
    pub(super) fn admits_sender(&self) -> bool {
        let is_own = |sender: Arc<Pcb>| self.entities.values().any(|slot| slot.process == sender);
        !self.is_draining || WITHHELD.is_set() && Pcb::current().is_some_and(is_own)
    }

    /// Its entities, in an order that is the same in every run.
    fn processes(&mut self, mut is_meant: impl FnMut(&mut Slot) -> bool) -> Vec<Arc<Pcb>> {
        let meant = self
            .entities
            .values_mut()
            .filter_map(|slot| is_meant(slot).then(|| Arc::clone(&slot.process)));
        let mut processes: Vec<_> = meant.collect();
        processes.sort_unstable_by_key(|process| process.header.id);
        processes
    }
}

fn push(to: &Arc<Pcb>, message: Inbound) -> Result<(), Inbound> {
    addr_of(Arc::clone(to)).force_send(message).map_err(|unsent| unsent.message)
}

/// Gives `message` to the entity `key` of a local shard, which is activated if need be.
#[inline]
pub(super) fn deliver(
    mut place: MutexGuard<'_, Place>,
    key: &str,
    message: Inbound,
) -> Result<(), Box<Refused>> {
    let unavailable =
        |message, why: &str| Err(Box::new((message, SendFailure::Unavailable(why.into()))));
    let Place::Local(local) = &mut *place else {
        return unavailable(message, "its shard has moved");
    };
    let Some(slot) = local.entities.get_mut(key) else {
        return activate(place, key.into(), vec![message]);
    };
    let is_call = matches!(&message, Inbound::Delivery(it) if it.ticket.alias().is_some());
    if is_call && WITHHELD.is_set() && Pcb::current().is_some_and(|it| it == slot.process) {
        return Err(Box::new((message, SendFailure::CallingSelf)));
    }
    slot.idle = 0;
    // One that has been killed may be running still, and must be gone before the next reads its state.
    push(&slot.process, message).or_else(|message| unavailable(message, "it is being killed"))
}

#[cold]
fn activate(
    mut place: MutexGuard<'_, Place>,
    key: Arc<str>,
    mut messages: Vec<Inbound>,
) -> Result<(), Box<Refused>> {
    let Place::Local(local) = &mut *place else {
        unreachable!("the caller holds a local shard's lock")
    };
    let identity = Identity { tenure: Arc::clone(&local.tenure), key };
    let (hosting, node) = (&identity.tenure.hosting, &identity.tenure.kind().node);
    let process = Pcb::create(node, Origin::Closure(hosting.type_name), TypeId::of::<Inbound>);
    if process.is_exiting() {
        drop(place);
        let why = format!("{} can't start a process: {}", node.name(), process.exit_reason());
        return messages
            .pop()
            .map_or(Ok(()), |last| Err(Box::new((last, SendFailure::Unavailable(why)))));
    }
    messages.extend(local.is_draining.then_some(Inbound::Stop));
    let unsent: Vec<_> =
        messages.into_iter().filter_map(|message| push(&process, message).err()).collect();
    local
        .entities
        .insert(Arc::clone(&identity.key), Slot { process: Arc::clone(&process), idle: 0 });
    // Whatever is dropped from here on may run a user's code, or take the lock again.
    drop((place, unsent));
    hosting.kind.activations.fetch_add(1, Relaxed);
    Arc::clone(hosting).launch(process, identity);
    Ok(())
}

impl Identity {
    /// Takes `process` out of the table. What `unread` gives, under the lock, goes to a new activation.
    pub(super) fn depart(&self, process: &Arc<Pcb>, unread: impl FnOnce() -> Vec<Inbound>) {
        let mut place = self.tenure.kind().shards[usize::from(self.tenure.shard)].place.lock();
        let Place::Local(local) = &mut *place else { return };
        if local.entities.get(&self.key).is_none_or(|slot| slot.process != *process) {
            return;
        }
        local.entities.remove(&self.key);
        if local.entities.len() < local.entities.capacity() / 8 {
            local.entities.shrink_to_fit();
        }
        let unread = unread();
        if !unread.is_empty() {
            let _ = activate(place, Arc::clone(&self.key), unread);
        } else if local.is_draining && local.entities.is_empty() {
            let _ = self.tenure.coordinator.force_send(Event::Drained);
        }
    }
}

impl Shard {
    /// Changes the place, and kills the entities that were there.
    pub(super) fn move_to(&self, place: Place) {
        let old = replace(&mut *self.place.lock(), place);
        if let Place::Local(mut local) = old {
            local.processes(|_| true).iter().for_each(|process| process.kill(Reason::SHUTDOWN));
        }
        self.changed.notify_waiters();
    }

    /// Gives up the shard's route, if it has one that `is_meant`.
    pub(super) fn drop_route(&self, is_meant: impl FnOnce(&Route) -> bool) {
        let mut place = self.place.lock();
        if matches!(&*place, Place::Remote(route) if is_meant(route)) {
            let route = std::mem::take(&mut *place);
            drop((place, route));
        }
    }

    fn local<R>(&self, work: impl FnOnce(&mut Local) -> R) -> Option<R> {
        if let Place::Local(local) = &mut *self.place.lock() { Some(work(local)) } else { None }
    }

    /// How many entities are active, if the shard is here.
    pub(super) fn population(&self) -> Option<usize> {
        self.local(|local| local.entities.len())
    }

    pub(super) fn tenure(&self) -> Option<Arc<Tenure>> {
        self.local(|local| Arc::clone(&local.tenure))
    }

    /// Tells every entity to stop, once it has handled what it has been sent.
    pub(super) fn drain(&self) {
        let processes = self.local(|local| {
            local.is_draining = true;
            local.processes(|_| true)
        });
        processes.iter().flatten().for_each(|process| _ = push(process, Inbound::Stop));
    }

    pub(super) fn reopen(&self) {
        self.local(|local| local.is_draining = false);
        self.changed.notify_waiters();
    }

    /// Passivates the entities that have been unused for `sweeps` calls of this.
    pub(super) fn sweep(&self, sweeps: u8) {
        let is_idle = |slot: &mut Slot| {
            slot.idle = slot.idle.saturating_add(1);
            slot.idle > sweeps
        };
        let idle = self.local(|local| local.processes(is_idle));
        idle.iter().flatten().for_each(|process| _ = push(process, Inbound::Idle));
    }

    /// Activates an entity if it is passive, and has it look at its reminders.
    pub(super) fn wake(&self, key: &str) {
        let place = self.place.lock();
        if matches!(&*place, Place::Local(local) if !local.is_draining) {
            let _ = deliver(place, key, Inbound::Remind);
        }
    }
}
