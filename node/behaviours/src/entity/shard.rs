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
use trapline_runtime::internal::behaviours::{Origin, Pcb};
use trapline_runtime::{Addr, Node, NodeName, Reason, SendFailure};
use trapline_term::Ref;

use super::coordinator::Event;
use super::delivery::Inbound;
use super::directory::Kind;
use super::host::Hosting;
use super::lease::Lease;
use super::slot::{Backlog, Slot};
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

scoped_tls::scoped_thread_local!(
    /// The entity whose handler is running.
    pub(super) static HANDLING: Identity
);

pub(super) struct Local {
    pub(super) tenure: Arc<Tenure>,
    pub(super) gate: Gate,
    entities: HashMap<Arc<str>, Slot, foldhash::fast::RandomState>,
}

/// Whose messages a shard takes. Unless it is open, its entities have been told to stop.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gate {
    Open,
    /// Those of its own entities, since they can't stop before.
    Shard,
    /// Those of all the type's entities here, since no other node will serve them.
    Type,
}

/// A message that the shard didn't take, and why.
pub(super) type Refused = (Inbound, SendFailure);

impl Local {
    pub(super) fn new(tenure: Tenure) -> Self {
        Self { tenure: Arc::new(tenure), gate: Gate::Open, entities: HashMap::default() }
    }

    #[inline]
    pub(super) fn admits_sender(&self) -> bool {
        let is_admitted = |Identity { tenure, .. }: &Identity| {
            Arc::ptr_eq(tenure.kind(), self.tenure.kind())
                && (self.gate == Gate::Type || tenure.shard == self.tenure.shard)
        };
        self.gate == Gate::Open || HANDLING.is_set() && HANDLING.with(is_admitted)
    }

    /// The slots that are meant, in an order that is the same in every run.
    fn slots(&mut self, mut is_meant: impl FnMut(&mut Slot) -> bool) -> Vec<&mut Slot> {
        let meant = self.entities.values_mut().filter_map(|slot| is_meant(slot).then_some(slot));
        let mut slots: Vec<_> = meant.collect();
        slots.sort_unstable_by_key(|slot| slot.process.header.id);
        slots
    }
}

/// Gives `message` to the entity `key` of a local shard, which is activated if need be.
#[inline]
pub(super) fn deliver(
    mut place: MutexGuard<'_, Place>,
    key: &str,
    message: Inbound,
) -> Result<(), Box<Refused>> {
    let Place::Local(local) = &mut *place else {
        return Err(Box::new((message, SendFailure::Unavailable("its shard has moved".into()))));
    };
    let Some(slot) = local.entities.get_mut(key) else {
        return activate(place, key.into(), [message].into(), 0);
    };
    if message.is_call() && HANDLING.is_set() && Pcb::current().is_some_and(|it| it == slot.process)
    {
        return Err(Box::new((message, SendFailure::CallingSelf)));
    }
    slot.idle = 0;
    slot.push(message);
    Ok(())
}

#[cold]
fn activate(
    mut place: MutexGuard<'_, Place>,
    key: Arc<str>,
    mut backlog: Backlog,
    false_starts: u8,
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
        return backlog
            .pop_back()
            .map_or(Ok(()), |last| Err(Box::new((last, SendFailure::Unavailable(why)))));
    }
    let mut slot = Slot::new(Arc::clone(&process), backlog);
    if local.gate != Gate::Open {
        slot.stop();
    }
    local.entities.insert(Arc::clone(&identity.key), slot);
    // Whatever is dropped from here on may run a user's code, or take the lock again.
    drop(place);
    hosting.kind.activations.fetch_add(1, Relaxed);
    Arc::clone(hosting).launch(process, identity, false_starts);
    Ok(())
}

impl Identity {
    fn shard(&self) -> &Shard {
        &self.tenure.kind().shards[usize::from(self.tenure.shard)]
    }

    /// Does `work` under the shard's lock, if `process` is still this entity.
    pub(super) fn with_slot(&self, process: &Arc<Pcb>, work: impl FnOnce(&mut Slot)) {
        self.shard().local(|local| {
            local.entities.get_mut(&self.key).filter(|slot| slot.process == *process).map(work)
        });
    }

    /// Takes `process` out of the table. The backlog that `settle` leaves, under the lock, goes to a new
    /// activation.
    pub(super) fn depart(
        &self,
        process: &Arc<Pcb>,
        false_starts: u8,
        settle: impl FnOnce(&mut Backlog),
    ) {
        let mut place = self.shard().place.lock();
        let Place::Local(local) = &mut *place else { return };
        let slot = local.entities.get_mut(&self.key).filter(|slot| slot.process == *process);
        let Some(mut backlog) = slot.map(Slot::take_backlog) else { return };
        local.entities.remove(&self.key);
        if local.entities.len() < local.entities.capacity() / 8 {
            local.entities.shrink_to_fit();
        }
        settle(&mut backlog);
        if backlog.iter().any(|message| matches!(message, Inbound::Delivery(_))) {
            let _ = activate(place, Arc::clone(&self.key), backlog, false_starts);
        } else if local.gate != Gate::Open && local.entities.is_empty() {
            let _ = self.tenure.coordinator.force_send(Event::Drained);
        }
    }
}

impl Shard {
    /// Changes the place, and kills the entities that were there.
    pub(super) fn move_to(&self, place: Place) {
        let old = replace(&mut *self.place.lock(), place);
        if let Place::Local(mut local) = old {
            local.slots(|_| true).iter().for_each(|slot| slot.process.kill(Reason::SHUTDOWN));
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

    /// How many entities are active, and how many messages they have yet to read, in one sum.
    pub(super) fn load(&self) -> usize {
        self.local(|local| local.entities.values().map(|slot| 1 + slot.unread()).sum()).unwrap_or(0)
    }

    /// Whether an entity that has been told to stop is still busy.
    pub(super) fn has_straggler(&self) -> bool {
        self.local(|local| local.entities.values().any(|slot| slot.is_stopping)) == Some(true)
    }

    /// Tells every entity to stop, once it has handled what it has been sent.
    pub(super) fn drain(&self, gate: Gate) {
        self.local(|local| {
            local.gate = gate;
            local.slots(|_| true).into_iter().for_each(Slot::stop);
        });
    }

    pub(super) fn reopen(&self) {
        self.local(|local| local.gate = Gate::Open);
        self.changed.notify_waiters();
    }

    /// Passivates the entities that have been unused for `sweeps` calls of this.
    pub(super) fn sweep(&self, sweeps: u8) {
        let is_idle = |slot: &mut Slot| {
            slot.idle = slot.idle.saturating_add(1);
            slot.idle > sweeps
        };
        self.local(|local| {
            local.slots(is_idle).into_iter().for_each(|slot| slot.push(Inbound::Idle));
        });
    }

    /// Activates an entity if it is passive, and has it look at its reminders.
    pub(super) fn wake(&self, key: &str) {
        let place = self.place.lock();
        if matches!(&*place, Place::Local(local) if local.gate == Gate::Open) {
            let _ = deliver(place, key, Inbound::Remind);
        }
    }
}
