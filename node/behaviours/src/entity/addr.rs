//! An entity's address, and a message's way to the entity.

use std::fmt;
use std::marker::PhantomData;
use std::mem::replace;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use tokio::sync::SetOnce;
use tokio::time::{Instant, timeout_at};
use trapline_runtime::internal::behaviours::{Envelope, OpenCall};
use trapline_runtime::{CallError, Node, Reply, SendFailure, ServerMessage, bump_reductions};
use trapline_term::{Ref, Term};

use super::Entity;
use super::coordinator::Event;
use super::delivery::{Body, Delivery, Inbound, Request, Ticket};
use super::directory::{self, Kind};
use super::shard::{self, Gate, Place, Route, SINGLETON_KEY, Shard, shard_of};
use super::wire::{Header, Wire, coordinator_on};
use crate::{AskStream, ReplyStream, StreamReply};

/// How long a message waits for its shard to have an owner, and a call with an id is tried again.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(30);
const LONGEST_KEY: usize = 1024;
const LONGEST_ID: usize = 256;

/// Where to send to one entity, wherever it is and whether or not it is active.
///
/// While its shard moves or has no owner, senders wait, for at most 30 s. Each sender's messages are
/// handled in the order that it sent them.
pub struct EntityAddr<E> {
    pub(super) kind: Arc<Kind>,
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

    /// Sends a request that needs no answer, for the entity's `handle_cast`.
    ///
    /// `Ok` means that it is in the entity's mailbox, or on a connection to its node. Only the failure of
    /// that node, of its store or of the connection can lose it then.
    pub async fn cast(&self, request: E::Cast) -> Result<(), SendFailure> {
        self.deliver::<()>(ServerMessage::cast(request), None, None).await.map(drop)
    }

    fn shard(&self) -> &Shard {
        &self.kind.shards[usize::from(self.shard)]
    }

    /// Delivers a request if its shard is here and open, and otherwise gives it back.
    #[inline]
    pub(super) fn deliver_here(
        &self,
        request: Request<E>,
        call: Option<Ref>,
        id: Option<&Arc<str>>,
    ) -> Result<Option<Request<E>>, SendFailure> {
        check_length("key", &self.key, LONGEST_KEY)?;
        id.map(|id| check_length("call's id", id, LONGEST_ID)).transpose()?;
        if self.kind.is_singleton.load(Relaxed) && *self.key != *SINGLETON_KEY {
            return Err(SendFailure::NoProcess);
        }
        let place = self.shard().place.lock();
        if !matches!(&*place, Place::Local(local) if local.admits_sender()) {
            return Ok(Some(request));
        }
        let (ticket, body) = (Ticket::new(&self.kind, call), Body::Value(Box::new(request)));
        let delivery = Inbound::Delivery(Delivery { ticket, id: id.cloned(), body });
        shard::deliver(place, &self.key, delivery).map(|()| None).map_err(|refused| refused.1)
    }

    pub(super) async fn deliver<T: Send + 'static>(
        &self,
        request: Request<E>,
        call: Option<&OpenCall<T>>,
        id: Option<&Arc<str>>,
    ) -> Result<TakenOver, SendFailure> {
        bump_reductions(1).await;
        let (mut unsent, mut deadline) = (request, None);
        while let Some(request) = self.deliver_here(unsent, call.map(OpenCall::alias), id)? {
            let route = match &*self.shard().place.lock() {
                Place::Remote(route) => Some(Arc::clone(route)),
                _ => None,
            };
            unsent = match route {
                Some(route) => match Box::pin(self.send(&route, request, call, id)).await? {
                    Some(request) => request,
                    None => return Ok(Some(Arc::clone(&route.taken_over))),
                },
                None => {
                    let deadline = deadline.get_or_insert_with(|| Instant::now() + LONGEST_WAIT);
                    Box::pin(self.wait(*deadline)).await?;
                    request
                }
            };
        }
        Ok(None)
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
            Place::Local(local) if local.gate != Gate::Open => false,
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

/// Waits until a shard is taken from the owner that a request has gone to.
pub(super) async fn interruption(taken_over: &SetOnce<()>) -> CallError {
    taken_over.wait().await;
    CallError::Interrupted("its node has lost its lease".into())
}

#[inline]
fn check_length(what: &str, text: &str, longest: usize) -> Result<(), SendFailure> {
    if text.len() <= longest {
        return Ok(());
    }
    let why = format!("an entity's {what} may have {longest} bytes, and this has {}", text.len());
    Err(SendFailure::Unsendable(serde::ser::Error::custom(why)))
}

/// The handler starts from what is committed, and the stream ends well only once its own changes are. It
/// holds the entity for as long as it streams, so give a slow consumer's [`StreamReply`] to a process of its own.
impl<E: Entity> AskStream for EntityAddr<E> {
    type Request = E::Call;

    fn ask_stream<T: Send + 'static>(
        &self,
        request: impl FnOnce(StreamReply<T>) -> E::Call,
    ) -> ReplyStream<T> {
        let ((reply, stream), addr) = (ReplyStream::pair(self.node()), self.clone());
        let request = ServerMessage(Envelope::Call(request(reply)));
        stream.after(async move {
            let delivered = addr.deliver::<()>(request, None, None).await;
            match delivered.map_err(CallError::NotDelivered)? {
                Some(taken_over) => Err(interruption(&taken_over).await),
                None => Ok(()),
            }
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
