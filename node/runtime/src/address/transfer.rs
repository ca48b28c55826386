//! One message on its way from a sender into a mailbox or a connection's buffer.
//!
//! The message can be had back until a single step commits it. So a send that is dropped has
//! happened whole or not at all, and one that fails can hand the message back.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use trapline_term::{Atom, EncodeError, Ref, Term, etf};

use super::addr::{Route, Routed};
use super::call::Caller;
use super::route::Place;
use super::waiting::{Departure, Deposit, Kept, Waiting};
use super::{Addr, SendError, SendFailure, duty};
use crate::mailbox::admission::KeptOut;
use crate::mailbox::form::{self, Encoded, Encoder};
use crate::mailbox::gate::Entry;
use crate::mailbox::list::Message;
use crate::process::Pcb;
use crate::process::alias::Recipient;
use crate::remote::connect::AwaitRoom;
use crate::remote::lane::current_lane;
use crate::remote::signal::{Payload, Signal, Target};
use crate::remote::window::Seat;
use crate::remote::{Admission, Peer};
use crate::scheduler::reductions::{self, BYTES_PER_REDUCTION, Checkpoint};
use crate::scheduler::slice;
use crate::trap::Trap;

/// What a sender does when the message can't be committed at once.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Patience {
    Wait,
    Refuse,
    /// Like `Refuse`, for a sender that then sends again and waits.
    Retry,
    Force,
}

/// What a message must pass to get into a mailbox on this node.
#[derive(Clone, Copy)]
enum Door {
    Bound(Patience),
    /// The receiver's alias with this serial.
    Alias(u64),
}

/// What sort of message it is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Class {
    Ordinary,
    /// It passes the receiver's bound.
    Exempt,
    /// It does that too, and stays a moved value on a node that forces the wire format.
    Internal,
    /// It goes to an alias, and asks for priority.
    Priority,
}

pub(super) struct Transfer<'a, M> {
    pub(super) addr: &'a Addr<M>,
    /// `None` once it is committed, and while a mailbox's line has it.
    message: Option<M>,
    trapped: Option<Box<Waiting<M>>>,
    checkpoint: Checkpoint,
    pub(super) may_connect: bool,
    pub(super) class: Class,
    /// What a timer finds its message by, or zero.
    pub(super) tag: u32,
}

/// The failure is boxed, so that a success passes in a register.
type Outcome = Result<(), Box<SendFailure>>;

// The message is never pinned.
impl<M> Unpin for Transfer<'_, M> {}

impl<'a, M: Send + 'static> Transfer<'a, M> {
    #[inline]
    pub(super) fn new(addr: &'a Addr<M>, message: M) -> Self {
        Self {
            addr,
            message: Some(message),
            trapped: None,
            checkpoint: Checkpoint::new(),
            may_connect: true,
            class: Class::Ordinary,
            tag: 0,
        }
    }

    /// `caller` is given if the message is a call's request.
    #[inline]
    pub(super) fn poll(&mut self, cx: &mut Context<'_>, caller: Option<&Caller>) -> Poll<Outcome> {
        if self.trapped.is_none() {
            ready!(self.checkpoint.pass(cx));
            let started = self.start(Patience::Wait, caller);
            if self.trapped.is_none() {
                return Poll::Ready(started);
            }
        }
        self.resume(cx, caller)
    }

    pub(super) fn is_trapped(&self) -> bool {
        self.trapped.is_some()
    }

    pub(super) fn now(mut self, patience: Patience) -> Result<(), SendError<M>> {
        reductions::spend(1);
        let outcome = self.start(patience, None);
        self.hand_back(outcome)
    }

    /// Ends a wait with `failure`, unless the message has just been committed after all.
    pub(super) fn give_up(&mut self, failure: SendFailure) -> Outcome {
        if let Some(Waiting::Here(deposit)) = self.trapped.take().map(|waiting| *waiting) {
            self.message = deposit.end();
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
    fn start(&mut self, patience: Patience, caller: Option<&Caller>) -> Outcome {
        match &self.addr.0 {
            Route::Direct(process) => self.move_to(process, Door::Bound(patience), caller),
            Route::Routed(routed) => self.start_routed(routed, patience, caller),
        }
    }

    fn start_routed(
        &mut self,
        routed: &Routed<M>,
        patience: Patience,
        caller: Option<&Caller>,
    ) -> Outcome {
        match routed.node.core.locate(routed.dest) {
            Place::Here(Target::Alias(alias)) => self.start_by_alias(routed, alias, caller),
            Place::Here(to) => {
                let process = routed.node.core.find(to).ok_or(SendFailure::NoProcess)?;
                self.move_or_copy_to(&process, routed, Door::Bound(patience), caller)
            }
            Place::On(node, to) => self.start_remote(routed, node, to, patience, caller),
        }
    }

    fn start_by_alias(
        &mut self,
        routed: &Routed<M>,
        alias: Ref,
        caller: Option<&Caller>,
    ) -> Outcome {
        let (owner, serial) = routed.node.core.maker_of(alias).ok_or(SendFailure::NoProcess)?;
        match owner.recipient(serial).ok_or(SendFailure::NoProcess)? {
            Recipient::Mailbox => self.move_or_copy_to(&owner, routed, Door::Alias(serial), caller),
            Recipient::Call(call) => {
                let (answer, kept) = self.copy(routed.encoder, caller)?;
                kept.commit();
                call.answer(answer);
                Ok(())
            }
        }
    }

    #[inline]
    fn move_or_copy_to(
        &mut self,
        to: &Arc<Pcb>,
        routed: &Routed<M>,
        door: Door,
        caller: Option<&Caller>,
    ) -> Outcome {
        match routed.fits(to) {
            true => self.move_to(to, door, caller),
            false => self.copy_to(to, routed.encoder, door, caller),
        }
    }

    #[inline]
    fn move_to(&mut self, to: &Arc<Pcb>, door: Door, caller: Option<&Caller>) -> Outcome {
        if to.core().settings.force_wire
            && self.class != Class::Internal
            && !is_running(to)
            && let Some(encoder) = to.wire_encoder()
        {
            return self.copy_to(to, Some(encoder), door, caller);
        }
        if let Some(caller) = caller {
            caller.watch_local(to)?;
        }
        let Some(message) = self.message.take() else { return Ok(()) };
        self.enter(to, form::moved(message), Kept::Nothing, door)
    }

    /// A receiver of another type gets the message encoded, as it would from another node.
    fn copy_to(
        &mut self,
        to: &Arc<Pcb>,
        encoder: Option<Encoder<M>>,
        door: Door,
        caller: Option<&Caller>,
    ) -> Outcome {
        if let Some(caller) = caller {
            caller.watch_local(to)?;
        }
        let (encoded, kept) = self.copy(encoder, caller)?;
        self.enter(to, encoded.into_message(), kept, door)
    }

    fn copy(
        &mut self,
        encoder: Option<Encoder<M>>,
        caller: Option<&Caller>,
    ) -> Result<(Encoded, Kept<M>), SendFailure> {
        let mut payload = self.encode(encoder)?;
        let original = self.message.take().ok_or(SendFailure::WrongType)?;
        let kept = Kept::Original(original, payload.calls.clone());
        let request = caller.map(|caller| caller.claim(&mut payload));
        Ok((Encoded::new(self.addr.node(), payload, request), kept))
    }

    #[inline]
    fn enter(&mut self, to: &Arc<Pcb>, mut message: Message, kept: Kept<M>, door: Door) -> Outcome {
        message.stamp().monitor = self.tag;
        let entered = match door {
            Door::Bound(patience) => to.enter(message, || match patience {
                _ if self.class != Class::Ordinary || is_running(to) => Entry::Exempt,
                Patience::Force => Entry::Exempt,
                Patience::Wait => Entry::Patient,
                Patience::Refuse | Patience::Retry => Entry::Impatient,
            }),
            Door::Alias(serial) => to
                .enter_by_alias(serial, message)
                .map_err(|returned| KeptOut::Refused(returned, SendFailure::NoProcess).into()),
        };
        match entered {
            Ok(()) => {
                kept.commit();
                Ok(())
            }
            Err(kept_out) => self.stay_out(*kept_out, kept),
        }
    }

    #[cold]
    fn stay_out(&mut self, kept_out: KeptOut, kept: Kept<M>) -> Outcome {
        match kept_out {
            KeptOut::Waiting(turn) => {
                self.trapped = Some(Box::new(Waiting::Here(Deposit { turn, kept })));
                Ok(())
            }
            KeptOut::Refused(returned, failure) => {
                self.message = kept.take_back(returned);
                Err(failure.into())
            }
        }
    }

    /// Commits the message to a connection, or enters the [connect trap](crate::remote::connect).
    fn start_remote(
        &mut self,
        routed: &Routed<M>,
        node: Atom,
        to: Target,
        patience: Patience,
        caller: Option<&Caller>,
    ) -> Outcome {
        let core = &routed.node.core;
        let mut payload = self.encode(routed.encoder)?;
        payload.passes_bound = self.class != Class::Ordinary
            || patience == Patience::Force
            || matches!(to, Target::Alias(_));
        payload.asks_priority = self.class == Class::Priority;
        let peer = match self.may_connect {
            true => core.route(node).map_err(SendFailure::from)?,
            false => core
                .peers
                .get(node)
                .filter(|peer| peer.takes_signals())
                .ok_or(SendFailure::NotConnected)?,
        };
        let seat =
            if payload.passes_bound { None } else { peer.seat(to, patience != Patience::Refuse) };
        let window_is_shut = seat.as_ref().is_some_and(|seat| !seat.is_cleared());
        let (sender, size) = (current_lane(), payload.size());
        let admission = match patience {
            _ if window_is_shut => Admission::Full,
            Patience::Wait => peer.admit(sender, size, None),
            Patience::Refuse | Patience::Retry => peer.admit_now(sender, size),
            Patience::Force => Admission::Granted,
        };
        match admission {
            Admission::Granted => self.commit(&peer, to, payload, seat, caller),
            Admission::Lost(loss) => Err(Box::new(loss.into())),
            _ if patience != Patience::Wait => Err(SendFailure::Full.into()),
            Admission::Connecting | Admission::Full => {
                core.counters.mailbox_traps.fetch_add(window_is_shut.into(), Relaxed);
                let room = AwaitRoom::new(peer, sender, size).run();
                self.trapped =
                    Some(Box::new(Waiting::Remote(Departure { seat, room, to, payload })));
                Ok(())
            }
        }
    }

    #[cold]
    fn resume(&mut self, cx: &mut Context<'_>, caller: Option<&Caller>) -> Poll<Outcome> {
        let Some(waiting) = &mut self.trapped else { return Poll::Ready(Ok(())) };
        let departure = match &mut **waiting {
            Waiting::Remote(departure) => departure,
            Waiting::Here(deposit) => {
                ready!(deposit.poll(cx));
                return Poll::Ready(self.give_up(SendFailure::NoProcess));
            }
        };
        let room = ready!(departure.poll(cx));
        let (to, seat) = (departure.to, departure.seat.take());
        let payload = std::mem::take(&mut departure.payload);
        self.trapped = None;
        Poll::Ready(self.commit(&room.map_err(SendFailure::from)?, to, payload, seat, caller))
    }

    fn encode(&self, encoder: Option<Encoder<M>>) -> Result<Payload, SendFailure> {
        let (Some(encoder), Some(message)) = (encoder, &self.message) else {
            return Err(SendFailure::WrongType);
        };
        let limits = self.addr.node().core.limits();
        let term = (message as &dyn Any).downcast_ref::<Term>();
        let (encoded, calls) = match term {
            Some(term) => (etf::term_to_spliced(term.as_ref(), limits), Vec::new()),
            None => duty::encoding(|| encoder(message, limits)),
        };
        let (bytes, splices) = encoded.map_err(SendFailure::Unsendable)?;
        let payload =
            Payload { bytes, splices, calls, has_notes: term.is_none(), ..Payload::default() };
        reductions::spend(payload.size() / BYTES_PER_REDUCTION);
        Ok(payload)
    }

    fn commit(
        &mut self,
        peer: &Arc<Peer>,
        to: Target,
        mut payload: Payload,
        seat: Option<Seat>,
        caller: Option<&Caller>,
    ) -> Outcome {
        if payload.size() > peer.limit() {
            let too_large = EncodeError::TooLarge { limit: peer.limit() };
            return Err(SendFailure::Unsendable(too_large).into());
        }
        let calls = payload.calls.clone();
        let signal = match caller {
            None => Signal::Send { to, payload },
            Some(caller) => {
                let reference = caller.claim(&mut payload);
                Signal::Call { from: caller.watch_remote(peer, to), to, reference, payload }
            }
        };
        let forwarded = signal.calls().to_vec();
        if let Some((_, loss)) = peer.try_post(current_lane(), signal) {
            return Err(Box::new(loss.into()));
        }
        forwarded.into_iter().for_each(|alias| peer.guard(alias));
        seat.into_iter().for_each(Seat::use_up);
        duty::discard(self.message.take(), calls);
        Ok(())
    }
}

/// Whether `process` is the one that this code runs in.
fn is_running(process: &Arc<Pcb>) -> bool {
    slice::with(|slice| Arc::ptr_eq(slice.process, process)) == Some(true)
}
