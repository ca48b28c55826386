//! The tagging scheme.
//!
//! | Low bits | The rest of the word |
//! |---|---|
//! | `00` | a header: 6 bits of [`Kind`], then the payload's length in words |
//! | `01` | the address of a list cell: two terms, with no header |
//! | `10` | the address of a header |
//! | `0011` | a local pid: its node's slot, then its id |
//! | `0111` | unused, so a stack can hold markers that are no term |
//! | `00_1011` | an atom's index |
//! | `11_1011` | `[]` |
//! | `1111` | a signed integer of 60 bits |

use crate::Atom;

const PRIMARY_MASK: u64 = 0b11;
const HEADER: u64 = 0b00;
const CELL: u64 = 0b01;
const BOXED: u64 = 0b10;
const PID: u64 = 0b0011;
const SMALL: u64 = 0b1111;
const ATOM: u64 = 0b00_1011;
const NIL: u64 = 0b11_1011;

/// A term, a header or raw data. Its tag is meaningless in the last case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct Word(pub(super) u64);

/// What a header introduces. A payload is all terms or all raw words, never a mixture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// The elements.
    Tuple,
    /// The keys in order, then their values.
    Map,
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
    /// The length in bits, then the address of a `Bytes` that the fragment keeps alive.
    SharedBits,
    /// Node and creation, then the id.
    Pid,
    /// As `Pid`.
    Port,
    /// Node and creation, then 32-bit halves: the count of words, and the words.
    Ref,
    /// Module and function, then the arity.
    Export,
    /// What a fun holds besides its captured values. Only a `Fun` points at one.
    FunHead,
}

impl Kind {
    const ALL: [Kind; 14] = {
        use Kind::*;
        [
            Tuple, Map, Fun, Record, Positive, Negative, Float, InlineBits, SharedBits, Pid, Port,
            Ref, Export, FunHead,
        ]
    };

    pub(super) fn holds_terms(self) -> bool {
        matches!(self, Kind::Tuple | Kind::Map | Kind::Fun | Kind::Record)
    }
}

impl Word {
    pub(super) const NIL: Word = Word(NIL);

    pub(super) const fn atom(atom: Atom) -> Word {
        Word((atom.index() as u64) << 6 | ATOM)
    }

    #[inline]
    pub(super) fn small(value: i64) -> Option<Word> {
        (value << 4 >> 4 == value).then_some(Word((value << 4) as u64 | SMALL))
    }

    /// `bits` has at most 60 bits.
    pub(super) fn local_pid(bits: u64) -> Word {
        Word(bits << 4 | PID)
    }

    pub(super) fn header(kind: Kind, len: usize) -> Word {
        Word((len as u64) << 8 | (kind as u64) << 2 | HEADER)
    }

    pub(super) fn cell(address: usize) -> Word {
        Word(address as u64 | CELL)
    }

    pub(super) fn boxed(address: usize) -> Word {
        Word(address as u64 | BOXED)
    }

    /// A raw word made of two halves.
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
        (self.0 & PRIMARY_MASK == CELL).then_some((self.0 & !PRIMARY_MASK) as usize)
    }

    #[inline]
    pub(super) fn as_boxed(self) -> Option<usize> {
        (self.0 & PRIMARY_MASK == BOXED).then_some((self.0 & !PRIMARY_MASK) as usize)
    }

    #[inline]
    pub(super) fn is_immediate(self) -> bool {
        self.0 & PRIMARY_MASK == PRIMARY_MASK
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
        assert_eq!(Kind::ALL.len(), Kind::FunHead as usize + 1);
    }
}
