//! A hash of all that serde can see of a value. A term and serde's copy of it have the same one.

use std::cell::Cell;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::Term;

/// What a value was seen to be. Its fingerprint is left in [`Fingerprinter::last`].
pub(super) enum Seen<'de> {
    Int(i128),
    Name(&'de str),
    /// Kept only for the outermost value.
    Text(Term),
    Other,
}

#[derive(Clone, Copy)]
pub(super) struct Fingerprinter<'a> {
    /// Secret, so that input can't be made to collide.
    pub(super) keys: &'a RandomState,
    /// The fingerprint of the value that was finished last.
    pub(super) last: &'a Cell<u64>,
    pub(super) is_outermost: bool,
}

impl Fingerprinter<'_> {
    fn finish<'de, E>(self, kind: &str, content: impl Hash) -> Result<Seen<'de>, E> {
        self.last.set(self.keys.hash_one((kind, content)));
        Ok(Seen::Other)
    }

    fn inner(self) -> Self {
        Self { is_outermost: false, ..self }
    }

    fn int<'de, E>(self, value: i128) -> Result<Seen<'de>, E> {
        self.finish("int", value).and(Ok(Seen::Int(value)))
    }
}

impl<'de> DeserializeSeed<'de> for Fingerprinter<'_> {
    type Value = Seen<'de>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Seen<'de>, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Fingerprinter<'_> {
    type Value = Seen<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a term")
    }

    fn visit_bool<E>(self, value: bool) -> Result<Seen<'de>, E> {
        self.finish("bool", value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<Seen<'de>, E> {
        self.int(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Seen<'de>, E> {
        self.int(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Seen<'de>, E> {
        self.finish("float", value.to_bits())
    }

    /// serde's copy remembers whether a string was borrowed, which tells atoms from binaries.
    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Seen<'de>, E> {
        self.finish("name", text).and(Ok(Seen::Name(text)))
    }

    fn visit_str<E>(self, text: &str) -> Result<Seen<'de>, E> {
        self.finish("text", text)?;
        Ok(if self.is_outermost { Seen::Text(text.into()) } else { Seen::Other })
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Seen<'de>, E> {
        self.finish("bytes", bytes)
    }

    fn visit_none<E>(self) -> Result<Seen<'de>, E> {
        self.finish("none", ())
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<Seen<'de>, D::Error> {
        self.inner().deserialize(inner)?;
        self.finish("some", self.last.get())
    }

    fn visit_unit<E>(self) -> Result<Seen<'de>, E> {
        self.finish("unit", ())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Seen<'de>, A::Error> {
        let mut parts = self.keys.build_hasher();
        while seq.next_element_seed(self.inner())?.is_some() {
            parts.write_u64(self.last.get());
        }
        self.finish("seq", parts.finish())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Seen<'de>, A::Error> {
        let mut parts = self.keys.build_hasher();
        while map.next_key_seed(self.inner())?.is_some() {
            parts.write_u64(self.last.get());
            map.next_value_seed(self.inner())?;
            parts.write_u64(self.last.get());
        }
        self.finish("map", parts.finish())
    }
}
