//! The types of `erl_nif.h`.
//!
//! The pointer types here have no constructor, so each value has come from C under the contract.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::slice;

use trapline_term::heap::{Raw, Slot};
use trapline_term::{Pid, Term, TermRef, atoms};

use super::env::Env;

/// The version of the interface, which is that of OTP 29.
pub(super) const VERSION: (c_int, c_int) = (2, 18);

/// `ERL_NIF_TERM`. It lives as long as its environment, which the contract sees to.
pub(super) type CTerm = TermRef<'static>;

/// What a function returns in place of a term, when it has raised or rescheduled.
// SAFETY: the word is no pointer, so nothing is ever read through it. A result that holds it is dropped
// for the exception.
pub(super) const NO_TERM: CTerm = unsafe { Slot::NONE.term() };

pub(super) type Pointer = *mut c_void;

/// An environment that a function has no use for. Libraries count on that, and pass null.
pub(super) type AnyEnv = *const c_void;

pub(super) type NifFn = unsafe extern "C" fn(&Env<'_>, c_int, *const CTerm) -> CTerm;

/// `ErlNifFunc`.
#[repr(C)]
pub(super) struct Function {
    pub(super) name: Text,
    pub(super) arity: c_uint,
    pub(super) code: NifFn,
    pub(super) flags: c_uint,
}

/// `ErlNifEntry`, as far as every version since [`Entry::OLDEST`] has it.
#[repr(C)]
pub(super) struct Entry {
    pub(super) major: c_int,
    pub(super) minor: c_int,
    pub(super) module: Text,
    pub(super) function_count: c_int,
    pub(super) functions: Array<Function>,
    pub(super) load: Option<unsafe extern "C" fn(&Env<'_>, *mut Pointer, CTerm) -> c_int>,
    _reload: Pointer,
    pub(super) upgrade:
        Option<unsafe extern "C" fn(&Env<'_>, *mut Pointer, *mut Pointer, CTerm) -> c_int>,
    pub(super) unload: Option<unsafe extern "C" fn(&Env<'_>, Pointer)>,
}

impl Entry {
    /// The version of OTP 17.3, in which a [`Function`] got its flags.
    pub(super) const OLDEST: (c_int, c_int) = (2, 7);
}

/// Where a result goes, unless this is null.
#[repr(transparent)]
pub(super) struct Out<T>(*mut T);

impl<T> Out<T> {
    #[inline]
    pub(super) fn set(&self, value: T) {
        if !self.0.is_null() {
            // SAFETY: C has given room for a `T`.
            unsafe { self.0.write(value) }
        }
    }

    /// Stores the value if there is one, and gives C's boolean for that.
    #[inline]
    pub(super) fn offer(&self, value: Option<T>) -> c_int {
        value.map(|value| self.set(value)).is_some().into()
    }
}

impl Out<u8> {
    /// Writes `text` and a NUL from the byte `at` on.
    ///
    /// # Safety
    /// They must fit in the size that C has given.
    pub(super) unsafe fn set_text(&self, at: usize, text: &[u8]) {
        // SAFETY: the caller vouches for the room.
        unsafe {
            self.0.add(at).copy_from(text.as_ptr(), text.len());
            self.0.add(at + text.len()).write(0);
        }
    }
}

/// Items whose number comes in another argument. It may be null if that is 0.
#[repr(transparent)]
pub(super) struct Array<T>(*const T);

impl<T> Array<T> {
    /// # Safety
    /// `len` must be the number that C has given, and the items must outlive `'a`.
    #[inline]
    pub(super) unsafe fn first<'a>(&self, len: usize) -> &'a [T] {
        // SAFETY: the caller vouches for it.
        if len == 0 { &[] } else { unsafe { slice::from_raw_parts(self.0, len) } }
    }
}

/// Text that ends in a NUL.
#[repr(transparent)]
pub(super) struct Text(*const c_char);

impl Text {
    pub(super) fn get(&self) -> &CStr {
        // SAFETY: C has given such text, which lasts for as long as what it was given in.
        unsafe { CStr::from_ptr(self.0) }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        self.get().to_bytes()
    }

    /// The text, in Latin-1.
    pub(super) fn decode(&self) -> String {
        from_latin1(self.bytes())
    }
}

pub(super) fn from_latin1(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

/// `ErlNifPid`: a pid that fits in a word and so needs no environment, or `undefined`. C reads it as
/// a term.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct CPid(CTerm);

impl CPid {
    pub(super) const UNDEFINED: Self = Self(TermRef::atom(atoms::UNDEFINED));

    /// `None` for a pid that takes more than a word, as those of other OS processes do.
    pub(super) fn new(pid: Pid) -> Option<Self> {
        let term = Term::from(pid);
        let slot = term.as_ref().kind().is_none().then(|| Slot::from(term.as_ref()))?;
        // SAFETY: a term that fits in a word is valid for ever.
        Some(Self(unsafe { slot.term() }))
    }

    pub(super) fn get(self) -> Option<Pid> {
        self.0.as_pid()
    }
}

/// Hands a process's terms to C.
///
/// # Safety
/// They must be used only until the process's next collection.
#[inline]
pub(super) unsafe fn lend<'a>(terms: &'a [TermRef<'_>]) -> &'a [CTerm] {
    // SAFETY: only the lifetime differs, and the caller vouches for that.
    unsafe { slice::from_raw_parts(terms.as_ptr().cast(), terms.len()) }
}
