//! From bytes to a term.
//!
//! A term is built only once its parts have been read, so a claimed length allocates nothing.

use std::mem;
use std::task::Poll;

use bytes::Bytes;
use smallvec::SmallVec;

use super::budget::Budget;
use super::inflate::Inflater;
use super::read::{Intern, Reader, RecordHead, Token, share};
use super::{BYTES_PER_FUEL, Limits};
use crate::heap::{FragmentBuilder, FunHead};
use crate::{Atom, AtomError, DecodeError, Term, atom_from_peer};

/// A longer list is built from its end, this many cells for each unit of fuel.
const CELLS_PER_FUEL: usize = 32;
/// A longer binary is copied in steps.
const MAX_COPIED_AT_ONCE: usize = 64 * 1024;

/// Does what `binary_to_term` does, except that bytes after the term are an error.
pub fn decode(bytes: &[u8], limits: Limits) -> Result<Term, DecodeError> {
    Decoder::new(bytes, limits)?.finish()
}

/// A [`decode`] that can be paused.
#[derive(Debug)]
pub struct Decoder<'a> {
    input: Input<'a>,
    /// Present until a compressed input has been replaced with its plain form.
    inflater: Option<Box<Inflater>>,
    offset: usize,
    assembler: Assembler,
    budget: Budget,
    intern: Intern,
    allows_rest: bool,
    /// The length of the encoding, once its end has been found.
    used: Option<usize>,
}

#[derive(Debug)]
enum Input<'a> {
    Borrowed(&'a [u8]),
    Shared(Bytes),
}

impl Input<'_> {
    fn reader(&self) -> Reader<'_> {
        match self {
            Input::Borrowed(bytes) => Reader::new(bytes),
            Input::Shared(buffer) => Reader::sharing(buffer, &[]),
        }
    }
}

impl<'a> Decoder<'a> {
    /// Prepares to decode bytes. Fails if they are too many, or lack the version byte.
    pub fn new(bytes: &'a [u8], limits: Limits) -> Result<Self, DecodeError> {
        Self::open(Input::Borrowed(bytes), limits)
    }

    /// As [`new`](Self::new), but binaries that are a large part of the buffer will share it.
    pub fn sharing(buffer: Bytes, limits: Limits) -> Result<Self, DecodeError> {
        Self::open(Input::Shared(buffer), limits)
    }

    fn open(input: Input<'a>, limits: Limits) -> Result<Self, DecodeError> {
        let mut reader = input.reader();
        let inflater = Inflater::open(reader.rest, limits)?;
        reader.version()?;
        Ok(Self {
            offset: reader.offset(),
            input,
            inflater,
            assembler: Assembler::default(),
            budget: Budget::new(limits),
            intern: atom_from_peer,
            allows_rest: false,
            used: None,
        })
    }

    /// Lets bytes follow the term, as `binary_to_term` does.
    pub fn allow_rest(&mut self) {
        match &mut self.inflater {
            Some(inflater) => inflater.allows_rest = true,
            None => self.allows_rest = true,
        }
    }

    /// Creates atoms as the program's own, and not from the quota for peers.
    pub fn own_atoms(&mut self) {
        self.intern = Atom::new;
    }

    /// Fails rather than create an atom.
    pub fn refuse_new_atoms(&mut self) {
        self.intern = |text| Atom::existing(text).ok_or(AtomError::Unknown);
    }

    /// How many bytes of the input the term took, once it has been decoded.
    pub fn used(&self) -> usize {
        self.used.unwrap_or(0)
    }

    /// Decodes until the term is complete or the fuel is spent. Once ready, the decoder is used up.
    pub fn step(&mut self, fuel: &mut usize) -> Poll<Result<Term, DecodeError>> {
        let result = self.advance(fuel);
        if result.is_ready() {
            self.used = self.used.or(Some(self.offset));
            (self.input, self.inflater, self.offset) = (Input::Borrowed(&[]), None, 0);
        }
        result
    }

    /// Decodes without a pause.
    pub fn finish(mut self) -> Result<Term, DecodeError> {
        loop {
            if let Poll::Ready(term) = self.step(&mut { usize::MAX }) {
                return term;
            }
        }
    }

    fn advance(&mut self, fuel: &mut usize) -> Poll<Result<Term, DecodeError>> {
        if let Some(inflater) = &mut self.inflater {
            let plain = std::task::ready!(inflater.step(self.input.reader().rest, fuel)?);
            self.used = Some(inflater.used());
            (self.input, self.inflater) = (Input::Shared(plain), None);
        }
        let mut reader = self.input.reader().at(self.offset);
        let progress = self.assembler.step(&mut reader, self.intern, &mut self.budget, fuel)?;
        self.offset = reader.offset();
        progress.map(|term| if self.allows_rest { Ok(term) } else { reader.end().map(|()| term) })
    }
}

/// Reads one whole term, which may be part of another.
pub(crate) fn read_term(
    reader: &mut Reader<'_>,
    intern: Intern,
    budget: &mut Budget,
) -> Result<Term, DecodeError> {
    let mut assembler = Assembler::default();
    loop {
        if let Poll::Ready(term) = assembler.step(reader, intern, budget, &mut { usize::MAX })? {
            return Ok(term);
        }
    }
}

/// Turns tokens into a term.
#[derive(Debug, Default)]
struct Assembler {
    builder: FragmentBuilder,
    /// The terms that wait for parts, innermost last, and how many each still lacks.
    open: SmallVec<[(Open, usize); 8]>,
}

#[derive(Debug)]
enum Open {
    Tuple(usize),
    List(usize),
    Map(usize),
    Fun(Box<FunHead>, u32),
    Record(Box<RecordHead>),
    /// A large binary, as far as it has been copied, and its length.
    Binary(Box<(Vec<u8>, usize)>),
}

/// Whether a step left a whole term on the builder's stack.
#[derive(PartialEq)]
#[must_use]
enum Built {
    Whole,
    NotYet,
}

impl Assembler {
    fn step(
        &mut self,
        reader: &mut Reader<'_>,
        intern: Intern,
        budget: &mut Budget,
        fuel: &mut usize,
    ) -> Result<Poll<Term>, DecodeError> {
        while *fuel > 0 {
            let before = reader.offset();
            let built = match self.open.last() {
                Some((_, 0)) => self.close(reader, fuel)?,
                _ => {
                    let token = reader.token(intern)?;
                    budget.spend(&token, self.open.len())?;
                    self.accept(token, reader, intern)?
                }
            };
            *fuel = fuel.saturating_sub(1 + (reader.offset() - before) / BYTES_PER_FUEL);
            match self.open.last_mut() {
                Some((_, lacking)) => *lacking -= usize::from(built == Built::Whole),
                None => return Ok(Poll::Ready(mem::take(&mut self.builder).finish())),
            }
        }
        Ok(Poll::Pending)
    }

    /// Builds the term that the token is, or opens the one that it begins.
    fn accept(
        &mut self,
        token: Token<'_>,
        reader: &mut Reader<'_>,
        intern: Intern,
    ) -> Result<Built, DecodeError> {
        let (builder, parts, depth) = (&mut self.builder, token.parts(), self.open.len());
        match token {
            Token::Int(value) => builder.int(value),
            Token::BigInt { negative, magnitude } => builder.big_int(negative, magnitude),
            Token::Float(value) => builder.float(value),
            Token::Atom(name) => builder.atom(intern(&name)?),
            Token::Ref(reference) => builder.reference(reference),
            Token::Port(port) => builder.port(port),
            Token::Pid(pid) => builder.pid(pid),
            Token::Export(export) => builder.export(export),
            Token::Bitstring { bytes, unused } => builder.bitstring(bytes.to_vec(), unused),
            Token::Binary(bytes, buffer) => match share(bytes, buffer) {
                Some(shared) => builder.binary(shared),
                None if bytes.len() <= MAX_COPIED_AT_ONCE => builder.bytes(bytes),
                None => {
                    *reader = reader.at(reader.offset() - bytes.len());
                    let copy = Box::new((Vec::with_capacity(bytes.len()), bytes.len()));
                    self.open.push((Open::Binary(copy), 0));
                }
            },
            Token::String(bytes) => {
                bytes.iter().for_each(|&byte| builder.int(byte.into()));
                builder.list(bytes.len());
            }
            Token::Tuple(len) => self.open.push((Open::Tuple(len), parts)),
            Token::List(len) => self.open.push((Open::List(len), parts)),
            Token::Map(len) => self.open.push((Open::Map(len), parts)),
            Token::Fun(head, captured) => self.open.push((Open::Fun(head, captured as u32), parts)),
            Token::Record(head) => self.open.push((Open::Record(head), parts)),
        }
        Ok(if self.open.len() == depth { Built::Whole } else { Built::NotYet })
    }

    /// Builds the innermost open term, which has all its parts, or some more of a long list or binary.
    fn close(&mut self, reader: &mut Reader<'_>, fuel: &mut usize) -> Result<Built, DecodeError> {
        match self.open.pop().map(|(open, _)| open) {
            Some(Open::List(len)) if len > CELLS_PER_FUEL => {
                self.builder.list_with_tail(CELLS_PER_FUEL);
                self.open.push((Open::List(len - CELLS_PER_FUEL), 0));
                return Ok(Built::NotYet);
            }
            Some(Open::Binary(mut copy)) => {
                let (bytes, len) = &mut *copy;
                let affordable = fuel.saturating_mul(BYTES_PER_FUEL).min(*len - bytes.len());
                bytes.extend_from_slice(reader.take(affordable)?);
                if bytes.len() < *len {
                    self.open.push((Open::Binary(copy), 0));
                    return Ok(Built::NotYet);
                }
                self.builder.binary(copy.0.into());
            }
            Some(Open::Tuple(len)) => self.builder.tuple(len),
            Some(Open::List(len)) => self.builder.list_with_tail(len),
            Some(Open::Fun(head, captured)) => self.builder.fun(&head, 0, captured as usize),
            Some(Open::Record(head)) => self.builder.record(head.header, &head.fields),
            Some(Open::Map(len)) => {
                *fuel = fuel.saturating_sub(len);
                self.builder.map(len).map_err(|_| reader.malformed("a map has a key twice"))?;
            }
            None => {}
        }
        Ok(Built::Whole)
    }
}
