//! From a Rust value to bytes.

mod compound;

use std::fmt::Display;

use serde::ser::{self, Serialize};

use self::compound::Compound;
use super::depth::{Depth, Layer};
use super::parcel::{self, Parcel};
use super::{elixir, name};
use crate::error::one_line;
use crate::etf::rope::Sharing;
use crate::etf::write::{HEADER_LEN, Put};
use crate::etf::{Encoder, Limits, tag};
use crate::{AtomError, EncodeError, Term, TermRef, atom};

type Result<T = ()> = std::result::Result<T, EncodeError>;

/// Most messages fit, and so allocate once.
pub(super) const FIRST_CAPACITY: usize = 128;
/// How much of a `Term` is written between checks of the size.
const FUEL_PER_CHECK: usize = 1024;

pub(super) struct Serializer<'a> {
    out: Vec<u8>,
    sharing: &'a mut Sharing,
    max_size: usize,
    depth: Depth,
    /// Where the last `()` ended.
    unit_end: usize,
    /// Whether this is inside a type of Elixir's.
    none_is_nil: bool,
}

impl<'a> Serializer<'a> {
    #[inline]
    pub(super) fn run<T: Serialize + ?Sized>(
        value: &T,
        limits: Limits,
        sharing: &'a mut Sharing,
    ) -> Result<Vec<u8>> {
        let mut serializer = Serializer {
            out: Vec::with_capacity(FIRST_CAPACITY),
            sharing,
            // Under this size, no length overflows its 32 bits.
            max_size: limits.max_size.min(u32::MAX as usize),
            depth: Depth::new(limits.max_depth),
            unit_end: 0,
            none_is_nil: false,
        };
        serializer.out.push(tag::VERSION);
        serializer.part(value)?;
        Ok(serializer.out)
    }

    #[inline]
    fn part<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        value.serialize(&mut *self)?;
        self.check_room(0)
    }

    #[inline]
    fn check_room(&self, more: usize) -> Result {
        if self.out.len() + self.sharing.left_out() + more > self.max_size {
            return Err(EncodeError::TooLarge { limit: self.max_size });
        }
        Ok(())
    }

    #[inline]
    fn enter(&mut self, layer: Layer) -> Result {
        self.depth.enter(layer).map_err(|limit| EncodeError::TooDeep { limit })
    }

    #[inline]
    fn inside<T: Serialize + ?Sized>(&mut self, layer: Layer, value: &T) -> Result {
        self.enter(layer)?;
        value.serialize(&mut *self)?;
        self.depth.leave(layer);
        Ok(())
    }

    #[inline]
    fn atom(&mut self, text: &str) -> Result {
        if !atom::fits(text) {
            return Err(AtomError::TooLong.into());
        }
        self.out.atom(text);
        Ok(())
    }

    #[inline]
    fn variant(&mut self, variant: &str) -> Result {
        if name::is_one_word(variant) && variant.len() <= atom::MAX_CHARS {
            let initial = variant.as_bytes()[0].to_ascii_lowercase();
            self.out.bytes(&[tag::SMALL_ATOM, variant.len() as u8, initial]);
            self.out.bytes(&variant.as_bytes()[1..]);
            return Ok(());
        }
        self.unusual_variant(variant)
    }

    fn unusual_variant(&mut self, variant: &str) -> Result {
        if !name::is_camel_case(variant) {
            return self.atom(variant);
        }
        self.out.bytes(&[tag::SMALL_ATOM, 0]);
        let start = self.out.len();
        name::snake_case(variant, |byte| self.out.push(byte));
        self.out[start - 1] =
            (self.out.len() - start).try_into().map_err(|_| AtomError::TooLong)?;
        Ok(())
    }

    #[inline]
    fn binary(&mut self, bytes: &[u8]) -> Result {
        self.check_room(HEADER_LEN + bytes.len())?;
        if self.out.capacity() - self.out.len() < HEADER_LEN + bytes.len() {
            // With room for what follows, so that a few more bytes don't move a large binary.
            self.out.reserve(bytes.len() + FIRST_CAPACITY);
        }
        self.out.header(tag::BINARY, bytes.len());
        self.out.bytes(bytes);
        Ok(())
    }

    fn term(&mut self, term: TermRef<'_>) -> Result {
        let mut encoder = Encoder::part(term);
        while encoder
            .step_sharing(&mut self.out, self.sharing, &mut { FUEL_PER_CHECK })
            .is_pending()
        {
            self.check_room(0)?;
        }
        Ok(())
    }

    fn special<T: Serialize + ?Sized>(&mut self, name: &str, text: &T) -> Result {
        match parcel::take() {
            Some(Parcel::Atom(atom)) => self.out.atom(atom.as_str()),
            Some(Parcel::Pid(pid)) => self.out.pid(pid),
            Some(Parcel::Port(port)) => self.out.port(port),
            Some(Parcel::Ref(reference)) => self.out.reference(reference),
            Some(Parcel::Term(term)) => self.term(term.as_ref())?,
            // serde buffered the value, as it does for some flattened enums, and kept its text.
            _ => {
                let start = self.out.len();
                text.serialize(&mut *self)?;
                let written = self.out.split_off(start);
                let text = String::from_utf8_lossy(written.get(HEADER_LEN..).unwrap_or_default());
                if name == parcel::ATOM {
                    return self.atom(&text);
                }
                let term: Term = text.parse().map_err(<EncodeError as ser::Error>::custom)?;
                self.term(term.as_ref())?;
            }
        }
        Ok(())
    }
}

macro_rules! widen {
    ($($method:ident($type:ty) => $wider:ident;)*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Result {
            self.$wider(value.into())
        }
    )*};
}

impl<'s, 'a> ser::Serializer for &'s mut Serializer<'a> {
    type Ok = ();
    type Error = EncodeError;
    type SerializeSeq = Compound<'s, 'a>;
    type SerializeTuple = Compound<'s, 'a>;
    type SerializeTupleStruct = Compound<'s, 'a>;
    type SerializeTupleVariant = Compound<'s, 'a>;
    type SerializeMap = Compound<'s, 'a>;
    type SerializeStruct = Compound<'s, 'a>;
    type SerializeStructVariant = Compound<'s, 'a>;

    widen! {
        serialize_i8(i8) => serialize_i64;
        serialize_i16(i16) => serialize_i64;
        serialize_i32(i32) => serialize_i64;
        serialize_u8(u8) => serialize_i64;
        serialize_u16(u16) => serialize_i64;
        serialize_u32(u32) => serialize_i64;
        serialize_u64(u64) => serialize_u128;
        serialize_f32(f32) => serialize_f64;
        serialize_char(char) => serialize_u32;
    }

    #[inline]
    fn is_human_readable(&self) -> bool {
        false
    }

    #[inline]
    fn serialize_bool(self, value: bool) -> Result {
        self.atom(if value { "true" } else { "false" })
    }

    #[inline]
    fn serialize_i64(self, value: i64) -> Result {
        self.out.int(value);
        Ok(())
    }

    fn serialize_i128(self, value: i128) -> Result {
        match i64::try_from(value) {
            Ok(value) => self.out.int(value),
            Err(_) => self.out.wide_int(value < 0, value.unsigned_abs()),
        }
        Ok(())
    }

    #[inline]
    fn serialize_u128(self, value: u128) -> Result {
        match i64::try_from(value) {
            Ok(value) => self.out.int(value),
            Err(_) => self.out.wide_int(false, value),
        }
        Ok(())
    }

    #[inline]
    fn serialize_f64(self, value: f64) -> Result {
        if !value.is_finite() {
            return Err(EncodeError::Invalid(format!("Erlang has no float for {value}")));
        }
        self.out.float(value);
        Ok(())
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Result {
        self.binary(text.as_bytes())
    }

    #[inline]
    fn serialize_bytes(self, bytes: &[u8]) -> Result {
        if self.sharing.wants(bytes.len())
            && let Some(buffer) = parcel::take_bytes(bytes)
        {
            self.sharing.put(buffer, &mut self.out);
            return Ok(());
        }
        self.binary(bytes)
    }

    #[inline]
    fn serialize_none(self) -> Result {
        self.atom(if self.none_is_nil { "nil" } else { "undefined" })
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result {
        self.inside(Layer::Wrapper, value)
    }

    #[inline]
    fn serialize_unit(self) -> Result {
        self.out.atom("ok");
        self.unit_end = self.out.len();
        Ok(())
    }

    #[inline]
    fn serialize_unit_struct(self, name: &'static str) -> Result {
        self.variant(name)
    }

    #[inline]
    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Result {
        self.variant(variant)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> Result {
        if parcel::is_special(name) {
            self.special(name, value)
        } else if elixir::is_module(name) {
            let outer = std::mem::replace(&mut self.none_is_nil, true);
            self.inside(Layer::Wrapper, value)?;
            self.none_is_nil = outer;
            Ok(())
        } else {
            self.inside(Layer::Wrapper, value)
        }
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result {
        const OK_OK: &[u8] = b"\x68\x02\x77\x02ok\x77\x02ok";
        let start = self.out.len();
        self.out.tuple(2);
        self.variant(if (name, variant) == ("Result", "Err") { "error" } else { variant })?;
        self.inside(Layer::Term, value)?;
        if name == "Result" && self.unit_end == self.out.len() && self.out[start..] == *OK_OK {
            self.out.truncate(start);
            self.out.atom("ok");
            self.unit_end = 0;
        }
        Ok(())
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Result<Compound<'s, 'a>> {
        self.counted(tag::LIST)
    }

    #[inline]
    fn serialize_tuple(self, len: usize) -> Result<Compound<'s, 'a>> {
        self.tuple(len)
    }

    #[inline]
    fn serialize_tuple_struct(self, _: &'static str, len: usize) -> Result<Compound<'s, 'a>> {
        self.tuple(len)
    }

    #[inline]
    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        len: usize,
    ) -> Result<Compound<'s, 'a>> {
        self.tuple(1 + len)?.tagged(variant)
    }

    #[inline]
    fn serialize_map(self, _: Option<usize>) -> Result<Compound<'s, 'a>> {
        self.counted(tag::MAP)
    }

    #[inline]
    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Compound<'s, 'a>> {
        let fields = self.counted(tag::MAP)?;
        if elixir::is_module(name) { fields.of_module(name) } else { Ok(fields) }
    }

    #[inline]
    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Compound<'s, 'a>> {
        self.enter(Layer::Term)?;
        self.out.tuple(2);
        self.variant(variant)?;
        self.counted(tag::MAP)
    }
}

impl ser::Error for EncodeError {
    fn custom<T: Display>(message: T) -> Self {
        EncodeError::Invalid(one_line(message))
    }
}
