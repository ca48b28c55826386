//! Binaries, and terms in the external format.

use std::ffi::{c_int, c_uint};
use std::ptr::{self, NonNull};
use std::slice;

use bytes::Bytes;
use trapline_builtins::{iodata, term_to_binary};
use trapline_term::etf::{Decoder, Limits};

use super::at_once;
use crate::nif::abi::{AnyEnv, Array, CTerm, Out};
use crate::nif::env::Env;

/// `ERL_NIF_BIN2TERM_SAFE`.
const ONLY_EXISTING_ATOMS: c_uint = 0x2000_0000;

/// The start of an `ErlNifBinary`.
#[repr(C)]
pub(super) struct CBinary {
    /// C may lower it.
    size: usize,
    data: *mut u8,
    /// The memory from `malloc`, for as long as C owns this binary. Null if it only reads it.
    owned: *mut u8,
}

/// Bytes that C has filled, in memory from `malloc`.
struct Filled {
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: it owns its memory.
unsafe impl Send for Filled {}

impl AsRef<[u8]> for Filled {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the block has at least `len` bytes.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl Drop for Filled {
    fn drop(&mut self) {
        // SAFETY: the block is from `malloc`, and C has given it up.
        unsafe { libc::free(self.start.as_ptr().cast()) }
    }
}

impl CBinary {
    fn reading(bytes: &[u8]) -> Self {
        Self { size: bytes.len(), data: bytes.as_ptr().cast_mut(), owned: ptr::null_mut() }
    }

    /// One that C owns, which starts with as much of this one's bytes as fits. `None` if there is no
    /// memory for it, and then this one stays good.
    fn resized(&self, size: usize) -> Option<Self> {
        // SAFETY: `owned` is null or from `malloc`. If it is null, the new block is apart from the bytes.
        unsafe {
            let data = NonNull::new(libc::realloc(self.owned.cast(), size.max(1)))?.as_ptr().cast();
            if self.owned.is_null() {
                ptr::copy_nonoverlapping(self.data, data, size.min(self.size));
            }
            Some(Self { size, data, owned: data })
        }
    }

    fn take_owned(&mut self) -> Option<Filled> {
        let start = NonNull::new(std::mem::replace(&mut self.owned, ptr::null_mut()))?;
        Some(Filled { start, len: self.size })
    }

    /// The bytes, without a copy if C owned them. From then on it only reads them.
    pub(super) fn take(&mut self) -> Bytes {
        self.take_owned().map(Bytes::from_owner).unwrap_or_else(|| match self.size {
            0 => Bytes::new(),
            // SAFETY: by the contract, what it reads is still there.
            size => Bytes::copy_from_slice(unsafe { slice::from_raw_parts(self.data, size) }),
        })
    }
}

pub(super) extern "C" fn enif_is_binary(_: AnyEnv, term: CTerm) -> c_int {
    term.as_bytes().is_some().into()
}

pub(super) extern "C" fn enif_inspect_binary(_: AnyEnv, term: CTerm, out: Out<CBinary>) -> c_int {
    out.offer(term.as_bytes().map(CBinary::reading))
}

pub(super) extern "C" fn enif_inspect_iolist_as_binary(
    env: &Env<'_>,
    term: CTerm,
    out: Out<CBinary>,
) -> c_int {
    let gather = || {
        let bytes = at_once(iodata::to_binary(term)).ok()?.into_bytes();
        let binary = CBinary::reading(&bytes);
        env.keep(bytes);
        Some(binary)
    };
    out.offer(term.as_bytes().map(CBinary::reading).or_else(gather))
}

pub(super) extern "C" fn enif_alloc_binary(size: usize, out: Out<CBinary>) -> c_int {
    out.offer(CBinary::reading(&[]).resized(size))
}

pub(super) extern "C" fn enif_realloc_binary(binary: &mut CBinary, size: usize) -> c_int {
    binary.resized(size).map(|resized| *binary = resized).is_some().into()
}

pub(super) extern "C" fn enif_release_binary(binary: &mut CBinary) {
    binary.take_owned();
}

pub(super) extern "C" fn enif_make_binary(env: &Env<'_>, binary: &mut CBinary) -> CTerm {
    let bytes = binary.take();
    let term = env.heap().binary(bytes.clone());
    // C may go on reading its bytes, though a short binary has a copy of them.
    if term.as_bytes().is_some_and(|own| own.as_ptr() != binary.data) {
        env.keep(bytes);
    }
    term
}

/// C fills the bytes before any other code can see the term.
pub(super) extern "C" fn enif_make_new_binary(
    env: &Env<'_>,
    size: usize,
    out: Out<CTerm>,
) -> *mut u8 {
    let term = match [0; 64].get(..size) {
        Some(zeros) => env.heap().bytes(zeros),
        None => env.heap().binary(vec![0; size].into()),
    };
    out.set(term);
    let address = term.as_bytes().unwrap_or_default().as_ptr().addr();
    ptr::with_exposed_provenance_mut(address)
}

pub(super) extern "C" fn enif_make_sub_binary(
    env: &Env<'_>,
    term: CTerm,
    start: usize,
    len: usize,
) -> CTerm {
    match term.as_bytes().and_then(|bytes| bytes.get(start..)?.get(..len)) {
        Some(_) => env.heap().slice(term, start, 8 * len as u64),
        None => env.badarg(),
    }
}

pub(super) extern "C" fn enif_term_to_binary(_: AnyEnv, term: CTerm, out: Out<CBinary>) -> c_int {
    let bytes = at_once(term_to_binary(term)).ok();
    out.offer(bytes.and_then(|bytes| CBinary::reading(&bytes).resized(bytes.len())))
}

/// Gives the number of bytes that the term took, or 0.
pub(super) extern "C" fn enif_binary_to_term(
    env: &Env<'_>,
    bytes: Array<u8>,
    len: usize,
    out: Out<CTerm>,
    options: c_uint,
) -> usize {
    let decode = || {
        let limits = Limits { max_size: usize::MAX, ..Limits::default() };
        // SAFETY: `len` is that of the bytes.
        let mut decoder = Decoder::new(unsafe { bytes.first(len) }, limits).ok()?;
        decoder.allow_rest();
        match options {
            0 => decoder.own_atoms(),
            ONLY_EXISTING_ATOMS => decoder.refuse_new_atoms(),
            _ => return None,
        }
        let term = at_once(std::future::poll_fn(|_| decoder.step(&mut { usize::MAX }))).ok()?;
        out.set(env.make(term));
        Some(decoder.used())
    };
    decode().unwrap_or(0)
}
