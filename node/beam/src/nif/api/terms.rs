//! What applies to any term, and the kinds that C can only tell apart.

use std::ffi::{c_char, c_int};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use trapline_runtime::internal::beam::reference_by;
use trapline_term::heap::Raw;
use trapline_term::{Pid, Ref, View, atoms};

use super::at_once;
use crate::bif::shared::{short_phash2, unique_integer};
use crate::nif::abi::{AnyEnv, CTerm};
use crate::nif::env::{Env, node_of};

const INTERNAL_HASH: c_int = 1;
const PHASH2: c_int = 2;

/// `ErlNifTermType`.
#[repr(C)]
pub(super) enum TermType {
    /// A native record, which the interface has no name for.
    Other = -1,
    Atom = 1,
    Bitstring,
    Float,
    Fun,
    Integer,
    List,
    Map,
    Pid,
    Port,
    Reference,
    Tuple,
}

pub(super) extern "C" fn enif_term_type(_: AnyEnv, term: CTerm) -> TermType {
    match term.view() {
        View::Atom(_) => TermType::Atom,
        View::Binary(_) | View::Bitstring(_) => TermType::Bitstring,
        View::Float(_) => TermType::Float,
        View::Fun(_) | View::Export(_) => TermType::Fun,
        View::Int(_) | View::BigInt(_) => TermType::Integer,
        View::List(_) => TermType::List,
        View::Map(_) => TermType::Map,
        View::Pid(_) => TermType::Pid,
        View::Port(_) => TermType::Port,
        View::Ref(_) => TermType::Reference,
        View::Tuple(_) => TermType::Tuple,
        _ => TermType::Other,
    }
}

pub(super) extern "C" fn enif_is_fun(env: AnyEnv, term: CTerm) -> c_int {
    matches!(enif_term_type(env, term), TermType::Fun).into()
}

pub(super) extern "C" fn enif_is_ref(_: AnyEnv, term: CTerm) -> c_int {
    term.as_reference().is_some().into()
}

pub(super) extern "C" fn enif_is_identical(one: CTerm, other: CTerm) -> c_int {
    (one == other).into()
}

pub(super) extern "C" fn enif_compare(one: CTerm, other: CTerm) -> c_int {
    one.compare(other) as c_int
}

pub(super) extern "C" fn enif_hash(kind: c_int, term: CTerm, salt: u64) -> u64 {
    match kind {
        INTERNAL_HASH => {
            let mut hasher = DefaultHasher::new();
            (salt as u32, term).hash(&mut hasher);
            hasher.finish() >> 32
        }
        PHASH2 => at_once(short_phash2(term)),
        _ => 0,
    }
}

/// The bytes that a copy takes on a heap.
pub(super) extern "C" fn enif_term_size(term: CTerm) -> usize {
    let (mut words, mut pending) = (0, vec![term]);
    while let Some((own, parts)) = pending.pop().map(Raw::layout) {
        words += own;
        pending.extend(parts.iter().rev());
    }
    words * size_of::<CTerm>()
}

pub(super) extern "C" fn enif_make_ref(env: &Env<'_>) -> CTerm {
    env.make(new_reference(Some(env)))
}

/// A library's thread may go on when every node has stopped.
pub(in crate::nif) fn new_reference(env: Option<&Env<'_>>) -> Ref {
    static WITHOUT_NODE: AtomicU64 = AtomicU64::new(0);
    let nobody = Pid::new(atoms::NONODE_NOHOST, 0, 0);
    let spare = || reference_by(nobody, WITHOUT_NODE.fetch_add(1, Relaxed));
    match env.and_then(|env| env.process) {
        Some(process) => process.reference(process.next_serial()),
        None => node_of(None).map_or_else(spare, |node| node.make_ref()),
    }
}

/// Each is both positive and monotonic, whichever is asked for.
pub(super) extern "C" fn enif_make_unique_integer(env: &Env<'_>, _properties: c_int) -> CTerm {
    env.make(unique_integer())
}

/// The text for `%T`, from `malloc`. A `limit` that isn't negative cuts it short.
pub(super) extern "C" fn trapline_term_text(term: CTerm, limit: c_int) -> *mut c_char {
    let text = match u16::try_from(limit) {
        Ok(limit) => format!("{term:.*}", limit.into()),
        Err(_) => term.to_string(),
    };
    // SAFETY: no more than the text's bytes are read.
    unsafe { libc::strndup(text.as_ptr().cast(), text.len()) }
}
