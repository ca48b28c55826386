//! Calls: a request, a monitor on its receiver, and a slot for the answer.
//!
//! The answer goes straight to the slot. So a call costs the same whatever is in the caller's
//! mailbox, and a late answer has nowhere to land.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use serde::de::{DeserializeOwned, IgnoredAny};
use trapline_term::{Pid, Ref, etf};

use super::transfer::{Class, Transfer};
use super::{Addr, CallError, Reply, SendFailure};
use crate::deadline::Deadline;
use crate::mailbox::form::{Decoder, Encoded};
use crate::process::monitor::{Notice, Watch, Watched};
use crate::process::{Pcb, Wait};
use crate::remote::Peer;
use crate::remote::forwarding::Stake;
use crate::remote::signal::{Payload, Target};
use crate::scheduler::slice;
use crate::sync::Mutex;
use crate::{Node, Reason};

/// A call that waits, whatever the type of its answer. The first outcome stands.
pub(crate) trait PendingCall: Send + Sync {
    fn answer(&self, answer: Encoded);
    fn fail(&self, error: CallError);
    /// Keeps `stake` until the call is over.
    fn keep(&self, stake: Stake);
}

pub(crate) struct Slot<T> {
    pub(super) caller: Pid,
    pub(super) alias: Ref,
    state: Mutex<SlotState<T>>,
}

struct SlotState<T> {
    outcome: Option<Outcome<T>>,
    settled: bool,
    waker: Option<Waker>,
    /// Whether that wakes a plain tokio task rather than a process.
    wakes_task: bool,
    decoder: Option<Decoder<T>>,
    #[expect(clippy::box_collection, reason = "few calls have any, and every call has a slot")]
    stakes: Option<Box<Vec<Stake>>>,
}

pub(super) enum Outcome<T> {
    Value(T),
    Encoded(Encoded),
    Failed(Box<CallError>),
}

impl<T> Slot<T> {
    pub(super) fn settle(&self, outcome: Outcome<T>) {
        let mut state = self.state.lock();
        if std::mem::replace(&mut state.settled, true) {
            return drop(state);
        }
        state.outcome = Some(outcome);
        let (waker, wakes_task) = (state.waker.take(), state.wakes_task);
        drop(state);
        match waker {
            Some(waker) if wakes_task => slice::defer(|| waker.wake()),
            Some(waker) => waker.wake(),
            None => {}
        }
    }

    /// Prepares for an answer in bytes, `{Tag, Value}`. A call doesn't ask `T` for serde, but the
    /// answer can only come in that form after its `Reply` was serialised, which does.
    pub(crate) fn expect_encoded(&self)
    where
        T: DeserializeOwned,
    {
        self.state.lock().decoder = Some(|bytes, limits| {
            etf::from_vec::<(IgnoredAny, T)>(bytes, limits).map(|(_, value)| value)
        });
    }

    pub(crate) fn poll(&self, cx: &Context<'_>, node: &Node) -> Poll<Result<T, CallError>> {
        let mut state = self.state.lock();
        let Some(outcome) = state.outcome.take() else {
            state.waker = Some(cx.waker().clone());
            state.wakes_task = !slice::is_active();
            slice::note(Wait::REPLY);
            return Poll::Pending;
        };
        let decoder = state.decoder;
        drop(state);
        Poll::Ready(match outcome {
            Outcome::Value(value) => Ok(value),
            Outcome::Encoded(answer) => answer.decode(node, decoder).map_err(CallError::BadAnswer),
            Outcome::Failed(error) => Err(*error),
        })
    }
}

impl<T: Send> PendingCall for Slot<T> {
    fn answer(&self, answer: Encoded) {
        self.settle(Outcome::Encoded(answer.into_answer()));
    }

    fn fail(&self, error: CallError) {
        self.settle(Outcome::Failed(Box::new(error)));
    }

    fn keep(&self, stake: Stake) {
        self.state.lock().stakes.get_or_insert_default().push(stake);
    }
}

/// The process on whose behalf something is asked: the running one, or else a mailbox that lasts
/// as long as this does.
pub(crate) struct Asker {
    pub(crate) process: Arc<Pcb>,
    borrowed: bool,
}

impl Asker {
    #[inline]
    pub(crate) fn on(node: &Node) -> Self {
        match slice::process().filter(|process| process.node == *node) {
            Some(process) => Self { process, borrowed: true },
            None => Self::temporary(node),
        }
    }

    pub(crate) fn temporary(node: &Node) -> Self {
        Self { process: node.create_mailbox::<()>(), borrowed: false }
    }

    pub(crate) fn slot<T>(&self, serial: u64) -> Arc<Slot<T>> {
        let state = SlotState {
            outcome: None,
            settled: false,
            waker: None,
            wakes_task: false,
            decoder: None,
            stakes: None,
        };
        let (caller, alias) = (self.process.pid(), self.process.reference(serial));
        Arc::new(Slot { caller, alias, state: Mutex::new(state) })
    }
}

impl Drop for Asker {
    #[inline]
    fn drop(&mut self) {
        if !self.borrowed {
            self.process.finish(None, Reason::SHUTDOWN);
        }
    }
}

/// What a request's transfer needs to set up the call's monitor.
pub(super) struct Caller<'a> {
    process: &'a Arc<Pcb>,
    serial: u64,
    notice: &'a dyn Fn() -> Notice,
}

impl Caller<'_> {
    pub(super) fn watch_local(&self, server: &Arc<Pcb>) -> Result<(), SendFailure> {
        if Arc::ptr_eq(self.process, server) {
            return Err(SendFailure::CallingSelf);
        }
        let watched = self.process.watch_local(self.serial, server, (self.notice)());
        watched.map_err(|_| SendFailure::NoProcess)
    }

    pub(super) fn watch_remote(&self, peer: &Arc<Peer>, server: Target) -> Pid {
        let target = Watched::Remote(Arc::clone(peer), server);
        self.process.watch(self.serial, Watch { target, notice: (self.notice)() });
        self.process.pid()
    }

    /// Takes this call's alias out of those that `request` merely forwards.
    pub(super) fn claim(&self, request: &mut Payload) -> Ref {
        let alias = self.process.reference(self.serial);
        request.calls.retain(|call| *call != alias);
        alias
    }
}

/// A call. It has no timeout unless it is given one. Dropping it frees its monitor and its alias.
#[must_use = "a request is not sent until this is awaited"]
pub struct Call<'a, M, T> {
    /// `None` once the request has left.
    request: Option<Transfer<'a, M>>,
    slot: Arc<Slot<T>>,
    serial: u64,
    deadline: Deadline,
    /// `None` once the call is over.
    asker: Option<Asker>,
}

impl<'a, M: Send + 'static, T: Send + 'static> Call<'a, M, T> {
    pub(super) fn new(addr: &'a Addr<M>, request: impl FnOnce(Reply<T>) -> M) -> Self {
        let asker = Asker::on(addr.node());
        let serial = asker.process.next_serial();
        let slot = asker.slot(serial);
        let request = Transfer::new(addr, request(Reply::to_slot(Arc::clone(&slot))));
        Self { request: Some(request), slot, serial, deadline: Deadline::Never, asker: Some(asker) }
    }

    /// Gives up after `duration`, which includes any time spent connecting.
    pub fn timeout(mut self, duration: Duration) -> Self {
        self.deadline = Deadline::After(duration);
        self
    }

    pub(crate) fn of_class(mut self, class: Class) -> Self {
        self.request.iter_mut().for_each(|request| request.class = class);
        self
    }

    fn poll_answer(&mut self, cx: &mut Context<'_>) -> Poll<Result<T, CallError>> {
        let Some(Asker { process, .. }) = &self.asker else { return Poll::Pending };
        if let Some(request) = &mut self.request {
            let notice = || Notice::Call(Arc::clone(&self.slot) as _);
            let caller = Caller { process, serial: self.serial, notice: &notice };
            let sent = match request.poll(cx, Some(&caller)) {
                Poll::Ready(sent) => sent,
                Poll::Pending if !request.is_trapped() => return Poll::Pending,
                Poll::Pending => {
                    ready!(self.deadline.poll(cx));
                    request.give_up(SendFailure::Timeout)
                }
            };
            self.request = None;
            sent.map_err(|failure| CallError::NotDelivered(*failure))?;
        }
        match self.slot.poll(cx, &process.node) {
            Poll::Pending => self.deadline.poll(cx).map(|()| Err(CallError::Timeout)),
            answer => answer,
        }
    }
}

impl<M, T> Call<'_, M, T> {
    fn hang_up(&mut self) {
        if let Some(asker) = self.asker.take() {
            asker.process.unwatch(self.serial);
        }
    }
}

impl<M: Send + 'static, T: Send + 'static> Future for Call<'_, M, T> {
    type Output = Result<T, CallError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let answer = ready!(self.poll_answer(cx));
        self.hang_up();
        Poll::Ready(answer)
    }
}

impl<M, T> Drop for Call<'_, M, T> {
    fn drop(&mut self) {
        slice::retract(|wait| wait.is(Wait::REPLY));
        self.hang_up();
    }
}

impl<M, T> fmt::Debug for Call<'_, M, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Call").field(&self.slot.alias).finish()
    }
}
