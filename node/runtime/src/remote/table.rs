//! The node table, and the connect trap: how a signal waits for a connection, or for room in it.
//!
//! A send to a node that is not connected goes like this:
//!
//! 1. [`Core::route`] finds no [`Peer`], and enters a new one in the table. The sender has not
//!    touched the network: the [`attempt`] starts when its scheduler's turn ends.
//! 2. The sender parks in [`AwaitRoom`], and later senders park behind it. Other processes run on.
//! 3. [`Peer::up`] wakes them in the order they trapped, and each commits its message.
//!
//! If the attempt grows old first, they are woken to commit to its buffer instead, so a node that
//! is cut off freezes nobody. If it fails, [`Peer::down`] drops that buffer, and links and monitors
//! fire `noconnection`. A link, a monitor, an exit signal or a spawn takes the same steps.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::task::Context;

use dashmap::{DashMap, Entry};
use foldhash::fast::FixedState;
use parking_lot::Mutex;
use tokio::time::timeout;
use trapline_term::Atom;
use trapline_types::{Cause, Epoch, Loss, NodeName};

use super::{Admission, Network, Peer, Subscriber};
use crate::base::LogThrottle;
use crate::process::{Core, current_lane};
use crate::scheduler::{Step, Trap, slice};
use crate::signal::{Route, Router, Signal};

/// A node's connections, and its attempts at them.
#[derive(Default)]
pub struct Peers {
    by_name: DashMap<Atom, Arc<Peer>, FixedState>,
    by_epoch: DashMap<Epoch, Arc<Peer>, FixedState>,
    pub(crate) network: Mutex<Option<Arc<dyn Network>>>,
    epochs: AtomicU64,
    /// Held while a connection comes up or goes down. So a new epoch carries nothing until all the
    /// news of the old one is out.
    pub(super) transition: Mutex<()>,
    /// Held while the reply to a spawn takes effect, so that a parent which gives up finds all of
    /// that done or none.
    pub(super) spawn_replies: Mutex<()>,
    /// By process id and monitor serial.
    pub(super) subscribers: Mutex<BTreeMap<(u64, u64), Subscriber>>,
    failure_log: LogThrottle,
}

impl Peers {
    /// The current epoch for a node.
    #[inline]
    pub fn get(&self, name: Atom) -> Option<Arc<Peer>> {
        self.by_name.get(&name).map(|entry| Arc::clone(&entry))
    }

    /// In order of name.
    pub fn all(&self) -> Vec<Arc<Peer>> {
        let mut all: Vec<_> = self.by_name.iter().map(|entry| Arc::clone(&entry)).collect();
        all.sort_unstable_by_key(|peer| peer.name());
        all
    }

    /// What connects the node, if it is distributed and has not stopped.
    pub fn network(&self) -> Option<Arc<dyn Network>> {
        self.network.lock().clone()
    }

    /// Plugs in the network, or out. Without it, no other node can be reached.
    pub fn attach(&self, network: Option<Arc<dyn Network>>) {
        *self.network.lock() = network;
    }

    fn of_epoch(&self, epoch: Epoch) -> Option<Arc<Peer>> {
        self.by_epoch.get(&epoch).map(|entry| Arc::clone(&entry))
    }

    pub(super) fn remove(&self, peer: &Peer) {
        self.by_name.remove_if(&peer.name().atom(), |_, current| current.epoch == peer.epoch);
        self.by_epoch.remove(&peer.epoch);
    }
}

impl Router for Peers {
    fn post(&self, core: &Core, route: Route, signal: Signal) {
        let (peer, lane) = match route {
            Route::Over(epoch, lane) => (self.of_epoch(epoch), lane),
            Route::To(node) => (core.route(node).ok(), current_lane()),
            Route::Here => return,
        };
        let Some(peer) = peer else { return };
        peer.post(lane, signal);
    }

    fn close(&self, epoch: Epoch, cause: Cause) {
        let Some(peer) = self.of_epoch(epoch) else { return };
        slice::defer(move || {
            drop(peer.core().tokio.clone().spawn(async move { peer.down(cause) }));
        });
    }
}

impl Core {
    #[inline]
    pub fn peers(&self) -> &Peers {
        (self.router() as &dyn Any).downcast_ref().expect("a node is made with this layer")
    }

    /// Connects to `node` if need be, and waits until `lane` may post a body of `size` bytes.
    pub(crate) async fn room(&self, node: Atom, lane: u64, size: usize) -> Result<Arc<Peer>, Loss> {
        AwaitRoom::new(self.route(node)?, lane, size).run().await
    }

    /// The current epoch for a node. If there is none, an attempt starts on a later schedule.
    #[inline]
    pub(crate) fn route(&self, node: Atom) -> Result<Arc<Peer>, Loss> {
        self.peers().get(node).map_or_else(|| self.dial(node, false), Ok)
    }

    /// Starts an attempt unless there is an epoch. The failure of a `quiet` one is counted but not
    /// logged, for a caller that tries again and again and reports that at its own pace.
    #[cold]
    pub fn dial(&self, node: Atom, quiet: bool) -> Result<Arc<Peer>, Loss> {
        let absent = if self.is_closed() { Cause::Stopped } else { Cause::NotDistributed };
        let name = NodeName::try_from(node).map_err(|error| Cause::Unreachable(error.to_string()));
        let network = self.peers().network().ok_or(absent);
        let peer = name.clone().and_then(|name| self.epoch_for(name, Some(network?), quiet));
        peer.map_err(|cause| Loss { node: name.unwrap_or(NodeName::NONE), cause, was_up: false })
            .inspect_err(|loss| self.note_failed_attempt(loss, quiet))
    }

    /// The current epoch for a node that has dialled this one. If it is new, no dial is started.
    pub fn peer(&self, name: NodeName) -> Result<Arc<Peer>, Cause> {
        self.epoch_for(name, None, false)
    }

    fn epoch_for(
        &self,
        name: NodeName,
        dial: Option<Arc<dyn Network>>,
        quiet: bool,
    ) -> Result<Arc<Peer>, Cause> {
        if name == self.name() {
            return Err(Cause::Unreachable("that is this node's own name".into()));
        }
        let entry = match self.peers().by_name.entry(name.atom()) {
            Entry::Occupied(entry) => return Ok(Arc::clone(entry.get())),
            // Checked under the entry's lock, so that a stop finds every peer that gets in.
            Entry::Vacant(_) if self.is_closed() => return Err(Cause::Stopped),
            Entry::Vacant(entry) => entry,
        };
        let epoch = Epoch::MIN.saturating_add(self.peers().epochs.fetch_add(1, Relaxed));
        let peer = Arc::new(Peer::new(self.node().ok_or(Cause::Stopped)?, name, epoch, quiet));
        self.peers().by_epoch.insert(epoch, Arc::clone(&peer));
        entry.insert(Arc::clone(&peer));
        let (tokio, attempt) = (self.tokio.clone(), attempt(Arc::clone(&peer), dial));
        slice::defer(move || drop(tokio.spawn(attempt)));
        Ok(peer)
    }

    /// A plain send has no other way to tell of a failed attempt than the log.
    pub(super) fn note_failed_attempt(&self, Loss { node, cause, .. }: &Loss, quiet: bool) {
        if matches!(cause, Cause::Stopped | Cause::Disconnected) {
            return;
        }
        let total = self.counters.connect_failures.fetch_add(1, Relaxed) + 1;
        if !quiet && self.peers().failure_log.allow().is_some() {
            tracing::warn!(%node, %cause, total, "could not connect, so what was sent is dropped");
        }
    }
}

/// Dials, and bounds how long senders and their signals wait for the outcome.
async fn attempt(peer: Arc<Peer>, dial: Option<Arc<dyn Network>>) {
    let settings = &peer.core().settings;
    if let Some(network) = dial {
        network.dial(Arc::clone(&peer));
    }
    let outcome = async {
        if timeout(settings.connect_trap, peer.settled()).await.is_err() {
            peer.start_buffering();
        }
        peer.settled().await
    };
    if timeout(settings.connect_timeout, outcome).await.is_err() && !peer.is_up() {
        peer.down(Cause::Timeout(settings.connect_timeout));
    }
}

/// Waits until a signal may be posted. Nothing is committed before it is done, so dropping it
/// leaves no trace.
pub(crate) struct AwaitRoom {
    peer: Arc<Peer>,
    lane: u64,
    size: usize,
    /// Its place among the peer's trapped senders, once it has parked.
    ticket: Option<u64>,
    /// What it has last parked for, so that each wait is counted once.
    name: &'static &'static str,
}

/// What a process calls as it begins to wait for room in a peer's buffer.
#[derive(Default)]
pub struct OnBusy(pub OnceLock<fn(NodeName)>);

impl AwaitRoom {
    pub(crate) fn new(peer: Arc<Peer>, lane: u64, size: usize) -> Self {
        Self { peer, lane, size, ticket: None, name: &"" }
    }
}

impl Trap for AwaitRoom {
    type Output = Result<Arc<Peer>, Loss>;

    fn name(&self) -> &'static &'static str {
        self.name
    }

    fn resume(&mut self, cx: &mut Context<'_>) -> Step<Self::Output> {
        let counters = &self.peer.core().counters;
        let (name, counter) =
            match self.peer.admit_or_park(self.lane, self.size, cx.waker(), &mut self.ticket) {
                Admission::Granted => return Step::Done(Ok(Arc::clone(&self.peer))),
                Admission::Lost(loss) => return Step::Done(Err(loss)),
                Admission::Connecting => (&"connect", &counters.connect_traps),
                Admission::Full => (&"busy", &counters.busy_traps),
            };
        if std::mem::replace(&mut self.name, name) != name {
            counter.fetch_add(1, Relaxed);
            if *name == "busy"
                && let Some(report) = self.peer.core().extension::<OnBusy>().0.get()
            {
                report(self.peer.name());
            }
        }
        Step::Park
    }
}

impl Drop for AwaitRoom {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            self.peer.leave_queue(ticket);
        }
    }
}
