//! A send, from Rust or from bytecode: one message on its way into a mailbox or a connection.
//!
//! The message can be had back until a single step commits it. So a send that is dropped has
//! happened whole or not at all, and one that fails can hand the message back. If it can't be
//! committed yet, the sender traps: at a mailbox's bound ([`AtBound`]), or at a window or a
//! connection ([`AtConnection`]).

use std::any::{Any, TypeId};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use trapline_term::{Atom, EncodeError, Ref, Term, atoms, etf};
use trapline_types::{Dest, SendFailure, Target};

use super::{Path, Request, Routed, node_of};
use crate::base::{Deadline, debug_as};
use crate::mailbox::{Entry, KeptOut, Message, Ticket};
use crate::process::{Interposer, Location, LookupCache, Pcb, current_lane};
use crate::remote::{Admission, AwaitRoom, Peer, Permit, unsendable};
use crate::scheduler::reductions::Checkpoint;
use crate::scheduler::{Step, Trap, Trapping, Wait, reductions, slice};
use crate::signal::{Encoded, Encoder, Payload, Signal, Via, deliver_message, encoded};
use crate::{Addr, Node};

impl<M: Send + 'static> Addr<M> {
    /// Sends a message. If the receiver's node is not connected, or the connection's buffer or a
    /// [bounded](crate::Bound) mailbox is full, the sender traps and the send goes on by itself.
    ///
    /// As in Erlang, a message for a process that doesn't exist or can't be reached is dropped. Use
    /// a monitor to find out, or [`Sending::checked`] for what is known on this side.
    pub fn send(&self, message: M) -> Sending<'_, M> {
        Sending { addr: self, transfer: Transfer::new(message) }
    }

    /// Sends a message if that takes no waiting, and hands it back if not.
    ///
    /// This is Erlang's `nosuspend`: it starts an attempt to connect if there is none, and the
    /// message waits in that attempt's buffer.
    pub fn try_send(&self, message: M) -> Result<(), SendError<M>> {
        self.send(message).checked().now()
    }

    /// Sends a message at once, past any bound. This is for code that can't wait, such as `Drop`.
    pub fn force_send(&self, message: M) -> Result<(), SendError<M>> {
        Transfer::new(message).now(self, SendMode::Force)
    }
}

/// Sends a term if that takes no waiting and no new connection. After any failure but `NoProcess`
/// it can be sent again in the ordinary way, as nothing has happened.
#[inline(always)]
pub fn send_now(node: &Node, cache: &mut LookupCache, dest: Dest, message: Term) -> Outcome {
    let routed = Routed { dest, encoder: Some(encoded::encoder()), is_own: false };
    let mut transfer = Transfer { may_connect: false, ..Transfer::new(message) };
    transfer.route(node, &routed, None, cache, How { mode: SendMode::Probe, call: None })
}

/// Sends bytes that are meant to be in the external term format. Only the receiver looks at them.
pub async fn send_encoded(node: &Node, to: Dest, bytes: Vec<u8>) -> Result<(), SendFailure> {
    /// No process has this as its message type, so it always goes through the encoder.
    struct Verbatim(Vec<u8>);

    let encoder: Encoder<_> = |Verbatim(bytes), limits| match bytes.len() <= limits.max_size {
        true => Ok((bytes.clone(), Default::default())),
        false => Err(EncodeError::TooLarge { limit: limits.max_size }),
    };
    let addr = Addr::routed(node, to, Some(encoder));
    addr.send(Verbatim(bytes)).checked().await.map_err(|error| error.failure)
}

/// A send. If it is dropped, the message has been sent whole or not at all.
///
/// A message that can't be encoded, such as one past the size limit, is the sender's fault: the
/// sending process exits with `{system_limit, Text}` or `{badarg, Text}`, and outside a process an
/// error is logged, and one that is too large ends its connection. [`Sending::checked`] returns the
/// error instead.
#[must_use = "a message is not sent until this is awaited"]
pub struct Sending<'a, M> {
    addr: &'a Addr<M>,
    transfer: Transfer<M>,
}

/// A send that hands its message back if it fails.
///
/// `Ok` means that the message is in the receiver's mailbox or, for another node, in the
/// connection's buffer.
#[must_use = "a message is not sent until this is awaited"]
pub struct CheckedSend<'a, M> {
    send: Sending<'a, M>,
    deadline: Deadline,
}

impl<'a, M: Send + 'static> Sending<'a, M> {
    /// Reports a failure, with the message.
    pub fn checked(self) -> CheckedSend<'a, M> {
        CheckedSend { send: self, deadline: Deadline::NEVER }
    }

    /// Hands the message back if it is still waiting after `duration`.
    pub fn timeout(self, duration: Duration) -> CheckedSend<'a, M> {
        self.checked().timeout(duration)
    }

    /// Hands the message back if the receiver's node is not connected: Erlang's `noconnect`.
    /// An attempt that is old enough to buffer signals counts as a connection.
    pub fn no_connect(self) -> CheckedSend<'a, M> {
        self.checked().no_connect()
    }
}

/// Gives a send another class than `Ordinary`.
pub fn send_as<M>(class: Class, mut send: CheckedSend<'_, M>) -> CheckedSend<'_, M> {
    send.send.transfer.class = class;
    send
}

impl<M: Send + 'static> CheckedSend<'_, M> {
    /// Hands the message back if it is still waiting after `duration`.
    pub fn timeout(mut self, duration: Duration) -> Self {
        self.deadline = Deadline::after(duration);
        self
    }

    /// Hands the message back if the receiver's node is not connected: Erlang's `noconnect`.
    /// An attempt that is old enough to buffer signals counts as a connection.
    pub fn no_connect(mut self) -> Self {
        self.send.transfer.may_connect = false;
        self
    }

    /// Sends without waiting, like [`Addr::try_send`].
    pub fn now(self) -> Result<(), SendError<M>> {
        self.send.transfer.now(self.send.addr, SendMode::Refuse)
    }
}

impl<M: Send + 'static> Future for Sending<'_, M> {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Self { addr, transfer } = &mut *self;
        let Err(failure) = ready!(transfer.poll(addr, cx, None)) else { return Poll::Ready(()) };
        transfer.message = None;
        blame_sender(addr, &failure)
    }
}

impl<M: Send + 'static> Future for CheckedSend<'_, M> {
    type Output = Result<(), SendError<M>>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { send: Sending { addr, transfer }, deadline } = &mut *self;
        transfer.poll_until(deadline, addr, cx, None).map(|outcome| transfer.hand_back(outcome))
    }
}

/// A message that was not sent, and why.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("the message was not sent: {failure}")]
#[non_exhaustive]
pub struct SendError<M> {
    /// The message, to keep or to send elsewhere.
    pub message: M,
    /// What stood in the way.
    pub failure: SendFailure,
}

/// Ends a process whose message can't be encoded.
#[cold]
fn blame_sender<M>(addr: &Addr<M>, failure: &SendFailure) -> Poll<()> {
    let (SendFailure::Unsendable(error), Some(sender)) = (failure, Pcb::current()) else {
        report_untold(addr, failure);
        return Poll::Ready(());
    };
    tracing::error!(to = %addr, %error, "a message could not be sent");
    let too_large = matches!(error, EncodeError::TooLarge { .. });
    let tag = if too_large { atoms::SYSTEM_LIMIT } else { atoms::BADARG };
    sender.kill(Term::tuple([tag.into(), error.to_string().into()]).into());
    Poll::Pending
}

/// Logs a failure that its sender can't be told of, and no link or monitor would tell of. A message
/// that is too large for another node ends its connection, so that links and monitors do.
pub(super) fn report_untold<M>(addr: &Addr<M>, failure: &SendFailure) {
    let core = &node_of(addr).core;
    match failure {
        SendFailure::WrongType => core.drop_corrupt(addr, std::any::type_name::<M>(), failure),
        SendFailure::Unsendable(error) => {
            tracing::error!(to = %addr, %error, "a message could not be sent");
        }
        _ => {}
    }
    if let SendFailure::Unsendable(error @ EncodeError::TooLarge { .. }) = failure
        && let Location::On(node, _) = core.locate(addr.dest())
        && let Some(peer) = core.peers().get(node)
    {
        core.router().close(peer.epoch, unsendable(error));
    }
}

/// What a sender does when its message can't be committed at once.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SendMode {
    Wait,
    Refuse,
    /// Like `Refuse`, for a sender that then sends again and waits.
    Probe,
    Force,
}

/// How one message is sent. `call` is given if it is a call's request.
#[derive(Clone, Copy)]
struct How<'a> {
    mode: SendMode,
    call: Option<&'a Request<'a>>,
}

/// What sort of message it is.
#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    /// It stops at its receiver's bound.
    Ordinary,
    /// It passes the bound.
    Exempt,
    /// It goes to an alias, and asks for priority.
    Priority,
}

pub(super) struct Transfer<M> {
    /// `None` once it is committed, and while a mailbox's wait queue has it.
    message: Option<M>,
    trapped: Option<Box<Trapped<M>>>,
    checkpoint: Checkpoint,
    pub(super) may_connect: bool,
    pub(super) class: Class,
    /// What a timer finds its message by, or zero.
    pub(super) tag: u32,
}

/// The failure is boxed, so that a success passes in a register.
type Outcome = Result<(), Box<SendFailure>>;

// The message is never pinned.
impl<M> Unpin for Transfer<M> {}

impl<M: Send + 'static> Transfer<M> {
    pub(super) fn new(message: M) -> Self {
        let (checkpoint, class) = (Checkpoint::new(), Class::Ordinary);
        Self { message: Some(message), trapped: None, checkpoint, may_connect: true, class, tag: 0 }
    }

    #[inline]
    fn poll(&mut self, addr: &Addr<M>, cx: &mut Context, call: Option<&Request>) -> Poll<Outcome> {
        if self.trapped.is_none() {
            ready!(self.checkpoint.pass(cx));
            let started = self.start(addr, How { mode: SendMode::Wait, call });
            if self.trapped.is_none() {
                return Poll::Ready(started);
            }
        }
        self.resume(cx, call)
    }

    /// Gives up at `deadline`. Being preempted is not waiting for the receiver, so it doesn't count.
    #[inline]
    pub(super) fn poll_until(
        &mut self,
        deadline: &mut Deadline,
        addr: &Addr<M>,
        cx: &mut Context<'_>,
        call: Option<&Request>,
    ) -> Poll<Outcome> {
        match self.poll(addr, cx, call) {
            Poll::Pending if self.trapped.is_some() => {
                deadline.poll(cx).map(|()| self.give_up(SendFailure::Timeout))
            }
            polled => polled,
        }
    }

    pub(super) fn now(mut self, addr: &Addr<M>, mode: SendMode) -> Result<(), SendError<M>> {
        reductions::spend(1);
        let outcome = self.start(addr, How { mode, call: None });
        self.hand_back(outcome)
    }

    /// Ends a wait with `failure`, unless the message has just been committed after all.
    fn give_up(&mut self, failure: SendFailure) -> Outcome {
        if let Some(Trapped::Here(mut waiting)) = self.trapped.take().map(|trapped| *trapped) {
            let left = waiting.leave();
            self.message = left.and_then(|(original, mut back)| original.or_else(|| back.take()));
        }
        if self.message.is_some() { Err(failure.into()) } else { Ok(()) }
    }

    pub(super) fn hand_back(&mut self, outcome: Outcome) -> Result<(), SendError<M>> {
        match (outcome, self.message.take()) {
            (Err(failure), Some(message)) => Err(SendError { message, failure: *failure }),
            _ => Ok(()),
        }
    }

    /// Commits the message, fails, or leaves `trapped` set.
    #[inline]
    fn start(&mut self, addr: &Addr<M>, how: How) -> Outcome {
        match &addr.0 {
            Path::Direct(process) => self.offer(process, None, None, how),
            Path::Routed(routed) => self.start_routed(routed, how),
        }
    }

    #[inline(never)]
    fn start_routed(&mut self, (node, routed): &(Node, Routed<M>), how: How) -> Outcome {
        let via = node.core.settings.interposer.filter(|_| self.class == Class::Ordinary);
        self.route(node, routed, via, &mut LookupCache::default(), how)
    }

    #[inline(always)]
    fn route(
        &mut self,
        node: &Node,
        to: &Routed<M>,
        via: Option<&dyn Interposer>,
        cache: &mut LookupCache,
        how: How,
    ) -> Outcome {
        let (core, &Routed { dest, encoder, is_own }) = (&node.core, to);
        let (target, alias) = match core.locate(dest) {
            Location::On(other, to) => return self.offer_to_peer(node, encoder, other, to, how),
            Location::Here(Target::Alias(alias)) => {
                let (maker, serial) = core.open_reference(alias).ok_or(SendFailure::NoProcess)?;
                (Target::Pid(core.pid(maker)), Some(serial))
            }
            Location::Here(target) => (target, None),
        };
        let to = cache.find(core, target).ok_or(SendFailure::NoProcess)?;
        // A call reads its answer from bytes or from a term, whatever its process's type is.
        let is_answer =
            |serial| TypeId::of::<M>() != TypeId::of::<Term>() && to.read(|it| it.is_call(serial));
        let fits = is_own || to.takes::<M>() && !alias.is_some_and(is_answer);
        let encoder = match fits {
            true => via.and_then(|it| it.encoder(to)?.downcast_ref().copied()),
            false => Some(encoder.ok_or(SendFailure::WrongType)?),
        };
        self.offer(to, alias, encoder, how)
    }

    /// Moves the message to a process on this node or, with an `encoder`, sends a copy as if it came
    /// from another node.
    #[inline(always)]
    fn offer(
        &mut self,
        to: &Arc<Pcb>,
        alias: Option<u64>,
        encoder: Option<Encoder<M>>,
        How { mode, call }: How,
    ) -> Outcome {
        if let Some(call) = call {
            call.monitor_local(to)?;
        }
        let (mut message, calls) = match encoder {
            None if let Some(value) = self.message.take() => (Message::moved(value), None),
            None => return Ok(()),
            Some(_) => self.copy(&to.node, encoder, call)?,
        };
        message.stamp_mut().tag = self.tag;
        let entry = || match mode {
            _ if self.class != Class::Ordinary || to.header.is_current() => Entry::Exempt,
            SendMode::Force => Entry::Exempt,
            SendMode::Wait => Entry::Waits,
            SendMode::Refuse => Entry::Refuses,
            SendMode::Probe => Entry::Probes,
        };
        let asks_priority = self.class == Class::Priority;
        let via = alias.map_or(Via::Bound(entry), |serial| Via::Alias { serial, asks_priority });
        if let Err(kept_out) = deliver_message(to, message, via) {
            return self.stay_out(to, *kept_out, calls);
        }
        if let Some(calls) = calls {
            encoded::discard(self.message.take(), calls);
        }
        Ok(())
    }

    /// Encodes the message, and gives the calls whose replies are in it.
    #[inline(never)]
    fn copy(
        &self,
        node: &Node,
        encoder: Option<Encoder<M>>,
        call: Option<&Request>,
    ) -> Result<(Message, Option<Vec<Ref>>), SendFailure> {
        let mut payload = self.encode(node, encoder)?;
        let calls = payload.calls.clone();
        let request = call.map(|call| call.claim(&mut payload));
        Ok((Encoded::new(node, payload, request).into_message(), Some(calls)))
    }

    #[cold]
    fn stay_out(&mut self, to: &Arc<Pcb>, why: KeptOut, calls: Option<Vec<Ref>>) -> Outcome {
        let original =
            self.message.take().zip(calls).map(|(value, calls)| Original { value, calls });
        let (mut returned, failure) = match why {
            KeptOut::Full(returned) => (returned, SendFailure::Full),
            KeptOut::Gone(returned) => (returned, SendFailure::NoProcess),
            KeptOut::Waiting(ticket) => {
                to.core().counters.mailbox_traps.fetch_add(1, Relaxed);
                self.trapped =
                    Some(Box::new(Trapped::Here(AtBound { to: Arc::clone(to), ticket, original })));
                return Ok(());
            }
        };
        self.message =
            original.map(|original| original.recover(&mut returned)).or_else(|| returned.take());
        Err(failure.into())
    }

    /// Commits the message to a connection, or enters the [connect trap](crate::remote::table).
    #[inline(never)]
    fn offer_to_peer(
        &mut self,
        node: &Node,
        encoder: Option<Encoder<M>>,
        other: Atom,
        to: Target,
        How { mode, call }: How,
    ) -> Outcome {
        let mut payload = self.encode(node, encoder)?;
        payload.passes_bound = self.class != Class::Ordinary
            || mode == SendMode::Force
            || matches!(to, Target::Alias(_));
        payload.asks_priority = self.class == Class::Priority;
        let connected = || node.core.peers().get(other).filter(|it| it.takes_signals());
        let peer = match self.may_connect {
            true => node.core.route(other).map_err(SendFailure::from)?,
            false => connected().ok_or(SendFailure::NotConnected)?,
        };
        let permit =
            if payload.passes_bound { None } else { peer.permit(to, mode != SendMode::Refuse) };
        let window_is_shut = permit.as_ref().is_some_and(|permit| !permit.is_cleared());
        let (lane, size) = (current_lane(), payload.size());
        let admission = match mode {
            _ if window_is_shut => Admission::Full,
            SendMode::Force => Admission::Granted,
            _ => peer.admit(lane, size, mode == SendMode::Wait),
        };
        match admission {
            Admission::Granted => self.commit(&peer, to, payload, permit, call),
            Admission::Lost(loss) => Err(Box::new(loss.into())),
            _ if mode != SendMode::Wait => Err(SendFailure::Full.into()),
            Admission::Connecting | Admission::Full => {
                node.core.counters.mailbox_traps.fetch_add(window_is_shut.into(), Relaxed);
                let room = AwaitRoom::new(peer, lane, size).run();
                self.trapped =
                    Some(Box::new(Trapped::Remote(AtConnection { permit, room, to, payload })));
                Ok(())
            }
        }
    }

    #[cold]
    fn resume(&mut self, cx: &mut Context<'_>, call: Option<&Request>) -> Poll<Outcome> {
        let waiting = match self.trapped.as_deref_mut() {
            Some(Trapped::Remote(waiting)) => waiting,
            Some(Trapped::Here(waiting)) => {
                return waiting.drive(cx).map(|()| self.give_up(SendFailure::NoProcess));
            }
            None => return Poll::Ready(Ok(())),
        };
        let room = ready!(waiting.poll(cx));
        let (to, permit, payload) =
            (waiting.to, waiting.permit.take(), std::mem::take(&mut waiting.payload));
        self.trapped = None;
        Poll::Ready(self.commit(&room?, to, payload, permit, call))
    }

    fn encode(&self, node: &Node, encoder: Option<Encoder<M>>) -> Result<Payload, SendFailure> {
        let (encoder, message) =
            encoder.zip(self.message.as_ref()).ok_or(SendFailure::WrongType)?;
        let (term, limits) = ((message as &dyn Any).downcast_ref::<Term>(), node.core.limits());
        let payload = Payload::encode(|| match term {
            Some(term) => etf::term_to_spliced(term.as_ref(), limits),
            None => encoder(message, limits),
        });
        Ok(Payload { has_notes: term.is_none(), ..payload.map_err(SendFailure::Unsendable)? })
    }

    fn commit(
        &mut self,
        peer: &Arc<Peer>,
        to: Target,
        mut payload: Payload,
        permit: Option<Permit>,
        call: Option<&Request>,
    ) -> Outcome {
        peer.check_size(payload.size()).map_err(SendFailure::Unsendable)?;
        let calls = payload.calls.clone();
        let request = call.map(|call| (call.claim(&mut payload), call.monitor_remote(peer, to)));
        let forwarded = payload.calls.clone();
        let signal = match request {
            Some((reference, from)) => Signal::Call { from, to, reference, payload },
            None => Signal::Send { to, payload },
        };
        peer.try_post(current_lane(), signal).map_err(SendFailure::from)?;
        forwarded.into_iter().for_each(|alias| peer.guard(alias));
        permit.into_iter().for_each(Permit::use_up);
        encoded::discard(self.message.take(), calls);
        Ok(())
    }
}

enum Trapped<M> {
    Here(AtBound<M>),
    Remote(AtConnection),
}

/// A message of which a mailbox is offered a copy, and the calls whose replies are in it.
struct Original<M> {
    value: M,
    calls: Vec<Ref>,
}

impl<M> Original<M> {
    /// The mailbox has not taken the `copy`, so the original is all there is again.
    fn recover(self, copy: &mut Message) -> M {
        copy.take().into_iter().for_each(|copy: Encoded| copy.guard.disarm());
        self.value
    }
}

/// A sender that waits at the bound of a mailbox on this node. Dropping this withdraws its message.
struct AtBound<M> {
    to: Arc<Pcb>,
    ticket: Ticket,
    original: Option<Original<M>>,
}

impl<M> AtBound<M> {
    /// Unless the message has been committed, gives its original if it has one, and the message.
    fn leave(&mut self) -> Option<(Option<M>, Message)> {
        let Some(mut returned) = self.to.inbox.leave(&self.ticket) else {
            self.original.take().map(|it| encoded::discard(it.value, it.calls))?;
            return None;
        };
        Some((self.original.take().map(|original| original.recover(&mut returned)), returned))
    }
}

impl<M> Unpin for AtBound<M> {}

impl<M> Trap for AtBound<M> {
    type Output = ();

    fn name(&self) -> &'static &'static str {
        &"mailbox"
    }

    fn resume(&mut self, cx: &mut Context<'_>) -> Step<()> {
        if self.to.inbox.wait(&self.ticket, cx.waker()) { Step::Park } else { Step::Done(()) }
    }
}

impl<M> Drop for AtBound<M> {
    fn drop(&mut self) {
        slice::retract(Wait::is_trap);
        self.leave();
    }
}

/// A sender that waits for another node. It waits for the mailbox's window first, so that it holds no
/// place in the connection's buffer meanwhile.
struct AtConnection {
    permit: Option<Permit>,
    room: Trapping<AwaitRoom>,
    to: Target,
    payload: Payload,
}

impl AtConnection {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<Arc<Peer>, SendFailure>> {
        loop {
            if let Some(permit) = self.permit.as_mut().filter(|permit| !permit.is_cleared()) {
                ready!(permit.wait(&self.payload).drive(cx));
            }
            let peer = ready!(Pin::new(&mut self.room).poll(cx))?;
            // The connection may have come up meanwhile, or the window been announced.
            if self.permit.is_none() && !self.payload.passes_bound {
                self.permit = peer.permit(self.to, true);
            }
            if self.permit.as_ref().is_none_or(Permit::is_cleared) {
                return Poll::Ready(Ok(peer));
            }
            self.room = AwaitRoom::new(peer, current_lane(), self.payload.size()).run();
        }
    }
}

debug_as! {
    [M] SendError<M>, |it| ("SendError {{ failure: {:?}, .. }}", it.failure);
    [M] Sending<'_, M>, |it| ("Sending({:?})", it.addr);
    [M] CheckedSend<'_, M>, |it| ("CheckedSend({:?})", it.send.addr);
}
