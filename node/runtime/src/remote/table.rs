//! The node table: the current epoch for each name, and who wants to hear of changes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use dashmap::DashMap;
use foldhash::fast::FixedState;
use parking_lot::{Mutex, MutexGuard};
use trapline_term::Atom;

use super::connect::attempt;
use super::watching::Subscription;
use super::{Cause, Network, NodeEvent, Peer, net_kernel};
use crate::NodeName;
use crate::mailbox::form;
use crate::node::Core;
use crate::process::Pcb;
use crate::process::ties::Mapper;
use crate::scheduler::slice;

type Subscriber = (Arc<Pcb>, Interest);

/// How a subscriber hears of connections.
pub(crate) enum Interest {
    Rust(Mapper<NodeEvent>),
    Bytecode(Subscription),
}

impl From<Mapper<NodeEvent>> for Interest {
    fn from(map: Mapper<NodeEvent>) -> Self {
        Self::Rust(map)
    }
}

#[derive(Default)]
pub(crate) struct Peers {
    by_name: DashMap<Atom, Arc<Peer>, FixedState>,
    network: Mutex<Option<Arc<dyn Network>>>,
    epochs: AtomicU64,
    transition: Mutex<()>,
    /// Held while the reply to a spawn takes effect, so that a parent which gives up finds all of
    /// that done or none.
    pub(super) spawn_replies: Mutex<()>,
    /// By process id and monitor serial.
    subscribers: Mutex<BTreeMap<(u64, u64), Subscriber>>,
}

impl Peers {
    /// Held while a connection comes up or goes down. So a new epoch carries nothing until all the
    /// news of the old one is out.
    pub(super) fn transition(&self) -> MutexGuard<'_, ()> {
        self.transition.lock()
    }

    #[inline]
    pub(crate) fn get(&self, name: Atom) -> Option<Arc<Peer>> {
        self.by_name.get(&name).map(|entry| Arc::clone(&entry))
    }

    /// In order of name.
    pub(crate) fn all(&self) -> Vec<Arc<Peer>> {
        let mut all: Vec<_> = self.by_name.iter().map(|entry| Arc::clone(&entry)).collect();
        all.sort_unstable_by_key(|peer| peer.name());
        all
    }

    pub(super) fn network(&self) -> Option<Arc<dyn Network>> {
        self.network.lock().clone()
    }

    pub(crate) fn take_network(&self) -> Option<Arc<dyn Network>> {
        self.network.lock().take()
    }

    pub(super) fn remove(&self, peer: &Peer) {
        self.by_name.remove_if(&peer.name().atom(), |_, current| current.epoch() == peer.epoch());
    }

    pub(crate) fn subscribe(&self, process: &Arc<Pcb>, serial: u64, interest: impl Into<Interest>) {
        let subscriber = (Arc::clone(process), interest.into());
        self.subscribers.lock().insert((process.id, serial), subscriber);
    }

    /// The serials under which a process has subscribed with these options.
    pub(super) fn subscribed(&self, process: u64, wanted: Subscription) -> Vec<u64> {
        let subscribers = self.subscribers.lock();
        let own = subscribers.range((process, 0)..=(process, u64::MAX));
        let same = own.filter(|(_, (_, it))| matches!(it, Interest::Bytecode(it) if *it == wanted));
        same.map(|(&(_, serial), _)| serial).collect()
    }

    pub(crate) fn unsubscribe(&self, process: u64, serial: u64) {
        let subscriber = self.subscribers.lock().remove(&(process, serial));
        drop(subscriber);
    }

    pub(super) fn announce(&self, peer: &Peer, event: &NodeEvent) {
        for (&(_, serial), (process, interest)) in self.subscribers.lock().iter() {
            let mut message = match interest {
                Interest::Rust(map) => {
                    let (map, event) = (Arc::clone(map), event.clone());
                    form::event(move || map(event))
                }
                Interest::Bytecode(subscription) => {
                    let Some(message) = subscription.message(peer, event) else { continue };
                    form::moved(message)
                }
            };
            message.stamp().monitor = form::monitor_stamp(serial);
            let _ = process.deliver(message);
        }
    }
}

impl Core {
    /// Plugs in the network. Until then, no other node can be reached.
    pub fn attach(&self, network: Arc<dyn Network>) {
        // A carrier passes on only the names that are atoms already.
        net_kernel::name();
        *self.peers.network.lock() = Some(network);
    }

    /// Checks that a new connection to `name` could come up. At the end of a stop, only an attempt
    /// that is under way can.
    pub fn admit(&self, name: NodeName) -> Result<(), Cause> {
        let is_awaited = || self.peers.get(name.atom()).is_some_and(|peer| !peer.is_up());
        if self.is_closed() && !is_awaited() { Err(Cause::Stopped) } else { Ok(()) }
    }

    /// The current epoch for a node that has dialled this one. If it is new, no dial is started.
    pub fn peer(&self, name: NodeName) -> Result<Arc<Peer>, Cause> {
        self.epoch_for(name, None)
    }

    /// Enters a new epoch in the table unless there is one, and leaves an errand to start its attempt.
    pub(super) fn epoch_for(
        &self,
        name: NodeName,
        dial: Option<Arc<dyn Network>>,
    ) -> Result<Arc<Peer>, Cause> {
        if name == self.name() {
            return Err(Cause::Unreachable("that is this node's own name".into()));
        }
        let entry = match self.peers.by_name.entry(name.atom()) {
            dashmap::Entry::Occupied(entry) => return Ok(Arc::clone(entry.get())),
            // Checked under the entry's lock, so that a stop finds every peer that gets in.
            dashmap::Entry::Vacant(_) if self.is_closed() => return Err(Cause::Stopped),
            dashmap::Entry::Vacant(entry) => entry,
        };
        let node = self.node().ok_or(Cause::Stopped)?;
        let peer = Arc::new(Peer::new(node, name, self.peers.epochs.fetch_add(1, Relaxed)));
        entry.insert(Arc::clone(&peer));
        let (tokio, attempt) = (self.tokio().clone(), attempt(Arc::clone(&peer), dial));
        slice::defer(move || drop(tokio.spawn(attempt)));
        Ok(peer)
    }
}
