//! Splitting bytes into tokens. All that makes an encoding valid is checked here, but for a map's
//! keys being distinct, so the term decoder and the serde one accept the same input.

use std::borrow::Cow;

use bytes::Bytes;

use super::{notes, tag};
use crate::heap::{FunHead, MAX_INT_DIGITS};
use crate::view::Export;
use crate::{Atom, AtomError, DecodeError, Pid, Port, Ref, atom, atoms};

/// A shorter binary is copied out of its buffer: that is as fast, and doesn't keep the buffer alive.
pub(crate) const MIN_SHARED_BYTES: usize = 512;

type Result<T> = std::result::Result<T, DecodeError>;

/// Makes the atoms that a token holds.
pub(crate) type Intern = fn(&str) -> std::result::Result<Atom, AtomError>;

/// For tokens that will only be skipped or described.
pub(crate) const DISCARD: Intern = |_| Ok(atoms::UNDEFINED);

/// A whole term, or the header of one whose parts follow.
#[derive(Debug)]
pub(crate) enum Token<'a> {
    Int(i64),
    /// Doesn't fit in an `i64`. The magnitude is little-endian, with no leading zero.
    BigInt {
        negative: bool,
        magnitude: &'a [u8],
    },
    Float(f64),
    /// The checked text of an atom that may not exist.
    Atom(Cow<'a, str>),
    Ref(Ref),
    Port(Port),
    Pid(Pid),
    Export(Export),
    /// This many captured values follow.
    Fun(Box<FunHead>, usize),
    Tuple(usize),
    /// A value for each field follows.
    Record(Box<RecordHead>),
    Map(usize),
    /// A proper list of bytes, or `[]`.
    String(&'a [u8]),
    /// At least one element follows, then the tail.
    List(usize),
    /// The bytes, and a buffer around them that can be shared.
    Binary(&'a [u8], Option<&'a Bytes>),
    Bitstring {
        bytes: &'a [u8],
        unused: u8,
    },
}

#[derive(Debug)]
pub(crate) struct RecordHead {
    /// Module, name, and whether it is exported.
    pub(crate) header: [Atom; 3],
    pub(crate) fields: Vec<Atom>,
}

impl Token<'_> {
    /// How many terms follow as its parts.
    pub(crate) fn parts(&self) -> usize {
        match self {
            Token::Tuple(len) | Token::Fun(_, len) => *len,
            Token::Record(head) => head.fields.len(),
            Token::Map(len) => 2 * len,
            Token::List(len) => len + 1,
            _ => 0,
        }
    }
}

/// The binary as a slice of its buffer, if that beats a copy. A small part is copied, or it would
/// keep all of the buffer alive.
#[inline]
pub(crate) fn share(bytes: &[u8], buffer: Option<&Bytes>) -> Option<Bytes> {
    let buffer = buffer?;
    let is_large_part = bytes.len() >= MIN_SHARED_BYTES.max(buffer.len() / 4);
    (is_large_part || bytes.len() == buffer.len()).then(|| buffer.slice_ref(bytes))
}

/// A position in encoded bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reader<'a> {
    pub(crate) rest: &'a [u8],
    pub(crate) input: &'a [u8],
    /// The same bytes as `input`.
    buffer: Option<&'a Bytes>,
    attached: &'a [Bytes],
}

impl<'a> Reader<'a> {
    #[inline]
    pub(crate) fn new(input: &'a [u8]) -> Self {
        Self { rest: input, input, buffer: None, attached: &[] }
    }

    #[inline]
    pub(crate) fn sharing(buffer: &'a Bytes, attached: &'a [Bytes]) -> Self {
        Self { buffer: Some(buffer), attached, ..Self::new(buffer) }
    }

    /// What `sharing` needs to read the same input later.
    pub(crate) fn detach(&self) -> (Bytes, Vec<Bytes>) {
        let buffer = self.buffer.cloned().unwrap_or_else(|| Bytes::copy_from_slice(self.input));
        (buffer, self.attached.to_vec())
    }

    #[inline]
    pub(crate) fn at(self, offset: usize) -> Self {
        Self { rest: &self.input[offset..], ..self }
    }

    #[inline]
    pub(crate) fn offset(&self) -> usize {
        self.input.len().saturating_sub(self.rest.len())
    }

    #[cold]
    pub(crate) fn malformed(&self, cause: &'static str) -> DecodeError {
        DecodeError::Malformed { offset: self.offset(), cause }
    }

    #[inline]
    pub(crate) fn version(&mut self) -> Result<()> {
        self.rest = (self.rest.strip_prefix(&[tag::VERSION]))
            .ok_or_else(|| self.malformed("it doesn't start with the version byte, 131"))?;
        Ok(())
    }

    /// Checks that nothing is left but notes.
    #[inline]
    pub(crate) fn end(&self) -> Result<()> {
        if self.rest.is_empty() || self.is_at_notes() {
            return Ok(());
        }
        Err(self.malformed("bytes follow the term"))
    }

    #[inline]
    pub(crate) fn is_at_notes(&self) -> bool {
        notes::len(self.rest) == Some(self.rest.len())
    }

    /// Passes over this many whole terms.
    pub(crate) fn skip(&mut self, mut terms: usize) -> Result<()> {
        while terms > 0 {
            terms = (terms - 1).saturating_add(self.token(DISCARD)?.parts());
        }
        Ok(())
    }

    pub(crate) fn token(&mut self, intern: Intern) -> Result<Token<'a>> {
        // A list of no elements is its tail.
        while let Some(tail) = self.rest.strip_prefix(&[tag::LIST, 0, 0, 0, 0]) {
            self.rest = tail;
        }
        let tag = self.u8()?;
        Ok(match tag {
            tag::SMALL_INT | tag::INT | tag::SMALL_BIG | tag::LARGE_BIG => self.integer(tag)?,
            tag::FLOAT | tag::TEXT_FLOAT => Token::Float(self.float(tag)?),
            tag::SMALL_ATOM | tag::ATOM | tag::SMALL_LATIN1_ATOM | tag::LATIN1_ATOM => {
                Token::Atom(self.name(tag)?)
            }
            tag::REF | tag::OLD_REF | tag::ONE_WORD_REF => Token::Ref(self.reference(tag, intern)?),
            tag::PORT | tag::NARROW_PORT | tag::OLD_PORT => Token::Port(self.port(tag, intern)?),
            tag::PID | tag::OLD_PID => Token::Pid(self.pid(tag, intern)?),
            tag::EXPORT => Token::Export(self.export(intern)?),
            tag::FUN => self.fun(intern)?,
            tag::RECORD => self.record(intern)?,
            tag::SMALL_TUPLE => Token::Tuple(self.u8()?.into()),
            tag::LARGE_TUPLE => Token::Tuple(self.count()?),
            tag::MAP => Token::Map(self.count()?),
            tag::LIST => Token::List(self.count()?),
            tag::NIL => Token::String(&[]),
            tag::STRING => Token::String(self.u16().and_then(|len| self.take(len))?),
            tag::BINARY => Token::Binary(self.count().and_then(|len| self.take(len))?, self.buffer),
            tag::BITSTRING => self.bitstring()?,
            tag::ATTACHED if !self.attached.is_empty() => {
                let binary = self.attached.get(self.u32()? as usize);
                Token::Binary(binary.ok_or_else(|| self.malformed("unknown tag"))?, binary)
            }
            _ => return Err(self.malformed("unknown tag")),
        })
    }

    fn integer(&mut self, tag: u8) -> Result<Token<'a>> {
        let len = match tag {
            tag::SMALL_INT => return Ok(Token::Int(self.u8()?.into())),
            tag::INT => return Ok(Token::Int(i32::from_be_bytes(self.array()?).into())),
            tag::SMALL_BIG => self.u8()?.into(),
            tag::LARGE_BIG => self.count()?,
            _ => return Err(self.malformed("expected an integer")),
        };
        if len > 8 * MAX_INT_DIGITS {
            return Err(self.malformed("an integer is larger than Erlang allows"));
        }
        let negative = self.u8()? != 0;
        let mut magnitude = self.take(len)?;
        while let [rest @ .., 0] = magnitude {
            magnitude = rest;
        }
        if magnitude.len() <= 8 {
            let value =
                magnitude.iter().rev().fold(0, |value, &byte| value << 8 | i128::from(byte));
            if let Ok(value) = i64::try_from(if negative { -value } else { value }) {
                return Ok(Token::Int(value));
            }
        }
        Ok(Token::BigInt { negative, magnitude })
    }

    fn i32(&mut self) -> Result<i32> {
        let value = match self.u8().and_then(|tag| self.integer(tag))? {
            Token::Int(value) => value.try_into().ok(),
            _ => None,
        };
        value.ok_or_else(|| self.malformed("a number in a fun is out of range"))
    }

    fn float(&mut self, tag: u8) -> Result<f64> {
        let value = match tag {
            tag::FLOAT => Some(f64::from_be_bytes(self.array()?)),
            _ => text_float(&self.array::<31>()?),
        };
        value.filter(|value| value.is_finite()).ok_or_else(|| self.malformed("not a finite float"))
    }

    fn name(&mut self, tag: u8) -> Result<Cow<'a, str>> {
        let len = match tag {
            tag::SMALL_ATOM | tag::SMALL_LATIN1_ATOM => self.u8()?.into(),
            tag::ATOM | tag::LATIN1_ATOM => self.u16()?,
            _ => return Err(self.malformed("expected an atom")),
        };
        let bytes = self.take(len)?;
        let (name, fits) = if matches!(tag, tag::SMALL_ATOM | tag::ATOM) || bytes.is_ascii() {
            let text = str::from_utf8(bytes).map_err(|_| self.malformed("an atom isn't UTF-8"))?;
            (text.into(), atom::fits(text))
        } else {
            (bytes.iter().copied().map(char::from).collect(), len <= atom::MAX_CHARS)
        };
        if fits { Ok(name) } else { Err(self.malformed("an atom has over 255 characters")) }
    }

    fn atom(&mut self, intern: Intern) -> Result<Atom> {
        let tag = self.u8()?;
        Ok(intern(&self.name(tag)?)?)
    }

    /// Old tags have two bits of creation, in a byte.
    fn creation(&mut self, old: bool) -> Result<u32> {
        if !old {
            return self.u32();
        }
        match self.u8()? {
            creation @ 0..4 => Ok(creation.into()),
            _ => Err(self.malformed("an old-style creation is over 3")),
        }
    }

    fn pid(&mut self, tag: u8, intern: Intern) -> Result<Pid> {
        if tag != tag::PID && tag != tag::OLD_PID {
            return Err(self.malformed("expected a pid"));
        }
        let node = self.atom(intern)?;
        let id = u64::from_be_bytes(self.array()?).rotate_left(32);
        Ok(Pid::new(node, id, self.creation(tag == tag::OLD_PID)?))
    }

    fn port(&mut self, tag: u8, intern: Intern) -> Result<Port> {
        let node = self.atom(intern)?;
        let id =
            if tag == tag::PORT { u64::from_be_bytes(self.array()?) } else { self.u32()?.into() };
        Ok(Port::new(node, id, self.creation(tag == tag::OLD_PORT)?))
    }

    fn reference(&mut self, tag: u8, intern: Intern) -> Result<Ref> {
        const OLD_FIRST_WORD_BITS: u32 = 18;
        let len = if tag == tag::ONE_WORD_REF { 1 } else { self.u16()? };
        let node = self.atom(intern)?;
        let mut words = [0; Ref::MAX_WORDS];
        let words =
            words.get_mut(..len).ok_or_else(|| self.malformed("a reference is too long"))?;
        let creation = if tag == tag::ONE_WORD_REF {
            words[0] = self.u32()?;
            self.creation(true)?
        } else {
            let creation = self.creation(tag == tag::OLD_REF)?;
            for word in &mut *words {
                *word = self.u32()?;
            }
            creation
        };
        let valid = tag == tag::REF || words.first().is_some_and(|w| w >> OLD_FIRST_WORD_BITS == 0);
        (Ref::new(node, creation, words).filter(|_| valid))
            .ok_or_else(|| self.malformed("a reference is empty or out of range"))
    }

    fn export(&mut self, intern: Intern) -> Result<Export> {
        let (module, function) = (self.atom(intern)?, self.atom(intern)?);
        let arity = self.i32()?.try_into().map_err(|_| self.malformed("an arity is negative"))?;
        Ok(Export::new(module, function, arity))
    }

    fn fun(&mut self, intern: Intern) -> Result<Token<'a>> {
        // OTP doesn't check the size either.
        let _size = self.u32()?;
        let arity = self.u8()?;
        let uniq = u128::from_be_bytes(self.array()?);
        let index = self.u32()?;
        let captured = self.count()?;
        if captured > usize::from(u8::MAX) {
            return Err(self.malformed("a fun has captured over 255 values"));
        }
        let module = self.atom(intern)?;
        let (old_index, old_uniq) = (self.i32()?, self.i32()?);
        let creator = self.u8().and_then(|tag| self.pid(tag, intern))?;
        let head = FunHead { module, arity, index, uniq, old_index, old_uniq, creator };
        Ok(Token::Fun(Box::new(head), captured))
    }

    fn record(&mut self, intern: Intern) -> Result<Token<'a>> {
        let len = self.count()?;
        let exported = match self.u8()? {
            flags @ 0..2 => Atom::from(flags == 1),
            _ => return Err(self.malformed("a record has unknown flags")),
        };
        let header = [self.atom(intern)?, self.atom(intern)?, exported];
        let fields = (0..len).map(|_| self.atom(intern)).collect::<Result<_>>()?;
        Ok(Token::Record(Box::new(RecordHead { header, fields })))
    }

    fn bitstring(&mut self) -> Result<Token<'a>> {
        let (len, last_bits) = (self.count()?, self.u8()?);
        let bytes = self.take(len)?;
        match (len, last_bits) {
            (0, 0) | (1.., 8) => Ok(Token::Binary(bytes, self.buffer)),
            (1.., 1..8) => Ok(Token::Bitstring { bytes, unused: 8 - last_bits }),
            _ => Err(self.malformed("a bitstring's count of bits is out of range")),
        }
    }

    /// A 32-bit count of things that take at least a byte each.
    fn count(&mut self) -> Result<usize> {
        let count = self.u32()? as usize;
        if count <= self.rest.len() { Ok(count) } else { Err(self.truncated()) }
    }

    fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    fn u16(&mut self) -> Result<usize> {
        Ok(u16::from_be_bytes(self.array()?).into())
    }

    fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (array, rest) = self.rest.split_first_chunk().ok_or_else(|| self.truncated())?;
        self.rest = rest;
        Ok(*array)
    }

    pub(super) fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..len).ok_or_else(|| self.truncated())
    }

    fn truncated(&self) -> DecodeError {
        self.malformed("the bytes end before the term does")
    }
}

/// Reads what C's `%.20e` wrote, padded with zeros. In some locales its point is a comma.
fn text_float(padded: &[u8]) -> Option<f64> {
    let text = str::from_utf8(padded.split(|&byte| byte == 0).next()?).ok()?;
    let (whole, fraction) = text.split_once(['.', ','])?;
    let digit = |c: char| c.is_ascii_digit();
    (whole.ends_with(digit) && fraction.starts_with(digit))
        .then(|| format!("{whole}.{fraction}").parse().ok())?
}
