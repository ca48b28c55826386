//! File names: characters stand for their UTF-8, and a binary for its bytes.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use rustix::io::Errno;
use trapline_term::heap::{Alloc, Raw};
use trapline_term::{Atom, Term, TermRef, atom};

use super::badarg;
use crate::native::{Chars, FromTerm, IntoTerm};

/// No system takes a longer one, and the limit bounds the work on a scheduler.
const LONGEST: usize = 64 << 10;

natives! { "file":
    "native_name_encoding" / 0 => pure encoding,
}

fn encoding() -> Atom {
    atom!("utf8")
}

/// A name as an argument. Any term is one, since a bad name is an error to return.
pub(super) struct Name(pub(super) io::Result<PathBuf>);

/// A name as a result: a string, or a binary if it isn't UTF-8.
pub(super) struct Named(pub(super) OsString);

impl<'h> FromTerm<'h> for Name {
    fn from_term(term: TermRef<'h>) -> Option<Self> {
        let bytes = match term.as_bytes() {
            Some(bytes) if bytes.len() > LONGEST => Err(Errno::NAMETOOLONG.into()),
            Some(bytes) => Ok(bytes.to_vec()),
            None => flatten(term),
        };
        Some(Self(bytes.map(|bytes| OsString::from_vec(bytes).into())))
    }
}

/// A deep list of characters and atoms.
fn flatten(name: TermRef<'_>) -> io::Result<Vec<u8>> {
    let (mut text, mut waiting) = (String::new(), vec![name]);
    for _ in 0..2 * LONGEST {
        if text.len() > LONGEST {
            break;
        }
        let Some(part) = waiting.pop() else { return Ok(text.into_bytes()) };
        if let Some(&[head, tail]) = part.as_cell() {
            waiting.extend([tail, head]);
        } else if let Some(atom) = part.as_atom() {
            text.push_str(atom.as_str());
        } else if !part.is_nil() {
            text.push(u32::from_term(part).and_then(char::from_u32).ok_or_else(badarg)?);
        }
    }
    Err(Errno::NAMETOOLONG.into())
}

impl<'h> IntoTerm<'h> for Named {
    fn into_term(self, heap: &mut Alloc<'h>) -> TermRef<'h> {
        match self.0.into_string() {
            Ok(text) => Chars(text).into_term(heap),
            Err(raw) => Term::binary(raw.into_vec()).into_term(heap),
        }
    }
}
