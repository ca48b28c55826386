//! One message on its way from a sender into a mailbox or a connection's buffer.
//!
//! The message stays with the transfer until a single step commits it. So a send that is dropped
//! has happened whole or not at all, and one that fails can hand the message back.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use trapline_term::{Atom, EncodeError};

use super::addr::{Route, Routed};
use super::call::Caller;
use super::route::Place;
use super::{Addr, SendError, SendFailure, duty};
use crate::mailbox::form::{self, Encoded};
use crate::process::Pcb;
use crate::process::alias::Recipient;
use crate::remote::connect::{AwaitRoom, current_lane};
use crate::remote::signal::{Payload, Signal, Target};
use crate::remote::{Admission, Peer};
use crate::scheduler::reductions::{self, BYTES_PER_REDUCTION, Checkpoint};
use crate::trap::{Trap, Trapping};

/// What a sender does when the message can't be committed at once.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Patience {
    Wait,
    Refuse,
    Force,
}

pub(super) struct Transfer<'a, M> {
    pub(super) addr: &'a Addr<M>,
    /// `None` once it is committed.
    message: Option<M>,
    trapped: Option<Box<Trapped>>,
    checkpoint: Checkpoint,
    pub(super) may_connect: bool,
}

struct Trapped {
    room: Trapping<AwaitRoom>,
    to: Target,
    payload: Payload,
}

type Outcome = Result<(), SendFailure>;

// The message is never pinned.
impl<M> Unpin for Transfer<'_, M> {}

impl<'a, M: Send + 'static> Transfer<'a, M> {
    #[inline]
    pub(super) fn new(addr: &'a Addr<M>, message: M) -> Self {
        let checkpoint = Checkpoint::new();
        Self { addr, message: Some(message), trapped: None, checkpoint, may_connect: true }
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

    pub(super) fn hand_back(&mut self, outcome: Outcome) -> Result<(), SendError<M>> {
        self.trapped = None;
        match (outcome, self.message.take()) {
            (Err(failure), Some(message)) => Err(SendError { message, failure }),
            _ => Ok(()),
        }
    }

    /// Commits the message, fails, or leaves `trapped` set.
    #[inline]
    fn start(&mut self, patience: Patience, caller: Option<&Caller>) -> Outcome {
        match &self.addr.0 {
            Route::Direct(process) => self.move_to(process, caller),
            Route::Routed(routed) => match routed.node.core.locate(routed.dest) {
                Place::Here(target) => self.start_here(routed, target, caller),
                Place::On(node, target) => {
                    self.start_remote(routed, node, target, patience, caller)
                }
            },
        }
    }

    #[inline]
    fn move_to(&mut self, process: &Arc<Pcb>, caller: Option<&Caller>) -> Outcome {
        if let Some(caller) = caller {
            caller.watch_local(process)?;
        }
        let Some(message) = self.message.take() else { return Ok(()) };
        process.deliver(form::moved(message)).map_err(|mut returned| {
            self.message = returned.take();
            SendFailure::NoProcess
        })
    }

    /// A receiver of another type gets the message encoded, as it would from another node.
    fn start_here(&mut self, routed: &Routed<M>, to: Target, caller: Option<&Caller>) -> Outcome {
        let recipient = routed.node.core.recipient(to).ok_or(SendFailure::NoProcess)?;
        if let Recipient::Mailbox(process) = &recipient {
            if process.takes::<M>() {
                return self.move_to(process, caller);
            }
            if let Some(caller) = caller {
                caller.watch_local(process)?;
            }
        }
        let mut payload = self.encode(routed)?;
        duty::discard(self.message.take(), payload.calls.clone());
        let request = caller.map(|caller| caller.claim(&mut payload));
        let encoded = Encoded::new(&routed.node, payload, request);
        match recipient {
            Recipient::Mailbox(process) => process.deliver_encoded(encoded),
            Recipient::Call(call) => call.answer(encoded),
        }
        Ok(())
    }

    fn start_remote(
        &mut self,
        routed: &Routed<M>,
        node: Atom,
        to: Target,
        patience: Patience,
        caller: Option<&Caller>,
    ) -> Outcome {
        let core = &routed.node.core;
        let payload = self.encode(routed)?;
        let peer = match self.may_connect {
            true => core.route(node)?,
            false => core.peers.get(node).filter(|p| p.is_up()).ok_or(SendFailure::NotConnected)?,
        };
        let (sender, size) = (current_lane(), payload.bytes.len());
        let admission = match patience {
            Patience::Wait => peer.admit(sender, size, None),
            Patience::Refuse => peer.admit_now(sender, size),
            Patience::Force => Admission::Granted,
        };
        match admission {
            Admission::Granted => self.commit(&peer, to, payload, caller),
            Admission::Lost(loss) => Err(loss.into()),
            _ if patience == Patience::Refuse => Err(SendFailure::Full),
            Admission::Connecting | Admission::Full => {
                let room = AwaitRoom::new(peer, sender, size).run();
                self.trapped = Some(Box::new(Trapped { room, to, payload }));
                Ok(())
            }
        }
    }

    #[cold]
    fn resume(&mut self, cx: &mut Context<'_>, caller: Option<&Caller>) -> Poll<Outcome> {
        let Some(trapped) = &mut self.trapped else { return Poll::Ready(Ok(())) };
        let room = ready!(Pin::new(&mut trapped.room).poll(cx));
        let (to, payload) = (trapped.to, std::mem::take(&mut trapped.payload));
        self.trapped = None;
        Poll::Ready(self.commit(&room?, to, payload, caller))
    }

    fn encode(&self, routed: &Routed<M>) -> Result<Payload, SendFailure> {
        let (Some(encoder), Some(message)) = (routed.encoder, &self.message) else {
            return Err(SendFailure::WrongType);
        };
        let (bytes, calls) = duty::encoding(|| encoder(message, routed.node.core.limits()));
        let bytes = bytes.map_err(SendFailure::Unsendable)?;
        reductions::spend(bytes.len() / BYTES_PER_REDUCTION);
        Ok(Payload { bytes, calls })
    }

    fn commit(
        &mut self,
        peer: &Arc<Peer>,
        to: Target,
        mut payload: Payload,
        caller: Option<&Caller>,
    ) -> Outcome {
        if payload.bytes.len() > peer.limit() {
            return Err(SendFailure::Unsendable(EncodeError::TooLarge { limit: peer.limit() }));
        }
        let calls = payload.calls.clone();
        let signal = match caller {
            None => Signal::Send { to, payload },
            Some(caller) => {
                let reference = caller.claim(&mut payload);
                Signal::Call { from: caller.watch_remote(peer, to), to, reference, payload }
            }
        };
        if let Some((_, loss)) = peer.try_post(current_lane(), signal) {
            return Err(loss.into());
        }
        duty::discard(self.message.take(), calls);
        Ok(())
    }
}
