//! What an entity's mailbox holds.

use std::any::Any;
use std::sync::Arc;

use serde::de::{DeserializeOwned, IgnoredAny};
use trapline_runtime::internal::behaviours::{
    self as runtime, Cell, Decoder, Encoded, Envelope, Payload, Pcb, Read, Refusal, core, discard,
};
use trapline_runtime::{Never, Node, ServerMessage};
use trapline_term::{Ref, etf};

use super::Entity;
use super::directory::Kind;
use super::wire::Wire;

/// A call or a cast, which has the shape that `gen_server` gives it.
pub(super) type Request<E> = ServerMessage<<E as Entity>::Call, <E as Entity>::Cast, Never>;

pub(super) enum Inbound {
    Delivery(Delivery),
    /// A reminder may be due.
    Remind,
    /// Stop, unless something has come since.
    Idle,
    /// Stop. What has come since is for the next activation.
    Stop,
    /// More messages wait in the backlog.
    Refill,
}

impl Inbound {
    pub(super) fn cast<E: Entity>(cast: E::Cast) -> Self {
        let body = Body::Value(Box::new(Request::<E>::cast(cast)));
        Self::Delivery(Delivery { ticket: Ticket::NONE, id: None, body })
    }

    pub(super) fn is_call(&self) -> bool {
        matches!(self, Self::Delivery(delivery) if delivery.ticket.alias().is_some())
    }

    /// The cast that this is, if it was sent on this node.
    pub(super) fn as_cast<E: Entity>(&self) -> Option<&E::Cast> {
        let Self::Delivery(Delivery { body: Body::Value(value), .. }) = self else { return None };
        match &(&**value as &dyn Any).downcast_ref::<Request<E>>()?.0 {
            Envelope::Cast(cast) => Some(cast),
            _ => None,
        }
    }
}

pub(super) struct Delivery {
    /// It comes first, so that a dropped call hears its reason before that of the `Reply`.
    pub(super) ticket: Ticket,
    pub(super) id: Option<Arc<str>>,
    pub(super) body: Body,
}

pub(super) enum Body {
    /// From this node.
    Value(Box<dyn Value>),
    /// A [`Wire::Deliver`].
    Bytes(Encoded),
}

/// Tells a caller why its request is dropped, or its entity is while it handles the request.
pub(super) struct Ticket {
    call: Option<(Ref, Arc<Kind>)>,
    pub(super) is_begun: bool,
}

impl Ticket {
    pub(super) const NONE: Self = Self { call: None, is_begun: false };

    pub(super) fn new(kind: &Arc<Kind>, alias: Option<Ref>) -> Self {
        Self { call: alias.map(|alias| (alias, Arc::clone(kind))), is_begun: false }
    }

    pub(super) fn alias(&self) -> Option<Ref> {
        self.call.as_ref().map(|(alias, _)| *alias)
    }

    /// The call is its `Reply`'s to answer from now on.
    pub(super) fn void(&mut self) {
        self.call = None;
    }

    pub(super) fn refuse(&mut self, why: Refusal) {
        self.call
            .take()
            .into_iter()
            .for_each(|(alias, kind)| core(&kind.node).refuse(alias, why.clone()));
    }
}

impl Drop for Ticket {
    #[inline]
    fn drop(&mut self) {
        if let Some((_, kind)) = &self.call {
            let refusal = if self.is_begun { Refusal::Interrupted } else { Refusal::Unavailable };
            self.refuse(refusal(kind.why()));
        }
    }
}

/// A [`Request`] of any type.
pub(super) trait Value: Any + Send {
    fn encode(self: Box<Self>, node: &Node, call: Option<Ref>) -> Result<Encoded, String>;
}

impl<M: serde::Serialize + Send + 'static> Value for M {
    fn encode(self: Box<Self>, node: &Node, call: Option<Ref>) -> Result<Encoded, String> {
        let encoded = Payload::encode(|| etf::to_spliced(&self, core(node).limits()));
        let mut payload = encoded.map_err(|error| error.to_string())?;
        discard(self, payload.calls.clone());
        payload.calls.retain(|alias| Some(*alias) != call);
        Ok(Encoded::new(node, payload, call))
    }
}

impl Body {
    /// Makes it the entity's own type. With `through_bytes`, the `Reply` of a call can encode its answer.
    pub(super) fn open<E: Entity>(
        self,
        node: &Node,
        call: Option<Ref>,
        through_bytes: bool,
    ) -> Result<Envelope<E::Call, E::Cast, Never>, String> {
        let request: Request<E> = match self {
            Self::Value(value) if !through_bytes && (&*value as &dyn Any).is::<Request<E>>() => {
                *(value as Box<dyn Any>).downcast().expect("its type was just checked")
            }
            Self::Value(value) => value.encode(node, call)?.decode(node, Some(etf::from_vec))?,
            Self::Bytes(bytes) => match bytes.decode(node, Some(etf::from_vec))? {
                Wire::Deliver(_, request) => request,
                _ => return Err("it is no message for an entity".into()),
            },
        };
        Ok(request.0)
    }
}

/// Reads a message from another coordinator, but for the part that is an entity's to decode.
pub(super) fn peek(node: &Node, bytes: &Encoded) -> Option<Wire<IgnoredAny>> {
    etf::from_slice(&bytes.bytes, core(node).limits()).ok()
}

/// The loop's reader. What was sent to the entity's process, and not to its key, is a cast.
pub(super) fn read_all<E: Entity>(
    cell: &mut Cell,
    entity: &Pcb,
    _: Option<Decoder<Inbound>>,
) -> Read<Inbound> {
    match cell.take().map_or_else(|| read_own(cell, entity, None), Read::Value) {
        Read::Value(cast) => Read::Value(Inbound::cast::<E>(cast)),
        Read::Became(message) => Read::Became(message),
        _ => Read::Unreadable,
    }
}

/// The handlers' reader, which leaves the loop's messages alone.
pub(super) fn read_own<K: DeserializeOwned + Send + 'static>(
    cell: &mut Cell,
    entity: &Pcb,
    _: Option<Decoder<K>>,
) -> Read<K> {
    match cell.get::<Inbound>() {
        Some(_) => Read::Foreign,
        None => runtime::read(cell, entity, Some(etf::from_vec)),
    }
}
