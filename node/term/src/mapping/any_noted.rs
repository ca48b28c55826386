//! Showing a Rust value, to a visitor that doesn't say what it expects, just as it was written.
//!
//! The [notes](crate::etf::notes) say all that the term doesn't, so this needs no second try.

use std::borrow::Cow;

use serde::de::Visitor;

use super::access::{Elements, Entries};
use super::any::{Tagged, opaque};
use super::de::{Deserializer, Result};
use super::depth::Layer;
use super::name;
use crate::etf::notes::{Note, NoteKind, Notes};
use crate::etf::read::{DISCARD, Reader, Token};

/// What is shown instead of a term, or else the visitor, for a term that is shown as it is.
pub(super) enum Shown<'de, V: Visitor<'de>> {
    As(Result<V::Value>),
    Plainly(V),
}

fn find(notes: &[Note], kind: NoteKind) -> Option<&[u8]> {
    notes.iter().find(|note| note.kind == kind).map(|note| &note.data[..])
}

/// The form for people of the value that has these notes.
pub(super) fn text(notes: &[Note]) -> Option<String> {
    find(notes, NoteKind::Text).map(|text| String::from_utf8_lossy(text).into_owned())
}

/// The variant that an atom with these notes is, if it is one.
fn variant<'de>(atom: Cow<'de, str>, notes: &[Note]) -> Option<Cow<'de, str>> {
    match notes
        .iter()
        .find(|note| !matches!(note.kind, NoteKind::Value | NoteKind::Text | NoteKind::Fields))
    {
        Some(Note { kind: NoteKind::Verbatim, .. }) => Some(atom),
        Some(Note { kind: NoteKind::Variant, data, .. }) => {
            Some(String::from_utf8_lossy(data).into_owned().into())
        }
        None if !name::is_reserved(atom.as_bytes()) => Some(name::camel_case(&atom).into()),
        _ => None,
    }
}

/// Whether the sender wrote the next term as a `Term`, or as a tuple that starts with an `Atom`. It
/// then stands for whatever the receiver makes of it, as one from Erlang does.
pub(super) fn is_bare_term(notes: &Notes, mut reader: Reader<'_>) -> bool {
    notes.is_in_term(reader.offset())
        || matches!(reader.token(DISCARD), Ok(Token::Tuple(1..)))
            && notes.is_in_term(reader.offset())
}

impl<'de> Deserializer<'de, '_> {
    /// Shows the term at `start`, whose first token has been read.
    pub(super) fn show_noted<V: Visitor<'de>>(
        &mut self,
        all: &Notes,
        start: Reader<'de>,
        token: &Token<'de>,
        visitor: V,
    ) -> Shown<'de, V> {
        let (offset, is_key) = (start.offset(), self.any.position.key_at == start.offset());
        let notes = all.at(offset);
        let mut wrappers =
            notes.iter().filter(|note| matches!(note.kind, NoteKind::Some | NoteKind::Ok));
        Shown::As(match token {
            _ if let Some(wrapper) = wrappers.nth(self.any.position.unwrapped(offset)) => {
                self.reader = start;
                self.any.position.unwrap(offset);
                self.inside(Layer::Wrapper, |de| match wrapper.kind {
                    NoteKind::Ok => visitor.visit_map(Tagged::new(de, "Ok".into(), 1)),
                    _ => visitor.visit_some(de),
                })
            }
            _ if let Some(text) = text(notes)
                && self.any.position.asked_at.get() != offset =>
            {
                self.reader.skip(token.parts()).and_then(|()| visitor.visit_str(&text))
            }
            // The key of a flattened map must be a name, and is recovered from that.
            Token::Atom(_) if is_key && find(notes, NoteKind::Value).is_none() => {
                return Shown::Plainly(visitor);
            }
            _ if find(notes, NoteKind::Term).is_some() => {
                opaque(self, "$term", start.rest, token).and_then(|term| visitor.visit_map(term))
            }
            Token::Atom(_) if find(notes, NoteKind::Unit).is_some() => visitor.visit_unit(),
            Token::Atom(name) => {
                match (find(notes, NoteKind::Float), variant(name.clone(), notes)) {
                    (Some(bits), _) if let Ok(bits) = bits.try_into() => {
                        visitor.visit_f32(f32::from_be_bytes(bits))
                    }
                    (Some(bits), _) if let Ok(bits) = bits.try_into() => {
                        visitor.visit_f64(f64::from_be_bytes(bits))
                    }
                    (_, Some(variant)) => visitor.visit_str(&variant),
                    _ => match &**name {
                        text @ ("true" | "false") => visitor.visit_bool(text == "true"),
                        _ => visitor.visit_none(),
                    },
                }
            }
            &Token::Int(code)
                if find(notes, NoteKind::Char).is_some()
                    && let Some(c) = code.try_into().ok().and_then(char::from_u32) =>
            {
                visitor.visit_char(c)
            }
            &Token::Tuple(len) => self.inside(Layer::Term, |de| de.noted_tuple(all, len, visitor)),
            &Token::Map(len @ 1..) if find(notes, NoteKind::Struct).is_some() => {
                let skipped = self.reader.skip(2);
                skipped.and_then(|()| {
                    self.inside(Layer::Term, |de| Entries::visit(de, len - 1, visitor))
                })
            }
            _ => return Shown::Plainly(visitor),
        })
    }

    fn noted_tuple<V: Visitor<'de>>(
        &mut self,
        all: &Notes,
        len: usize,
        visitor: V,
    ) -> Result<V::Value> {
        let (mut ahead, notes) = (self.reader, all.at(self.reader.offset()));
        if len > 0
            && super::option::unmarked(ahead.rest).is_none()
            && let Token::Atom(tag) = ahead.token(DISCARD)?
            && find(notes, NoteKind::Value).is_none()
            && let Some(variant) = variant(tag, notes)
        {
            self.reader = ahead;
            let mut tagged = Tagged::new(self, variant, len - 1);
            tagged.is_newtype &= find(notes, NoteKind::Fields).is_none();
            return visitor.visit_map(tagged);
        }
        Elements::visit(self, len, visitor)
    }
}
