//! The tagging scheme.
//!
//! | Low bits | The rest of the word |
//! |---|---|
//! | `00` | a header: 6 bits of [`Kind`], then the payload's length in words |
//! | `01` | the address of a list cell: two terms, with no header |
//! | `10` | the address of a header |
//! | `0011` | a local pid: its node's slot, then its id |
//! | `0111` | a marker on a stack, which is no term |
//! | `00_1011` | an atom's index |
//! | `11_1011` | `[]` |
//! | `1111` | a signed integer of 60 bits |
//!
//! The third bit of an address is set if what it points at is a [literal](super::Literal).

use std::sync::Arc;

use super::buffer::Buffer;
use crate::{Atom, Ref};

const PRIMARY_MASK: u64 = 0b11;
const HEADER: u64 = 0b00;
const CELL: u64 = 0b01;
const BOXED: u64 = 0b10;
const LITERAL: u64 = 0b100;
const PID: u64 = 0b0011;
const MARKER: u64 = 0b0111;
const SMALL: u64 = 0b1111;
const ATOM: u64 = 0b00_1011;
const NIL: u64 = 0b11_1011;

/// A term, a header or raw data. Its tag is meaningless in the last case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct Word(pub(super) u64);

/// What a header introduces. A payload is all terms or all raw words, never a mixture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The elements.
    Tuple,
    /// The keys in order, then their values.
    Map,
    /// A branch of a large map: its size, a key for each child, then the children.
    Tree,
    /// A binary that is being matched, and the position in it.
    MatchContext,
    /// A `FunHead`, then the captured values.
    Fun,
    /// Module, name, whether it is exported, the fields' names, then their values.
    Record,
    /// Digits, least significant first. The last isn't zero, and the value is no small integer.
    Positive,
    /// As `Positive`.
    Negative,
    /// The bits of a finite float.
    Float,
    /// The length in bits, then the bytes. Bits past the length are zero.
    InlineBits,
    /// The length in bits, the address of the bytes, then that of the buffer which they lie in.
    SharedBits,
    /// Node and creation, then the id.
    Pid,
    /// As `Pid`.
    Port,
    /// Node and creation, then 32-bit halves: the count of words, and the words. If it holds a
    /// resource, the address of that buffer follows.
    Ref,
    /// Module and function, then the arity.
    Export,
    /// What a fun holds besides its captured values. Only a `Fun` points at one.
    FunHead,
}

impl Kind {
    /// By the bits in a header. It has all 64 places, so that no index needs a check.
    const ALL: [Kind; 64] = {
        use Kind::*;
        #[rustfmt::skip]
        let used = [
            Tuple, Map, Tree, MatchContext, Fun, Record, Positive, Negative, Float, InlineBits,
            SharedBits, Pid, Port, Ref, Export, FunHead,
        ];
        let (mut all, mut at) = ([FunHead; 64], 0);
        while at < used.len() {
            all[at] = used[at];
            at += 1;
        }
        all
    };

    #[inline(always)]
    pub(super) fn holds_terms(self) -> bool {
        self as u8 <= Kind::Record as u8
    }
}

impl Word {
    pub(super) const NIL: Word = Word(NIL);

    #[inline]
    pub(super) const fn atom(atom: Atom) -> Word {
        Word((atom.index() as u64) << 6 | ATOM)
    }

    #[inline]
    pub(super) fn small(value: i64) -> Option<Word> {
        (value << 4 >> 4 == value).then_some(Word((value << 4) as u64 | SMALL))
    }

    /// `bits` has at most 60 bits.
    #[inline]
    pub(super) fn local_pid(bits: u64) -> Word {
        Word(bits << 4 | PID)
    }

    #[inline]
    pub(super) fn header(kind: Kind, len: usize) -> Word {
        Word((len as u64) << 8 | (kind as u64) << 2 | HEADER)
    }

    #[inline]
    pub(super) fn cell(address: usize) -> Word {
        Word(address as u64 | CELL)
    }

    #[inline]
    pub(super) fn boxed(address: usize) -> Word {
        Word(address as u64 | BOXED)
    }

    /// A raw word made of two halves.
    #[inline]
    pub(super) fn pair(low: u32, high: u32) -> Word {
        Word(u64::from(low) | u64::from(high) << 32)
    }

    #[inline]
    pub(super) fn halves(self) -> [u32; 2] {
        [self.0 as u32, (self.0 >> 32) as u32]
    }

    #[inline]
    pub(super) fn as_atom(self) -> Option<Atom> {
        (self.0 & 0b11_1111 == ATOM).then_some(Atom::from_index((self.0 >> 6) as u32))
    }

    #[inline]
    pub(super) fn as_small(self) -> Option<i64> {
        (self.0 & 0b1111 == SMALL).then_some(self.0 as i64 >> 4)
    }

    #[inline]
    pub(super) fn as_local_pid(self) -> Option<u64> {
        (self.0 & 0b1111 == PID).then_some(self.0 >> 4)
    }

    #[inline]
    pub(super) fn as_header(self) -> Option<(Kind, usize)> {
        (self.0 & PRIMARY_MASK == HEADER)
            .then(|| (Kind::ALL[(self.0 >> 2 & 0b11_1111) as usize], (self.0 >> 8) as usize))
    }

    #[inline]
    pub(super) fn as_cell(self) -> Option<usize> {
        (self.0 & PRIMARY_MASK == CELL).then_some(self.address())
    }

    #[inline]
    pub(super) fn as_boxed(self) -> Option<usize> {
        (self.0 & PRIMARY_MASK == BOXED).then_some(self.address())
    }

    #[inline]
    pub(super) fn is_immediate(self) -> bool {
        self.0 & PRIMARY_MASK == PRIMARY_MASK
    }

    /// An atom, `[]` or a small integer.
    #[inline]
    pub(super) fn is_simple(self) -> bool {
        self.0 & ATOM == ATOM
    }

    #[inline]
    pub(super) fn is_header(self) -> bool {
        self.0 & PRIMARY_MASK == HEADER
    }

    /// The length of the payload, if this is a header of that kind.
    #[inline]
    pub(super) fn len_if(self, kind: Kind) -> Option<usize> {
        (self.0 as u8 == (kind as u8) << 2).then_some((self.0 >> 8) as usize)
    }

    #[inline]
    pub(super) fn is_pointer(self) -> bool {
        matches!(self.0 & PRIMARY_MASK, CELL | BOXED)
    }

    #[inline]
    pub(super) fn address(self) -> usize {
        (self.0 & !(PRIMARY_MASK | LITERAL)) as usize
    }

    /// A pointer of the same kind as this one, to a copy that is no literal.
    pub(super) fn pointing_at(self, address: usize) -> Word {
        Word(address as u64 | self.0 & PRIMARY_MASK)
    }

    /// Whether this pointer's target is a literal.
    #[inline]
    pub(super) fn is_literal(self) -> bool {
        self.0 & LITERAL != 0
    }

    pub(super) fn tag_literal(self) -> Word {
        if self.is_pointer() { Word(self.0 | LITERAL) } else { self }
    }

    #[inline]
    pub(super) const fn marker(value: u64) -> Word {
        Word(value << 4 | MARKER)
    }

    #[inline]
    pub(super) fn as_marker(self) -> Option<u64> {
        (self.0 & 0b1111 == MARKER).then_some(self.0 >> 4)
    }

    /// The raw word by which an object names its buffer.
    pub(super) fn of_buffer(buffer: &Arc<Buffer>) -> Word {
        Word(Arc::as_ptr(buffer).expose_provenance() as u64)
    }

    /// The payload of a boxed pid or port.
    pub(super) fn of_id(node: Atom, creation: u32, id: u64) -> [Word; 2] {
        [Word::pair(node.index(), creation), Word(id)]
    }

    pub(super) fn of_reference(reference: Ref) -> [Word; 4] {
        let words = reference.words();
        let word = |at: usize| words.get(at).copied().unwrap_or(0);
        [
            Word::pair(reference.node.index(), reference.creation()),
            Word::pair(words.len() as u32, word(0)),
            Word::pair(word(1), word(2)),
            Word::pair(word(3), word(4)),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reading a raw payload as terms would be unsound.
    #[test]
    fn every_kind_survives_its_header() {
        for kind in Kind::ALL {
            assert_eq!(Word::header(kind, 7).as_header(), Some((kind, 7)));
        }
        assert!((0..=Kind::FunHead as usize).all(|at| Kind::ALL[at] as usize == at));
    }
}
