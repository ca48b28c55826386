//! Calls: a request with a [`Reply`] in it, a monitor on its receiver, and a slot for the answer.
//!
//! The answer goes straight to the slot. So a call costs the same whatever is in the caller's
//! mailbox, and a late answer has nowhere to land.

use std::any::TypeId;
use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use trapline_term::{Pid, Ref, Term, etf};
use trapline_types::{
    CallError, Dest, Loss, MakeRequest, Origin, Reason, Refusal, RequestFor, SendFailure, Target,
};
use trapline_types::{alias_in, tag_for};

use super::{Class, Path, Transfer, node_of, send_as};
use crate::base::sync::Mutex;
use crate::base::{Deadline, debug_as};
use crate::mailbox::Message;
use crate::process::{Ending, MonitorAlias, MonitorEntry, OnDown, Pcb, PendingCall};
use crate::remote::Peer;
use crate::scheduler::reductions::Checkpoint;
use crate::scheduler::{TaskWaker, Wait, slice};
use crate::signal::{Decoder, Encoded, Payload, demonitor, encoded};
use crate::{Addr, Node, SendError};

impl<M: Send + 'static> Addr<M> {
    /// Sends the request that `request` builds around a [`Reply`], and waits for the answer.
    ///
    /// The receiver is monitored meanwhile, so the call fails if it exits. The answer does not pass
    /// through the caller's mailbox, and one that comes too late is dropped. For a server, use
    /// [`ask`](Addr::ask).
    pub fn call<T: Send + 'static>(
        &self,
        request: impl MakeRequest<Reply<T>, M>,
    ) -> Call<'_, M, T> {
        let (call, reply) = OpenCall::unmonitored(node_of(self));
        let request = Some(Transfer::new(RequestFor::<M>::into_message(request(reply))));
        Call { addr: self, request, deadline: Deadline::NEVER, call: Some(call) }
    }
}

/// A call. It has no timeout unless it is given one. Dropping it frees its monitor and its alias.
#[must_use = "a request is not sent until this is awaited"]
pub struct Call<'a, M, T> {
    addr: &'a Addr<M>,
    /// `None` once the request has left.
    request: Option<Transfer<M>>,
    deadline: Deadline,
    /// `None` once the call is over.
    call: Option<OpenCall<T>>,
}

/// Gives a call's request another class than `Ordinary`.
pub fn call_as<M, T>(class: Class, mut call: Call<'_, M, T>) -> Call<'_, M, T> {
    call.request.iter_mut().for_each(|request| request.class = class);
    call
}

impl<'a, M: Send + 'static, T: Send + 'static> Call<'a, M, T> {
    /// Gives up after `duration`, which includes any time spent connecting.
    pub fn timeout(self, duration: Duration) -> Self {
        Self { deadline: Deadline::after(duration), ..self }
    }

    fn poll_answer(&mut self, cx: &mut Context<'_>) -> Poll<Result<T, CallError>> {
        let Some(call) = &self.call else { return Poll::Pending };
        if let Some(request) = &mut self.request {
            let sent = ready!(call.poll_send(request, self.addr, &mut self.deadline, cx));
            self.request = None;
            sent.map_err(|failure| CallError::NotDelivered(*failure))?;
        }
        call.poll_answer(&mut self.deadline, cx)
    }
}

impl<M: Send + 'static, T: Send + 'static> Future for Call<'_, M, T> {
    type Output = Result<T, CallError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let answer = ready!(self.poll_answer(cx));
        self.call = None;
        Poll::Ready(answer)
    }
}

/// The caller's end of a call, without the request.
pub struct OpenCall<T> {
    slot: Arc<Slot<T>>,
    serial: u64,
    requester: Requester,
}

impl<T: Send + 'static> OpenCall<T> {
    /// A call of the running process's, which whoever gets the `Reply` can refuse by its alias.
    pub fn new(node: &Node) -> (Self, Reply<T>) {
        let (call, reply) = Self::unmonitored(node);
        let _ = call.requester.process.add_monitor(call.serial, call.slot.monitor());
        (call, reply)
    }

    #[inline]
    fn unmonitored(node: &Node) -> (Self, Reply<T>) {
        let requester = Requester::on(node);
        let serial = requester.process.next_serial();
        let slot = Slot::new(&requester.process, serial);
        (Self { slot: Arc::clone(&slot), serial, requester }, Reply(Some(ReplyTo::Slot(slot))))
    }

    /// What the call is answered and refused by.
    pub fn alias(&self) -> Ref {
        self.slot.alias
    }

    /// Sends the request over a connection that is up, and monitors its receiver.
    pub async fn send<M: Send + 'static>(
        &self,
        to: &Addr<M>,
        request: M,
    ) -> Result<(), SendError<M>> {
        let (mut transfer, mut never) = (Transfer::new(request), Deadline::NEVER);
        transfer.may_connect = false;
        let sent = poll_fn(|cx| self.poll_send(&mut transfer, to, &mut never, cx)).await;
        transfer.hand_back(sent)
    }

    #[inline]
    fn poll_send<M: Send + 'static>(
        &self,
        transfer: &mut Transfer<M>,
        to: &Addr<M>,
        deadline: &mut Deadline,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(), Box<SendFailure>>> {
        let (caller, monitor) = (&self.requester.process, &|| self.slot.monitor());
        transfer.poll_until(
            deadline,
            to,
            cx,
            Some(&Request { caller, serial: self.serial, monitor }),
        )
    }

    /// Waits for the answer, until `deadline`.
    #[inline]
    pub fn poll_answer(
        &self,
        deadline: &mut Deadline,
        cx: &mut Context<'_>,
    ) -> Poll<Result<T, CallError>> {
        match self.slot.poll(cx, &self.requester.process.node) {
            Poll::Pending => deadline.poll(cx).map(|()| Err(CallError::Timeout)),
            answer => answer,
        }
    }
}

impl<T> Drop for OpenCall<T> {
    fn drop(&mut self) {
        slice::retract(|wait| wait.is(Wait::REPLY));
        demonitor(&self.requester.process, self.serial, |_| true);
    }
}

/// What a request's transfer needs to set up the call's monitor.
pub(super) struct Request<'a> {
    caller: &'a Arc<Pcb>,
    serial: u64,
    monitor: &'a dyn Fn() -> MonitorEntry,
}

impl Request<'_> {
    pub(super) fn monitor_local(&self, server: &Arc<Pcb>) -> Result<(), SendFailure> {
        if self.caller == server {
            return Err(SendFailure::CallingSelf);
        }
        let added = self.caller.add_local_monitor(self.serial, server, (self.monitor)());
        added.or(Err(SendFailure::NoProcess))
    }

    /// Returns the caller's pid.
    pub(super) fn monitor_remote(&self, peer: &Arc<Peer>, server: Target) -> Pid {
        peer.add_monitor(self.caller, self.serial, Some(server.on(peer.name())), (self.monitor)());
        self.caller.pid()
    }

    /// Takes this call's alias out of those that `request` merely forwards.
    pub(super) fn claim(&self, request: &mut Payload) -> Ref {
        let alias = self.caller.reference(self.serial);
        request.calls.retain(|call| *call != alias);
        alias
    }
}

/// The process on whose behalf something is asked: the running one, or else a mailbox that lasts
/// as long as this does.
pub(super) struct Requester {
    pub(super) process: Arc<Pcb>,
    is_temporary: bool,
}

impl Requester {
    #[inline]
    pub(super) fn on(node: &Node) -> Self {
        match Pcb::current().filter(|process| process.node == *node) {
            Some(process) => Self { process, is_temporary: false },
            None => Self::temporary(node),
        }
    }

    pub(super) fn temporary(node: &Node) -> Self {
        Self { process: Pcb::create(node, Origin::Mailbox, TypeId::of::<()>), is_temporary: true }
    }
}

impl Drop for Requester {
    #[inline]
    fn drop(&mut self) {
        if self.is_temporary {
            self.process.finish(None, Reason::SHUTDOWN);
        }
    }
}

pub(super) struct Slot<T> {
    caller: Pid,
    alias: Ref,
    state: Mutex<SlotState<T>>,
}

struct SlotState<T> {
    outcome: Option<Outcome<T>>,
    is_settled: bool,
    waker: Option<TaskWaker>,
    decoder: Option<Decoder<T>>,
}

enum Outcome<T> {
    Value(T),
    /// `{Tag, Value}`, as bytes or as a term.
    Message(Message),
    Failed(Box<CallError>),
}

impl<T: Send + 'static> Slot<T> {
    #[inline]
    pub(super) fn new(caller: &Pcb, serial: u64) -> Arc<Self> {
        let state =
            Mutex::new(SlotState { outcome: None, is_settled: false, waker: None, decoder: None });
        Arc::new(Self { caller: caller.pid(), alias: caller.reference(serial), state })
    }

    pub(super) fn monitor(self: &Arc<Self>) -> MonitorEntry {
        let monitor = MonitorEntry::with(OnDown::Call(Arc::clone(self) as _));
        MonitorEntry { alias: Some(MonitorAlias::UntilDemonitor), ..monitor }
    }

    fn settle(&self, outcome: Outcome<T>) {
        let mut state = self.state.lock();
        if std::mem::replace(&mut state.is_settled, true) {
            return drop(state);
        }
        state.outcome = Some(outcome);
        let waker = state.waker.take();
        drop(state);
        waker.into_iter().for_each(TaskWaker::wake);
    }

    /// Prepares for an answer that is not moved. A call doesn't ask `T` for serde, but such an
    /// answer comes only after the `Reply` was serialised, which does.
    pub(super) fn expect_encoded(&self)
    where
        T: DeserializeOwned,
    {
        self.state.lock().decoder = Some(|bytes, limits| {
            etf::from_vec::<(IgnoredAny, T)>(bytes, limits).map(|(_, value)| value)
        });
    }

    pub(super) fn poll(&self, cx: &Context<'_>, node: &Node) -> Poll<Result<T, CallError>> {
        let mut state = self.state.lock();
        let Some(outcome) = state.outcome.take() else {
            state.waker = Some(TaskWaker::new(cx.waker()));
            slice::note(Wait::REPLY);
            return Poll::Pending;
        };
        let decoder = state.decoder;
        drop(state);
        Poll::Ready(match outcome {
            Outcome::Value(value) => Ok(value),
            Outcome::Failed(error) => Err(*error),
            Outcome::Message(mut answer) => {
                // The call's failure tells of an answer past a limit, so the connection stays.
                let answer = Encoded::take_from(&mut answer).ok_or(CallError::Unanswered)?;
                Encoded { epoch: None, ..answer }
                    .decode(node, decoder)
                    .map_err(CallError::BadAnswer)
            }
        })
    }
}

impl<T: Send + 'static> PendingCall for Slot<T> {
    fn answer(&self, answer: Message) {
        self.settle(Outcome::Message(answer));
    }

    fn fail(&self, ending: Ending) {
        self.settle(Outcome::Failed(Box::new(ending.into())));
    }
}

impl From<Ending> for CallError {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Exited(reason) => Self::Exited(reason),
            Ending::Lost(unsent) if !unsent.was_up => Self::NotDelivered(unsent.into()),
            Ending::Lost(Loss { node, cause, .. }) => Self::ConnectionLost { node, cause },
            Ending::Refused(why) => why.into(),
            Ending::Abandoned(_) => Self::Stopped,
        }
    }
}

/// The right to answer one [call](Addr::call).
///
/// ```
/// use trapline::{CallError, Process, Reply};
///
/// #[trapline::process]
/// async fn halver(p: Process<(u32, Reply<u32>)>) {
///     loop {
///         let (number, reply) = p.receive().await;
///         if number % 2 == 0 {
///             reply.send(number / 2).await;
///         }
///     }
/// }
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let node = trapline::NodeBuilder::new().start().await?;
/// let halver = node.spawn(halver());
/// assert_eq!(halver.call(|reply| (84, reply)).await, Ok(42));
/// assert_eq!(halver.call(|reply| (7, reply)).await, Err(CallError::Unanswered));
/// # Ok(()) }
/// ```
///
/// It can be kept for later, or passed on to another process on any node. Dropping it unanswered
/// fails the call at once.
///
/// As a term it is `gen_server`'s `From`, `{Pid, [alias | Ref]}`, and the answer is `{Tag, Value}`.
pub struct Reply<T: Send + 'static>(Option<ReplyTo<T>>);

enum ReplyTo<T> {
    /// The `Reply` has never been serialised, and the answer is moved.
    Slot(Arc<Slot<T>>),
    Tagged(Box<Tagged<T>>),
}

/// A caller that is known only by `gen_server`'s `From`.
struct Tagged<T> {
    pid: Pid,
    tag: Term,
    /// The alias in the tag, or else the pid.
    addr: Addr<(Term, T)>,
}

impl<T: Send + 'static> Reply<T> {
    /// Answers the call. If the answer can't be encoded, the call fails with the cause.
    pub async fn send(mut self, value: T) {
        let Some(ReplyTo::Tagged(to)) = self.0.as_ref().filter(|_| !WITHHELD.is_set()) else {
            Checkpoint::new().await;
            return self.force_send(value);
        };
        // Boxed, so that a server pays for a remote send's state only while it makes one.
        let sent =
            Box::pin(send_as(Class::Exempt, to.addr.send((to.tag.clone(), value)).checked())).await;
        to.conclude(sent.map_err(|error| error.failure));
        self.0 = None;
    }

    /// Answers at once, past any bound. This is for code that can't wait, such as `Drop`.
    pub fn force_send(mut self, value: T) {
        if WITHHELD.is_set() {
            let answer = Box::new((self, (Term::from(0), value)));
            return WITHHELD.with(|answers| answers.borrow_mut().push(answer));
        }
        match self.0.take() {
            Some(ReplyTo::Slot(slot)) => slot.settle(Outcome::Value(value)),
            Some(ReplyTo::Tagged(to)) => {
                to.conclude(to.addr.force_send((to.tag.clone(), value)).map_err(|it| it.failure));
            }
            None => {}
        }
    }

    /// The process that waits for the answer.
    pub fn caller(&self) -> Pid {
        match self.to() {
            ReplyTo::Slot(slot) => slot.caller,
            ReplyTo::Tagged(to) => to.pid,
        }
    }

    fn to(&self) -> &ReplyTo<T> {
        self.0.as_ref().expect("a reply is emptied only as it is consumed")
    }

    fn tagged(node: &Node, pid: Pid, tag: Term) -> Self
    where
        T: Serialize,
    {
        let addr = node.addr(alias_in(&tag).map_or(Dest::Pid(pid), Dest::Alias));
        Self(Some(ReplyTo::Tagged(Box::new(Tagged { pid, tag, addr }))))
    }
}

scoped_tls::scoped_thread_local!(
    /// While this is set, answers are put in it instead of being sent.
    pub static WITHHELD: RefCell<Vec<Box<dyn Withheld>>>
);

/// An answer that has not left yet.
pub trait Withheld: Send {
    /// What its call is refused by.
    fn alias(&self) -> Option<Ref>;
    /// The message for that alias, if the `Reply` has been decoded and the answer can be encoded.
    fn encode(&self) -> Option<Vec<u8>>;
    /// Sends it, past any bound.
    fn release(self: Box<Self>);
}

/// A call ignores the tag in its answer, so the pair has a blank one.
impl<T: Send + 'static> Withheld for (Reply<T>, (Term, T)) {
    fn alias(&self) -> Option<Ref> {
        match self.0.to() {
            ReplyTo::Slot(slot) => Some(slot.alias),
            ReplyTo::Tagged(to) => to.alias(),
        }
    }

    fn encode(&self) -> Option<Vec<u8>> {
        let ReplyTo::Tagged(to) = self.0.to() else { return None };
        let Path::Routed(routed) = &to.addr.0 else { return None };
        let (bytes, splices) = routed.1.encoder?(&self.1, routed.0.core.limits()).ok()?;
        Some(etf::Rope::new(bytes, splices).take(usize::MAX).into())
    }

    fn release(self: Box<Self>) {
        self.0.force_send(self.1.1);
    }
}

/// A reply for the call that `caller` waits for at `alias`.
pub fn reply_to(node: &Node, caller: Pid, alias: Ref) -> Reply<Term> {
    Reply::tagged(node, caller, tag_for(alias))
}

impl<T> Tagged<T> {
    /// What the call is refused by. A `gen_server:call` within a node and without a timeout makes no
    /// alias, and has its bare monitor for a tag.
    fn alias(&self) -> Option<Ref> {
        match self.addr.dest() {
            Dest::Alias(alias) => Some(alias),
            _ => self.tag.as_reference().filter(|tag| tag.node() == self.pid.node()),
        }
    }

    fn conclude(&self, sent: Result<(), SendFailure>) {
        if let Err(SendFailure::Unsendable(error)) = sent {
            tracing::error!(to = %self.pid, %error, "an answer could not be sent");
            self.refuse(Refusal::BadAnswer(error.to_string()));
        }
    }

    fn refuse(&self, why: Refusal) {
        self.alias().inspect(|&alias| node_of(&self.addr).core.refuse(alias, why));
    }
}

impl<T: Send + 'static> Drop for Reply<T> {
    #[inline]
    fn drop(&mut self) {
        match self.0.take() {
            Some(ReplyTo::Slot(slot)) => encoded::on_drop(slot.alias, move || {
                slot.fail(Ending::Refused(Refusal::Unanswered));
            }),
            Some(ReplyTo::Tagged(to)) if let Some(alias) = to.alias() => {
                encoded::on_drop(alias, move || to.refuse(Refusal::Unanswered));
            }
            _ => {}
        }
    }
}

impl<T: DeserializeOwned + Send + 'static> Serialize for Reply<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (alias, tag) = match self.to() {
            ReplyTo::Slot(slot) => {
                slot.expect_encoded();
                (Some(slot.alias), tag_for(slot.alias))
            }
            ReplyTo::Tagged(to) => (to.alias(), to.tag.clone()),
        };
        alias.into_iter().for_each(encoded::note_encoded);
        etf::CallFrom(self.caller(), tag).serialize(serializer)
    }
}

impl<'de, T: Serialize + Send + 'static> Deserialize<'de> for Reply<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (pid, tag) = Deserialize::deserialize(deserializer)?;
        Ok(Self::tagged(&encoded::decoding_node()?, pid, tag))
    }
}

debug_as! {
    [M, T] Call<'_, M, T>, |it| ("Call({:?})", it.call.as_ref().map(|call| call.slot.alias));
    [T: Send + 'static] Reply<T>, |it| ("Reply({})", it.caller());
}
