//! A term opened for matching, and the parts that [`View`] shows.

use std::fmt;
use std::iter::FusedIterator;

use crate::heap::{FunHead, Object, Raw};
pub use crate::map::Map;
use crate::{Atom, Pid, Port, Ref, TermRef, atoms};

/// The outermost layer of a term.
///
/// ```
/// # mod trapline { pub use trapline_term::{self as term, *}; }
/// use trapline::term::View;
/// use trapline::{Term, atom};
///
/// let message: Term = "{add, [1, 2, 3]}".parse()?;
/// let sum: i64 = match message.view() {
///     View::Tuple(&[tag, numbers]) if tag == atom!("add") => {
///         numbers.as_list().into_iter().flatten().filter_map(|n| n.as_int()).sum()
///     }
///     _ => 0,
/// };
/// assert_eq!(sum, 6);
/// # Ok::<(), trapline_term::ParseError>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum View<'h> {
    /// An integer that fits in an `i64`.
    Int(i64),
    /// Any other integer.
    BigInt(BigInt<'h>),
    /// A float, which is always finite.
    Float(f64),
    /// An atom, `true` and `false` included.
    Atom(Atom),
    /// A reference.
    Ref(Ref),
    /// A fun made by a `fun ... end` expression.
    Fun(Fun<'h>),
    /// `fun Module:Function/Arity`.
    Export(Export),
    /// A port.
    Port(Port),
    /// A pid.
    Pid(Pid),
    /// A tuple's elements.
    Tuple(&'h [TermRef<'h>]),
    /// A native record.
    Record(Record<'h>),
    /// A map.
    Map(Map<'h>),
    /// A list, which may be empty or improper.
    List(List<'h>),
    /// A binary, as a Rust string becomes.
    Binary(&'h [u8]),
    /// Bits that don't fill a whole number of bytes.
    Bitstring(Bitstring<'h>),
}

/// An integer that doesn't fit in an `i64`.
#[derive(Clone, Copy, Debug)]
pub struct BigInt<'h> {
    negative: bool,
    digits: &'h [u64],
}

impl<'h> BigInt<'h> {
    pub(crate) fn view(negative: bool, digits: &'h [u64]) -> View<'h> {
        let big = BigInt { negative, digits };
        match big.to_i128().map(i64::try_from) {
            Some(Ok(value)) => View::Int(value),
            _ => View::BigInt(big),
        }
    }

    /// Whether it is below zero.
    pub fn is_negative(&self) -> bool {
        self.negative
    }

    /// The magnitude in base 2⁶⁴, least significant digit first. The last digit isn't zero.
    pub fn digits(&self) -> &'h [u64] {
        self.digits
    }

    /// The value, if it fits.
    pub fn to_i128(&self) -> Option<i128> {
        let magnitude = self.magnitude()?;
        if self.negative {
            0i128.checked_sub_unsigned(magnitude)
        } else {
            magnitude.try_into().ok()
        }
    }

    /// The value, if it fits.
    pub fn to_u128(&self) -> Option<u128> {
        self.magnitude().filter(|_| !self.negative)
    }

    fn magnitude(&self) -> Option<u128> {
        match *self.digits {
            [low] => Some(low.into()),
            [low, high] => Some(u128::from(high) << 64 | u128::from(low)),
            _ => None,
        }
    }

    /// The magnitude in little-endian bytes, without leading zeros.
    pub(crate) fn to_bytes(self) -> Vec<u8> {
        let mut bytes: Vec<u8> = self.digits.iter().flat_map(|digit| digit.to_le_bytes()).collect();
        bytes.truncate(self.byte_len());
        bytes
    }

    /// The bytes of the magnitude, without leading zeros.
    pub(crate) fn byte_len(self) -> usize {
        size_of_val(self.digits)
            - self.digits.last().map_or(0, |top| top.leading_zeros() as usize / 8)
    }
}

/// An iterator over a list's elements.
#[derive(Clone, Debug)]
pub struct List<'h>(TermRef<'h>);

impl<'h> List<'h> {
    pub(crate) fn new(list: TermRef<'h>) -> Self {
        Self(list)
    }

    /// What hasn't been iterated yet. At the end, that is `[]` or an improper list's tail.
    pub fn rest(&self) -> TermRef<'h> {
        self.0
    }

    /// Whether the list ends in `[]`. Walks the list.
    pub fn is_proper(&self) -> bool {
        let mut list = self.clone();
        list.by_ref().for_each(drop);
        list.rest().is_nil()
    }
}

impl<'h> Iterator for List<'h> {
    type Item = TermRef<'h>;

    #[inline]
    fn next(&mut self) -> Option<TermRef<'h>> {
        let &[head, tail] = self.0.as_cell()?;
        self.0 = tail;
        Some(head)
    }
}

impl FusedIterator for List<'_> {}

/// Bits that don't fill a whole number of bytes.
#[derive(Clone, Copy, Debug)]
pub struct Bitstring<'h> {
    pub(crate) bytes: &'h [u8],
    bit_len: u64,
}

impl<'h> Bitstring<'h> {
    pub(crate) fn new(bytes: &'h [u8], bit_len: u64) -> Self {
        Self { bytes, bit_len }
    }

    /// The number of bits.
    pub fn bit_len(&self) -> u64 {
        self.bit_len
    }

    /// The bits, eight at a time, with zeros after the last.
    pub fn bytes(&self) -> impl ExactSizeIterator<Item = u8> + use<'h> {
        self.bytes.iter().copied()
    }

    /// How many bits of the last byte count.
    pub(crate) fn last_bits(&self) -> u8 {
        (self.bit_len % 8) as u8
    }
}

/// `fun Module:Function/Arity`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Export {
    module: Atom,
    function: Atom,
    arity: u32,
}

impl Export {
    /// What the external format can hold.
    pub(crate) const MAX_ARITY: u32 = i32::MAX as u32;

    pub(crate) fn new(module: Atom, function: Atom, arity: u32) -> Self {
        Self { module, function, arity }
    }

    /// The module.
    pub fn module(&self) -> Atom {
        self.module
    }

    /// The function's name.
    pub fn function(&self) -> Atom {
        self.function
    }

    /// The number of arguments.
    pub fn arity(&self) -> u32 {
        self.arity
    }
}

/// A fun made by a `fun ... end` expression in Erlang code.
#[derive(Clone, Copy)]
pub struct Fun<'h>(Object<'h>);

impl<'h> Fun<'h> {
    pub(crate) fn new(object: Object<'h>) -> Self {
        Self(object)
    }

    pub(crate) fn head(&self) -> FunHead {
        self.0.fun().0
    }

    /// The module that holds its code.
    pub fn module(&self) -> Atom {
        self.head().module
    }

    /// The number of arguments.
    pub fn arity(&self) -> u32 {
        self.head().arity.into()
    }

    /// The values that it closes over.
    pub fn captured(&self) -> &'h [TermRef<'h>] {
        self.0.fun().1
    }
}

impl fmt::Debug for Fun<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Fun").field(&self.head()).field(&self.captured()).finish()
    }
}

/// A native record, as OTP 29 has them.
#[derive(Clone, Copy, Debug)]
pub struct Record<'h>(&'h [TermRef<'h>]);

impl<'h> Record<'h> {
    pub(crate) fn new(terms: &'h [TermRef<'h>]) -> Self {
        Self(terms)
    }

    /// The module that defines it.
    pub fn module(&self) -> Atom {
        name(self.0[0])
    }

    /// Its name.
    pub fn name(&self) -> Atom {
        name(self.0[1])
    }

    /// Whether other modules may look inside it.
    pub fn is_exported(&self) -> bool {
        self.0[2] == atoms::TRUE
    }

    /// Its fields, in the order of their definition.
    pub fn fields(&self) -> impl ExactSizeIterator<Item = (Atom, TermRef<'h>)> + use<'h> {
        self.names().iter().copied().map(name).zip(self.values().iter().copied())
    }

    pub(crate) fn names(&self) -> &'h [TermRef<'h>] {
        &self.0[3..][..self.values().len()]
    }

    pub(crate) fn values(&self) -> &'h [TermRef<'h>] {
        let fields = &self.0[3..];
        &fields[fields.len() / 2..]
    }
}

fn name(term: TermRef<'_>) -> Atom {
    term.as_atom().expect("a record's names are atoms")
}
