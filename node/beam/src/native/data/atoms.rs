//! Atoms to and from text.

use trapline_term::view::List;
use trapline_term::{Atom, TermRef};

use crate::native::{Chars, Context, Fault, Result};

/// The most characters that an atom has.
const LONGEST: usize = 255;

natives! { "erlang":
    "atom_to_binary" / 1 => pure to_utf8,
    "atom_to_binary" / 2 => plain to_binary,
    "atom_to_list" / 1 => pure to_list,
    "binary_to_atom" / 1 => pure from_utf8,
    "binary_to_atom" / 2 => pure from_binary,
    "binary_to_existing_atom" / 1 => pure existing_from_utf8,
    "binary_to_existing_atom" / 2 => pure existing_from_binary,
    "list_to_atom" / 1 => pure from_list,
    "list_to_existing_atom" / 1 => pure existing_from_list,
}

/// `None` for what is no encoding.
fn is_latin1(encoding: Atom) -> Option<bool> {
    match encoding.as_str() {
        "latin1" => Some(true),
        "unicode" | "utf8" => Some(false),
        _ => None,
    }
}

fn to_list(atom: Atom) -> Chars<Atom> {
    Chars(atom)
}

fn to_utf8(atom: Atom) -> &'static [u8] {
    atom.as_str().as_bytes()
}

fn to_binary<'h>(cx: &mut Context<'h>, atom: Atom, encoding: Atom) -> Option<TermRef<'h>> {
    if !is_latin1(encoding)? {
        return Some(cx.make(to_utf8(atom)));
    }
    let bytes = atom.as_str().chars().map(|c| u8::try_from(c).ok()).collect::<Option<Vec<_>>>()?;
    Some(cx.make(&bytes[..]))
}

/// Text that is too long for an atom stays so, but is cut short.
fn decode(bytes: &[u8], encoding: Atom) -> Option<String> {
    Some(match is_latin1(encoding)? {
        true => bytes.iter().take(LONGEST + 1).map(|&byte| char::from(byte)).collect(),
        false => str::from_utf8(bytes).ok()?.chars().take(LONGEST + 1).collect(),
    })
}

fn text_of(list: List<'_>) -> Option<String> {
    list.take(LONGEST + 1).map(|item| char::from_u32(item.as_int()?.try_into().ok()?)).collect()
}

fn make(text: Option<String>) -> Result<'static, Atom> {
    Atom::new(&text.ok_or(Fault::Badarg)?).or(Err(Fault::SYSTEM_LIMIT))
}

fn from_utf8(bytes: &[u8]) -> Result<'static, Atom> {
    from_binary(bytes, trapline_term::atom!("utf8"))
}

fn from_binary(bytes: &[u8], encoding: Atom) -> Result<'static, Atom> {
    make(decode(bytes, encoding))
}

fn from_list(list: List<'_>) -> Result<'static, Atom> {
    make(text_of(list))
}

fn existing_from_utf8(bytes: &[u8]) -> Option<Atom> {
    Atom::existing(str::from_utf8(bytes).ok()?)
}

fn existing_from_binary(bytes: &[u8], encoding: Atom) -> Option<Atom> {
    Atom::existing(&decode(bytes, encoding)?)
}

fn existing_from_list(list: List<'_>) -> Option<Atom> {
    Atom::existing(&text_of(list)?)
}
