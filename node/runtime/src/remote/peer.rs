//! One epoch of the connection to another node.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};

use foldhash::HashMap;
use tokio::sync::SetOnce;
use trapline_term::Ref;

use super::forwarding::Forwarded;
use super::lane::OUTSIDE;
use super::outbox::{Flow, Outbox};
use super::signal::{Piece, Signal};
use super::window::Windows;
use super::{Cause, Loss, NodeEvent, NodeUp, PeerVitals, Traffic};
use crate::node::Core;
use crate::process::Pcb;
use crate::process::ties::Ties;
use crate::scheduler::slice;
use crate::sync::Mutex;
use crate::{Node, NodeName, Reason};

/// One attempt to connect to a node and, if it succeeds, the connection until it ends. The next
/// attempt is a new `Peer`, so nothing of this one can leak into it.
pub struct Peer {
    pub(super) node: Node,
    name: NodeName,
    epoch: u64,
    state: Mutex<State>,
    pub(super) windows: Windows,
    pub(super) forwarded: Mutex<Forwarded>,
    /// Spawn requests with a link whose parent has stopped waiting, and the reason that it gave.
    pub(super) broken_links: Mutex<HashMap<Ref, Reason>>,
    /// The largest message that the other side takes.
    limit: AtomicUsize,
    is_erlang: AtomicBool,
    /// Held while signals are delivered. `false` once the epoch has ended.
    pub(super) inbound: parking_lot::Mutex<bool>,
    /// Set when the attempt has an outcome. Unlike a `watch`, it wakes its waiters in order.
    settled: SetOnce<()>,
    closed: SetOnce<Cause>,
}

enum Phase {
    /// The attempt is young, and senders wait for it.
    Dialling,
    /// The attempt is taking long, and signals wait in the buffer instead.
    Buffering,
    Up,
    /// The node is stopping, and the stream ends when the buffer is empty.
    Draining,
    Down(Loss),
}

struct State {
    phase: Phase,
    outbox: Outbox,
    sent: Traffic,
    received: Traffic,
    /// Trapped senders, by a ticket that gives their order.
    trapped: BTreeMap<u64, Trapped>,
    tickets: u64,
    writer: Option<Waker>,
    /// Whether the last that crossed the connection were small signals from this node.
    has_spoken: bool,
    /// The processes that have had a link or a monitor over this connection. Ordered, so that
    /// they hear of its end in the same order in every run.
    dependents: BTreeSet<u64>,
    /// The process that each of the peer's monitors by name found, since the name may move.
    named_monitors: HashMap<Ref, u64>,
}

struct Trapped {
    waker: Waker,
    sender: u64,
    size: usize,
}

/// Whether a signal may go into the buffer.
#[must_use]
pub(crate) enum Admission {
    Granted,
    /// Not until the attempt has an outcome or has grown old.
    Connecting,
    Full,
    Lost(Loss),
}

impl Peer {
    pub(super) fn new(node: Node, name: NodeName, epoch: u64) -> Self {
        let state = State {
            phase: Phase::Dialling,
            outbox: Outbox::new(node.core.settings.outbound_buffer),
            sent: Traffic::default(),
            received: Traffic::default(),
            trapped: BTreeMap::new(),
            tickets: 0,
            writer: None,
            has_spoken: false,
            dependents: BTreeSet::new(),
            named_monitors: HashMap::default(),
        };
        Self {
            limit: AtomicUsize::new(node.core.limits().max_size),
            is_erlang: AtomicBool::new(false),
            node,
            name,
            epoch,
            state: Mutex::new(state),
            windows: Windows::default(),
            forwarded: Mutex::default(),
            broken_links: Mutex::default(),
            inbound: parking_lot::Mutex::new(true),
            settled: SetOnce::new(),
            closed: SetOnce::new(),
        }
    }

    /// The other node.
    pub fn name(&self) -> NodeName {
        self.name
    }

    /// Counts up with every attempt that this node makes or accepts.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Whether the handshake is done and the connection has not ended.
    pub fn is_up(&self) -> bool {
        matches!(self.state.lock().phase, Phase::Up | Phase::Draining)
    }

    /// Whether senders have no attempt to wait for. One that has grown old takes their signals, so
    /// a process that it has let run on must not find the node unconnected.
    pub(crate) fn takes_signals(&self) -> bool {
        matches!(self.state.lock().phase, Phase::Buffering | Phase::Up | Phase::Draining)
    }

    /// Says that the connection speaks Erlang's protocol. This comes before [`Peer::up`].
    pub fn mark_erlang(&self) {
        self.is_erlang.store(true, Relaxed);
    }

    /// Says that the other node reads the notes after a term, which are otherwise taken off.
    pub fn keep_notes(&self) {
        self.state.lock().outbox.keeps_notes = true;
    }

    pub(super) fn keeps_notes(&self) -> bool {
        self.state.lock().outbox.keeps_notes
    }

    /// Whether the connection speaks Erlang's protocol, and so is hidden. That is known once it is up.
    pub fn is_erlang(&self) -> bool {
        self.is_erlang.load(Relaxed)
    }

    pub(crate) fn vitals(&self) -> PeerVitals {
        let state = self.state.lock();
        PeerVitals {
            name: self.name,
            epoch: self.epoch,
            up: matches!(state.phase, Phase::Up | Phase::Draining),
            erlang: self.is_erlang(),
            sent: state.sent,
            received: state.received,
            buffered: state.outbox.bytes(),
            trapped: state.trapped.len(),
        }
    }

    pub(super) fn count_received(&self, batch: Traffic) {
        let mut state = self.state.lock();
        state.received.add(batch);
        state.has_spoken = false;
    }

    /// Whether small signals have left since this was last asked, and nothing has come since.
    pub fn has_just_spoken(&self) -> bool {
        std::mem::take(&mut self.state.lock().has_spoken)
    }

    /// This node.
    pub fn core(&self) -> &Core {
        &self.node.core
    }

    pub(crate) fn node(&self) -> &Node {
        &self.node
    }

    /// The largest message that both nodes take.
    pub(crate) fn limit(&self) -> usize {
        self.limit.load(Relaxed)
    }

    /// Ends the attempt in success. Subscribers hear of it, and trapped senders go on in order.
    pub fn up(&self, peer_limit: usize) -> Result<(), Cause> {
        let peers = &self.core().peers;
        let _one_at_a_time = peers.transition();
        match &self.state.lock().phase {
            Phase::Dialling | Phase::Buffering => {}
            Phase::Up | Phase::Draining => return Ok(()),
            Phase::Down(loss) => return Err(loss.cause.clone()),
        }
        self.limit.fetch_min(peer_limit.max(Piece::CHUNK), Relaxed);
        if !self.is_erlang() {
            self.windows.turn_on();
        }
        self.core().counters.connections.fetch_add(1, Relaxed);
        // Whoever hears of the connection must find it up, so this goes first.
        self.change_phase(|_| Some(Phase::Up));
        peers.announce(self, &NodeEvent::Up(NodeUp { node: self.name }));
        let _ = self.settled.set(());
        Ok(())
    }

    /// Ends the epoch. When this returns, its links and monitors have fired and `nodedown` is sent.
    pub fn down(&self, cause: Cause) {
        let peers = &self.core().peers;
        let _one_at_a_time = peers.transition();
        if !std::mem::replace(&mut *self.inbound.lock(), false) {
            return;
        }
        // Whoever hears of the loss and sends again must get a new epoch, so this goes first.
        peers.remove(self);
        let loss = Loss { node: self.name, cause: cause.clone(), was_up: self.is_up() };
        if !loss.was_up {
            self.core().note_failed_attempt(&loss);
        }
        self.change_phase(|_| Some(Phase::Down(loss.clone())));
        self.close_windows();
        let (dependents, unsent) = {
            let mut state = self.state.lock();
            (std::mem::take(&mut state.dependents), state.outbox.clear())
        };
        for process in dependents.into_iter().filter_map(|id| self.core().processes.get(id)) {
            process.lose(self, &loss);
        }
        unsent.for_each(|signal| self.core().give_up_on(&signal));
        self.fail_forwarded();
        if loss.was_up {
            peers.announce(self, &NodeEvent::Down(loss.into()));
        }
        let _ = self.closed.set(cause);
        let _ = self.settled.set(());
    }

    /// Lets senders leave their signals in the buffer while the attempt goes on.
    pub(super) fn start_buffering(&self) {
        self.change_phase(|phase| matches!(phase, Phase::Dialling).then_some(Phase::Buffering));
    }

    /// Ends the stream once the buffer is empty.
    pub(crate) fn drain(&self) {
        self.change_phase(|phase| matches!(phase, Phase::Up).then_some(Phase::Draining));
    }

    /// Wakes the trapped senders in order, and then the writer, to find the new phase.
    fn change_phase(&self, next: impl FnOnce(&Phase) -> Option<Phase>) {
        let mut state = self.state.lock();
        let Some(phase) = next(&state.phase) else { return };
        state.phase = phase;
        let (trapped, writer) = (std::mem::take(&mut state.trapped), state.writer.take());
        drop(state);
        trapped.into_values().map(|trapped| trapped.waker).chain(writer).for_each(Waker::wake);
    }

    /// Waits for the attempt's outcome.
    pub(crate) async fn settled(&self) -> Result<(), Cause> {
        self.settled.wait().await;
        self.ended().map_or(Ok(()), Err)
    }

    /// Why the epoch has ended, if it has.
    pub fn ended(&self) -> Option<Cause> {
        self.closed.get().cloned()
    }

    /// Waits for the end of the epoch, whoever brings it about.
    pub async fn closed(&self) -> Cause {
        self.closed.wait().await.clone()
    }

    /// Asks whether `sender` may post a body of `size` bytes. If not yet, `trap` is woken when that
    /// may have changed, and keeps its place under its ticket.
    pub(crate) fn admit(
        &self,
        sender: u64,
        size: usize,
        trap: Option<(&Waker, &mut Option<u64>)>,
    ) -> Admission {
        let mut state = self.state.lock();
        let refusal = match &state.phase {
            Phase::Down(loss) => return Admission::Lost(loss.clone()),
            Phase::Dialling => Admission::Connecting,
            _ if state.outbox.has_room(sender, size) => return Admission::Granted,
            _ => Admission::Full,
        };
        if let Some((waker, ticket)) = trap {
            state.tickets += 1;
            let ticket = *ticket.get_or_insert(state.tickets);
            state.trapped.insert(ticket, Trapped { waker: waker.clone(), sender, size });
        }
        refusal
    }

    /// Like [`Peer::admit`] for a sender that won't wait: an attempt in progress is no obstacle.
    pub(crate) fn admit_now(&self, sender: u64, size: usize) -> Admission {
        let state = self.state.lock();
        match &state.phase {
            Phase::Down(loss) => Admission::Lost(loss.clone()),
            _ if state.outbox.has_room(sender, size) => Admission::Granted,
            _ => Admission::Full,
        }
    }

    pub(super) fn leave_queue(&self, ticket: u64) {
        self.state.lock().trapped.remove(&ticket);
    }

    /// Commits a signal, past the buffer's bound if need be. It is lost only with the connection.
    /// Returns it if that has happened already.
    pub(crate) fn try_post(&self, sender: u64, signal: Signal) -> Option<(Signal, Loss)> {
        let mut state = self.state.lock();
        if let Phase::Down(loss) = &state.phase {
            return Some((signal, loss.clone()));
        }
        state.outbox.push(sender, signal);
        let writer = state.writer.take();
        drop(state);
        if let Some(writer) = writer {
            slice::defer(|| writer.wake());
        }
        None
    }

    /// Commits a signal whose loss the connection's links and monitors report well enough.
    pub(crate) fn post(&self, sender: u64, signal: Signal) {
        self.try_post(sender, signal);
    }

    /// Commits the news that a process is gone, behind all that it sent while it lived. If it has no
    /// lane of its own, it may have been a mailbox, whose task sends as outside code.
    pub(super) fn post_for_the_dead(&self, id: u64, signal: Signal) {
        let has_lane = self.state.lock().outbox.has_lane(id);
        self.post(if has_lane { id } else { OUTSIDE }, signal);
    }

    /// Appends the next batch to `out`: every small signal that waits, then at most one chunk.
    pub fn poll_outgoing(&self, cx: &Context<'_>, out: &mut Vec<Piece>) -> Poll<Flow> {
        let mut state = self.state.lock();
        match state.phase {
            Phase::Down(_) => return Poll::Ready(Flow::Finished),
            Phase::Draining if state.outbox.is_empty() => return Poll::Ready(Flow::Finished),
            Phase::Up | Phase::Draining if !state.outbox.is_empty() => {}
            _ => {
                state.writer = Some(cx.waker().clone());
                return Poll::Pending;
            }
        }
        let earlier = out.len();
        let oversized = state.outbox.take(out, self.limit());
        out[earlier..].iter_mut().for_each(|piece| state.sent.add_piece(piece));
        state.has_spoken = matches!(out.last(), Some(Piece::Whole(_)));
        let State { trapped, outbox, .. } = &mut *state;
        let with_room =
            trapped.extract_if(.., |_, trapped| outbox.has_room(trapped.sender, trapped.size));
        let wakers: Vec<_> = with_room.map(|(_, trapped)| trapped.waker).collect();
        drop(state);
        wakers.into_iter().for_each(Waker::wake);
        if let Some(signal) = oversized {
            self.fail_oversized(&signal);
        }
        Poll::Ready(Flow::Open)
    }

    /// Arranges for `process`, whose `ties` are locked, to hear of the end of this epoch.
    pub(crate) fn add_dependent(
        self: &Arc<Self>,
        process: &Pcb,
        ties: &mut Ties,
    ) -> Result<(), Loss> {
        if let Entry::Vacant(entry) = ties.peers.entry(self.epoch) {
            let mut state = self.state.lock();
            if let Phase::Down(loss) = &state.phase {
                return Err(loss.clone());
            }
            state.dependents.insert(process.id);
            entry.insert(Arc::clone(self));
        }
        Ok(())
    }

    pub(crate) fn remove_dependent(&self, id: u64) {
        self.state.lock().dependents.remove(&id);
    }

    pub(super) fn remember_named_monitor(&self, reference: Ref, process: u64) {
        self.state.lock().named_monitors.insert(reference, process);
    }

    pub(crate) fn forget_named_monitor(&self, reference: Ref) -> Option<u64> {
        self.state.lock().named_monitors.remove(&reference)
    }
}

impl fmt::Debug for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Peer").field("name", &self.name).field("epoch", &self.epoch).finish()
    }
}
