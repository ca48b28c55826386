//! Showing a term to a visitor that doesn't say what it expects.
//!
//! A Rust value that has notes is shown [as it was written](super::any_noted). For any other term:
//!
//! | Term | Shown as |
//! |---|---|
//! | `true`, `false` | a bool |
//! | `undefined`, `nil` | none |
//! | any other atom, and any atom that is a key | a borrowed string |
//! | a binary | a transient string if it is UTF-8, and otherwise bytes |
//! | a tuple or a list | a sequence |
//! | a variant of an enum in the [`Hints`](super::hints::Hints) | what serde takes for a variant |
//! | what serde has no word for, such as a pid | a map from `$term` to its encoding |

use std::borrow::Cow;
use std::iter::{self, Once};

use serde::de::value::{CowStrDeserializer, MapDeserializer, SeqAccessDeserializer};
use serde::de::{self, DeserializeSeed, Visitor};

use super::access::{Elements, Entries, Items, finished};
use super::any_noted::{self, Shown};
use super::de::{Deserializer, Result, magnitude};
use super::depth::Layer;
use super::hints::{PROBE, Probe, UnitForm};
use super::{float, name, option};
use crate::DecodeError;
use crate::etf::read::{Reader, Token};
use crate::etf::tag;

impl<'de> Deserializer<'de, '_> {
    pub(super) fn show_any<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        let start = self.reader;
        let limits = self.limits();
        self.any.begin(&start, limits);
        if self.any.position.compound_key_at == start.offset() {
            let value = self.show_compound_key(visitor);
            self.any.end(start.offset());
            return value;
        }
        if let Some(rest) = option::unmarked(start.rest) {
            self.reader.rest = rest;
            self.any.position.marked_at = self.reader.offset();
            let value = self.inside(Layer::Wrapper, |de| visitor.visit_some(de));
            self.any.end(start.offset());
            return value;
        }
        let (is_key, token) = (self.at_key(), self.token()?);
        self.budget.spend_on_copy(&token)?;
        let shown = match self.any.notes() {
            Some(notes) => self.show_noted(&notes, start, &token, visitor),
            None => Shown::Plainly(visitor),
        };
        let value = match (shown, &token) {
            (Shown::As(value), _) => value,
            // An integer needs no record, and in a compact list has no position of its own.
            (Shown::Plainly(visitor), &Token::Int(value)) => {
                self.any.end_unrecorded();
                return match u64::try_from(value) {
                    Ok(value) => visitor.visit_u64(value),
                    Err(_) => visitor.visit_i64(value),
                };
            }
            (Shown::Plainly(visitor), _) => self.show_plainly(start, token, is_key, visitor),
        };
        self.any.end(start.offset());
        value
    }

    /// serde keeps a flattened map's key only if it is a scalar. So any other is shown as its text, or
    /// else as its encoding, from which a `Pid` or a `Term` is [recovered](super::session::recover).
    fn show_compound_key<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        let start = self.reader;
        let noted = self.any.notes().and_then(|all| any_noted::text(all.at(start.offset())));
        let text = noted.or_else(|| self.address(start));
        self.reader = start;
        self.reader.skip(1)?;
        let encoding = &start.rest[..start.rest.len() - self.reader.rest.len()];
        match text {
            Some(text) => visitor.visit_str(&text),
            // The version byte is no UTF-8, so a `String` refuses this.
            None => visitor.visit_bytes(&[&[tag::VERSION], encoding].concat()),
        }
    }

    fn show_plainly<V: Visitor<'de>>(
        &mut self,
        start: Reader<'de>,
        token: Token<'de>,
        is_key: bool,
        visitor: V,
    ) -> Result<V::Value> {
        match token {
            Token::Float(_) if self.any.hints.probe == Some(Probe::Float(start.offset())) => {
                visitor.visit_borrowed_str(PROBE)
            }
            Token::Float(value) => {
                if (value as f32).is_infinite() {
                    self.any.learn(|feedback| feedback.huge_floats.push((start.offset(), value)));
                }
                visitor.visit_f64(value)
            }
            Token::Atom(name) if is_key => visit_name(name, visitor),
            Token::Atom(name) => self.show_atom(start.offset(), name, visitor),
            Token::Tuple(_) if let Some(text) = self.address(start) => visitor.visit_str(&text),
            Token::Binary(bytes, _) => match str::from_utf8(bytes) {
                Ok(text) => visitor.visit_str(text),
                Err(_) => visitor.visit_borrowed_bytes(bytes),
            },
            Token::Tuple(len) => self.inside(Layer::Term, |de| de.show_tuple(len, visitor)),
            Token::Map(len) => self.inside(Layer::Term, |de| Entries::visit(de, len, visitor)),
            Token::String(bytes) => {
                self.inside(Layer::Term, |de| Items::bytes(de, bytes).visit(visitor))
            }
            Token::List(len) => {
                self.inside(Layer::Term, |de| Items::cells(de, len).with_any_tail().visit(visitor))
            }
            _ if let Some((false, value)) = magnitude(&token)
                && let Ok(value) = u64::try_from(value) =>
            {
                visitor.visit_u64(value)
            }
            _ => visitor.visit_map(opaque(self, "$term", start.rest, &token)?),
        }
    }

    fn show_atom<V: Visitor<'de>>(
        &self,
        offset: usize,
        text: Cow<'de, str>,
        visitor: V,
    ) -> Result<V::Value> {
        let (hints, atom) = (self.any.hints, text.as_bytes());
        let may_be_none = atom == b"undefined" && self.any.position.marked_at != offset;
        if may_be_none {
            self.any.learn(|feedback| feedback.undefineds += 1);
        }
        match (&*text, hints.bare_variant(atom)) {
            _ if hints.probe == Some(Probe::ReservedAtoms) && name::is_reserved(atom) => {
                visitor.visit_borrowed_str(PROBE)
            }
            _ if may_be_none && !hints.undefined_is_variant => visitor.visit_none(),
            ("ok", Some((_, variants))) if name::is_result(variants) => {
                visitor.visit_map(MapDeserializer::new(iter::once(("Ok", ()))))
            }
            (_, Some((variant, _))) => visitor.visit_borrowed_str(variant),
            ("true" | "false", _) => visitor.visit_bool(text == "true"),
            ("undefined" | "nil", _) => visitor.visit_none(),
            _ if hints.units.iter().any(|unit| *unit == text) => match hints.unit_form {
                UnitForm::Empty => {
                    visitor.visit_map(MapDeserializer::new(iter::empty::<((), ())>()))
                }
                UnitForm::InSome | UnitForm::Bare => {
                    self.any.learn(|feedback| feedback.shown_units.push(offset));
                    de::Deserializer::deserialize_any(UnitIn(hints.somes_at(offset)), visitor)
                }
            },
            _ if hints.has_floats
                && let Some(value) = float::of_atom(atom) =>
            {
                visitor.visit_f64(value)
            }
            _ => visit_name(text, visitor),
        }
    }

    fn show_tuple<V: Visitor<'de>>(&mut self, len: usize, visitor: V) -> Result<V::Value> {
        let (hints, elements) = (self.any.hints, self.reader);
        if len > 0
            && let Some(tag) = self.atom()?
        {
            if let Some(variant) = hints.tagged_variant(tag) {
                return visitor.visit_map(Tagged::new(self, variant.into(), len - 1));
            }
            if hints.probe == Some(Probe::TaggedTuples) {
                self.reader.skip(len - 1)?;
                return visitor.visit_borrowed_str(PROBE);
            }
        }
        self.reader = elements;
        Elements::visit(self, len, visitor)
    }
}

/// Borrowed if it can be, which tells it from a binary.
fn visit_name<'de, V: Visitor<'de>>(text: Cow<'de, str>, visitor: V) -> Result<V::Value> {
    match text {
        Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
        Cow::Owned(text) => visitor.visit_string(text),
    }
}

/// A unit inside this many `Some`s.
struct UnitIn(usize);

impl<'de> de::Deserializer<'de> for UnitIn {
    type Error = DecodeError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0.checked_sub(1) {
            Some(inner) => visitor.visit_some(Self(inner)),
            None => visitor.visit_unit(),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

/// A tagged tuple, as a map from the variant's name to its fields.
pub(super) struct Tagged<'a, 'de, 'p> {
    de: &'a mut Deserializer<'de, 'p>,
    /// Taken when it has been shown.
    variant: Option<Cow<'de, str>>,
    fields: usize,
    /// Whether the only field is shown alone, and not in a sequence.
    pub(super) is_newtype: bool,
}

impl<'a, 'de, 'p> Tagged<'a, 'de, 'p> {
    pub(super) fn new(
        de: &'a mut Deserializer<'de, 'p>,
        variant: Cow<'de, str>,
        fields: usize,
    ) -> Self {
        Self { de, variant: Some(variant), fields, is_newtype: fields == 1 }
    }
}

impl<'de> de::MapAccess<'de> for Tagged<'_, 'de, '_> {
    type Error = DecodeError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let name = self.variant.take().map(CowStrDeserializer::new);
        name.map(|name| seed.deserialize(name)).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        if self.is_newtype {
            return seed.deserialize(&mut *self.de);
        }
        let mut elements = Elements { de: self.de, left: self.fields };
        let value = seed.deserialize(SeqAccessDeserializer::new(&mut elements))?;
        finished(value, elements.left > 0)
    }
}

/// Reads the rest of the term that began at `start` with `token`, and shows it as a map from `label`
/// to its encoding. This is for a term that serde has no word for.
pub(super) fn opaque<'de>(
    de: &mut Deserializer<'de, '_>,
    label: &'static str,
    start: &'de [u8],
    token: &Token<'_>,
) -> Result<Opaque<'de>> {
    de.reader.skip(token.parts())?;
    let encoding = &start[..start.len() - de.reader.rest.len()];
    Ok(MapDeserializer::new(iter::once((label, encoding))))
}

pub(super) type Opaque<'de> = MapDeserializer<'de, Once<(&'static str, &'de [u8])>, DecodeError>;
