//! From bytes to a Rust value whose type says what to expect.
//!
//! The commonest encodings are matched straight off the bytes. All else goes through tokens.

use std::borrow::Cow;

use serde::de::{self, Expected, Visitor};

use super::access::{Elements, Entries, Items, Variant};
use super::any_state::AnyState;
use super::call::EncodedTerm;
use super::depth::{Depth, Layer};
use super::handoff::{self, Handoff};
use super::mismatch::{found, mismatch};
use super::{address, elixir, float, name, option};
use crate::etf::budget::Budget;
use crate::etf::decode::read_term;
use crate::etf::read::{DISCARD, Reader, Token, share};
use crate::etf::{Limits, tag};
use crate::{DecodeError, atom_from_peer};

pub(super) type Result<T> = std::result::Result<T, DecodeError>;

pub(super) struct Deserializer<'de, 'p> {
    pub(super) reader: Reader<'de>,
    pub(super) depth: Depth,
    /// For the `Term`s in the value.
    pub(super) budget: Budget,
    /// How many more elements size hints may claim. True lengths add up to less than the input's size,
    /// and nested false ones must not each get an allocation that large.
    size_hints_left: usize,
    pub(super) any: AnyState<'p>,
}

impl<'de, 'p> Deserializer<'de, 'p> {
    #[inline]
    pub(super) fn new(reader: Reader<'de>, limits: Limits, any: AnyState<'p>) -> Self {
        let (depth, size_hints_left) = (Depth::new(limits.max_depth), reader.rest.len());
        Self { reader, depth, budget: Budget::new(limits), size_hints_left, any }
    }

    pub(super) fn limits(&self) -> Limits {
        let (max_depth, max_decoded_size) = (self.any.max_depth, self.budget.limit);
        Limits { max_depth, max_decoded_size, ..Limits::default() }
    }

    pub(super) fn token(&mut self) -> Result<Token<'de>> {
        self.reader.token(DISCARD)
    }

    /// Whether the next term is a map's key.
    #[inline]
    pub(super) fn at_key(&self) -> bool {
        self.any.position.key_at == self.reader.offset()
    }

    #[inline]
    pub(super) fn size_hint(&mut self, len: usize) -> usize {
        let granted = len.min(self.size_hints_left);
        self.size_hints_left -= granted;
        granted
    }

    #[inline]
    pub(super) fn inside<T>(
        &mut self,
        layer: Layer,
        visit: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.depth.enter(layer).map_err(|limit| DecodeError::TooDeep { limit })?;
        let value = visit(self);
        self.depth.leave(layer);
        value
    }

    /// Reads the next term if it is an atom, and gives its text in UTF-8.
    #[inline(always)]
    pub(super) fn atom(&mut self) -> Result<Option<&'de [u8]>> {
        match *self.reader.rest {
            [tag::SMALL_ATOM, len, ref rest @ ..]
                if let Some((text, rest)) = rest.split_at_checked(len.into())
                    && text.iter().all(u8::is_ascii) =>
            {
                self.reader.rest = rest;
                Ok(Some(text))
            }
            [tag::SMALL_TUPLE | tag::SMALL_INT | tag::INT | tag::BINARY | tag::MAP, ..] => Ok(None),
            _ => self.unusual_atom(),
        }
    }

    fn unusual_atom(&mut self) -> Result<Option<&'de [u8]>> {
        let mut ahead = self.reader;
        let Token::Atom(name) = ahead.token(DISCARD)? else { return Ok(None) };
        self.reader = ahead;
        Ok(Some(match name {
            Cow::Borrowed(text) => text.as_bytes(),
            // Latin-1, which OTP stopped writing in 26. The table gives its UTF-8 a place to live.
            Cow::Owned(text) => atom_from_peer(&text)?.as_str().as_bytes(),
        }))
    }

    /// Reads the next term if it is an atom that `accept` makes something of.
    #[inline]
    pub(super) fn atom_if<T>(
        &mut self,
        accept: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Result<Option<T>> {
        let start = self.reader.rest;
        let accepted = self.atom()?.and_then(accept);
        if accepted.is_none() {
            self.reader.rest = start;
        }
        Ok(accepted)
    }

    /// Reads a tuple's header.
    #[inline]
    pub(super) fn tuple(&mut self, expected: &dyn Expected) -> Result<usize> {
        if let [tag::SMALL_TUPLE, len, ref rest @ ..] = *self.reader.rest {
            self.reader.rest = rest;
            return Ok(len.into());
        }
        match self.token()? {
            Token::Tuple(len) => Ok(len),
            other => Err(mismatch(&other, expected)),
        }
    }

    /// Says that the next term isn't what was expected.
    #[cold]
    pub(super) fn refuse(&mut self, expected: &dyn Expected) -> DecodeError {
        self.token().map_or_else(|error| error, |token| mismatch(&token, expected))
    }

    #[inline]
    fn integer<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        let (value, rest) = match *self.reader.rest {
            [tag::SMALL_INT, value, ref rest @ ..] => (value.into(), rest),
            [tag::INT, a, b, c, d, ref rest @ ..] => (i32::from_be_bytes([a, b, c, d]), rest),
            _ => return self.wide_integer(visitor),
        };
        self.reader.rest = rest;
        visitor.visit_i64(value.into())
    }

    fn wide_integer<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        let token = self.token()?;
        match (&token, magnitude(&token)) {
            (Token::Int(value), _) => visitor.visit_i64(*value),
            (_, Some((false, value))) => match u64::try_from(value) {
                Ok(value) => visitor.visit_u64(value),
                Err(_) => visitor.visit_u128(value),
            },
            (_, Some((true, value))) if let Some(value) = 0i128.checked_sub_unsigned(value) => {
                visitor.visit_i128(value)
            }
            _ => Err(mismatch(&token, &visitor)),
        }
    }

    /// Reads the atom for a float that isn't finite. Only a note has a NaN's sign and payload.
    #[cold]
    fn non_finite_float<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        let start = self.reader;
        let Some(value) = self.atom_if(float::of_atom)? else { return Err(self.refuse(&visitor)) };
        let limits = self.limits();
        match self.any.float_bits(&start, limits) {
            bits if let Ok(bits) = bits.try_into() => visitor.visit_f32(f32::from_be_bytes(bits)),
            bits => visitor.visit_f64(bits.try_into().map_or(value, f64::from_be_bytes)),
        }
    }

    /// Reads the elements of a tuple struct or variant. Those that are missing may have defaults.
    #[inline]
    pub(super) fn fields<V: Visitor<'de>>(
        &mut self,
        found: usize,
        wanted: usize,
        visitor: V,
    ) -> Option<Result<V::Value>> {
        let visit = || self.inside(Layer::Term, |de| Elements::visit(de, found, visitor));
        (found <= wanted)
            .then(visit)
            .filter(|value| found == wanted || !matches!(value, Err(DecodeError::Mismatch(_))))
    }

    fn term_type(&mut self, name: &str, expected: &dyn Expected) -> Result<Handoff> {
        if name == handoff::TERM {
            return read_term(&mut self.reader, atom_from_peer, &mut self.budget)
                .map(Handoff::Term);
        }
        if name == handoff::ENCODED_TERM {
            let limits = self.limits();
            return EncodedTerm::take(&mut self.reader, limits)
                .map(|encoded| Handoff::EncodedTerm(encoded.into()));
        }
        match (name, self.reader.token(atom_from_peer)?) {
            (handoff::ATOM, Token::Atom(name)) => Ok(Handoff::Atom(atom_from_peer(&name)?)),
            (handoff::PID, Token::Pid(pid)) => Ok(Handoff::Pid(pid)),
            (handoff::PORT, Token::Port(port)) => Ok(Handoff::Port(port)),
            (handoff::REF, Token::Ref(reference)) => Ok(Handoff::Ref(reference)),
            (_, other) => Err(mismatch(&other, expected)),
        }
    }
}

macro_rules! forward {
    ($($($method:ident)+ => $target:ident;)*) => {$($(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.$target(visitor)
        }
    )+)*};
}

impl<'de> de::Deserializer<'de> for &mut Deserializer<'de, '_> {
    type Error = DecodeError;

    forward! {
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128 => integer;
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128 => integer;
        deserialize_string => deserialize_str;
        deserialize_byte_buf => deserialize_bytes;
        deserialize_any => show_any;
    }

    #[inline]
    fn is_human_readable(&self) -> bool {
        self.any.position.asked_at.set(self.reader.offset());
        address::is_scoped(self.reader.rest)
    }

    #[inline]
    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.atom_if(|text| matches!(text, b"true" | b"false").then_some(text == b"true"))? {
            Some(value) => visitor.visit_bool(value),
            None => Err(self.refuse(&visitor)),
        }
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if let Token::Float(value) = { self.reader }.token(DISCARD)?
            && (value as f32).is_infinite()
        {
            // serde would make it infinite.
            return Err(found(format_args!("the float {value:e}"), &visitor));
        }
        self.deserialize_f64(visitor)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let start = self.reader.rest;
        match self.token()? {
            Token::Float(value) => visitor.visit_f64(value),
            Token::Int(value) => visitor.visit_i64(value),
            _ => {
                self.reader.rest = start;
                self.non_finite_float(visitor)
            }
        }
    }

    fn deserialize_char<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.token()? {
            Token::Int(code) if let Some(c) = code.try_into().ok().and_then(char::from_u32) => {
                visitor.visit_char(c)
            }
            other => Err(mismatch(&other, &visitor)),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let is_key = self.at_key();
        match self.token()? {
            Token::Atom(name) if is_key => visitor.visit_str(&name),
            Token::Binary(bytes, _) => match str::from_utf8(bytes) {
                Ok(text) => visitor.visit_borrowed_str(text),
                Err(_) => Err(found("a binary that isn't UTF-8", &visitor)),
            },
            Token::String(bytes) => {
                visitor.visit_string(bytes.iter().copied().map(char::from).collect())
            }
            Token::List(len) => {
                let (mut items, mut text) = (Items::cells(self, len), String::new());
                while let Some(c) = de::SeqAccess::next_element(&mut items)? {
                    text.push(c);
                }
                visitor.visit_string(text)
            }
            other => Err(mismatch(&other, &visitor)),
        }
    }

    #[inline]
    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if let [tag::BINARY, 0, 0, 0, len, ref rest @ ..] = *self.reader.rest
            && let Some((bytes, rest)) = rest.split_at_checked(len.into())
        {
            self.reader.rest = rest;
            return visitor.visit_borrowed_bytes(bytes);
        }
        match self.token()? {
            Token::Binary(bytes, buffer) => match share(bytes, buffer) {
                Some(shared) => {
                    handoff::offer(Handoff::Bytes(shared), || visitor.visit_borrowed_bytes(bytes))
                }
                None => visitor.visit_borrowed_bytes(bytes),
            },
            other => Err(mismatch(&other, &visitor)),
        }
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if let Some(rest) = option::unmarked(self.reader.rest) {
            self.reader.rest = rest;
            self.any.position.marked_at = self.reader.offset();
        } else if self
            .atom_if(|text| matches!(text, b"undefined" | b"nil").then_some(()))?
            .is_some()
        {
            return visitor.visit_none();
        } else {
            self.any.position.unwrap(self.reader.offset());
        }
        self.inside(Layer::Wrapper, |de| visitor.visit_some(de))
    }

    #[inline]
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.atom_if(|text| (text == b"ok").then_some(()))? {
            Some(()) => visitor.visit_unit(),
            None => Err(self.refuse(&"the atom ok")),
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        match self.atom_if(|text| name::spells(text, name).then_some(()))? {
            Some(()) => visitor.visit_unit(),
            None => Err(self.refuse(&visitor)),
        }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        if handoff::is_term_type(name) {
            handoff::offer(self.term_type(name, &visitor)?, || visitor.visit_unit())
        } else {
            self.inside(Layer::Wrapper, |de| visitor.visit_newtype_struct(de))
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.token()? {
            Token::String(bytes) => {
                self.inside(Layer::Term, |de| Items::bytes(de, bytes).visit(visitor))
            }
            Token::List(len) => self.inside(Layer::Term, |de| Items::cells(de, len).visit(visitor)),
            other => Err(mismatch(&other, &visitor)),
        }
    }

    #[inline]
    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        match self.tuple(&visitor)? {
            found if found == len => {
                self.inside(Layer::Term, |de| Elements::visit(de, len, visitor))
            }
            found => Err(mismatch(&Token::Tuple(found), &visitor)),
        }
    }

    #[inline]
    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value> {
        let found = self.tuple(&visitor)?;
        self.fields(found, len, visitor).unwrap_or_else(|| {
            Err(mismatch(&Token::Tuple(found), &&*format!("a tuple of size {len}")))
        })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.token()? {
            Token::Map(len) => self.inside(Layer::Term, |de| Entries::visit(de, len, visitor)),
            other => Err(mismatch(&other, &visitor)),
        }
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let module = elixir::is_module(name).then_some(name);
        match self.token()? {
            Token::Map(len) => {
                self.inside(Layer::Term, |de| Entries::visit_struct(de, len, module, visitor))
            }
            other => Err(mismatch(&other, &visitor)),
        }
    }

    #[inline]
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let variant = Variant::read(self, variants, &visitor)?;
        visitor.visit_enum(variant)
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let (start, is_key, hints) = (self.reader, self.at_key(), self.any.hints);
        let token = self.token()?;
        let text =
            if let Token::Binary(bytes, _) = token { str::from_utf8(bytes).ok() } else { None };
        // The key may be a flattened map's, which needn't be a string.
        if is_key && !self.any.position.key_is_field && text.is_none() {
            let is_scalar = match token {
                Token::Binary(..) | Token::Atom(_) | Token::Int(_) | Token::Float(_) => true,
                _ => matches!(magnitude(&token), Some((false, value)) if value >> 64 == 0),
            };
            if !is_scalar {
                self.any.position.compound_key_at = start.offset();
            }
            self.reader = start;
            return self.show_any(visitor);
        }
        match token {
            Token::Atom(name) => match name {
                // The tag of an internally tagged enum.
                text if !is_key && let Some((variant, _)) = hints.bare_variant(text.as_bytes()) => {
                    visitor.visit_str(variant)
                }
                Cow::Borrowed(text) => visitor.visit_borrowed_str(text),
                Cow::Owned(text) => visitor.visit_string(text),
            },
            _ if let Some(text) = text => visitor.visit_str(text),
            // Any other key is an unknown field. Shown an integer, serde would take it for an index.
            other => {
                self.reader.skip(other.parts())?;
                visitor.visit_str("")
            }
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.reader.skip(1)?;
        visitor.visit_unit()
    }
}

/// The sign and magnitude of a big integer of up to 128 bits.
pub(super) fn magnitude(token: &Token<'_>) -> Option<(bool, u128)> {
    let Token::BigInt { negative, magnitude } = *token else { return None };
    let mut bytes = [0; 16];
    bytes.get_mut(..magnitude.len())?.copy_from_slice(magnitude);
    Some((negative, u128::from_le_bytes(bytes)))
}
