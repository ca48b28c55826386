//! Showing a term to a visitor that doesn't say what it expects.
//!
//! | Term | Shown as |
//! |---|---|
//! | `true`, `false` | a bool |
//! | `undefined`, `nil` | none |
//! | any other atom, and any atom that is a key | a borrowed string |
//! | a binary | a transient string if it is UTF-8, and otherwise bytes |
//! | a tuple or a list | a sequence |
//! | a variant of an enum in the [`Hints`](super::buffered::Hints) | what serde takes for a variant |
//! | what serde has no word for, such as a pid | a map from `$term` to its encoding |

use std::borrow::Cow;
use std::iter;

use serde::de::value::{BorrowedStrDeserializer, MapDeserializer};
use serde::de::{self, DeserializeSeed, Visitor};
use serde::forward_to_deserialize_any;

use super::access::{Elements, Entries, Items};
use super::de::{Deserializer, Result, magnitude};
use super::depth::Layer;
use super::name;
use crate::DecodeError;
use crate::etf::Limits;
use crate::etf::read::Token;

impl<'de> Deserializer<'de, '_> {
    pub(super) fn present<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        let (start, is_key) = (self.reader, self.at_key());
        let token = self.token()?;
        self.budget.spend_on_copy(&token)?;
        let (max_depth, max_decoded_size) = (self.depth.limit, self.budget.limit);
        self.presentation.open(&start, Limits { max_depth, max_decoded_size, ..Limits::default() });
        // An integer needs no record, and in a compact list has no position of its own.
        if let Token::Int(value) = token {
            return match u64::try_from(value) {
                Ok(value) => visitor.visit_u64(value),
                Err(_) => visitor.visit_i64(value),
            };
        }
        self.presentation.begin(start.offset());
        let value = match token {
            Token::Float(value) => visitor.visit_f64(value),
            Token::Atom(name) => self.present_atom(name.text(), is_key, visitor),
            Token::Binary(bytes, _) => match str::from_utf8(bytes) {
                Ok(text) => visitor.visit_str(text),
                Err(_) => visitor.visit_borrowed_bytes(bytes),
            },
            Token::Tuple(len) => self.inside(Layer::Term, |de| de.present_tuple(len, visitor)),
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
            _ => Opaque::read("$term", self, start.rest, &token)
                .and_then(|opaque| de::Deserializer::deserialize_any(opaque, visitor)),
        };
        self.presentation.end(start.offset());
        value
    }

    fn present_atom<V: Visitor<'de>>(
        &self,
        text: Cow<'de, str>,
        is_key: bool,
        visitor: V,
    ) -> Result<V::Value> {
        let hints = self.presentation.hints;
        if !is_key {
            match (&*text, hints.bare_variant(text.as_bytes())) {
                ("ok", Some((_, variants))) if name::is_result(variants) => {
                    return visitor.visit_map(MapDeserializer::new(iter::once(("Ok", ()))));
                }
                (_, Some((variant, _))) => return visitor.visit_borrowed_str(variant),
                ("true" | "false", _) => return visitor.visit_bool(text == "true"),
                ("undefined" | "nil", _) => return visitor.visit_none(),
                ("ok", _) if hints.ok_is_unit => return visitor.visit_unit(),
                _ => {}
            }
        }
        match text {
            Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
            Cow::Owned(text) => visitor.visit_string(text),
        }
    }

    fn present_tuple<V: Visitor<'de>>(&mut self, len: usize, visitor: V) -> Result<V::Value> {
        let (hints, elements) = (self.presentation.hints, self.reader);
        if len > 0
            && let Some(tag) = self.atom()?
        {
            if let Some(variant) = hints.tagged_variant(tag) {
                return visitor.visit_map(Tagged {
                    de: self,
                    variant: Some(variant),
                    fields: len - 1,
                });
            }
            if hints.probing {
                self.reader.skip(len - 1)?;
                return visitor.visit_borrowed_str("");
            }
        }
        self.reader = elements;
        Elements::visit(self, len, visitor)
    }
}

/// A tagged tuple, as a map from the variant's name to its fields.
struct Tagged<'a, 'de, 'p> {
    de: &'a mut Deserializer<'de, 'p>,
    /// Taken when it has been shown.
    variant: Option<&'static str>,
    fields: usize,
}

impl<'de> de::MapAccess<'de> for Tagged<'_, 'de, '_> {
    type Error = DecodeError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let name = self.variant.take().map(BorrowedStrDeserializer::new);
        name.map(|name| seed.deserialize(name)).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        if self.fields == 1 { seed.deserialize(&mut *self.de) } else { seed.deserialize(self) }
    }
}

/// The fields, as a sequence.
impl<'de> de::Deserializer<'de> for &mut Tagged<'_, 'de, '_> {
    type Error = DecodeError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        Elements::visit(self.de, self.fields, visitor)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

/// A term that serde has no word for, as a map from a label to its encoding.
pub(super) struct Opaque<'de> {
    label: &'static str,
    encoding: &'de [u8],
}

impl<'de> Opaque<'de> {
    /// The tail of an improper list, which began at `start` with `token`.
    pub(super) fn tail(
        de: &mut Deserializer<'de, '_>,
        start: &'de [u8],
        token: &Token<'_>,
    ) -> Result<Self> {
        Self::read("$tail", de, start, token)
    }

    fn read(
        label: &'static str,
        de: &mut Deserializer<'de, '_>,
        start: &'de [u8],
        token: &Token<'_>,
    ) -> Result<Self> {
        de.reader.skip(token.parts())?;
        Ok(Self { label, encoding: &start[..start.len() - de.reader.rest.len()] })
    }
}

impl<'de> de::Deserializer<'de> for Opaque<'de> {
    type Error = DecodeError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_map(MapDeserializer::new(iter::once((self.label, self.encoding))))
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}
