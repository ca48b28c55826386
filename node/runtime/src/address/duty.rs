//! The duty to tell a caller that it will get no answer, and how it follows a `Reply` around.
//!
//! Dropping a [`Reply`](crate::Reply) fails its call. But a `Reply` that crosses nodes is copied,
//! and just one copy may have that duty at a time:
//!
//! | While the message is | The duty lies with |
//! |---|---|
//! | being encoded, or waiting for room | the original `Reply` |
//! | committed, on the wire, or in a mailbox as bytes | the envelope: a [`Duty`] |
//! | decoded | the new `Reply` |
//!
//! So a `Reply` is silent when it is [discarded](discard) after a commit, and during
//! [decoding], where serde may build and drop several on the way to one.

use std::cell::{Cell, RefCell};

use trapline_term::Ref;
use trapline_term::etf::envelope::{Item, Scanner};

use crate::Node;
use crate::node::Core;
use crate::remote::lane::current_lane;
use crate::remote::signal::{Refusal, Signal};
use crate::scheduler::slice;

scoped_tls::scoped_thread_local!(static ENCODED: RefCell<Vec<Ref>>);
scoped_tls::scoped_thread_local!(static DISCARDED: Vec<Ref>);
scoped_tls::scoped_thread_local!(static DECODING: Node);
scoped_tls::scoped_thread_local!(static HOLDING: ());

type Failing = Box<dyn FnOnce() + Send>;

thread_local! {
    static HELD: RefCell<Vec<Failing>> = const { RefCell::new(Vec::new()) };
    static ANY_HELD: Cell<bool> = const { Cell::new(false) };
}

/// Runs `encode`, and returns the aliases of the replies that it met.
#[inline]
pub(crate) fn encoding<R>(encode: impl FnOnce() -> R) -> (R, Vec<Ref>) {
    let calls = RefCell::new(Vec::new());
    (ENCODED.set(&calls, encode), calls.into_inner())
}

pub(super) fn note_encoded(alias: Ref) {
    if ENCODED.is_set() {
        ENCODED.with(|calls| calls.borrow_mut().push(alias));
    }
}

/// Drops the original of a committed message, whose `calls` are now the envelope's.
#[inline]
pub(crate) fn discard<T>(original: T, calls: Vec<Ref>) {
    DISCARDED.set(&calls, || drop(original));
}

/// Runs `decode` for `node`, which addresses and replies in the value will belong to.
#[inline]
pub(crate) fn decoding<R>(node: &Node, decode: impl FnOnce() -> R) -> R {
    DECODING.set(node, decode)
}

/// The node that an address being deserialised belongs to.
pub(crate) fn decoding_node<E: serde::de::Error>() -> Result<Node, E> {
    let node = DECODING.is_set().then(|| DECODING.with(Node::clone));
    node.or_else(|| slice::with(|slice| slice.process.node.clone())).ok_or_else(|| {
        E::custom("an address needs a node: outside a process, decode it with Node::decode")
    })
}

/// Does what a dropped `Reply` for `alias` must: `fail` now, a little later, or not at all.
pub(super) fn on_drop(alias: Ref, fail: impl FnOnce() + Send + 'static) {
    if DECODING.is_set() || DISCARDED.is_set() && DISCARDED.with(|calls| calls.contains(&alias)) {
        return;
    }
    fail_or_hold(fail);
}

/// A process that is going down fails its calls last, after its monitors have given the reason.
fn fail_or_hold(fail: impl FnOnce() + Send + 'static) {
    if HOLDING.is_set() || std::thread::panicking() && slice::is_active() {
        HELD.with_borrow_mut(|held| held.push(Box::new(fail)));
        ANY_HELD.set(true);
    } else {
        fail();
    }
}

/// Runs the end of a process, and then fails the calls that it dropped.
#[inline]
pub(crate) fn holding(finish: impl FnOnce()) {
    withholding(finish);
    release_held();
}

/// Runs `work`, and holds the calls that it drops for [`release_held`] or [`postpone`].
#[inline]
pub(crate) fn withholding<R>(work: impl FnOnce() -> R) -> R {
    HOLDING.set(&(), work)
}

/// Calls that fail when this is dropped.
pub(crate) struct Postponed(Vec<Failing>);

/// Takes the calls that are held, to keep them beyond this slice.
pub(crate) fn postpone() -> Postponed {
    Postponed(HELD.take())
}

impl Drop for Postponed {
    fn drop(&mut self) {
        self.0.drain(..).for_each(fail_or_hold);
    }
}

#[inline]
pub(crate) fn release_held() {
    if ANY_HELD.get() && !HOLDING.is_set() {
        fail_held();
    }
}

/// Fails the calls that are held, even while more will be.
#[inline]
pub(crate) fn fail_held() {
    if ANY_HELD.replace(false) {
        HELD.take().into_iter().for_each(|fail| fail());
    }
}

/// How `{'$gen_call', {Pid, Tag}, Request}` begins, as every supported release writes it.
const CALL: &[u8] = b"\x83h\x03w\x09$gen_callh\x02";
/// How `[alias | Ref]` does.
const ALIAS_TAG: &[u8] = b"l\0\0\0\x01w\x05alias";

/// The caller's monitor, if `message` is the request of a `gen_server:call`. That is its tag, or the
/// alias in its tag.
#[inline]
pub fn gen_call(message: &[u8]) -> Option<Ref> {
    let mut from = Scanner::new(message.strip_prefix(CALL)?);
    from.term().ok()?;
    let tag = from.rest();
    match Scanner::new(tag.strip_prefix(ALIAS_TAG).unwrap_or(tag)).item() {
        Ok(Item::Ref(monitor)) => Some(monitor),
        _ => None,
    }
}

/// The calls whose replies are inside an encoded message. Dropping it fails them.
pub(crate) struct Duty(Option<Box<Calls>>);

struct Calls {
    node: Node,
    /// The call that the message is the request of.
    request: Option<Ref>,
    /// Calls that someone has taken and passed on.
    forwarded: Vec<Ref>,
}

impl Duty {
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
            *self = Self::new(node, gen_call(message), Vec::new());
        }
    }

    /// The message has been decoded, and its replies have the duty now.
    #[inline]
    pub(crate) fn pass_on(mut self) {
        self.0 = None;
    }

    pub(crate) fn refuse(mut self, why: Refusal) {
        if let Some(calls) = self.0.take() {
            calls.refuse(why);
        }
    }
}

impl Drop for Duty {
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

impl Core {
    /// Fails the call that waits on `alias`, on whichever node it is.
    pub(crate) fn refuse(&self, alias: Ref, why: Refusal) {
        if alias.node() == self.name().atom() {
            self.refuse_here(alias, why);
        } else if let Ok(peer) = self.route(alias.node()) {
            peer.post(current_lane(), Signal::Refuse { alias, why });
        }
    }

    pub(crate) fn refuse_here(&self, alias: Ref, why: Refusal) {
        if let Some(call) = self.pending_call(alias) {
            return call.fail(why.into());
        }
        // The alias of a `gen_server:call` from bytecode is its monitor, whose firing ends the call.
        if let Some((caller, serial)) = self.maker_of(alias) {
            caller.fail_bytecode_call(serial, why.reason().into());
        }
    }
}
