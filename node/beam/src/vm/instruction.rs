//! The instructions that the interpreter runs.
//!
//! Every operand is resolved: a label is an address, an import is its export's entry, and a literal
//! is the term itself. A test goes on to the next instruction, or else to its `fail`.

use std::fmt;
use std::sync::Arc;

use trapline_term::heap::Slot;
use trapline_term::{Atom, TermRef};

use super::bif::Bif;
use super::export::Export;
use super::nif::Nifs;
use crate::file::Mfa;

/// A register: its offset in bytes, with the lowest bit set if it is on the stack.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Reg(pub(crate) u16);

impl Reg {
    /// The most `x` or `y` registers that the compiler uses.
    pub(crate) const COMPILERS: u16 = 1024;
    /// The `x` registers, with some for the loader's own use.
    pub(crate) const COUNT: usize = Self::COMPILERS as usize + 8;

    pub(crate) const fn x(index: u16) -> Self {
        Self(index << 3)
    }

    pub(crate) const fn y(index: u16) -> Self {
        Self(index << 3 | 1)
    }

    pub(crate) const fn is_on_stack(self) -> bool {
        self.0 & 1 == 1
    }
}

/// A register, or a constant that lives as long as its module.
#[derive(Clone, Copy)]
pub(crate) struct Src(pub(crate) Slot);

impl Src {
    #[inline(always)]
    pub(crate) fn register(self) -> Option<Reg> {
        self.0.as_marker().map(|register| Reg(register as u16))
    }
}

impl From<Reg> for Src {
    fn from(register: Reg) -> Self {
        Self(Slot::marker(register.0.into()))
    }
}

impl From<Atom> for Src {
    fn from(atom: Atom) -> Self {
        Self(TermRef::from(atom).into())
    }
}

/// The address of an instruction.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Label(pub(crate) usize);

impl Label {
    /// As a `fail`, it means that the failure is raised.
    pub(crate) const NONE: Self = Self(0);

    pub(crate) fn of(instruction: *const Instruction) -> Self {
        Self(instruction.expose_provenance())
    }

    #[inline(always)]
    pub(crate) fn offset(self, instructions: isize) -> Self {
        Self(self.0.wrapping_add_signed(instructions * size_of::<Instruction>() as isize))
    }
}

/// Whether a call returns here. If not, the caller's frame is gone already.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum CallKind {
    Body,
    Tail,
}

/// The types that a term can be tested for.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Type {
    Atom,
    Binary,
    Bitstring,
    Boolean,
    Float,
    Function,
    Integer,
    List,
    Map,
    NativeRecord,
    Number,
    Pid,
    Port,
    Reference,
    Tuple,
}

/// The operators that are quick on small integers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Div,
    Rem,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
}

impl Operator {
    /// In the order of the variants, which index it.
    const NAMES: [(Self, &str); 11] = [
        (Self::Add, "+"),
        (Self::Subtract, "-"),
        (Self::Multiply, "*"),
        (Self::Divide, "/"),
        (Self::Div, "div"),
        (Self::Rem, "rem"),
        (Self::And, "band"),
        (Self::Or, "bor"),
        (Self::Xor, "bxor"),
        (Self::ShiftLeft, "bsl"),
        (Self::ShiftRight, "bsr"),
    ];

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(_, other)| *other == name).map(|(operator, _)| *operator)
    }

    pub(crate) fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }
}

/// How a segment of a bitstring is laid out.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Layout {
    pub(crate) kind: SegmentType,
    /// The bits in each unit of its size.
    pub(crate) unit: u16,
    pub(crate) little: bool,
    pub(crate) signed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum SegmentType {
    Integer,
    Float,
    Binary,
    /// A binary of whatever size it has, or that is left.
    Rest,
    /// A `Rest` at the start of a construction, where the binary can grow in place.
    Append,
    /// An `Append` to a binary that nothing else uses.
    PrivateAppend,
    /// A `PrivateAppend` whose code goes on with the old binary, and expects that to have grown.
    AppendInPlace,
    Utf8,
    Utf16,
    Utf32,
}

/// One segment of a construction.
#[derive(Debug)]
pub(crate) struct Segment {
    pub(crate) layout: Layout,
    pub(crate) value: Src,
    pub(crate) size: Src,
    /// The segment's position in its construction, counted from 1.
    pub(crate) number: u32,
}

/// Where to go for each value.
#[derive(Debug)]
pub(crate) struct Choices {
    /// By the word of a simple term, in ascending order, or by a tuple's size.
    pub(crate) simple: Box<[(u64, Label)]>,
    pub(crate) boxed: Box<[(Src, Label)]>,
}

#[derive(Debug)]
#[rustfmt::skip]
pub(crate) enum Instruction {
    // Moving. A frame's size is in slots.
    Move { src: Reg, dst: Reg },
    Move2 { src: [Reg; 2], dst: [Reg; 2] },
    Load { value: Src, dst: Reg },
    Swap { a: Reg, b: Reg },
    Clear { registers: Box<[Reg]> },
    Allocate { frame: u16 },
    /// `Allocate`, and then `Move`.
    AllocateMove { frame: u16, src: Reg, dst: Reg },
    Deallocate { frame: u16 },
    /// Makes room for the `Put`s that follow, by a collection if need be.
    TestHeap { words: u32, live: u16 },
    /// Makes room without a collection, where it is not known which registers are live.
    Reserve { words: u32 },
    Collect { live: u16, full: bool },

    // Taking terms apart, and making them.
    GetList { list: Reg, head: Reg, tail: Reg },
    GetElement { tuple: Reg, index: u32, dst: Reg },
    GetElement2 { tuple: Reg, index: [u32; 2], dst: [Reg; 2] },
    SetElement { tuple: Reg, index: u32, value: Src },
    PutList { head: Src, tail: Src, dst: Reg },
    PutPair { first: Src, second: Src, dst: Reg },
    PutTuple { elements: Box<[Src]>, dst: Reg },
    /// `changes` is in ascending order of index.
    UpdateRecord { tuple: Reg, changes: Box<[(usize, Src)]>, dst: Reg },
    PutFun { template: Src, captured: Box<Box<[Src]>>, dst: Reg },
    GetMap { map: Reg, fields: Box<[(Src, Reg)]>, fail: Label },
    NewMap { entries: Box<[[Src; 2]]>, dst: Reg },
    /// `:=` if `must_exist`, and otherwise `=>`.
    PutMap { map: Reg, entries: Box<[[Src; 2]]>, must_exist: bool, dst: Reg, fail: Label },

    // Tests and branches.
    Jump { to: Label },
    Is { kind: Type, src: Reg, fail: Label },
    IsCons { src: Reg, fail: Label },
    /// `IsCons`, and then `GetList`.
    MatchCons { list: Reg, head: Reg, tail: Reg, fail: Label },
    IsTupleOf { src: Reg, size: u32, fail: Label },
    /// `IsTupleOf`, and then `GetElement`.
    MatchTuple { tuple: Reg, size: u32, index: u32, dst: Reg, fail: Label },
    IsRecord { src: Reg, size: u32, tag: Atom, fail: Label },
    IsFunctionOf { src: Reg, arity: Src, fail: Label },
    /// `=:=` with a simple term.
    IsSame { src: Reg, value: Src, fail: Label },
    IsNotSame { src: Reg, value: Src, fail: Label },
    /// `=:=` if `exact`, and otherwise `==`. It fails unless the answer is `wanted`.
    IsEqual { a: Src, b: Src, exact: bool, wanted: bool, fail: Label },
    IsLess { a: Reg, b: Reg, wanted: bool, fail: Label },
    /// `src < limit`, for a constant.
    IsBelow { src: Reg, limit: Src, wanted: bool, fail: Label },
    IsAbove { src: Reg, limit: Src, wanted: bool, fail: Label },
    Select { src: Reg, choices: Box<Choices>, fail: Label },
    SelectSize { tuple: Reg, choices: Box<Choices>, fail: Label },

    // Guard functions.
    Add { a: Reg, b: Reg, dst: Reg, fail: Label },
    /// Adds a small integer. If it `is_subtraction`, the source had that number's negative.
    Increment { src: Reg, by: i64, is_subtraction: bool, dst: Reg, fail: Label },
    Arithmetic { operator: Operator, a: Src, b: Src, dst: Reg, fail: Label },
    Element { index: Src, tuple: Reg, dst: Reg, fail: Label },
    /// Goes to `done` with the length of a short list, and otherwise on to the function that traps.
    Length { list: Reg, dst: Reg, done: Label },
    OwnPid { dst: Reg },
    Guard { bif: &'static Bif, args: [Reg; 3], dst: Reg, fail: Label },

    // Float registers.
    ToFloat { src: Src, dst: u16 },
    MoveFloat { src: u16, dst: u16 },
    FromFloat { src: u16, dst: Reg },
    FloatArithmetic { operator: Operator, a: u16, b: u16, dst: u16 },
    NegateFloat { src: u16, dst: u16 },

    // Calls. Each is a point where the process may be preempted, with `arity` live registers.
    Call { to: Label, arity: u8 },
    TailCall { to: Label, arity: u8, frame: u16 },
    /// `Move`, and then `Call`.
    MoveCall { src: Reg, dst: Reg, to: Label, arity: u8 },
    MoveTailCall { src: Reg, dst: Reg, to: Label, arity: u8, frame: u16 },
    Move2TailCall { src: [Reg; 2], dst: [Reg; 2], to: Label, arity: u8, frame: u16 },
    CallExport { export: Arc<Export>, call: CallKind },
    CallFun { fun: Reg, arity: u8, call: CallKind },
    /// The module and the function follow the arguments.
    CallDynamic { arity: u8, call: CallKind },
    /// `erlang:apply/3`, as a tail call.
    Apply,
    /// `erlang:apply/2`, as a tail call.
    ApplyFun,
    /// The arguments start at the `x` register `first`, which gets the result. Those below it are live.
    CallBif { bif: &'static Bif, first: u16, fail: Label },
    /// Starts the function `index` of its module. Goes to `body` unless that is a NIF, returns what
    /// the NIF gives, and goes on to the next instruction if it is to be resumed.
    CallNif { nifs: Arc<Nifs>, index: u32, arity: u8, body: Label },
    Return { frame: u16 },
    ReturnValue { value: Src, frame: u16 },
    /// `erlang:hibernate/3` if the stack is to be `dropped`, and otherwise `hibernate/0`.
    Hibernate { dropped: bool },
    /// The process's first function has returned.
    Finish,

    // Exceptions.
    /// What comes before a function's code, and where it goes when no clause matches.
    FunctionClause { function: Mfa },
    /// Raises `{Tag, Value}`, or just the tag.
    Fail { tag: Atom, value: Option<Src> },
    /// Until its register is cleared, exceptions go to `handler`: as the value of a `catch`, or else
    /// as class, reason and raw trace.
    Try { dst: Reg, handler: Label, is_catch: bool },
    /// Raises again what was caught. The class is in the trace, unless one is given.
    Reraise { class: Option<Reg>, reason: Src, trace: Src },
    BuildTrace,

    // Messages.
    Peek { dst: Reg, fail: Label },
    Skip { to: Label },
    Remove,
    /// Goes to `again` when woken, and to the next instruction when the time is up.
    Wait { timeout: Src, again: Label },
    EndTimeout,
    ReserveMarker { dst: Reg },
    BindMarker { marker: Reg, reference: Reg },
    UseMarker { reference: Reg },
    ClearMarker { reference: Reg },

    // Bit syntax. Positions and sizes are in bits.
    StartMatch { src: Reg, dst: Reg, fail: Label },
    /// Starts a match, and gets its position.
    StartMatchAt { src: Reg, dst: Reg, position: Reg, fail: Label },
    /// `StartMatchAt`, and then `TakeSmall` of a byte, which goes to `short` if there is none.
    StartWithByte { src: Reg, context: Reg, position: Reg, dst: Reg, fail: Label, short: Label },
    GetPosition { context: Reg, dst: Reg },
    SetPosition { context: Reg, position: Reg },
    /// Tests that `bits` are left, and behind them a multiple of `unit`: none if that is 0.
    Ensure { context: Reg, bits: u64, unit: u16, fail: Label },
    Advance { context: Reg, bits: u64 },
    /// Takes an unsigned big-endian integer of at most 56 bits.
    TakeSmall { context: Reg, bits: u8, dst: Reg, fail: Label },
    /// Takes an integer as `TakeSmall` does, and fails unless that is `value`.
    MatchSmall { context: Reg, bits: u8, value: u64, fail: Label },
    MatchBits { context: Reg, bits: Src, fail: Label },
    Take { context: Reg, layout: Layout, size: Src, dst: Reg, fail: Label },
    SkipBits { context: Reg, unit: u16, size: Src, fail: Label },
    GetTail { context: Reg, dst: Reg },
    PutBits { segments: Box<[Segment]>, dst: Reg, fail: Label },
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_on_stack() { 'y' } else { 'x' }, self.0 >> 3)
    }
}

impl fmt::Debug for Src {
    #[expect(unsafe_code)]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.register() {
            Some(register) => register.fmt(f),
            // SAFETY: a constant lives as long as the module that holds this operand.
            None => write!(f, "{}", unsafe { self.0.term() }),
        }
    }
}

impl fmt::Debug for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::NONE { f.write_str("raise") } else { write!(f, "@{:x}", self.0) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_instructions_fit_in_a_cache_line() {
        assert_eq!(size_of::<Instruction>(), 32);
    }
}
