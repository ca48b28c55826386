//! Atoms to and from text.

use std::borrow::Cow;

use trapline_term::{Atom, TermRef, View, atom};

use crate::vm::{Chars, Context, Fault, Result};

/// The most characters that an atom has.
const LONGEST: usize = 255;

bifs! { "erlang":
    "atom_to_binary" / 1 => pure to_utf8,
    "atom_to_binary" / 2 => plain to_binary,
    "atom_to_list" / 1 => pure to_list,
    "binary_to_atom" / 1 => pure from_binary(.., atom!("utf8")),
    "binary_to_atom" / 2 => pure from_binary,
    "binary_to_existing_atom" / 1 => pure existing_from_binary(.., atom!("utf8")),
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

/// As in OTP, text that is too long is refused for that, whatever is wrong with its end.
fn decode(bytes: &[u8], encoding: Atom) -> Result<'static, Cow<'_, str>> {
    let is_latin1 = is_latin1(encoding).ok_or(Fault::Badarg)?;
    if bytes.len() > if is_latin1 { LONGEST } else { LONGEST * char::MAX.len_utf8() } {
        return Err(Fault::SYSTEM_LIMIT);
    }
    if is_latin1 {
        return Ok(bytes.iter().copied().map(char::from).collect());
    }
    let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    match valid.len() == bytes.len() {
        true => Ok(valid.into()),
        false if valid.chars().count() >= LONGEST => Err(Fault::SYSTEM_LIMIT),
        false => Err(Fault::Badarg),
    }
}

/// Like [`decode`], this refuses text that is too long before it looks at the end.
fn text_of(list: TermRef<'_>) -> Result<'static, String> {
    let View::List(mut items) = list.view() else { return Err(Fault::Badarg) };
    let character = |item: TermRef<'_>| char::from_u32(item.as_int()?.try_into().ok()?);
    let text = items.by_ref().take(LONGEST).map(character).collect::<Option<_>>();
    match (text, items.next()) {
        (Some(_), Some(_)) => Err(Fault::SYSTEM_LIMIT),
        (text, _) => text.filter(|_| items.rest().is_nil()).ok_or(Fault::Badarg),
    }
}

fn make(text: &str) -> Result<'static, Atom> {
    Atom::new(text).or(Err(Fault::SYSTEM_LIMIT))
}

fn from_binary(bytes: &[u8], encoding: Atom) -> Result<'static, Atom> {
    make(&decode(bytes, encoding)?)
}

fn from_list(list: TermRef<'_>) -> Result<'static, Atom> {
    make(&text_of(list)?)
}

fn existing_from_binary(bytes: &[u8], encoding: Atom) -> Option<Atom> {
    Atom::existing(&decode(bytes, encoding).ok()?)
}

fn existing_from_list(list: TermRef<'_>) -> Option<Atom> {
    Atom::existing(&text_of(list).ok()?)
}
