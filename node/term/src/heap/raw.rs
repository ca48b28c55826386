//! What an interpreter needs of a term, beyond what users see: quick tests, and the words in its
//! registers.
#![expect(unsafe_code)]

use std::ptr;

use super::buffer::Buffer;
use super::object::bits_behind;
use super::word::{Kind, Word};
use super::{FragmentBuilder, ResourceValue, Term, TermRef};
use crate::view::Export;
use crate::{Atom, Pid};

/// The content of a register or of a stack slot: a term, or something that collectors skip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Slot(pub(super) Word);

impl Slot {
    /// `[]`.
    pub const NIL: Self = Self(Word::NIL);
    /// The word 0, which no term is.
    pub const NONE: Self = Self(Word(0));

    /// The term in the slot.
    ///
    /// # Safety
    /// The slot must hold a term, which stays where it is for `'h`.
    #[inline(always)]
    pub const unsafe fn term<'h>(self) -> TermRef<'h> {
        // SAFETY: the caller vouches for it.
        unsafe { TermRef::from_word(self.0) }
    }

    /// Undoes [`Raw::word_value`].
    pub fn of_word_value(value: u64) -> Self {
        Self(Word(value))
    }

    /// An address that is no term, such as a return address. Its two lowest bits are dropped.
    #[inline(always)]
    pub fn address(address: usize) -> Self {
        Self(Word(address as u64 & !3))
    }

    /// Undoes [`Slot::address`], for a slot that is known to hold one.
    #[inline(always)]
    pub fn to_address(self) -> usize {
        self.0.0 as usize
    }

    /// Whether the slot was made by [`Slot::address`].
    #[inline(always)]
    pub fn is_address(self) -> bool {
        self.0.is_header()
    }

    /// A number of up to 60 bits that is neither a term nor an address.
    #[inline(always)]
    pub const fn marker(value: u64) -> Self {
        Self(Word::marker(value))
    }

    /// Undoes [`Slot::marker`].
    #[inline(always)]
    pub fn as_marker(self) -> Option<u64> {
        self.0.as_marker()
    }
}

impl From<TermRef<'_>> for Slot {
    #[inline(always)]
    fn from(term: TermRef<'_>) -> Self {
        Self(term.word())
    }
}

/// A binary or a bitstring. The bits of its last byte that lie past its length are zero.
#[derive(Clone, Copy, Debug)]
pub struct Bits<'h> {
    /// The bytes, of which the last may be partial.
    pub bytes: &'h [u8],
    /// The length in bits.
    pub len: u64,
}

/// All that the external format says of a fun, but for its captured values.
#[derive(Clone, Copy, Debug)]
pub struct FunHead {
    /// The module that holds its code.
    pub module: Atom,
    /// The number of arguments.
    pub arity: u8,
    /// Its place in the module's table of funs.
    pub index: u32,
    /// The MD5 of the module's code.
    pub uniq: u128,
    /// The index in an older scheme.
    pub old_index: i32,
    /// The hash in that scheme.
    pub old_uniq: i32,
    /// The process that made it, which is no part of its identity.
    pub creator: Pid,
}

impl FunHead {
    /// A fun with this head that captures nothing. `code` is for the interpreter, and is lost when
    /// the fun is encoded.
    pub fn into_fun(self, code: usize) -> Term {
        FragmentBuilder::build(|builder| builder.fun(&self, code, 0))
    }
}

/// `fun Module:Function/Arity`.
pub fn export(module: Atom, function: Atom, arity: u8) -> Term {
    FragmentBuilder::build(|builder| builder.export(Export::new(module, function, arity.into())))
}

/// Accessors for the interpreter and the built-ins, which are quicker than a [`View`](crate::View).
pub trait Raw<'h>: Copy {
    /// The integer, if it fits in the 60 bits of a word.
    fn from_small(value: i64) -> Option<Self>;
    /// The value, if this is an integer that fits in a word.
    fn as_small(self) -> Option<i64>;
    /// The head and the tail, if this is a list that isn't empty.
    fn as_cell(self) -> Option<&'h [TermRef<'h>; 2]>;
    /// The elements, if this is a tuple of `size`. One comparison shows both.
    fn as_tuple_of(self, size: u32) -> Option<&'h [TermRef<'h>]>;
    /// The bits, if this is a binary or a bitstring.
    fn as_bits(self) -> Option<Bits<'h>>;
    /// The length of a bitstring, or what a [match context](super::Alloc::match_context) has left of one.
    fn bit_size(self) -> Option<u64>;
    /// The size of the buffer that this keeps alive, if it is a large bitstring, or else 0.
    fn buffer_len(self) -> usize;
    /// That buffer's address, and how many hold it.
    fn buffer_use(self) -> Option<(usize, usize)>;
    /// The words that this takes on a heap without the terms that it holds, and those terms.
    fn layout(self) -> (usize, &'h [TermRef<'h>]);
    /// Whether this takes no room on a heap: it fits in a word, or is a [literal](super::Literal).
    fn is_literal(self) -> bool;
    /// Whether this is a pid.
    fn is_pid(self) -> bool;
    /// The head, if this is a fun from a `fun ... end` expression.
    fn fun_head(self) -> Option<FunHead>;
    /// For such a fun, what [`FunHead::into_fun`] was given or else 0, and its captured values.
    fn fun_code(self) -> Option<(usize, &'h [TermRef<'h>])>;
    /// The binary and the position in bits, if this is a [match context](super::Alloc::match_context).
    fn as_match_context(self) -> Option<(TermRef<'h>, u64)>;
    /// What this holds, if it is a reference from [`Alloc::resource`](super::Alloc::resource).
    fn as_resource(self) -> Option<&'h ResourceValue>;
    /// What owns its bytes, if this is from [`Alloc::resource_binary`](super::Alloc::resource_binary).
    fn bytes_owner(self) -> Option<ResourceValue>;
    /// What kind of object this is, unless it is a list or fits in a word.
    fn kind(self) -> Option<Kind>;
    /// Whether this is equal only to the same word: an atom, `[]` or a small integer.
    fn is_simple(self) -> bool;
    /// Whether the two are the same word, and so certainly equal.
    fn is_same(self, other: TermRef<'_>) -> bool;
    /// The word, as a key to sort and look up [simple](Raw::is_simple) terms by.
    fn word_value(self) -> u64;

    /// The part at `index` of an object that holds terms, such as a tuple.
    ///
    /// # Safety
    /// It must be such an object, with more than `index` parts.
    unsafe fn part_unchecked(self, index: usize) -> TermRef<'h>;
    /// The head and the tail.
    ///
    /// # Safety
    /// It must be a list that isn't empty.
    unsafe fn cell_unchecked(self) -> [TermRef<'h>; 2];
    /// [`Raw::as_bits`] without its tests.
    ///
    /// # Safety
    /// It must be a binary or a bitstring, and not a match context.
    unsafe fn bits_unchecked(self) -> Bits<'h>;
    /// Overwrites the part at `index`: a match context's position, or an element of a tuple.
    ///
    /// # Safety
    /// As for [`Raw::part_unchecked`]. The object must be on a process's heap, nothing may borrow
    /// its parts, and unless `value` is simple it must have been made since the last collection.
    unsafe fn set_part_unchecked(self, index: usize, value: TermRef<'h>);
}

impl<'h> Raw<'h> for TermRef<'h> {
    #[inline(always)]
    fn from_small(value: i64) -> Option<Self> {
        // SAFETY: an immediate is valid for any lifetime.
        Word::small(value).map(|word| unsafe { TermRef::from_word(word) })
    }

    #[inline(always)]
    fn as_small(self) -> Option<i64> {
        self.word().as_small()
    }

    #[inline(always)]
    fn as_cell(self) -> Option<&'h [TermRef<'h>; 2]> {
        let cell = ptr::with_exposed_provenance::<[TermRef<'h>; 2]>(self.word().as_cell()?);
        // SAFETY: a valid list word points at two valid terms, and `TermRef` is a transparent word.
        Some(unsafe { &*cell })
    }

    #[inline(always)]
    fn as_tuple_of(self, size: u32) -> Option<&'h [TermRef<'h>]> {
        let start = ptr::with_exposed_provenance::<Word>(self.word().as_boxed()?);
        let (header, len) = (Word::header(Kind::Tuple, size as usize), size as usize);
        // SAFETY: a valid boxed word points at a header. A tuple's is followed by `len` valid terms
        // that stay unchanged for `'h`, and `TermRef` is a transparent word.
        unsafe { (*start == header).then(|| std::slice::from_raw_parts(start.add(1).cast(), len)) }
    }

    #[inline(always)]
    fn as_bits(self) -> Option<Bits<'h>> {
        self.object()?.bits()
    }

    #[inline(always)]
    fn bit_size(self) -> Option<u64> {
        let (binary, position) = self.as_match_context().unwrap_or((self, 0));
        Some(binary.as_bits()?.len - position)
    }

    fn buffer_len(self) -> usize {
        self.object().and_then(|object| object.shared()).map_or(0, |(buffer, _)| buffer.capacity())
    }

    fn buffer_use(self) -> Option<(usize, usize)> {
        let (buffer, _) = self.object()?.shared()?;
        Some((buffer.address(), std::sync::Arc::strong_count(&buffer)))
    }

    #[inline(always)]
    fn layout(self) -> (usize, &'h [TermRef<'h>]) {
        match self.as_cell() {
            Some(cell) => (cell.len(), cell),
            None => self.object().map_or((0, &[]), |object| (object.words().len(), object.terms())),
        }
    }

    fn is_literal(self) -> bool {
        !self.word().is_pointer() || self.word().is_literal()
    }

    #[inline(always)]
    fn is_pid(self) -> bool {
        self.word().as_local_pid().is_some() || self.kind() == Some(Kind::Pid)
    }

    fn fun_head(self) -> Option<FunHead> {
        Some(self.object_of(Kind::Fun)?.fun().0)
    }

    #[inline(always)]
    fn fun_code(self) -> Option<(usize, &'h [TermRef<'h>])> {
        let (head, captured) = self.object_of(Kind::Fun)?.terms().split_first()?;
        Some((head.object_of(Kind::FunHead)?.words().last()?.0 as usize, captured))
    }

    #[inline(always)]
    fn as_match_context(self) -> Option<(TermRef<'h>, u64)> {
        self.object_of(Kind::MatchContext)?;
        // SAFETY: a match context has these two parts. They are copied, since the second one changes.
        let (binary, position) = unsafe { (self.part_unchecked(0), self.part_unchecked(1)) };
        Some((binary, position.word().0 >> 4))
    }

    #[inline]
    fn as_resource(self) -> Option<&'h ResourceValue> {
        self.object_of(Kind::Ref)?.resource()?.1.value()
    }

    fn bytes_owner(self) -> Option<ResourceValue> {
        let Buffer::Resource(owner) = &**self.object()?.shared()?.0 else { return None };
        owner.value().cloned()
    }

    #[inline(always)]
    fn kind(self) -> Option<Kind> {
        Some(self.object()?.kind())
    }

    #[inline(always)]
    fn is_simple(self) -> bool {
        self.word().is_simple()
    }

    #[inline(always)]
    fn is_same(self, other: TermRef<'_>) -> bool {
        self.word() == other.word()
    }

    #[inline(always)]
    fn word_value(self) -> u64 {
        self.word().0
    }

    #[inline(always)]
    unsafe fn part_unchecked(self, index: usize) -> TermRef<'h> {
        // SAFETY: the caller vouches that a term lies there, behind the header.
        unsafe {
            *ptr::with_exposed_provenance::<TermRef<'h>>(self.word().address()).add(1 + index)
        }
    }

    #[inline(always)]
    unsafe fn cell_unchecked(self) -> [TermRef<'h>; 2] {
        // SAFETY: the caller vouches that the word points at a cell.
        unsafe { *ptr::with_exposed_provenance(self.word().address()) }
    }

    #[inline(always)]
    unsafe fn bits_unchecked(self) -> Bits<'h> {
        let header = ptr::with_exposed_provenance::<Word>(self.word().address());
        // SAFETY: the caller vouches that the word points at one of the two kinds of bits.
        unsafe { bits_behind(header, (*header).len_if(Kind::InlineBits).is_some()) }
    }

    #[inline(always)]
    unsafe fn set_part_unchecked(self, index: usize, value: TermRef<'h>) {
        let header = ptr::with_exposed_provenance_mut::<Word>(self.word().address());
        // SAFETY: the caller vouches that the part is there, and may change.
        unsafe { header.add(1 + index).write(value.word()) };
    }
}
