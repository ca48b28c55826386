//! Reading and writing a few terms in place, without a heap. This is for the envelopes of Erlang's
//! distribution protocol, which wrap every message.

use std::borrow::Cow;

use super::read::{DISCARD, Intern, Reader, Token};
use super::tag;
use super::write::Put;
use crate::heap::Raw;
use crate::{Atom, DecodeError, Pid, Ref, TermRef, atom, atom_from_peer, atoms};

/// A whole term, or the header of one whose parts follow.
#[derive(Debug, Clone, PartialEq)]
pub enum Item<'a> {
    /// An integer that isn't negative.
    Count(u64),
    /// The text of an atom that may not exist.
    Atom(Cow<'a, str>),
    /// A pid.
    Pid(Pid),
    /// A reference.
    Ref(Ref),
    /// This many elements follow.
    Tuple(usize),
    /// This many elements follow, and then the tail.
    List(usize),
    /// Anything else, whose parts follow if it has any.
    Other,
}

/// A position among encoded terms, which have no version byte.
#[derive(Debug, Clone, Copy)]
pub struct Scanner<'a>(Reader<'a>);

impl<'a> Scanner<'a> {
    /// Begins at the first of `bytes`.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(Reader::new(bytes))
    }

    /// What has not been read.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.0.rest
    }

    /// Reads an item, and creates no atom: a node whose name isn't one comes as `undefined`.
    pub fn item(&mut self) -> Result<Item<'a>, DecodeError> {
        self.item_with(|text| Ok(Atom::existing(text).unwrap_or(atoms::UNDEFINED)))
    }

    /// Reads an item that may belong to a node which this one has never heard of.
    pub fn foreign_item(&mut self) -> Result<Item<'a>, DecodeError> {
        self.item_with(atom_from_peer)
    }

    /// Passes over a whole term, and gives its bytes.
    pub fn term(&mut self) -> Result<&'a [u8], DecodeError> {
        let start = self.rest();
        let parts = self.0.token(DISCARD)?.parts();
        self.0.skip(parts)?;
        Ok(&start[..start.len() - self.rest().len()])
    }

    fn item_with(&mut self, intern: Intern) -> Result<Item<'a>, DecodeError> {
        Ok(match self.0.token(intern)? {
            Token::Int(value) => value.try_into().map_or(Item::Other, Item::Count),
            Token::BigInt { negative: false, magnitude } => {
                magnitude.try_into().map(u64::from_le_bytes).map_or(Item::Other, Item::Count)
            }
            Token::Atom(name) => Item::Atom(name),
            Token::Pid(pid) => Item::Pid(pid),
            Token::Ref(reference) => Item::Ref(reference),
            Token::Tuple(len) => Item::Tuple(len),
            Token::List(len) => Item::List(len),
            _ => Item::Other,
        })
    }
}

/// Appends terms to a buffer, without a version byte.
#[derive(Debug)]
pub struct Writer<'a>(pub &'a mut Vec<u8>);

impl Writer<'_> {
    /// An integer.
    pub fn count(&mut self, value: u64) -> &mut Self {
        match i64::try_from(value) {
            Ok(value) => self.0.int(value),
            Err(_) => self.0.wide_int(false, value.into()),
        }
        self
    }

    /// An atom. `text` has at most 255 characters.
    pub fn atom(&mut self, text: &str) -> &mut Self {
        self.0.atom(text);
        self
    }

    /// A pid.
    pub fn pid(&mut self, pid: Pid) -> &mut Self {
        self.0.pid(pid);
        self
    }

    /// A reference.
    pub fn reference(&mut self, reference: Ref) -> &mut Self {
        self.0.reference(reference);
        self
    }

    /// A binary.
    pub fn binary(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.header(tag::BINARY, bytes.len());
        self.encoded(bytes)
    }

    /// The header of a tuple, whose elements must follow.
    pub fn tuple(&mut self, len: usize) -> &mut Self {
        self.0.tuple(len);
        self
    }

    /// The header of a list, whose elements and then whose tail must follow.
    pub fn list(&mut self, len: usize) -> &mut Self {
        if len > 0 {
            self.0.header(tag::LIST, len);
        }
        self
    }

    /// `[]`.
    pub fn nil(&mut self) -> &mut Self {
        self.encoded(&[tag::NIL])
    }

    /// Terms that are encoded already.
    pub fn encoded(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.bytes(bytes);
        self
    }
}

/// The caller's monitor, if `message` is the request of a `gen_server:call`. That is its tag, or the
/// alias in its tag.
#[inline]
pub fn gen_call(message: &[u8]) -> Option<Ref> {
    /// How `{'$gen_call', {Pid, Tag}, Request}` begins, as every supported release writes it.
    const CALL: &[u8] = b"\x83h\x03w\x09$gen_callh\x02";
    /// How `[alias | Ref]` does.
    const ALIAS_TAG: &[u8] = b"l\0\0\0\x01w\x05alias";

    let mut from = Scanner::new(message.strip_prefix(CALL)?);
    from.term().ok()?;
    let tag = from.rest();
    match Scanner::new(tag.strip_prefix(ALIAS_TAG).unwrap_or(tag)).item() {
        Ok(Item::Ref(monitor)) => Some(monitor),
        _ => None,
    }
}

/// [`gen_call`] for a message that is a term.
pub fn gen_call_in(message: TermRef<'_>) -> Option<Ref> {
    let &[label, from, _] = message.as_tuple()? else { return None };
    let &[_, tag] = from.as_tuple().filter(|_| label == atom!("$gen_call"))? else { return None };
    match tag.as_cell() {
        Some(&[head, alias]) if head == atom!("alias") => alias.as_reference(),
        _ => tag.as_reference(),
    }
}
