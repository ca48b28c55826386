//! One epoch of the connection to another node: its phases, and the way into its buffer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{OnceLock, atomic::AtomicUsize};
use std::task::{Context, Poll, Waker};

use foldhash::HashMap;
use tokio::{sync::SetOnce, time::Instant};
use trapline_term::{EncodeError, Ref};
use trapline_types::{Cause, Epoch, Loss, NodeEvent, NodeName, Reason, Refusal, SpawnError};
use trapline_types::{PeerCounters, Traffic};

use super::forwarding::Forwarded;
use super::{Flow, Outbox, Piece, Windows};
use crate::base::debug_as;
use crate::base::sync::Mutex;
use crate::process::{Core, Node};
use crate::scheduler::slice;
use crate::signal::Signal;

/// One attempt to connect to a node and, if it succeeds, the connection until it ends. The next
/// attempt is a new `Peer`, so nothing of this one can leak into it.
pub struct Peer {
    pub(super) node: Node,
    name: NodeName,
    pub(crate) epoch: Epoch,
    /// Whether a failure to connect stays out of the log.
    is_quiet: bool,
    begun: Instant,
    pub(super) state: Mutex<State>,
    pub(super) windows: Windows,
    pub(super) forwarded: Mutex<Forwarded>,
    /// The largest message that both nodes take.
    limit: AtomicUsize,
    /// Set if the connection speaks Erlang's protocol, to whether it is hidden.
    erlang: OnceLock<bool>,
    /// Held while signals are delivered. `true` once the epoch has ended.
    pub(super) inbound: parking_lot::Mutex<bool>,
    /// Set when the attempt has an outcome. Unlike a `watch`, it wakes its waiters in order.
    settled: SetOnce<()>,
    closed: SetOnce<Cause>,
}

#[derive(Default)]
pub(super) enum Phase {
    /// The attempt is young, and senders wait for it.
    #[default]
    Dialling,
    /// The attempt is taking long, and signals wait in the buffer instead.
    Buffering,
    Up,
    /// The node is stopping, and the stream ends when the buffer is empty.
    Draining,
    Down(Loss),
}

#[derive(Default)]
pub(super) struct State {
    pub(super) phase: Phase,
    pub(super) outbox: Outbox,
    sent: Traffic,
    pub(super) received: Traffic,
    /// Trapped senders with their lanes and sizes, by a ticket that gives their order.
    trapped: BTreeMap<u64, (Waker, u64, usize)>,
    tickets: u64,
    writer: Option<Waker>,
    /// Whether the last that crossed the connection were small signals from this node.
    pub(super) has_spoken: bool,
    /// The ids of the processes that have had a link or a monitor over the connection.
    pub(super) dependents: BTreeSet<u64>,
    /// The process that each of the peer's monitors by name found, since the name may move.
    pub(super) named_monitors: HashMap<Ref, u64>,
    /// Spawn requests with a link whose parent has stopped waiting, and the reason that it gave.
    pub(super) abandoned_spawns: HashMap<Ref, Reason>,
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
    pub(super) fn new(node: Node, name: NodeName, epoch: Epoch, is_quiet: bool) -> Self {
        let outbox = Outbox::new(node.core.settings.outbound_buffer);
        let state = Mutex::new(State { outbox, ..State::default() });
        let (limit, (windows, forwarded, erlang, inbound, settled, closed)) =
            (node.core.limits().max_size.into(), Default::default());
        Self {
            node,
            name,
            epoch,
            is_quiet,
            begun: Instant::now(),
            state,
            windows,
            forwarded,
            limit,
            erlang,
            inbound,
            settled,
            closed,
        }
    }

    pub fn name(&self) -> NodeName {
        self.name
    }

    /// Counts up with every attempt that this node makes or accepts.
    pub fn epoch(&self) -> u64 {
        self.epoch.get()
    }

    pub fn core(&self) -> &Core {
        &self.node.core
    }

    pub(crate) fn check_size(&self, size: usize) -> Result<(), EncodeError> {
        let limit = self.limit.load(Relaxed);
        if size > limit { Err(EncodeError::TooLarge { limit }) } else { Ok(()) }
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
    pub fn mark_erlang(&self, is_hidden: bool) {
        let _ = self.erlang.set(is_hidden);
    }

    /// Whether the connection speaks Erlang's protocol. That is known once it is up.
    pub fn is_erlang(&self) -> bool {
        self.erlang.get().is_some()
    }

    pub fn is_hidden(&self) -> bool {
        self.erlang.get() == Some(&true)
    }

    /// Says that the other node reads the notes after a term, which are otherwise taken off.
    pub fn keep_notes(&self) {
        self.state.lock().outbox.keeps_notes = true;
    }

    /// Whether small signals have left since this was last asked, and nothing has come since.
    pub fn has_just_spoken(&self) -> bool {
        std::mem::take(&mut self.state.lock().has_spoken)
    }

    pub fn counters(&self) -> PeerCounters {
        let (name, epoch, up, erlang) = (self.name, self.epoch(), self.is_up(), self.is_erlang());
        let State { sent, received, ref outbox, ref trapped, .. } = *self.state.lock();
        let (buffered, trapped) = (outbox.bytes(), trapped.len());
        PeerCounters { name, epoch, up, erlang, sent, received, buffered, trapped }
    }

    /// Ends the attempt in success. Subscribers hear of it, and trapped senders go on in order.
    pub fn up(&self, peer_limit: usize) -> Result<(), Cause> {
        let _one_at_a_time = self.core().peers().transition.lock();
        match &self.state.lock().phase {
            Phase::Dialling | Phase::Buffering => {}
            Phase::Up | Phase::Draining => return Ok(()),
            Phase::Down(loss) => return Err(loss.cause.clone()),
        }
        self.limit.fetch_min(peer_limit.max(Piece::CHUNK), Relaxed);
        if !self.is_erlang() {
            self.windows.turn_on(self.begun.elapsed());
        }
        self.core().counters.connections.fetch_add(1, Relaxed);
        // Whoever hears of the connection must find it up, so this goes first.
        self.change_phase(|_| Some(Phase::Up));
        self.announce(&trapline_types::node_up(self.name));
        let _ = self.settled.set(());
        Ok(())
    }

    /// Ends the epoch. When this returns, its links and monitors have fired and `nodedown` is sent.
    pub fn down(&self, cause: Cause) {
        let _one_at_a_time = self.core().peers().transition.lock();
        if std::mem::replace(&mut *self.inbound.lock(), true) {
            return;
        }
        // Whoever hears of the loss and sends again must get a new epoch, so this goes first.
        self.core().peers().remove(self);
        let loss = Loss { node: self.name, cause: cause.clone(), was_up: self.is_up() };
        if !loss.was_up {
            self.core().note_failed_attempt(&loss, self.is_quiet);
        }
        self.change_phase(|_| Some(Phase::Down(loss.clone())));
        self.close_windows();
        let mut state = self.state.lock();
        let (dependents, unsent) = (std::mem::take(&mut state.dependents), state.outbox.clear());
        drop(state);
        for process in dependents.into_iter().filter_map(|id| self.core().processes.get(id)) {
            self.break_relations(&process, &loss);
        }
        unsent.for_each(|signal| self.fail_calls_in(signal));
        self.fail_forwarded();
        if loss.was_up {
            self.announce(&NodeEvent::Down(loss.into()));
        }
        let _ = self.closed.set(cause);
        let _ = self.settled.set(());
    }

    /// Lets senders leave their signals in the buffer while the attempt goes on.
    pub(super) fn start_buffering(&self) {
        self.change_phase(|phase| matches!(phase, Phase::Dialling).then_some(Phase::Buffering));
    }

    /// Ends the stream once the buffer is empty.
    pub fn drain(&self) {
        self.change_phase(|phase| matches!(phase, Phase::Up).then_some(Phase::Draining));
    }

    /// Wakes the trapped senders in order, and then the writer, to find the new phase.
    fn change_phase(&self, next: impl FnOnce(&Phase) -> Option<Phase>) {
        let mut state = self.state.lock();
        let Some(phase) = next(&state.phase) else { return };
        state.phase = phase;
        let (trapped, writer) = (std::mem::take(&mut state.trapped), state.writer.take());
        drop(state);
        trapped.into_values().map(|(waker, ..)| waker).chain(writer).for_each(Waker::wake);
    }

    /// Waits for the attempt's outcome.
    pub async fn settled(&self) -> Result<(), Cause> {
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

    /// Asks whether `lane` may post a body of `size` bytes. An attempt in progress holds only a
    /// sender that `waits`.
    #[inline]
    pub(crate) fn admit(&self, lane: u64, size: usize, waits: bool) -> Admission {
        self.state.lock().admit(lane, size, waits)
    }

    /// The same for a trapped sender. If it may not, `waker` is woken when that may have changed,
    /// and the sender keeps its place under `ticket`.
    pub(super) fn admit_or_park(
        &self,
        lane: u64,
        size: usize,
        waker: &Waker,
        ticket: &mut Option<u64>,
    ) -> Admission {
        let mut state = self.state.lock();
        let admission = state.admit(lane, size, true);
        if matches!(admission, Admission::Connecting | Admission::Full) {
            state.tickets += 1;
            let ticket = *ticket.get_or_insert(state.tickets);
            state.trapped.insert(ticket, (waker.clone(), lane, size));
        }
        admission
    }

    pub(super) fn leave_queue(&self, ticket: u64) {
        self.state.lock().trapped.remove(&ticket);
    }

    /// Commits a signal, past the buffer's bound if need be. It is lost only with the connection.
    pub(crate) fn try_post(&self, lane: u64, mut signal: Signal) -> Result<(), Loss> {
        // An exit reason is encoded here, outside the lock.
        let size = signal.body_size();
        let mut state = self.state.lock();
        if let Phase::Down(loss) = &state.phase {
            return Err(loss.clone());
        }
        if let Signal::Down { reference, .. } = &signal {
            state.named_monitors.remove(reference);
        }
        state.outbox.push(lane, signal, size);
        let writer = state.writer.take();
        drop(state);
        writer.into_iter().for_each(|writer| slice::defer(|| writer.wake()));
        Ok(())
    }

    /// Commits a signal whose loss the connection's links and monitors report well enough.
    pub(crate) fn post(&self, lane: u64, signal: Signal) {
        let _ = self.try_post(lane, signal);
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
        let State { trapped, outbox, sent, has_spoken, .. } = &mut *state;
        let oversized = outbox.take(out, self.limit.load(Relaxed));
        for piece in &mut out[earlier..] {
            match piece {
                Piece::Whole(signal) | Piece::Start { signal, .. } => {
                    sent.count(signal.body_size());
                }
                Piece::Chunk { bytes, .. } => sent.bytes += bytes.len() as u64,
            }
        }
        *has_spoken = matches!(out.last(), Some(Piece::Whole(_)));
        let with_room =
            trapped.extract_if(.., |_, &mut (_, lane, size)| outbox.has_room(lane, size));
        let wakers: Vec<_> = with_room.map(|(_, (waker, ..))| waker).collect();
        drop(state);
        wakers.into_iter().for_each(Waker::wake);
        oversized.into_iter().for_each(|signal| self.fail_oversized(signal));
        Poll::Ready(Flow::Open)
    }

    /// Fails a signal that was buffered before the peer's size limit was known.
    fn fail_oversized(&self, signal: Signal) {
        let error = EncodeError::TooLarge { limit: self.limit.load(Relaxed) };
        match &signal {
            Signal::Call { reference, .. } => {
                self.core().refuse(*reference, Refusal::Rejected(error.to_string()));
            }
            Signal::Spawn(request) => {
                self.fail_spawn(request.request, SpawnError::Unsendable(error));
            }
            // The send has returned already.
            _ => self.down(unsendable(&error)),
        }
        self.fail_calls_in(signal);
    }

    /// Fails the calls whose `Reply` is in a signal that will never arrive.
    fn fail_calls_in(&self, mut signal: Signal) {
        let calls = signal.payload_mut().into_iter().flat_map(|payload| &payload.calls);
        calls.for_each(|&alias| self.core().refuse(alias, Refusal::Unanswered));
    }
}

/// Why a connection ends that was given a message which it can't carry.
pub(crate) fn unsendable(error: &EncodeError) -> Cause {
    Cause::Limit(format!("a message could not be sent: {error}"))
}

impl State {
    #[inline]
    fn admit(&self, lane: u64, size: usize, waits: bool) -> Admission {
        match &self.phase {
            Phase::Down(loss) => Admission::Lost(loss.clone()),
            Phase::Dialling if waits => Admission::Connecting,
            _ if self.outbox.has_room(lane, size) => Admission::Granted,
            _ => Admission::Full,
        }
    }
}

debug_as! { [] Peer, |it| ("Peer({}, epoch {})", it.name, it.epoch); }
