//! Messages as bytes, and the calls whose `Reply` is inside one.
//!
//! Dropping a `Reply` fails its call. But a `Reply` that is encoded is copied, and just one copy may
//! guard the call at a time:
//!
//! | While the message is | The call is guarded by |
//! |---|---|
//! | being encoded, or waiting for room | the original `Reply` |
//! | committed, on the wire, or in a mailbox as bytes | the envelope: a [`CallGuard`] |
//! | decoded | the new `Reply` |
//!
//! So a `Reply` is silent when it is [discarded](discard) after a commit, and during
//! [decoding], where serde may build and drop several on the way to one.

use std::cell::RefCell;
use std::mem::take;

use serde::Serialize;
use trapline_term::etf::{Splices, envelope::gen_call_in};
use trapline_term::{DecodeError, EncodeError, Ref, Term, TermRef, etf};
use trapline_types::{Cause, Epoch, Refusal, is_past_limit};

use crate::mailbox::{Cell, Message};
use crate::process::{Node, Pcb, fail_or_hold};
use crate::scheduler::reductions;
use crate::scheduler::reductions::BYTES_PER_REDUCTION;

/// How to read an `M` from the external term format. A type without serde has none.
pub type Decoder<M> = fn(Vec<u8>, etf::Limits) -> Result<M, DecodeError>;

/// How to write one.
pub(crate) type Encoder<M> = fn(&M, etf::Limits) -> Result<(Vec<u8>, Splices), EncodeError>;

pub(crate) fn encoder<M: Serialize>() -> Encoder<M> {
    etf::to_spliced::<M>
}

/// An encoded message.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Payload {
    pub bytes: Vec<u8>,
    /// Its large binaries, which the sender has not copied into `bytes`. A carrier never sees any,
    /// since such a term goes in chunks.
    pub splices: Splices,
    /// The aliases of the calls whose `Reply` is inside. They are refused if the message is never
    /// decoded. They may belong to any node.
    pub calls: Vec<Ref>,
    /// Whether the message passes its receiver's bound, and has taken no credit.
    pub passes_bound: bool,
    /// Whether it asks for priority, which only an alias can grant.
    pub asks_priority: bool,
    /// Whether this node has put notes after the term, which not every peer reads.
    pub has_notes: bool,
}

impl Payload {
    /// Runs `encode`, and notes the calls whose replies it meets.
    #[inline]
    pub fn encode(
        encode: impl FnOnce() -> Result<(Vec<u8>, Splices), EncodeError>,
    ) -> Result<Self, EncodeError> {
        let calls = RefCell::new(Vec::new());
        let (bytes, splices) = ENCODED.set(&calls, encode)?;
        let payload =
            Self { bytes, splices, calls: calls.into_inner(), has_notes: true, ..Self::default() };
        reductions::spend(payload.size() / BYTES_PER_REDUCTION);
        Ok(payload)
    }

    /// The size of the whole term.
    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.bytes.len() + self.splices.len()
    }

    /// Leaves only the term, for a peer that doesn't read notes.
    #[inline]
    pub fn strip_notes(&mut self) {
        if take(&mut self.has_notes) {
            etf::strip_notes(&mut self.bytes);
        }
    }
}

/// A message from another node, or from a local sender of another type. It stays bytes until its
/// receiver reaches it.
#[derive(Debug)]
pub struct Encoded {
    pub bytes: Vec<u8>,
    pub(crate) guard: CallGuard,
    /// The connection that it came over, if only the end of that can tell its sender of a failure.
    pub(crate) epoch: Option<Epoch>,
}

impl Encoded {
    /// `request` is the call that the message is the request of.
    #[inline]
    pub fn new(node: &Node, mut payload: Payload, request: Option<Ref>) -> Self {
        if !payload.splices.is_empty() {
            payload.bytes = etf::Rope::new(payload.bytes, payload.splices).take(usize::MAX).into();
        }
        let guard = CallGuard::new(node, request, payload.calls);
        Self { bytes: payload.bytes, guard, epoch: None }
    }

    /// A term, so that it can be read as a Rust type.
    pub fn of_term(term: TermRef<'_>) -> Self {
        let mut bytes = Vec::new();
        etf::encode(term, &mut bytes);
        Self { bytes, guard: CallGuard(None), epoch: None }
    }

    /// Takes a message's bytes, or encodes its term.
    pub fn take_from(message: &mut Cell) -> Option<Self> {
        message.take().or_else(|| Some(Self::of_term(message.take::<Term>()?.as_ref())))
    }

    #[inline]
    pub fn into_message(self) -> Message {
        let size = self.bytes.len();
        Message::new(self, size)
    }

    /// Decodes the bytes. If they aren't an `M`, a caller that waits for them is told so.
    pub fn decode<M>(self, node: &Node, decoder: Option<Decoder<M>>) -> Result<M, String> {
        reductions::spend(self.bytes.len() / BYTES_PER_REDUCTION);
        let describe = |error| {
            if let Some(epoch) = self.epoch.filter(|_| is_past_limit(&error)) {
                let why = format!("a message could not be received: {error}");
                node.core.router().close(epoch, Cause::Limit(why));
            }
            error.to_string()
        };
        let decoded = match decoder {
            Some(decode) => {
                decoding(node, || decode(self.bytes, node.core.limits())).map_err(describe)
            }
            None => Err("the receiver is local only: its type does not use serde".into()),
        };
        match &decoded {
            Ok(_) => self.guard.disarm(),
            Err(why) => self.guard.refuse(Refusal::Rejected(why.clone())),
        }
        decoded
    }
}

/// Drops a committed message, and tells a caller on another node why.
pub fn turn_down(mut message: Message, why: Refusal) {
    message.take().into_iter().for_each(|encoded: Encoded| encoded.guard.refuse(why.clone()));
}

/// Drops a message that a bound has kept out, and tells its caller, which no monitor would.
pub fn overflow(node: &Node, mut message: Message) {
    if let Some(Encoded { bytes, mut guard, .. }) = message.take() {
        guard.adopt(node, &bytes);
        guard.refuse(Refusal::Full);
    } else if let Some(alias) = message.take().and_then(|it: Term| gen_call_in(it.as_ref())) {
        node.core.refuse(alias, Refusal::Full);
    }
}

/// The calls whose replies are inside an encoded message. Dropping it fails them.
#[derive(Debug)]
pub(crate) struct CallGuard(Option<Box<Calls>>);

#[derive(Debug)]
struct Calls {
    node: Node,
    /// The call that the message is the request of.
    request: Option<Ref>,
    /// Calls that someone has taken and passed on.
    forwarded: Vec<Ref>,
}

impl CallGuard {
    #[inline]
    pub(crate) fn new(node: &Node, request: Option<Ref>, forwarded: Vec<Ref>) -> Self {
        let any = request.is_some() || !forwarded.is_empty();
        Self(any.then(|| Box::new(Calls { node: node.clone(), request, forwarded })))
    }

    /// Takes on the call that `message` is the request of, if its sender has named none. Bytecode
    /// sends a `gen_server:call` as it does any other message.
    #[inline]
    pub(crate) fn adopt(&mut self, node: &Node, message: &[u8]) {
        if self.0.is_none() {
            *self = Self::new(node, etf::envelope::gen_call(message), Vec::new());
        }
    }

    /// Other replies guard the calls now: the decoded ones, or the originals.
    #[inline]
    pub(crate) fn disarm(mut self) {
        self.0 = None;
    }

    pub(crate) fn refuse(mut self, why: Refusal) {
        if let Some(calls) = self.0.take() {
            calls.refuse(why);
        }
    }
}

impl Drop for CallGuard {
    #[inline]
    fn drop(&mut self) {
        if let Some(calls) = self.0.take() {
            fail_or_hold(|| calls.refuse(Refusal::Unanswered));
        }
    }
}

impl Calls {
    /// `why` may say that nobody has seen the request, which isn't true of a forwarded one.
    fn refuse(self, why: Refusal) {
        let core = &self.node.core;
        self.request.into_iter().for_each(|alias| core.refuse(alias, why.clone()));
        self.forwarded.into_iter().for_each(|alias| core.refuse(alias, Refusal::Unanswered));
    }
}

scoped_tls::scoped_thread_local!(static ENCODED: RefCell<Vec<Ref>>);
scoped_tls::scoped_thread_local!(static DISCARDED: Vec<Ref>);
scoped_tls::scoped_thread_local!(static DECODING: Node);

pub(crate) fn note_encoded(alias: Ref) {
    ENCODED.is_set().then(|| ENCODED.with(|calls| calls.borrow_mut().push(alias)));
}

/// Drops the original of a committed message, whose `calls` are now the envelope's.
#[inline]
pub fn discard<T>(original: T, calls: Vec<Ref>) {
    DISCARDED.set(&calls, || drop(original));
}

/// Runs `decode` for `node`, which addresses and replies in the value will belong to.
pub fn decoding<R>(node: &Node, decode: impl FnOnce() -> R) -> R {
    DECODING.set(node, decode)
}

/// The node that an address being deserialised belongs to.
pub fn decoding_node<E: serde::de::Error>() -> Result<Node, E> {
    let node = DECODING.is_set().then(|| DECODING.with(Node::clone));
    node.or_else(|| Pcb::with_current(|process| process.node.clone())).ok_or_else(|| {
        E::custom("an address needs a node: outside a process, decode it with Node::decode")
    })
}

/// Does what a dropped `Reply` for `alias` must: `fail`, unless another copy guards the call.
pub(crate) fn on_drop(alias: Ref, fail: impl FnOnce() + Send + 'static) {
    let is_discarded = DISCARDED.is_set() && DISCARDED.with(|calls| calls.contains(&alias));
    if !DECODING.is_set() && !is_discarded {
        fail_or_hold(fail);
    }
}
