//! Passing a value through serde, whose data model has no place for it.
//!
//! One side leaves the value in a thread-local for the length of one serde call, and the other takes
//! it if it is there. Other formats never look, and get text or bytes instead.

use std::cell::Cell;

use bytes::Bytes;

use super::call::EncodedTerm;
use crate::{Atom, Pid, Port, Ref, Term};

// The newtype names by which `Term`, `Pid` and their like announce themselves.
pub(super) const ATOM: &str = "$trapline::Atom";
pub(super) const PID: &str = "$trapline::Pid";
pub(super) const PORT: &str = "$trapline::Port";
pub(super) const REF: &str = "$trapline::Ref";
pub(super) const TERM: &str = "$trapline::Term";
pub(super) const ENCODED_TERM: &str = "$trapline::EncodedTerm";

#[inline]
pub(super) fn is_term_type(name: &str) -> bool {
    matches!(name, ATOM | PID | PORT | REF | TERM | ENCODED_TERM)
}

pub(super) enum Handoff {
    Atom(Atom),
    Pid(Pid),
    Port(Port),
    Ref(Ref),
    Term(Term),
    Bytes(Bytes),
    EncodedTerm(Box<EncodedTerm>),
}

thread_local! {
    static HANDOFF: Cell<Option<Handoff>> = const { Cell::new(None) };
}

/// Leaves the value to be taken while `call` runs.
#[inline]
pub(super) fn offer<R>(handoff: Handoff, call: impl FnOnce() -> R) -> R {
    struct Withdraw;

    impl Drop for Withdraw {
        #[inline]
        fn drop(&mut self) {
            take();
        }
    }

    let _ = HANDOFF.try_with(|slot| slot.set(Some(handoff)));
    let _withdraw = Withdraw;
    call()
}

#[inline]
pub(super) fn take() -> Option<Handoff> {
    HANDOFF.try_with(Cell::take).ok().flatten()
}

/// The offered buffer, if it is these very bytes.
#[inline(always)]
pub(super) fn take_bytes(bytes: &[u8]) -> Option<Bytes> {
    if bytes.len() <= crate::heap::MAX_INLINE_BYTES {
        return None;
    }
    match take()? {
        Handoff::Bytes(buffer) if std::ptr::eq(&buffer[..], bytes) => Some(buffer),
        _ => None,
    }
}
