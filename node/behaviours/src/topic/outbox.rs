//! What other nodes have yet to be sent.
//!
//! Publishers fill a bounded queue for each connection, and the service empties it with ordinary
//! sends. So a publisher never waits, and topics get no more of a connection than any other sender.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::task::Waker;

use serde::{Deserialize, Serialize};
use trapline_runtime::internal::behaviours::{Peer, defer};
use trapline_term::Binary;

use crate::replica::{BATCH_BYTES, Key};

/// Past this, a node's oldest values are dropped and counted.
const MOST_BYTES: usize = 16 << 20;
/// Past this, the counts are dropped too, and every subscriber on that node is told.
const MOST_COUNT_BYTES: usize = 1 << 20;
/// No less than an item takes besides its key and its value, in memory or encoded.
const OVERHEAD: usize = 96;

/// What one node's service tells another's.
#[derive(Serialize, Deserialize)]
pub(crate) enum Item {
    /// A value in the external term format.
    Value(Key, Binary),
    /// This many of a topic's values are missing here.
    Lost(Key, u64),
    /// Values of any topic may be.
    Interrupted,
    /// The node stops, and has sent all that it has published.
    Goodbye,
}

/// By the epochs of their connections.
#[derive(Default)]
pub(super) struct Outboxes {
    all: BTreeMap<u64, Outbox>,
    /// Whether a node that is out of reach may have missed something.
    has_published: bool,
}

struct Outbox {
    peer: Arc<Peer>,
    interest: Interest,
    /// Whether it may have missed something before this, and has not been told.
    has_missed: bool,
    /// What has been dropped, which is all older than what is queued.
    is_interrupted: bool,
    lost: BTreeMap<Key, u64>,
    lost_bytes: usize,
    items: VecDeque<Item>,
    bytes: usize,
    /// The service's, while it has sent everything.
    idle: Option<Waker>,
}

/// Which topics a node is sent.
#[derive(Clone, Copy, PartialEq)]
enum Interest {
    /// All, until it has said which it has subscribers to. So a node's first publish need not wait.
    Unknown,
    Known,
    /// None, since it has no service.
    Absent,
}

impl Item {
    fn size(&self) -> usize {
        match self {
            Self::Value(key, value) => OVERHEAD + key.len() + value.len(),
            Self::Lost(key, _) => OVERHEAD + key.len(),
            Self::Interrupted | Self::Goodbye => OVERHEAD,
        }
    }
}

impl Outboxes {
    pub(super) fn open(&mut self, peer: &Arc<Peer>) {
        if peer.is_up() && !peer.is_erlang() {
            let has_missed = self.has_published;
            self.all.entry(peer.epoch()).or_insert_with(|| Outbox::new(peer, has_missed));
        }
    }

    pub(super) fn close_ended(&mut self) {
        self.all.retain(|_, outbox| outbox.peer.is_up());
    }

    /// The node is being asked for its topics. Returns whether to tell it of an interruption.
    pub(super) fn forget_interest(&mut self, peer: &Arc<Peer>) -> bool {
        self.open(peer);
        let Some(outbox) = self.all.get_mut(&peer.epoch()) else { return false };
        let was_absent = std::mem::replace(&mut outbox.interest, Interest::Unknown);
        std::mem::take(&mut outbox.has_missed)
            || was_absent == Interest::Absent && self.has_published
    }

    pub(super) fn know_interest(&mut self, peer: &Peer) {
        self.all.entry(peer.epoch()).and_modify(|outbox| outbox.interest = Interest::Known);
    }

    pub(super) fn note_absent(&mut self, peer: &Arc<Peer>) {
        let absent = Outbox { interest: Interest::Absent, ..Outbox::new(peer, false) };
        self.all.entry(peer.epoch()).and_modify(|outbox| *outbox = absent);
    }

    /// Whether any node is to be sent a topic to which those over `epochs` subscribe. If none is,
    /// the value counts as published.
    pub(super) fn want(&mut self, epochs: &[u64]) -> bool {
        let is_wanted = self.all.iter().any(|(epoch, outbox)| outbox.wants(epoch, epochs));
        self.has_published |= !is_wanted;
        is_wanted
    }

    pub(super) fn publish(&mut self, epochs: &[u64], item: impl Fn() -> Item) {
        self.has_published = true;
        let wanting = self.all.iter_mut().filter(|(epoch, outbox)| outbox.wants(epoch, epochs));
        wanting.for_each(|(_, outbox)| outbox.push(item()));
    }

    /// The next message's worth. If there is none, `waker` is woken when there is.
    pub(super) fn take_batch(&mut self, peer: &Peer, waker: &Waker) -> Vec<Item> {
        self.all.get_mut(&peer.epoch()).map(|it| it.take_batch(waker)).unwrap_or_default()
    }

    /// Counts the last batch as lost.
    pub(super) fn lose(&mut self, peer: &Peer, batch: Vec<Item>) {
        if let Some(outbox) = self.all.get_mut(&peer.epoch()) {
            batch.into_iter().for_each(|item| outbox.lose(item));
        }
    }

    pub(super) fn say_goodbye(&mut self) {
        let served = self.all.values_mut().filter(|outbox| outbox.interest != Interest::Absent);
        served.for_each(|outbox| outbox.push(Item::Goodbye));
    }

    /// Zero if everything has been sent, and else a number that falls as more is.
    pub(super) fn unsent(&self) -> usize {
        let is_busy = |it: &&Outbox| it.interest != Interest::Absent && it.idle.is_none();
        self.all.values().filter(is_busy).map(|outbox| 1 + outbox.bytes).sum()
    }
}

impl Outbox {
    fn new(peer: &Arc<Peer>, has_missed: bool) -> Self {
        let (is_interrupted, lost, lost_bytes, items, bytes, idle) = Default::default();
        let (peer, interest) = (Arc::clone(peer), Interest::Unknown);
        Self { peer, interest, has_missed, is_interrupted, lost, lost_bytes, items, bytes, idle }
    }

    fn wants(&self, epoch: &u64, subscribed: &[u64]) -> bool {
        match self.interest {
            Interest::Unknown => true,
            Interest::Known => subscribed.contains(epoch),
            Interest::Absent => false,
        }
    }

    fn push(&mut self, item: Item) {
        while self.bytes + item.size() > MOST_BYTES
            && let Some(oldest) = self.pop()
        {
            self.lose(oldest);
        }
        self.bytes += item.size();
        self.items.push_back(item);
        self.idle.take().into_iter().for_each(|service| defer(|| service.wake()));
    }

    fn pop(&mut self) -> Option<Item> {
        self.items.pop_front().inspect(|item| self.bytes -= item.size())
    }

    fn lose(&mut self, item: Item) {
        let (key, count) = match item {
            Item::Value(key, _) => (key, 1),
            Item::Lost(key, count) => (key, count),
            Item::Interrupted => return self.is_interrupted = true,
            Item::Goodbye => return,
        };
        let size = OVERHEAD + key.len();
        *self.lost.entry(key).or_insert_with(|| {
            self.lost_bytes += size;
            0
        }) += count;
        if self.lost_bytes > MOST_COUNT_BYTES {
            (self.is_interrupted, self.lost, self.lost_bytes) = (true, BTreeMap::new(), 0);
        }
    }

    /// A large value goes alone, so that it takes no others with it if it is too large.
    fn take_batch(&mut self, waker: &Waker) -> Vec<Item> {
        let mut batch = Vec::from_iter(self.is_interrupted.then_some(Item::Interrupted));
        let mut bytes = 0;
        self.is_interrupted = false;
        while bytes < BATCH_BYTES
            && let Some((key, count)) = self.lost.pop_first()
        {
            self.lost_bytes -= OVERHEAD + key.len();
            bytes += OVERHEAD + key.len();
            batch.push(Item::Lost(key, count));
        }
        while let Some(size) = self.items.front().map(Item::size)
            && (batch.is_empty() || bytes + size <= BATCH_BYTES)
        {
            bytes += size;
            batch.extend(self.pop());
        }
        if batch.is_empty() {
            self.items.shrink_to(BATCH_BYTES / OVERHEAD);
        }
        self.idle = batch.is_empty().then(|| waker.clone());
        batch
    }
}
