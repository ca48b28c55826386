//! The subscribers of every topic, as one node knows them.
//!
//! Locks are taken in this order: the topics, then a subscriber's or the outboxes'. No user's code
//! runs under them: a value is encoded before, and decoded when its subscriber reaches it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::task::Waker;

use parking_lot::{Mutex, RwLock};
use trapline_runtime::Bound;
use trapline_runtime::internal::behaviours::{self as internal, Pcb, Peer, Resource, reductions};
use trapline_term::{Atom, Binary, Pid, atom};

use super::inbox::Inbox;
use super::outbox::{Item, Outboxes};
use super::queue::{Entry, TopicError};
use crate::replica::{self, BATCH_BYTES, Journal, Key, Move, Replica};
use crate::subscription::Cancel;

/// How many batches may wait for the service. Past that, they wait on their own nodes.
const BOUND: Bound = Bound::wait(64);

#[derive(Default)]
pub(crate) struct Table {
    state: RwLock<State>,
    pub(super) outboxes: Mutex<Outboxes>,
    /// The epochs of the connections over which a goodbye was the last to come.
    goodbyes: Mutex<BTreeSet<u64>>,
}

#[derive(Default)]
struct State {
    /// Only the topics that have a subscriber.
    topics: BTreeMap<Key, Audience>,
    journal: Journal,
    subscriptions: u64,
}

#[derive(Default)]
struct Audience {
    local: BTreeMap<u64, Arc<Subscriber>>,
    /// The epochs of the connections to the other nodes that have subscribers.
    remote: Vec<u64>,
}

pub(super) struct Subscriber {
    table: Weak<Table>,
    key: Key,
    id: u64,
    /// Whether every node has heard of it. What it may have missed before is no loss.
    pub(super) is_confirmed: AtomicBool,
    pub(super) inbox: Arc<Inbox>,
}

impl Table {
    pub(super) fn subscribe(self: &Arc<Self>, key: &Key, inbox: Inbox) -> Arc<Subscriber> {
        let mut state = self.state.write();
        state.subscriptions += 1;
        let (table, id, is_confirmed) = (Arc::downgrade(self), state.subscriptions, false.into());
        let new = Arc::new(Subscriber {
            table,
            key: key.clone(),
            id,
            is_confirmed,
            inbox: Arc::new(inbox),
        });
        if key.len() > replica::LARGEST_KEY {
            new.inbox.push(Err(TopicError::KeyTooLarge));
        } else if new.inbox.owner().is_none_or(|owner| owner.adopt(new.clone()).is_ok()) {
            state.edit(key, |audience| audience.local.insert(id, Arc::clone(&new)));
        }
        new
    }

    /// Whether a value is worth encoding.
    pub(super) fn is_wanted(&self, key: &Key) -> bool {
        reductions::spend(1);
        // Held meanwhile, so that a node's topics and the news that they are all there agree.
        let state = self.state.read();
        state.topics.contains_key(key) || self.outboxes.lock().want(&[])
    }

    /// Publishes a value, or else the news that one is lost.
    pub(super) fn publish(&self, key: &Key, value: Option<Binary>) {
        let item = || match &value {
            Some(value) => Item::Value(key.clone(), value.clone()),
            None => Item::Lost(key.clone(), 1),
        };
        let state = self.state.read();
        let remote = state.topics.get(key).map_or(&[][..], |audience| &audience.remote);
        self.outboxes.lock().publish(remote, item);
        drop(state);
        self.deliver(key, &value.ok_or(TopicError::Lagged(1)));
    }

    /// Tells this node's subscribers to a topic.
    fn deliver(&self, key: &Key, entry: &Entry) {
        let state = self.state.read();
        let subscribers = state.topics.get(key).into_iter().flat_map(|it| it.local.values());
        let ended: Vec<_> =
            subscribers.filter(|it| !it.inbox.push(entry.clone())).cloned().collect();
        drop(state);
        ended.iter().for_each(|subscriber| _ = subscriber.cancel());
    }

    fn subscribers(&self) -> Vec<Arc<Subscriber>> {
        self.state.read().topics.values().flat_map(|it| it.local.values()).cloned().collect()
    }

    fn interrupt(&self) {
        for subscriber in self.subscribers() {
            if subscriber.is_confirmed.load(Relaxed) {
                subscriber.inbox.push(Err(TopicError::Interrupted));
            }
        }
    }
}

impl State {
    /// Changes a topic. Other nodes hear of its first subscriber here, and of its last.
    fn edit<R>(&mut self, key: &Key, change: impl FnOnce(&mut Audience) -> R) -> R {
        reductions::spend(1);
        let audience = self.topics.entry(key.clone()).or_default();
        let had_none = audience.local.is_empty();
        let result = change(audience);
        match (had_none, audience.local.is_empty()) {
            (true, false) => self.journal.record(replica::Entry::Join(key.clone(), 0)),
            (false, true) => self.journal.record(replica::Entry::Leave(key.clone(), 0)),
            _ => {}
        }
        if audience.local.is_empty() && audience.remote.is_empty() {
            self.topics.remove(key);
        }
        result
    }
}

impl Replica for Table {
    type Item = Item;
    const WAITS_FOR_SILENT_PEERS: bool = true;

    fn service_name() -> Atom {
        atom!("trapline_topics")
    }

    fn journal<R>(&self, work: impl FnOnce(&mut Journal) -> R) -> R {
        work(&mut self.state.write().journal)
    }

    fn take_journal_and_snapshot(&self) -> (Vec<replica::Entry>, Vec<replica::Entry>) {
        let mut state = self.state.write();
        let journal = state.journal.take();
        let here = state.topics.iter().filter(|(_, audience)| !audience.local.is_empty());
        (journal, here.map(|(key, _)| replica::Entry::Join(key.clone(), 0)).collect())
    }

    fn move_remote(self: &Arc<Self>, peer: &Peer, key: &Key, movement: Move, _: Pid) {
        self.state.write().edit(key, |Audience { remote, .. }| {
            remote.retain(|epoch| *epoch != peer.epoch());
            remote.extend(matches!(movement, Move::Join).then_some(peer.epoch()));
        });
    }

    /// A publish right after a connect must find the outbox, so that is made as the connection comes
    /// up, and not when the service hears of it.
    fn start(self: &Arc<Self>, service: &Arc<Pcb>) {
        internal::set_bound(service, Some(BOUND));
        let table = Arc::clone(self);
        internal::subscribe(service, move |peer, _| {
            let current = peer.core().peers().get(peer.name().atom());
            let mut outboxes = table.outboxes.lock();
            outboxes.close_ended();
            current.inspect(|peer| outboxes.open(peer));
            None
        });
        let (peers, mut outboxes) = (service.core().peers().all(), self.outboxes.lock());
        outboxes.close_ended();
        peers.iter().for_each(|peer| outboxes.open(peer));
    }

    fn reaches(peer: &Peer) -> bool {
        !peer.is_erlang()
    }

    fn follow(&self, peer: &Arc<Peer>) -> Option<Item> {
        self.outboxes.lock().forget_interest(peer).then_some(Item::Interrupted)
    }

    fn caught_up(&self, peer: &Peer) {
        self.outboxes.lock().know_interest(peer);
    }

    fn reset(&self, peer: &Arc<Peer>, had_service: bool) {
        self.outboxes.lock().note_absent(peer);
        let said_goodbye = self.goodbyes.lock().remove(&peer.epoch());
        if had_service && !said_goodbye && !peer.core().is_closed() {
            self.interrupt();
        }
    }

    fn take_items(&self, peer: &Peer, waker: &Waker) -> Vec<Item> {
        self.outboxes.lock().take_batch(peer, waker)
    }

    fn lose_items(&self, peer: &Peer, items: Vec<Item>) {
        self.outboxes.lock().lose(peer, items);
    }

    fn receive_item(&self, peer: &Peer, item: Item) {
        self.goodbyes.lock().remove(&peer.epoch());
        match item {
            // A small one would keep its whole batch alive.
            Item::Value(key, value) if value.len() < BATCH_BYTES => {
                self.deliver(&key, &Ok(Binary::copy_from_slice(&value)));
            }
            Item::Value(key, value) => self.deliver(&key, &Ok(value)),
            Item::Lost(key, count) => self.deliver(&key, &Err(TopicError::Lagged(count))),
            Item::Interrupted => self.interrupt(),
            Item::Goodbye => _ = self.goodbyes.lock().insert(peer.epoch()),
        }
    }

    fn close(&self) {
        self.subscribers().iter().for_each(|subscriber| subscriber.stop());
    }
}

impl Subscriber {
    /// Ends the subscription with its node.
    pub(super) fn stop(&self) {
        self.inbox.push(Err(TopicError::Stopped));
        self.cancel();
    }
}

impl Cancel for Subscriber {
    fn cancel(&self) -> bool {
        self.inbox.owner().inspect(|owner| owner.release(self));
        let Some(table) = self.table.upgrade() else { return false };
        let removed = table.state.write().edit(&self.key, |it| it.local.remove(&self.id));
        removed.is_some()
    }
}

impl Resource for Subscriber {
    fn owner_exited(self: Arc<Self>, _: &Arc<Pcb>) {
        self.cancel();
    }
}
