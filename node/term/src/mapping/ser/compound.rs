//! Writing tuples, lists and maps, one element at a time.

use serde::ser::{self, Serialize};

use super::entries::repeated_key;
use super::{Result, Serializer};
use crate::EncodeError;
use crate::etf::notes::NoteKind;
use crate::etf::tag;
use crate::etf::write::{HEADER_LEN, Put, fill_header};
use crate::mapping::depth::Layer;
use crate::mapping::elixir::STRUCT_KEY;

impl<'a> Serializer<'a> {
    #[inline]
    pub(super) fn tuple(&mut self, len: usize) -> Result<Compound<'_, 'a>> {
        self.enter(Layer::Term)?;
        self.out.tuple(len);
        Ok(Compound::new(self.out.len(), self))
    }

    /// Starts a list or map. Its length is filled in at the end, when it is certain.
    #[inline]
    pub(super) fn counted(&mut self, tag: u8) -> Result<Compound<'_, 'a>> {
        self.enter(Layer::Term)?;
        let start = self.out.len();
        self.out.header(tag, 0);
        Ok(Compound::new(start, self))
    }
}

/// A tuple, list or map that is being written.
pub(in crate::mapping) struct Compound<'s, 'a> {
    pub(super) serializer: &'s mut Serializer<'a>,
    /// Where a list's or map's header is, or a tuple's first element.
    start: usize,
    len: usize,
    /// It may be an enum's tag, which serde puts before the fields of any struct.
    first_field: Option<&'static str>,
    /// Whether this is the outermost struct of Elixir's, after which `None` is `undefined` again.
    ends_nil: bool,
}

impl<'s, 'a> Compound<'s, 'a> {
    #[inline]
    fn new(start: usize, serializer: &'s mut Serializer<'a>) -> Self {
        Self { serializer, start, len: 0, first_field: None, ends_nil: false }
    }

    /// Writes a variant's name as a tuple's first element.
    #[inline]
    pub(super) fn tagged(self, variant: &'static str, fields: usize) -> Result<Self> {
        self.serializer.variant(variant)?;
        if fields == 1 {
            self.serializer.note(NoteKind::Fields, self.start);
        }
        Ok(self)
    }

    /// Makes a map one of Elixir's structs.
    pub(super) fn of_module(mut self, module: &str) -> Result<Self> {
        self.serializer.note(NoteKind::Struct, self.start);
        self.serializer.atom(STRUCT_KEY)?;
        self.serializer.atom(module)?;
        self.len += 1;
        self.ends_nil = !std::mem::replace(&mut self.serializer.none_is_nil, true);
        Ok(self)
    }

    #[inline]
    pub(super) fn element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        self.len += 1;
        self.serializer.part(value)
    }

    /// An element of a tuple that is no variant.
    #[inline]
    fn plain_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        self.element(value)?;
        if self.len == 1 {
            self.serializer.note_first(self.start);
        }
        Ok(())
    }

    #[inline]
    fn field<T: Serialize + ?Sized>(&mut self, key: &'static str, value: &T) -> Result {
        match self.first_field {
            None => self.first_field = Some(key),
            Some(first) if first == key => return Err(repeated_key(key)),
            Some(_) => {}
        }
        self.serializer.atom(key)?;
        self.element(value)
    }

    /// Goes up a level, which is all that the end of a tuple takes.
    #[inline]
    fn leave(self) -> Result {
        self.serializer.depth.leave(Layer::Term);
        Ok(())
    }

    #[inline]
    pub(super) fn end_map(self) -> Result {
        self.serializer.none_is_nil &= !self.ends_nil;
        fill_header(&mut self.serializer.out, self.start, tag::MAP, self.len);
        self.leave()
    }

    fn end_struct_variant(self) -> Result {
        self.serializer.depth.leave(Layer::Term);
        self.end_map()
    }

    /// Ends a list in the form that OTP would have picked for it.
    fn end_list(self) -> Result {
        let has_notes = self.serializer.has_notes_from(self.start);
        let (out, start, len) = (&mut self.serializer.out, self.start, self.len);
        let items = &out[start + HEADER_LEN..];
        if len == 0 {
            out.truncate(start);
            out.push(tag::NIL);
        } else if let Ok([high, low]) = u16::try_from(len).map(u16::to_be_bytes)
            && items.len() == 2 * len
            && !has_notes
            && items.iter().step_by(2).all(|&first| first == tag::SMALL_INT)
        {
            out[start..][..3].copy_from_slice(&[tag::STRING, high, low]);
            for at in 0..len {
                out[start + 3 + at] = out[start + HEADER_LEN + 2 * at + 1];
            }
            out.truncate(start + 3 + len);
        } else {
            fill_header(out, start, tag::LIST, len);
            out.push(tag::NIL);
        }
        self.leave()
    }
}

macro_rules! compound {
    ($($trait:ident::$method:ident($($key:ident)?) => $write:ident, $end:ident;)*) => {$(
        impl ser::$trait for Compound<'_, '_> {
            type Ok = ();
            type Error = EncodeError;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($key: &'static str,)? value: &T) -> Result {
                self.$write($($key,)? value)
            }

            #[inline]
            fn end(self) -> Result {
                self.$end()
            }
        }
    )*};
}

compound! {
    SerializeSeq::serialize_element() => element, end_list;
    SerializeTuple::serialize_element() => plain_element, leave;
    SerializeTupleStruct::serialize_field() => plain_element, leave;
    SerializeTupleVariant::serialize_field() => element, leave;
    SerializeStruct::serialize_field(key) => field, end_map;
    SerializeStructVariant::serialize_field(key) => field, end_struct_variant;
}
