//! The three forms of a message, and how each becomes the receiver's type.
//!
//! - A moved Rust value is the receiver's type already.
//! - [`Encoded`] bytes come from another node, or from a sender with another type.
//! - An [`Event`] is a monitor's or a link's news, with the function that the receiver gave for it.
//!
//! The last two run the receiver's code, so they wait until the receiver reaches them. The work is
//! then on its reductions, and a panic is its own.

use std::any::{Any, TypeId};
use std::num::NonZeroU64;

use serde::Serialize;
use trapline_term::{AtomError, DecodeError, EncodeError, Ref, Term, TermRef, etf};

use super::list::Message;
use crate::Node;
use crate::address::duty::{self, Duty};
use crate::process::Pcb;
use crate::remote::Peer;
use crate::remote::signal::{Payload, Refusal};
use crate::scheduler::reductions::{self, BYTES_PER_REDUCTION};

/// How to read an `M` from the external term format. A type without serde has none.
pub type Decoder<M> = fn(Vec<u8>, etf::Limits) -> Result<M, DecodeError>;
/// How to write one.
pub(crate) type Encoder<M> = fn(&M, etf::Limits) -> Result<(Vec<u8>, etf::Splices), EncodeError>;

pub(crate) fn encoder<M: Serialize>() -> Encoder<M> {
    etf::to_spliced::<M>
}

#[inline]
pub(crate) fn moved<M: Send + 'static>(value: M) -> Message {
    let fragment = fragment_size(&value).unwrap_or(0);
    Message::new(value, fragment)
}

#[inline]
fn fragment_size<M: 'static>(value: &M) -> Option<usize> {
    (value as &dyn Any).downcast_ref().map(Term::memory)
}

pub(crate) struct Encoded {
    bytes: Vec<u8>,
    duty: Duty,
    /// The epoch that it came over, if only the end of that can tell its sender of a failure.
    epoch: Option<NonZeroU64>,
}

impl Encoded {
    /// `call` is the call that this is the request of.
    pub(crate) fn new(node: &Node, mut payload: Payload, call: Option<Ref>) -> Self {
        if !payload.splices.is_empty() {
            payload.bytes = etf::Rope::new(payload.bytes, payload.splices).take(usize::MAX).into();
        }
        Self { bytes: payload.bytes, duty: Duty::new(node, call, payload.calls), epoch: None }
    }

    /// A message that has come from `peer`.
    #[inline]
    pub(crate) fn from_peer(peer: &Peer, payload: Payload, call: Option<Ref>) -> Self {
        let epoch = call.is_none().then(|| NonZeroU64::MIN.saturating_add(peer.epoch()));
        Self { epoch, ..Self::new(peer.node(), payload, call) }
    }

    /// Marks the answer to a call, which fails if the answer can't be decoded.
    pub(crate) fn into_answer(self) -> Self {
        Self { epoch: None, ..self }
    }

    pub(crate) fn of_term(node: &Node, term: TermRef<'_>) -> Self {
        let mut bytes = Vec::new();
        etf::encode(term, &mut bytes);
        Self::new(node, Payload { bytes, ..Payload::default() }, None)
    }

    pub(crate) fn into_message(self) -> Message {
        let size = self.bytes.len();
        Message::new(self, size)
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Drops a copy that was never committed, and whose original still has its replies.
    pub(crate) fn cancel(self) {
        self.duty.pass_on();
    }

    pub(crate) fn refuse(self, why: Refusal) {
        self.duty.refuse(why);
    }

    /// Decodes the bytes. If they aren't an `M`, a caller that waits for them is told so.
    pub(crate) fn decode<M>(self, node: &Node, decoder: Option<Decoder<M>>) -> Result<M, String> {
        reductions::spend(self.bytes.len() / BYTES_PER_REDUCTION);
        let decoded = match decoder {
            Some(decode) => duty::decoding(node, || decode(self.bytes, node.core.limits()))
                .map_err(|error| {
                    if let Some(epoch) = self.epoch.filter(|_| is_past_limit(&error)) {
                        node.core.end_for_limit(epoch.get() - 1, &error);
                    }
                    error.to_string()
                }),
            None => Err("the receiver is local only: its type does not use serde".into()),
        };
        match &decoded {
            Ok(_) => self.duty.pass_on(),
            Err(why) => self.duty.refuse(Refusal::Rejected(why.clone())),
        }
        decoded
    }
}

/// Whether the bytes may well be a term, which this node's settings keep it from decoding.
pub(crate) fn is_past_limit(error: &DecodeError) -> bool {
    matches!(
        error,
        DecodeError::TooLarge { .. }
            | DecodeError::TooLargeDecoded { .. }
            | DecodeError::TooDeep { .. }
            | DecodeError::Atom(AtomError::TableFull { .. } | AtomError::QuotaSpent { .. })
    )
}

struct Event(Box<dyn FnOnce() -> Message + Send>);

/// A message that `make` will make when the receiver reaches it.
pub(crate) fn event(make: impl FnOnce() -> Message + Send + 'static) -> Message {
    let size = size_of_val(&make);
    Message::new(Event(Box::new(make)), size)
}

/// Makes the message that `message` stands for, if it is an event.
pub(crate) fn make_event(message: &mut Message) -> Option<Message> {
    message.take().map(|Event(make)| make())
}

/// What marks a message as coming from the monitor `id`.
pub(crate) fn monitor_stamp(id: u64) -> u32 {
    (id % u64::from(u32::MAX)) as u32 + 1
}

/// Turns a message of another form into an `M`. One that can't be is counted, logged and dropped.
pub(crate) fn convert<M: Send + 'static>(
    message: &mut Message,
    receiver: &Pcb,
    decoder: Option<Decoder<M>>,
) -> Option<M> {
    let mut made = make_event(message);
    if let Some(value) = made.as_mut().and_then(Message::take) {
        return Some(value);
    }
    let Some(mut encoded) = to_encoded(made.as_mut().unwrap_or(&mut *message), receiver) else {
        let why = "it is of another Rust type, which can't be encoded";
        receiver.core().drop_corrupt(receiver.pid(), std::any::type_name::<M>(), why);
        return None;
    };
    // Any request is a `Term`, so bytecode need not pay for the look.
    if TypeId::of::<M>() != TypeId::of::<Term>() {
        encoded.duty.adopt(&receiver.node, &encoded.bytes);
    }
    let value = encoded
        .decode(&receiver.node, decoder)
        .inspect_err(|why| {
            receiver.core().drop_corrupt(receiver.pid(), std::any::type_name::<M>(), why);
        })
        .ok()?;
    if let Some(size) = fragment_size(&value) {
        let stamp = message.stamp();
        stamp.size = stamp.size.max(u32::try_from(size).unwrap_or(u32::MAX));
    }
    Some(value)
}

/// A mailbox holds values of another type than its reader's once bytecode has called Rust in it.
#[inline]
fn to_encoded(message: &mut Message, receiver: &Pcb) -> Option<Encoded> {
    (message.take::<Encoded>())
        .or_else(|| Some(Encoded::of_term(&receiver.node, message.take::<Term>()?.as_ref())))
        .or_else(|| receiver.translate(message))
}
