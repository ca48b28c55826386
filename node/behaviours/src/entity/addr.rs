//! An entity's address, and a message's way to the entity.

use std::fmt;
use std::marker::PhantomData;
use std::mem::replace;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use futures_util::future::{BoxFuture, Either, select};
use tokio::sync::SetOnce;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use trapline_runtime::internal::behaviours::{Envelope, OpenCall};
use trapline_runtime::{CallError, Node, Reply, SendFailure, ServerMessage, bump_reductions};
use trapline_term::Term;

use super::Entity;
use super::coordinator::Event;
use super::delivery::{Body, Delivery, Inbound, Request, Ticket};
use super::directory::{self, Kind};
use super::shard::{self, Place, Route, SINGLETON_KEY, Shard, shard_of};
use super::wire::{Header, Wire, coordinator_on};
use crate::{AskStream, ReplyStream, StreamReply};

/// How long a message waits for its shard to have an owner, and a call with an id is tried again.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// The pause before a call with an id is tried again.
const RETRY_AFTER: Duration = Duration::from_millis(50);
const LONGEST_KEY: usize = 1024;
const LONGEST_ID: usize = 256;

/// Where to send to one entity, wherever it is and whether or not it is active.
///
/// While its shard moves or has no owner, senders wait, for at most 30 s. Each sender's messages are
/// handled in the order that it sent them.
pub struct EntityAddr<E> {
    kind: Arc<Kind>,
    key: Arc<str>,
    shard: u16,
    entity: PhantomData<fn(E)>,
}

/// What a call waits with, besides its answer.
type TakenOver = Option<Arc<SetOnce<()>>>;

impl<E: Entity> EntityAddr<E> {
    pub(super) fn new(kind: Arc<Kind>, key: &str) -> Self {
        Self { shard: shard_of(key, kind.shards.len()), kind, key: key.into(), entity: PhantomData }
    }

    /// The entity's key.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The node that this sends through.
    pub fn node(&self) -> &Node {
        &self.kind.node
    }

    /// Makes a call, for the entity's `handle_call`. If it fails, its error says whether it
    /// [may have been handled](CallError::may_have_been_handled).
    pub fn ask<T: Send + 'static>(&self, request: impl FnOnce(Reply<T>) -> E::Call) -> Ask<'_, T> {
        let (call, reply) = OpenCall::new(self.node());
        let request = request(reply);
        Ask::new(async move |limit| self.call(call, request, None, limit).await)
    }

    /// Makes a call that a durable entity applies once, however often it is made with this `id`: each
    /// repeat gets the first answer. So it is tried again by itself when a node or a connection fails.
    ///
    /// An id is any text of up to 256 bytes, and need only be unique for this key.
    pub fn ask_once<'a, T: Send + 'static>(
        &'a self,
        id: impl AsRef<str>,
        request: impl FnOnce(Reply<T>) -> E::Call + Clone + Send + 'a,
    ) -> Ask<'a, T> {
        let id = Arc::<str>::from(id.as_ref());
        Ask::new(async move |limit| {
            let (start, mut was_handled) = (Instant::now(), false);
            let error = loop {
                let (call, reply) = OpenCall::new(self.node());
                let left = limit.map(|limit: Duration| limit.saturating_sub(start.elapsed()));
                let error = match self.call(call, request.clone()(reply), Some(&id), left).await {
                    Err(error) => error,
                    answer => return answer,
                };
                was_handled |= error.may_have_been_handled();
                let longest = limit.unwrap_or(LONGEST_WAIT);
                if !self.is_worth_retrying(&error) || start.elapsed() + RETRY_AFTER >= longest {
                    break error;
                }
                sleep(RETRY_AFTER).await;
            };
            Err(match error {
                CallError::NotDelivered(SendFailure::Timeout) if was_handled => CallError::Timeout,
                error if was_handled && !error.may_have_been_handled() => {
                    CallError::Interrupted(error.to_string())
                }
                error => error,
            })
        })
    }

    /// Sends a request that needs no answer, for the entity's `handle_cast`.
    ///
    /// `Ok` means that it is in the entity's mailbox, or on a connection to its node. Only the failure of
    /// that node, of its store or of the connection can lose it then.
    pub async fn cast(&self, request: E::Cast) -> Result<(), SendFailure> {
        self.deliver::<()>(ServerMessage::cast(request), None, None).await.map(drop)
    }

    fn is_worth_retrying(&self, error: &CallError) -> bool {
        let is_passing = matches!(
            error,
            CallError::Interrupted(_)
                | CallError::ConnectionLost { .. }
                | CallError::Exited(_)
                | CallError::NotDelivered(
                    SendFailure::Unavailable(_)
                        | SendFailure::NoProcess
                        | SendFailure::Unreachable { .. }
                )
        );
        is_passing && !self.kind.trouble.lock().as_ref().is_some_and(|it| it.is_lasting)
    }

    async fn call<T: Send + 'static>(
        &self,
        call: OpenCall<T>,
        request: E::Call,
        id: Option<&Arc<str>>,
        limit: Option<Duration>,
    ) -> Result<T, CallError> {
        let mut has_left = false;
        let calling = async {
            let delivered =
                self.deliver(ServerMessage(Envelope::Call(request)), Some(&call), id).await;
            let taken_over = delivered.map_err(CallError::NotDelivered)?;
            has_left = true;
            let Some(taken_over) = taken_over else { return call.answer().await };
            match select(call.answer(), pin!(taken_over.wait())).await {
                Either::Left((answer, _)) => answer,
                Either::Right(_) => {
                    Err(CallError::Interrupted("its node has lost its lease".into()))
                }
            }
        };
        let Some(limit) = limit else { return calling.await };
        timeout(limit, calling).await.unwrap_or_else(|_| match has_left {
            true => Err(CallError::Timeout),
            false => Err(CallError::NotDelivered(SendFailure::Timeout)),
        })
    }

    fn shard(&self) -> &Shard {
        &self.kind.shards[usize::from(self.shard)]
    }

    async fn deliver<T: Send + 'static>(
        &self,
        mut request: Request<E>,
        call: Option<&OpenCall<T>>,
        id: Option<&Arc<str>>,
    ) -> Result<TakenOver, SendFailure> {
        check_length("key", &self.key, LONGEST_KEY)?;
        id.map(|id| check_length("call's id", id, LONGEST_ID)).transpose()?;
        if self.kind.is_singleton.load(Relaxed) && *self.key != *SINGLETON_KEY {
            return Err(SendFailure::NoProcess);
        }
        bump_reductions(1).await;
        let mut deadline = None;
        loop {
            let route = {
                let place = self.shard().place.lock();
                match &*place {
                    Place::Local(local) if local.admits_sender() => {
                        let ticket = Ticket::new(&self.kind, call.map(OpenCall::alias));
                        let delivery = Delivery {
                            ticket,
                            id: id.cloned(),
                            body: Body::Value(Box::new(request)),
                        };
                        let delivered =
                            shard::deliver(place, &self.key, Inbound::Delivery(delivery));
                        return delivered.map(|()| None).map_err(|refused| refused.1);
                    }
                    Place::Remote(route) => Some(Arc::clone(route)),
                    _ => None,
                }
            };
            match route {
                Some(route) => match Box::pin(self.send(&route, request, call, id)).await? {
                    None => return Ok(Some(Arc::clone(&route.taken_over))),
                    Some(unsent) => request = unsent,
                },
                None => {
                    Box::pin(
                        self.wait(*deadline.get_or_insert_with(|| Instant::now() + LONGEST_WAIT)),
                    )
                    .await?
                }
            }
        }
    }

    /// Gives the request back if the route's connection has ended.
    async fn send<T: Send + 'static>(
        &self,
        route: &Route,
        request: Request<E>,
        call: Option<&OpenCall<T>>,
        id: Option<&Arc<str>>,
    ) -> Result<Option<Request<E>>, SendFailure> {
        let (alias, id) = (call.map(OpenCall::alias), id.map(|id| id.to_string()));
        let header =
            Header(route.shard.clone(), (route.id, route.epoch), self.key.to_string(), alias, id);
        let (to, message) =
            (coordinator_on(self.node(), route.owner), Wire::Deliver(header, request));
        let sent = match call {
            Some(call) => call.send(&to, message).await,
            None => to.send(message).no_connect().await,
        };
        let Err(unsent) = sent else {
            route.sent.fetch_add(1, SeqCst);
            return Ok(None);
        };
        match (unsent.failure, unsent.message) {
            (
                SendFailure::NotConnected | SendFailure::Unreachable { .. },
                Wire::Deliver(_, request),
            ) => {
                self.shard().drop_route(|it| it.id == route.id);
                Ok(Some(request))
            }
            (failure, _) => Err(failure),
        }
    }

    /// Waits until the shard's place may have changed.
    async fn wait(&self, deadline: Instant) -> Result<(), SendFailure> {
        let changed = self.shard().changed.notified();
        let is_first = match &mut *self.shard().place.lock() {
            Place::Unknown { is_wanted } => !replace(is_wanted, true),
            Place::Local(local) if local.is_draining => false,
            _ => return Ok(()),
        };
        if is_first
            && let Err(why) =
                directory::tell(self.node(), Event::Want(Arc::clone(&self.kind), self.shard))
        {
            if let Place::Unknown { is_wanted } = &mut *self.shard().place.lock() {
                *is_wanted = false;
            }
            self.shard().changed.notify_waiters();
            return Err(SendFailure::Unavailable(why));
        }
        let trouble = || self.kind.trouble.lock().clone();
        if let Some(trouble) = trouble().filter(|it| it.is_lasting) {
            return Err(SendFailure::Unavailable(trouble.why));
        }
        timeout_at(deadline, changed).await.map_err(|_| {
            let unknown = || {
                format!("the owner of shard {} of {} can't be reached", self.shard, self.kind.name)
            };
            SendFailure::Unavailable(trouble().map_or_else(unknown, |it| it.why))
        })
    }
}

fn check_length(what: &str, text: &str, longest: usize) -> Result<(), SendFailure> {
    if text.len() <= longest {
        return Ok(());
    }
    let why = format!("an entity's {what} may have {longest} bytes, and this has {}", text.len());
    Err(SendFailure::Unsendable(serde::ser::Error::custom(why)))
}

/// A call to an entity. It has no timeout unless it is given one.
#[must_use = "a request is not sent until this is awaited"]
pub struct Ask<'a, T> {
    start: Box<dyn FnOnce(Option<Duration>) -> BoxFuture<'a, Result<T, CallError>> + Send + 'a>,
    limit: Option<Duration>,
}

impl<'a, T> Ask<'a, T> {
    fn new<F>(start: impl FnOnce(Option<Duration>) -> F + Send + 'a) -> Self
    where
        F: Future<Output = Result<T, CallError>> + Send + 'a,
    {
        Self { start: Box::new(|limit| Box::pin(start(limit))), limit: None }
    }

    /// Gives up after `duration`, which includes any wait for the entity's shard.
    pub fn timeout(self, duration: Duration) -> Self {
        Self { limit: Some(duration), ..self }
    }
}

impl<'a, T> IntoFuture for Ask<'a, T> {
    type Output = Result<T, CallError>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        (self.start)(self.limit)
    }
}

/// The handler sees only what is committed. It holds the entity for as long as it streams, so give a slow
/// consumer's [`StreamReply`] to a process of its own.
impl<E: Entity> AskStream for EntityAddr<E> {
    type Request = E::Call;

    fn ask_stream<T: Send + 'static>(
        &self,
        request: impl FnOnce(StreamReply<T>) -> E::Call,
    ) -> ReplyStream<T> {
        let ((reply, stream), addr) = (ReplyStream::pair(self.node()), self.clone());
        let request = ServerMessage(Envelope::Call(request(reply)));
        stream.after(async move {
            addr.deliver::<()>(request, None, None).await.map(drop).map_err(CallError::NotDelivered)
        })
    }
}

/// Stands for an entity of any type, for senders that have only terms.
#[derive(Debug)]
pub enum Untyped {}

impl Entity for Untyped {
    const NAME: &str = "";
    type Call = (Term, Reply<Term>);
    type Cast = Term;
}

impl Untyped {
    /// The address of an entity, if the node's tree has its type or the node has sent to one before.
    pub fn named(node: &Node, kind: &str, key: &str) -> Option<EntityAddr<Self>> {
        Some(EntityAddr::new(directory::known(node, kind)?, key))
    }
}

impl<E> Clone for EntityAddr<E> {
    fn clone(&self) -> Self {
        Self { kind: Arc::clone(&self.kind), key: Arc::clone(&self.key), ..*self }
    }
}

impl<E> fmt::Debug for EntityAddr<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "EntityAddr({}/{:?})", self.kind.name, self.key)
    }
}

impl<T> fmt::Debug for Ask<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ask").field("timeout", &self.limit).finish_non_exhaustive()
    }
}
