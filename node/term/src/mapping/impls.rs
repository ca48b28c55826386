//! `Serialize` and `Deserialize` for the types that are terms already.
//!
//! Our own serializer and deserializer exchange them by a [handoff]. A human-readable format gets their
//! text, and any other format their external encoding.

use std::any::type_name;
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::{self, Deserialize, Deserializer, SeqAccess, Visitor};
use serde::{Serialize, Serializer};

use super::handoff::{self, Handoff};
use super::session;
use crate::{Atom, Binary, EncodeError, Pid, Port, Ref, Term, TermRef, etf};

trait TermType: Clone + Display + FromStr<Err: Display> + Into<Term> {
    const NAME: &str;
    const EXPECTED: &str;

    fn wrap(self) -> Handoff;
    fn unwrap(handoff: Handoff) -> Option<Self>;
    fn from_term(term: Term) -> Option<Self>;
}

macro_rules! term_type {
    ($($type:ident: $name:expr, $expected:literal, $from_term:expr;)*) => {$(
        impl TermType for $type {
            const NAME: &str = $name;
            const EXPECTED: &str = $expected;

            #[inline]
            fn wrap(self) -> Handoff {
                Handoff::$type(self)
            }

            #[inline]
            fn unwrap(handoff: Handoff) -> Option<Self> {
                if let Handoff::$type(value) = handoff { Some(value) } else { None }
            }

            fn from_term(term: Term) -> Option<Self> {
                $from_term(term)
            }
        }

        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                handoff::offer(self.clone().wrap(), || {
                    serializer.serialize_newtype_struct(Self::NAME, &Foreign(self))
                })
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_newtype_struct(Self::NAME, TermTypeVisitor(PhantomData))
            }
        }
    )*};
}

term_type! {
    Atom: handoff::ATOM, "an atom", |term: Term| term.as_atom();
    Pid: handoff::PID, "a pid", |term: Term| term.as_pid();
    Port: handoff::PORT, "a port", |term: Term| term.as_port();
    Ref: handoff::REF, "a reference", |term: Term| term.as_reference();
    Term: handoff::TERM, "a term", Some;
}

impl Serialize for TermRef<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_term().serialize(serializer)
    }
}

/// What a format that doesn't take the handoff gets.
struct Foreign<'a, T>(&'a T);

impl<T: TermType> Serialize for Foreign<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            return serializer.collect_str(self.0);
        }
        let (term, mut bytes): (Term, _) = (self.0.clone().into(), Vec::new());
        etf::encode(term.as_ref(), &mut bytes);
        serializer.serialize_bytes(&bytes)
    }
}

struct TermTypeVisitor<T>(PhantomData<T>);

impl<T: TermType> TermTypeVisitor<T> {
    fn narrow<E: de::Error>(term: Term) -> Result<T, E> {
        T::from_term(term.clone())
            .ok_or_else(|| E::custom(format_args!("expected {}, found {term:.60}", T::EXPECTED)))
    }
}

impl<'de, T: TermType> Visitor<'de> for TermTypeVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(T::EXPECTED)
    }

    #[inline]
    fn visit_unit<E: de::Error>(self) -> Result<T, E> {
        (handoff::take().and_then(T::unwrap))
            .ok_or_else(|| E::invalid_type(de::Unexpected::Unit, &self))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<T, D::Error> {
        if !inner.is_human_readable() {
            inner.deserialize_byte_buf(self)
        } else if session::is_replaying::<D::Error>() {
            Self::narrow(session::recover(inner)?)
        } else {
            inner.deserialize_any(self)
        }
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<T, E> {
        Self::narrow(etf::decode(bytes, etf::Limits::default()).map_err(E::custom)?)
    }
}

/// The `Term` that another format, or serde's copy of a message, has inside a newtype.
pub(super) fn term_in<'de, D: Deserializer<'de>>(inner: D) -> Result<Term, D::Error> {
    TermTypeVisitor(PhantomData).visit_newtype_struct(inner)
}

impl Serialize for Binary {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // Our own serializer would write a value that asks a second time, for its text.
        if type_name::<S::Error>() != type_name::<EncodeError>()
            && serializer.is_human_readable()
            && let Ok(text) = str::from_utf8(self)
        {
            serializer.serialize_str(text)
        } else if self.len() < etf::read::MIN_SHARED_BYTES {
            serializer.serialize_bytes(self)
        } else {
            handoff::offer(Handoff::Bytes(self.0.clone()), || serializer.serialize_bytes(self))
        }
    }
}

impl<'de> Deserialize<'de> for Binary {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_byte_buf(BinaryVisitor)
    }
}

struct BinaryVisitor;

impl<'de> Visitor<'de> for BinaryVisitor {
    type Value = Binary;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a binary")
    }

    #[inline]
    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Binary, E> {
        Ok(handoff::take_bytes(bytes).map_or_else(|| Binary::copy_from_slice(bytes), Binary))
    }

    fn visit_byte_buf<E>(self, bytes: Vec<u8>) -> Result<Binary, E> {
        Ok(bytes.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Binary, E> {
        Ok(Binary::copy_from_slice(text.as_bytes()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Binary, A::Error> {
        if session::is_replaying::<A::Error>() {
            return Err(de::Error::invalid_type(de::Unexpected::Other("a list or tuple"), &self));
        }
        let mut bytes = Vec::new();
        while let Some(byte) = seq.next_element::<u8>()? {
            bytes.push(byte);
        }
        Ok(bytes.into())
    }
}
