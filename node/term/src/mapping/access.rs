//! Handing a visitor the parts of tuples, lists, maps and variants.

use std::mem;

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer as _, Expected, Visitor};

use super::any::{Opaque, opaque};
use super::de::{Deserializer, Result};
use super::depth::Layer;
use super::elixir::STRUCT_KEY;
use super::mismatch::{found, mismatch};
use super::name;
use crate::DecodeError;
use crate::etf::read::Token;
use crate::etf::tag;

/// A visitor that stops early would leave the reader in the middle of a term.
#[inline]
pub(super) fn finished<T>(value: T, has_more: bool) -> Result<T> {
    if has_more {
        Err(de::Error::custom("the term has more elements than the type"))
    } else {
        Ok(value)
    }
}

/// The elements of a tuple.
pub(super) struct Elements<'a, 'de, 'p> {
    pub(super) de: &'a mut Deserializer<'de, 'p>,
    pub(super) left: usize,
}

impl<'a, 'de, 'p> Elements<'a, 'de, 'p> {
    #[inline]
    pub(super) fn visit<V: Visitor<'de>>(
        de: &'a mut Deserializer<'de, 'p>,
        len: usize,
        visitor: V,
    ) -> Result<V::Value> {
        let mut elements = Elements { de, left: len };
        let value = visitor.visit_seq(&mut elements)?;
        finished(value, elements.left > 0)
    }
}

impl<'de> de::SeqAccess<'de> for Elements<'_, 'de, '_> {
    type Error = DecodeError;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        seed.deserialize(&mut *self.de).map(Some)
    }
}

/// Each byte as an encoded integer, so that a compact list reads like any other.
static ENCODED_BYTES: [[u8; 2]; 256] = {
    let mut table = [[tag::SMALL_INT, 0]; 256];
    let mut byte = 0;
    while byte < table.len() {
        table[byte][1] = byte as u8;
        byte += 1;
    }
    table
};

/// The elements of a list, which may be encoded as a chain of lists, each the tail of the last.
pub(super) struct Items<'a, 'de, 'p> {
    de: &'a mut Deserializer<'de, 'p>,
    run: Run<'de>,
    hint: usize,
    /// Whether an improper tail is shown as a last, opaque element rather than refused.
    any_tail: bool,
}

enum Run<'de> {
    /// This many terms, then a tail.
    Cells(usize),
    /// These bytes, then the end.
    Bytes(&'de [u8]),
}

impl<'a, 'de, 'p> Items<'a, 'de, 'p> {
    pub(super) fn cells(de: &'a mut Deserializer<'de, 'p>, len: usize) -> Self {
        Self { hint: de.size_hint(len), de, run: Run::Cells(len), any_tail: false }
    }

    pub(super) fn bytes(de: &'a mut Deserializer<'de, 'p>, bytes: &'de [u8]) -> Self {
        Self { hint: bytes.len(), de, run: Run::Bytes(bytes), any_tail: false }
    }

    pub(super) fn with_any_tail(self) -> Self {
        Self { any_tail: true, ..self }
    }

    pub(super) fn visit<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value> {
        let value = visitor.visit_seq(&mut self)?;
        finished(value, de::SeqAccess::next_element::<de::IgnoredAny>(&mut self)?.is_some())
    }

    /// Reads a run's tail, and returns it if it is no list.
    fn next_run(&mut self) -> Result<Option<Opaque<'de>>> {
        let start = self.de.reader.rest;
        self.run = match self.de.token()? {
            Token::List(len) => Run::Cells(len),
            Token::String(bytes) => Run::Bytes(bytes),
            other if self.any_tail => {
                self.run = Run::Bytes(&[]);
                return opaque(self.de, "$tail", start, &other).map(Some);
            }
            _ => return Err(found("an improper one", &"a proper list")),
        };
        Ok(None)
    }
}

impl<'de> de::SeqAccess<'de> for Items<'_, 'de, '_> {
    type Error = DecodeError;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if matches!(self.run, Run::Cells(0))
            && let Some(tail) = self.next_run()?
        {
            return seed.deserialize(MapAccessDeserializer::new(tail)).map(Some);
        }
        let resume = match &mut self.run {
            Run::Cells(left) => {
                *left -= 1;
                None
            }
            Run::Bytes(bytes) => {
                let Some(&byte) = bytes.split_off_first() else { return Ok(None) };
                Some(mem::replace(&mut self.de.reader.rest, &ENCODED_BYTES[usize::from(byte)]))
            }
        };
        let item = seed.deserialize(&mut *self.de);
        if let Some(rest) = resume {
            self.de.reader.rest = rest;
        }
        item.map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.hint)
    }
}

/// The keys and values of a map.
pub(super) struct Entries<'a, 'de, 'p> {
    de: &'a mut Deserializer<'de, 'p>,
    left: usize,
    hint: usize,
    /// The Elixir module whose struct this should be.
    module: Option<&'static str>,
    is_struct: bool,
}

impl<'a, 'de, 'p> Entries<'a, 'de, 'p> {
    #[inline]
    pub(super) fn visit<V: Visitor<'de>>(
        de: &'a mut Deserializer<'de, 'p>,
        len: usize,
        visitor: V,
    ) -> Result<V::Value> {
        Self { hint: de.size_hint(2 * len) / 2, de, left: len, module: None, is_struct: false }
            .show(visitor)
    }

    #[inline]
    pub(super) fn visit_struct<V: Visitor<'de>>(
        de: &'a mut Deserializer<'de, 'p>,
        len: usize,
        module: Option<&'static str>,
        visitor: V,
    ) -> Result<V::Value> {
        Self { hint: de.size_hint(2 * len) / 2, de, left: len, module, is_struct: true }
            .show(visitor)
    }

    #[inline]
    fn show<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value> {
        let value = visitor.visit_map(&mut self)?;
        finished(value, self.left > 0)
    }

    /// Checks and passes the next entry, if it is the one that names the struct's module.
    fn pass_module(&mut self, module: &str) -> Result<()> {
        let is_its_key = |key: &[u8]| (key == STRUCT_KEY.as_bytes()).then_some(());
        if self.left == 0 || self.de.atom_if(is_its_key)?.is_none() {
            return Ok(());
        }
        self.left -= 1;
        let expected = || format!("a struct of {module}");
        match self.de.atom()? {
            Some(name) if name == module.as_bytes() => Ok(()),
            Some(name) => {
                let name = String::from_utf8_lossy(name);
                Err(found(format_args!("one of {}", name.escape_debug()), &&*expected()))
            }
            None => Err(self.de.refuse(&&*expected())),
        }
    }
}

impl<'de> de::MapAccess<'de> for Entries<'_, 'de, '_> {
    type Error = DecodeError;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if let Some(module) = self.module {
            self.pass_module(module)?;
        }
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        self.de.any.position.key_at = self.de.reader.offset();
        self.de.any.position.key_is_field = self.is_struct;
        seed.deserialize(&mut *self.de).map(Some)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(&mut *self.de)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.hint.min(self.left))
    }
}

/// An atom, or a tuple that starts with one.
pub(super) struct Variant<'a, 'de, 'p> {
    de: &'a mut Deserializer<'de, 'p>,
    atom: &'de [u8],
    variants: &'static [&'static str],
    start: &'de [u8],
    /// How many elements follow the atom, if it is in a tuple.
    fields: Option<usize>,
}

impl<'a, 'de, 'p> Variant<'a, 'de, 'p> {
    #[inline(always)]
    pub(super) fn read(
        de: &'a mut Deserializer<'de, 'p>,
        variants: &'static [&'static str],
        expected: &dyn Expected,
    ) -> Result<Self> {
        let start = de.reader.rest;
        if let Some(atom) = de.atom()? {
            return Ok(Self { de, atom, variants, start, fields: None });
        }
        let len = de.tuple(expected)?;
        if len > 0
            && let Some(atom) = de.atom()?
        {
            return Ok(Self { de, atom, variants, start, fields: Some(len - 1) });
        }
        Err(found("a tuple that doesn't start with an atom", expected))
    }

    #[inline]
    fn field<T>(self, visit: impl FnOnce(&mut Deserializer<'de, 'p>) -> Result<T>) -> Result<T> {
        if self.fields == Some(1) {
            self.de.inside(Layer::Term, visit)
        } else {
            Err(self.wrong_shape("a tuple of size 2"))
        }
    }

    #[cold]
    fn wrong_shape(self, shape: &str) -> DecodeError {
        let expected = format!("{shape} for '{}'", String::from_utf8_lossy(self.atom));
        match self.fields {
            Some(len) => mismatch(&Token::Tuple(len + 1), &expected.as_str()),
            None => found("the bare atom", &expected.as_str()),
        }
    }
}

impl<'de> de::EnumAccess<'de> for Variant<'_, 'de, '_> {
    type Error = DecodeError;
    type Variant = Self;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        let identify = |name| seed.deserialize(StrDeserializer::<DecodeError>::new(name));
        let variant = match name::variant(self.atom, self.variants) {
            Some(name) => identify(name),
            // The type refuses it, unless it has a `#[serde(other)]` variant.
            None => identify(str::from_utf8(self.atom).unwrap_or_default()),
        }?;
        Ok((variant, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'_, 'de, '_> {
    type Error = DecodeError;

    #[inline]
    fn unit_variant(self) -> Result<()> {
        match self.fields {
            None => Ok(()),
            Some(len) if name::variant(self.atom, self.variants).is_none() => {
                self.de.reader.skip(len)
            }
            Some(_) => Err(self.wrong_shape("a bare atom")),
        }
    }

    #[inline]
    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        if self.fields.is_none() && self.atom == b"ok" && name::is_result(self.variants) {
            // A bare `ok` is short for `{ok, ok}`, so it is read again as the value.
            self.de.reader.rest = self.start;
            self.de.any.position.unwrap(self.de.reader.offset());
            return self.de.inside(Layer::Term, |de| seed.deserialize(de));
        }
        self.field(|de| seed.deserialize(de))
    }

    #[inline]
    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        let fields = self.de.fields(self.fields.unwrap_or(0), len, visitor);
        fields.unwrap_or_else(|| Err(self.wrong_shape(&format!("a tuple of size {}", len + 1))))
    }

    #[inline]
    fn struct_variant<V: Visitor<'de>>(
        self,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if self.fields.is_none() {
            // A unit variant that has gained fields, all of which may have defaults.
            let value = Entries::visit_struct(self.de, 0, None, visitor);
            return value.map_err(|_| self.wrong_shape("a tuple of size 2"));
        }
        self.field(|de| de.deserialize_struct("", names, visitor))
    }
}
