//! The connect trap: how a signal waits for a connection, or for room in its buffer.
//!
//! A send to a node that is not connected goes like this:
//!
//! 1. [`Core::route`] finds no [`Peer`], and enters a new one in the node table. The sender has not
//!    touched the network: the [`attempt`] starts when its scheduler's turn ends.
//! 2. The sender parks in [`AwaitRoom`], and later senders park behind it. Other processes run on.
//! 3. [`Peer::up`] wakes them in the order they trapped, and each commits its message.
//!
//! If the attempt grows old first, they are woken to commit to its buffer instead, so a node that
//! is cut off freezes nobody. If it fails, [`Peer::down`] drops that buffer, and links and monitors
//! fire `noconnection`.
//!
//! A link, a monitor, an exit signal or a spawn takes the same steps, through [`Core::room`].

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Context;

use tokio::time::timeout;
use trapline_term::Atom;

use super::{Admission, Cause, Loss, Network, Peer};
use crate::NodeName;
use crate::node::Core;
use crate::trap::{Step, Trap};

impl Core {
    /// Connects to `node` if need be, and waits until `sender` may post a body of `size` bytes.
    pub(crate) async fn room(
        &self,
        node: Atom,
        sender: u64,
        size: usize,
    ) -> Result<Arc<Peer>, Loss> {
        AwaitRoom::new(self.route(node)?, sender, size).run().await
    }

    /// The current epoch for a node. If there is none, an attempt starts on a later schedule.
    #[inline]
    pub(crate) fn route(&self, node: Atom) -> Result<Arc<Peer>, Loss> {
        match self.peers.get(node) {
            Some(peer) => Ok(peer),
            None => self.begin_route(node).inspect_err(|loss| self.note_failed_attempt(loss)),
        }
    }

    #[cold]
    fn begin_route(&self, node: Atom) -> Result<Arc<Peer>, Loss> {
        let name = NodeName::try_from(node)
            .map_err(|error| Loss::unsent(NodeName::NONE, Cause::Unreachable(error.to_string())))?;
        let absent = if self.is_closed() { Cause::Stopped } else { Cause::NotDistributed };
        let network = self.peers.network().ok_or(absent);
        network
            .and_then(|network| self.epoch_for(name, Some(network)))
            .map_err(|cause| Loss::unsent(name, cause))
    }
}

/// Waits until a signal may be posted. Nothing is committed before it is done, so dropping it
/// leaves no trace.
pub(crate) struct AwaitRoom {
    peer: Arc<Peer>,
    sender: u64,
    size: usize,
    /// Its place among the peer's trapped senders, once it has parked.
    ticket: Option<u64>,
    /// What it has last parked for, so that each wait is counted once.
    name: &'static &'static str,
}

impl AwaitRoom {
    pub(crate) fn new(peer: Arc<Peer>, sender: u64, size: usize) -> Self {
        Self { peer, sender, size, ticket: None, name: &"" }
    }
}

impl Trap for AwaitRoom {
    type Output = Result<Arc<Peer>, Loss>;

    fn name(&self) -> &'static &'static str {
        self.name
    }

    fn resume(&mut self, cx: &mut Context<'_>) -> Step<Self::Output> {
        let counters = &self.peer.core().counters;
        let trap = Some((cx.waker(), &mut self.ticket));
        let (name, counter) = match self.peer.admit(self.sender, self.size, trap) {
            Admission::Granted => return Step::Done(Ok(Arc::clone(&self.peer))),
            Admission::Lost(loss) => return Step::Done(Err(loss)),
            Admission::Connecting => (&"connect", &counters.connect_traps),
            Admission::Full => (&"busy", &counters.busy_traps),
        };
        if std::mem::replace(&mut self.name, name) != name {
            counter.fetch_add(1, Relaxed);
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

/// Dials, and bounds how long senders and their signals wait for the outcome.
pub(super) async fn attempt(peer: Arc<Peer>, dial: Option<Arc<dyn Network>>) {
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
