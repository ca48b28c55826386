//! Atoms and strings.

use std::borrow::Cow;
use std::ffi::{c_int, c_uint};

use trapline_term::Atom;
use trapline_term::heap::Raw;

use crate::nif::abi::{AnyEnv, Array, CTerm, NO_TERM, Out, Text, from_latin1};
use crate::nif::env::Env;
use crate::vm::Chars;

/// `ErlNifCharEncoding`.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub(super) struct Encoding(c_int);

impl Encoding {
    const LATIN1: Self = Self(1);

    fn decode(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        match self == Self::LATIN1 && !bytes.is_ascii() {
            true => Some(from_latin1(bytes).into()),
            false => str::from_utf8(bytes).ok().map(Cow::from),
        }
    }

    fn encode(self, character: char, room: &mut [u8; 4]) -> Option<&[u8]> {
        if self != Self::LATIN1 {
            return Some(character.encode_utf8(room).as_bytes());
        }
        room[0] = character.try_into().ok()?;
        Some(&room[..1])
    }

    fn name_of(self, atom: CTerm) -> Option<Cow<'static, [u8]>> {
        let name = atom.as_atom()?.as_str();
        match self == Self::LATIN1 && !name.is_ascii() {
            true => name.chars().map(|c| u8::try_from(c).ok()).collect(),
            false => Some(name.as_bytes().into()),
        }
    }

    /// Shows the bytes of each character to `take`, for as long as that wants more. `None` if the list
    /// is no string up to there, and otherwise whether it was all taken.
    fn read(self, mut list: CTerm, mut take: impl FnMut(&[u8]) -> bool) -> Option<bool> {
        while let Some(&[head, tail]) = list.as_cell() {
            let character = char::from_u32(head.as_small()?.try_into().ok()?)?;
            if !take(self.encode(character, &mut [0; 4])?) {
                return Some(false);
            }
            list = tail;
        }
        list.is_nil().then_some(true)
    }
}

pub(super) fn atom_of(name: &[u8]) -> Option<Atom> {
    Atom::new(&Encoding::LATIN1.decode(name)?).ok()
}

fn atom_or_badarg(env: Option<&Env<'_>>, name: &[u8]) -> CTerm {
    atom_of(name).map(CTerm::from).or_else(|| env.map(Env::badarg)).unwrap_or(NO_TERM)
}

fn new_atom(name: &[u8], encoding: Encoding) -> Option<CTerm> {
    Atom::new(&encoding.decode(name)?).ok().map(CTerm::from)
}

fn existing_atom(name: &[u8], encoding: Encoding) -> Option<CTerm> {
    Atom::existing(&encoding.decode(name)?).map(CTerm::from)
}

fn string(env: &Env<'_>, bytes: &[u8], encoding: Encoding) -> CTerm {
    encoding.decode(bytes).map_or_else(|| env.badarg(), |text| env.make(Chars(text)))
}

pub(super) extern "C" fn enif_is_atom(_: AnyEnv, term: CTerm) -> c_int {
    term.as_atom().is_some().into()
}

pub(super) extern "C" fn enif_make_atom(env: Option<&Env<'_>>, name: Text) -> CTerm {
    atom_or_badarg(env, name.bytes())
}

pub(super) extern "C" fn enif_make_atom_len(
    env: Option<&Env<'_>>,
    name: Array<u8>,
    len: usize,
) -> CTerm {
    // SAFETY: `len` is the name's.
    atom_or_badarg(env, unsafe { name.first(len) })
}

pub(super) extern "C" fn enif_make_new_atom(
    _: AnyEnv,
    name: Text,
    out: Out<CTerm>,
    encoding: Encoding,
) -> c_int {
    out.offer(new_atom(name.bytes(), encoding))
}

pub(super) extern "C" fn enif_make_new_atom_len(
    _: AnyEnv,
    name: Array<u8>,
    len: usize,
    out: Out<CTerm>,
    encoding: Encoding,
) -> c_int {
    // SAFETY: `len` is the name's.
    out.offer(new_atom(unsafe { name.first(len) }, encoding))
}

pub(super) extern "C" fn enif_make_existing_atom(
    _: AnyEnv,
    name: Text,
    out: Out<CTerm>,
    encoding: Encoding,
) -> c_int {
    out.offer(existing_atom(name.bytes(), encoding))
}

pub(super) extern "C" fn enif_make_existing_atom_len(
    _: AnyEnv,
    name: Array<u8>,
    len: usize,
    out: Out<CTerm>,
    encoding: Encoding,
) -> c_int {
    // SAFETY: `len` is the name's.
    out.offer(existing_atom(unsafe { name.first(len) }, encoding))
}

pub(super) extern "C" fn enif_get_atom_length(
    _: AnyEnv,
    term: CTerm,
    out: Out<c_uint>,
    encoding: Encoding,
) -> c_int {
    out.offer(encoding.name_of(term).map(|name| name.len() as c_uint))
}

pub(super) extern "C" fn enif_get_atom(
    _: AnyEnv,
    term: CTerm,
    buffer: Out<u8>,
    size: c_uint,
    encoding: Encoding,
) -> c_int {
    let Some(name) = encoding.name_of(term).filter(|name| name.len() < size as usize) else {
        return 0;
    };
    // SAFETY: the name and its NUL fit in `size`.
    unsafe { buffer.set_text(0, &name) };
    name.len() as c_int + 1
}

/// No connection has an atom cache, so every atom is in the same place.
pub(super) extern "C" fn enif_get_atom_cache_index(
    _: AnyEnv,
    term: CTerm,
    out: Out<c_uint>,
) -> c_int {
    out.offer(term.as_atom().map(|_| enif_max_atom_cache_index()))
}

pub(super) extern "C" fn enif_max_atom_cache_index() -> c_uint {
    0
}

pub(super) extern "C" fn enif_make_string(env: &Env<'_>, text: Text, encoding: Encoding) -> CTerm {
    string(env, text.bytes(), encoding)
}

pub(super) extern "C" fn enif_make_string_len(
    env: &Env<'_>,
    text: Array<u8>,
    len: usize,
    encoding: Encoding,
) -> CTerm {
    // SAFETY: `len` is the text's.
    string(env, unsafe { text.first(len) }, encoding)
}

pub(super) extern "C" fn enif_get_string_length(
    _: AnyEnv,
    list: CTerm,
    out: Out<c_uint>,
    encoding: Encoding,
) -> c_int {
    let mut len = 0;
    let is_string = encoding.read(list, |bytes| {
        len += bytes.len();
        true
    });
    out.offer(is_string.and_then(|_| len.try_into().ok()))
}

/// Gives the bytes that it has written with their NUL, negated if the string didn't fit.
pub(super) extern "C" fn enif_get_string(
    _: AnyEnv,
    list: CTerm,
    buffer: Out<u8>,
    size: c_uint,
    encoding: Encoding,
) -> c_int {
    if size == 0 {
        return 0;
    }
    buffer.set(0);
    let mut len = 0;
    let is_whole = encoding.read(list, |bytes| {
        let fits = len + bytes.len() < size as usize;
        if fits {
            // SAFETY: the character and a NUL fit in `size`.
            unsafe { buffer.set_text(len, bytes) };
            len += bytes.len();
        }
        fits
    });
    is_whole.map_or(0, |is_whole| (len as c_int + 1) * if is_whole { 1 } else { -1 })
}
