//! From a Rust value to bytes.

mod call;
mod compound;
mod entries;
mod notes;

use std::any::type_name;
use std::cell::Cell;
use std::fmt::Display;
use std::panic::Location;

use serde::ser::{self, Serialize};

use self::compound::Compound;
use self::entries::Entries;
use super::call::{CALL, CALL_FROM};
use super::depth::{Depth, Layer, SHALLOW, STACK_PER_LEVEL};
use super::handoff::{self, Handoff};
use super::{elixir, float, name, option};
use crate::error::one_line;
use crate::etf::notes::{Note, NoteKind};
use crate::etf::rope::Sharing;
use crate::etf::write::{HEADER_LEN, Put};
use crate::etf::{Encoder, Limits, tag};
use crate::{AtomError, EncodeError, Term, TermRef, atom};

type Result<T = ()> = std::result::Result<T, EncodeError>;

/// Most messages fit, and so allocate once.
pub(super) const FIRST_CAPACITY: usize = 128;
/// How much of a `Term` is written between checks of the size.
pub(super) const FUEL_PER_CHECK: usize = 1024;

/// What a value is written for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// A message, which always has notes.
    Message,
    /// Bytes that are exactly the term's, unless the term leaves a doubt that notes settle.
    Bytes,
    /// A term, which has no notes.
    Term,
    /// The [text](NoteKind::Text) for a note.
    Text,
}

pub(super) struct Serializer<'a> {
    out: Vec<u8>,
    sharing: &'a mut Sharing,
    purpose: Purpose,
    notes: Vec<Note>,
    /// Whether a type that asks what is there could misread the term without its notes.
    needs_notes: bool,
    max_size: usize,
    depth: Depth,
    /// How many values are being written, one inside another.
    nesting: usize,
    /// The type of the value that was begun last.
    type_name: &'static str,
    /// Whether the innermost value has asked if this format is human-readable.
    has_asked: Cell<bool>,
    /// Where the last `()` ended.
    unit_end: usize,
    /// Whether this is inside a type of Elixir's.
    none_is_nil: bool,
    /// Whether this is inside a map's key.
    in_key: bool,
    /// The `Reply`s that have been written, if this is inside a call.
    replies: Option<Vec<call::WrittenReply>>,
}

impl<'a> Serializer<'a> {
    #[inline]
    pub(super) fn run<T: Serialize + ?Sized>(
        value: &T,
        limits: Limits,
        purpose: Purpose,
        sharing: &'a mut Sharing,
    ) -> Result<Vec<u8>> {
        let mut serializer = Serializer {
            out: Vec::with_capacity(FIRST_CAPACITY),
            sharing,
            purpose,
            notes: Vec::new(),
            needs_notes: false,
            // Under this size, no length overflows its 32 bits.
            max_size: limits.max_size.min(u32::MAX as usize),
            depth: Depth::new(limits.max_depth),
            nesting: 0,
            type_name: "",
            has_asked: Cell::new(false),
            unit_end: 0,
            none_is_nil: false,
            in_key: false,
            replies: None,
        };
        serializer.out.push(tag::VERSION);
        serializer.value(value)?;
        serializer.write_notes();
        serializer.check_room(0)?;
        Ok(serializer.out)
    }

    /// Every value is written through here.
    #[inline]
    fn value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        let (start, outer_has_asked) = (self.out.len(), self.has_asked.replace(false));
        self.type_name = type_name::<T>();
        self.nesting += 1;
        match self.nesting % SHALLOW {
            0 => self.with_stack(value),
            _ => value.serialize(&mut *self),
        }?;
        self.nesting -= 1;
        if self.has_asked.replace(outer_has_asked) {
            self.note_text(start, value);
        }
        Ok(())
    }

    #[cold]
    fn with_stack<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        const NEEDED: usize = SHALLOW * STACK_PER_LEVEL / 4;
        stacker::maybe_grow(NEEDED, 16 * NEEDED, || value.serialize(self))
    }

    #[inline]
    fn part<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        self.value(value)?;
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
        self.value(value)?;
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
    fn variant(&mut self, variant: &'static str) -> Result {
        let is_reserved = matches!(variant, "True" | "False" | "Undefined" | "Nil");
        if name::is_one_word(variant) && variant.len() <= atom::MAX_CHARS && !is_reserved {
            let initial = variant.as_bytes()[0].to_ascii_lowercase();
            self.out.bytes(&[tag::SMALL_ATOM, variant.len() as u8, initial]);
            self.out.bytes(&variant.as_bytes()[1..]);
            return Ok(());
        }
        self.unusual_variant(variant)
    }

    fn unusual_variant(&mut self, variant: &'static str) -> Result {
        let start = self.out.len();
        if !name::is_camel_case(variant) {
            self.needs_notes |= name::is_reserved(variant.as_bytes());
            self.note(NoteKind::Verbatim, start);
            return self.atom(variant);
        }
        self.out.bytes(&[tag::SMALL_ATOM, 0]);
        name::snake_case(variant, |byte| self.out.push(byte));
        let text = &self.out[start + 2..];
        let is_reserved = name::is_reserved(text);
        self.out[start + 1] = text.len().try_into().map_err(|_| AtomError::TooLong)?;
        self.needs_notes |= is_reserved;
        if is_reserved || !name::has_no_acronym(variant) {
            self.note_with(NoteKind::Variant, start, variant.as_bytes());
        }
        Ok(())
    }

    #[cold]
    fn non_finite_float(&mut self, value: f64, bits: &[u8]) -> Result {
        self.note_with(NoteKind::Float, self.out.len(), bits);
        self.atom(float::atom(value))
    }

    /// Marks the `Some` whose value starts at `start`. See [`option`].
    #[cold]
    fn mark_some(&mut self, start: usize) {
        let is_visible = self.in_key || self.purpose == Purpose::Term;
        let mark = if is_visible { option::VISIBLE_MARK } else { option::HIDDEN_MARK };
        self.out.splice(start..start, mark.iter().copied());
        self.relocate(start, |offset| offset + mark.len());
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
        loop {
            // Keys are compared as bytes, so all of theirs must be there.
            let sharing = if self.in_key { &mut Sharing::Nothing } else { &mut *self.sharing };
            if encoder.step_sharing(&mut self.out, sharing, &mut { FUEL_PER_CHECK }).is_ready() {
                return Ok(());
            }
            self.check_room(0)?;
        }
    }

    fn term_type<T: Serialize + ?Sized>(&mut self, name: &str, text: &T) -> Result {
        let (start, left_out) = (self.out.len(), self.sharing.left_out());
        match handoff::take() {
            Some(Handoff::Atom(atom)) => self.out.atom(atom.as_str()),
            Some(Handoff::Pid(pid)) => self.out.pid(pid),
            Some(Handoff::Port(port)) => self.out.port(port),
            Some(Handoff::Ref(reference)) => self.out.reference(reference),
            Some(Handoff::Term(term)) => self.term(term.as_ref())?,
            // serde buffered the value, as it does for some flattened enums, and kept its text.
            _ => {
                text.serialize(&mut *self)?;
                let written = self.out.split_off(start);
                let text = String::from_utf8_lossy(written.get(HEADER_LEN..).unwrap_or_default());
                if name == handoff::ATOM {
                    self.atom(&text)?;
                } else {
                    let term: Term = text.parse().map_err(<EncodeError as ser::Error>::custom)?;
                    self.term(term.as_ref())?;
                }
            }
        }
        self.note_term(start, self.sharing.left_out() - left_out);
        Ok(())
    }
}

/// Whether this is the source file in which `serde_json::Value` writes itself.
fn is_json_value(file: &str) -> bool {
    file.ends_with("/src/value/ser.rs") && file.contains("json")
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
    type SerializeMap = Entries<'s, 'a>;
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
    }

    #[inline]
    fn is_human_readable(&self) -> bool {
        self.has_asked.set(true);
        self.purpose == Purpose::Text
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
    fn serialize_f32(self, value: f32) -> Result {
        if !value.is_finite() {
            return self.non_finite_float(value.into(), &value.to_be_bytes());
        }
        self.serialize_f64(value.into())
    }

    #[inline]
    fn serialize_f64(self, value: f64) -> Result {
        if !value.is_finite() {
            return self.non_finite_float(value, &value.to_be_bytes());
        }
        self.out.float(value);
        Ok(())
    }

    fn serialize_char(self, value: char) -> Result {
        self.note(NoteKind::Char, self.out.len());
        self.serialize_u32(value.into())
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Result {
        self.binary(text.as_bytes())
    }

    #[inline]
    fn serialize_bytes(self, bytes: &[u8]) -> Result {
        if self.sharing.wants(bytes.len())
            && !self.in_key
            && let Some(buffer) = handoff::take_bytes(bytes)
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
        let start = self.out.len();
        self.inside(Layer::Wrapper, value)?;
        if option::needs_mark(&self.out[start..]) {
            self.mark_some(start);
        } else if matches!(
            self.last_note_at(start),
            Some(NoteKind::Unit | NoteKind::Some | NoteKind::Ok)
        ) {
            self.note(NoteKind::Some, start);
        }
        Ok(())
    }

    #[inline]
    #[track_caller]
    fn serialize_unit(self) -> Result {
        // JSON's `null` calls itself a unit, but to Erlang it is no `ok`. Only the caller tells them
        // apart, since a transparent or untagged type hides the type of what it holds.
        if self.type_name != "()" && is_json_value(Location::caller().file()) {
            return self.serialize_none();
        }
        // So may another format's, and a reader of that would take a bare `ok` for text.
        self.needs_notes |= self.type_name.trim_start_matches('&') != "()";
        self.note(NoteKind::Unit, self.out.len());
        self.out.atom("ok");
        self.unit_end = self.out.len();
        Ok(())
    }

    #[inline]
    fn serialize_unit_struct(self, name: &'static str) -> Result {
        let start = self.out.len();
        self.variant(name)?;
        self.note(NoteKind::Unit, start);
        self.needs_notes = true;
        Ok(())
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
        if handoff::is_term_type(name) {
            self.term_type(name, value)
        } else if name == CALL {
            self.call(value)
        } else if name == CALL_FROM {
            self.caller(value)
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
        if (name, variant) == ("Result", "Err") {
            self.note_with(NoteKind::Variant, self.out.len(), variant.as_bytes());
            self.out.atom("error");
        } else {
            self.variant(variant)?;
        }
        self.inside(Layer::Term, value)?;
        if name == "Result" && self.unit_end == self.out.len() && self.out[start..] == *OK_OK {
            self.out.truncate(start);
            self.out.atom("ok");
            self.unit_end = 0;
            self.relocate(start, |_| start);
            self.note(NoteKind::Ok, start);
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
        self.tuple(1 + len)?.tagged(variant, len)
    }

    #[inline]
    fn serialize_map(self, len: Option<usize>) -> Result<Entries<'s, 'a>> {
        Ok(Entries::new(self.counted(tag::MAP)?, len))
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
