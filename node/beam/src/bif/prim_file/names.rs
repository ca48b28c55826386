//! File names: characters stand for their UTF-8, and a binary for its bytes.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use rustix::io::Errno;
use trapline_term::heap::{Alloc, Raw};
use trapline_term::{Term, TermRef};

use super::badarg;
use crate::vm::{FromTerm, IntoTerm};

/// No system takes a longer name or argument, and the limit bounds the work on a scheduler.
const LONGEST: usize = 128 << 10;

/// A name as an argument. Any term is one, since a bad name is an error to return.
pub(crate) struct Name(pub(crate) io::Result<PathBuf>);

/// A name as a result: a string, or a binary if it isn't UTF-8.
pub(crate) struct RawName(pub(crate) OsString);

impl<'h> FromTerm<'h> for Name {
    fn from_term(term: TermRef<'h>) -> Option<Self> {
        let bytes = match term.as_bytes() {
            Some(bytes) if bytes.len() > LONGEST => Err(Errno::NAMETOOLONG.into()),
            Some(bytes) => Ok(bytes.to_vec()),
            None => flatten_name(term).map(String::into_bytes),
        };
        Some(Self(bytes.map(|bytes| OsString::from_vec(bytes).into())))
    }
}

/// The text of an atom, or of a deep list of characters and atoms.
pub(crate) fn flatten_name(name: TermRef<'_>) -> io::Result<String> {
    let (mut text, mut waiting) = (String::new(), vec![name]);
    for _ in 0..2 * LONGEST {
        if text.len() > LONGEST {
            break;
        }
        let Some(part) = waiting.pop() else { return Ok(text) };
        if let Some(&[head, tail]) = part.as_cell() {
            waiting.push(tail);
            match u32::from_term(head).and_then(char::from_u32) {
                Some(character) => text.push(character),
                None => waiting.push(head),
            }
        } else if let Some(atom) = part.as_atom() {
            text.push_str(atom.as_str());
        } else if !part.is_nil() {
            return Err(badarg());
        }
    }
    Err(Errno::NAMETOOLONG.into())
}

impl From<RawName> for Term {
    fn from(RawName(name): RawName) -> Self {
        match name.into_string() {
            Ok(text) => Self::charlist(&text),
            Err(raw) => Self::binary(raw.into_vec()),
        }
    }
}

impl<'h> IntoTerm<'h> for RawName {
    fn into_term(self, heap: &mut Alloc<'h>) -> TermRef<'h> {
        Term::from(self).into_term(heap)
    }
}
