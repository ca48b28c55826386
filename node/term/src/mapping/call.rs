//! A call as `gen_server` has it: `{'$gen_call', From, Request}`.
//!
//! In Rust a call holds its `Reply`, so that each variant has an answer of its own type. Erlang keeps
//! `From` beside the request. It is moved from the one place to the other in the encoded bytes, so no
//! atom is made and no [note](crate::etf::notes) is lost.

use std::fmt;

use bytes::Bytes;
use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, Visitor};
use serde::{Serialize, Serializer};

use super::de::Result;
use super::handoff::{self, Handoff};
use super::retry::{self, Extent};
use crate::etf::budget::Budget;
use crate::etf::read::{DISCARD, Reader, Token};
use crate::etf::write::fill_header;
use crate::etf::{self, Limits, tag};
use crate::{Pid, Term};

pub(super) const CALL: &str = "$trapline::Call";
pub(super) const CALL_FROM: &str = "$trapline::CallFrom";
pub(super) const REPLY_KEY: &[u8] = b"\x77\x05reply";

/// Writes a value that holds a [`CallFrom`] as a call.
///
/// The caller is the last field of a tuple or tuple variant, or a field named `reply`. The request is
/// the rest: one field stands alone, and none is `{}`.
#[derive(Debug)]
pub struct Call<'a, C>(pub &'a C);

impl<C: Serialize> Serialize for Call<'_, C> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.serialize_newtype_struct(CALL, self.0)
    }
}

/// Writes `From`: a pid, and the tag for the answer.
#[derive(Debug)]
pub struct CallFrom(pub Pid, pub Term);

impl Serialize for CallFrom {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.serialize_newtype_struct(CALL_FROM, &(self.0, &self.1))
    }
}

/// Where the header of a struct's or a struct variant's map is in `bytes`, and its length.
pub(super) fn map_of(bytes: &[u8]) -> Option<(usize, usize)> {
    let mut reader = Reader::new(bytes);
    if let [tag::SMALL_TUPLE, 2, ..] = bytes {
        reader = reader.at(2);
        let Token::Atom(_) = reader.token(DISCARD).ok()? else { return None };
    }
    let [tag::MAP, a, b, c, d, ..] = *reader.rest else { return None };
    Some((reader.offset(), u32::from_be_bytes([a, b, c, d]) as usize))
}

/// A term that is still encoded, for a type that must look at it to know what to decode.
#[derive(Debug)]
pub struct EncodedTerm {
    input: Bytes,
    attached: Vec<Bytes>,
    start: usize,
    end: usize,
    has_notes: bool,
    limits: Limits,
}

/// An [`EncodedTerm`] term, or one of its fields.
#[derive(Debug, Clone, Copy)]
pub struct EncodedPart<'a> {
    of: &'a EncodedTerm,
    start: usize,
    end: usize,
}

impl EncodedTerm {
    /// Passes over the next term, and stops as soon as that is too large to decode.
    pub(super) fn take(reader: &mut Reader<'_>, limits: Limits) -> Result<Self> {
        let (start, (input, attached)) = (reader.offset(), reader.detach());
        let (mut budget, mut left) = (Budget::new(limits), 1);
        while left > 0 {
            let token = reader.token(DISCARD)?;
            budget.spend(&token, 0)?;
            left = token.parts().saturating_add(left - 1);
        }
        let (end, has_notes) = (reader.offset(), reader.is_at_notes());
        Ok(Self { input, attached, start, end, has_notes, limits })
    }

    /// All of it.
    pub fn whole(&self) -> EncodedPart<'_> {
        EncodedPart { of: self, start: self.start, end: self.end }
    }

    /// The rest of a tuple that starts with the atom `tag`, if that is `N` fields.
    pub fn fields<const N: usize>(&self, tag: &str) -> Option<[EncodedPart<'_>; N]> {
        let mut reader = self.whole().reader();
        let Token::Tuple(len) = reader.token(DISCARD).ok()? else { return None };
        let Token::Atom(name) = reader.token(DISCARD).ok()? else { return None };
        if len != N + 1 || name != tag {
            return None;
        }
        let mut fields = [self.whole(); N];
        for (field, left) in fields.iter_mut().zip((0..N).rev()) {
            field.start = reader.offset();
            if left > 0 {
                reader.skip(1).ok()?;
                field.end = reader.offset();
            }
        }
        Some(fields)
    }

    fn decode<T: DeserializeOwned>(&self, input: &Bytes, start: usize) -> Result<T> {
        let reader = Reader::sharing(input, &self.attached).at(start);
        retry::deserialize(reader, self.limits, Extent::Part { has_notes: self.has_notes })
    }
}

impl<'a> EncodedPart<'a> {
    fn reader(self) -> Reader<'a> {
        Reader::sharing(&self.of.input, &self.of.attached).at(self.start)
    }

    fn bytes(self) -> &'a [u8] {
        &self.of.input[self.start..self.end]
    }

    /// Decodes it.
    pub fn decode<T: DeserializeOwned>(self) -> Result<T> {
        self.of.decode(&self.of.input, self.start)
    }

    /// Decodes a call from this request, which is a tuple's last field, and the field before it.
    ///
    /// Several types give one request, so each place for `From` is tried, the likeliest first.
    pub fn decode_call<C: DeserializeOwned>(self, from: EncodedPart<'a>) -> Result<C> {
        let (request, start) = (self.bytes(), self.start);
        let joined = |key: &[u8], start, count: &dyn Fn(&mut [u8])| {
            let (before, after) = self.of.input.split_at(self.end);
            let mut bytes = [before, key, from.bytes(), after].concat();
            count(&mut bytes);
            self.of.decode(&bytes.into(), start)
        };
        let mut attempts = (0..4).filter_map(|shape| match (shape, request) {
            (0, _) => map_of(request).map(|(header, len)| {
                joined(REPLY_KEY, start, &|bytes| {
                    fill_header(bytes, start + header, tag::MAP, len + 1);
                })
            }),
            // One field stands alone, so `{X}` is a request in its own right.
            (1, [tag::SMALL_TUPLE, 0 | 2..=254, ..]) => {
                Some(joined(&[], start, &|bytes| bytes[start + 1] += 1))
            }
            // The pair's header takes the place of the two bytes before the request.
            (2, _) => Some(joined(&[], start - 2, &|bytes| {
                bytes[start - 2..start].copy_from_slice(&[tag::SMALL_TUPLE, 2]);
            })),
            (3, [tag::SMALL_TUPLE, 0]) => Some(from.decode()),
            _ => None,
        });
        let first = attempts.next().expect("any request can stand beside its `From`");
        first.or_else(|error| attempts.find_map(Result::ok).ok_or(error))
    }
}

impl<'de> Deserialize<'de> for EncodedTerm {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(handoff::ENCODED_TERM, EncodedTermVisitor)
    }
}

struct EncodedTermVisitor;

impl<'de> Visitor<'de> for EncodedTermVisitor {
    type Value = EncodedTerm;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a term")
    }

    fn visit_unit<E: de::Error>(self) -> std::result::Result<EncodedTerm, E> {
        match handoff::take() {
            Some(Handoff::EncodedTerm(encoded)) => Ok(*encoded),
            _ => Err(E::invalid_type(de::Unexpected::Unit, &self)),
        }
    }

    /// Another format, or serde's copy of a message.
    fn visit_newtype_struct<D: Deserializer<'de>>(
        self,
        inner: D,
    ) -> std::result::Result<EncodedTerm, D::Error> {
        let mut bytes = Vec::new();
        etf::encode(super::impls::term_in(inner)?.as_ref(), &mut bytes);
        EncodedTerm::take(&mut Reader::new(&bytes).at(1), Limits::default())
            .map_err(de::Error::custom)
    }
}
