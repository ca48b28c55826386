//! The registers and the top of the stack, as instructions see them.
//!
//! All that is unsafe in running an instruction is here, and rests on the code being *well-formed*,
//! as the compiler's validator makes sure it is: it reads only registers that it has set, uses only
//! the stack and the heap room that it has asked for, takes apart only what it has tested, and says
//! truly which registers are live. Under that, a register holds a term that is valid for `'h`, the
//! time until the next collection.
#![expect(unsafe_code)]

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::{ptr, slice};

use trapline_term::TermRef;
use trapline_term::heap::{Alloc, Bits, Raw, Slot};

use crate::vm::{Instruction, Label, Lambda, Reg, SegmentType, Src, Stack};

const FLOATS: usize = Reg::COMPILERS as usize;

/// The registers, which belong to whichever process is running.
#[repr(C)]
pub(crate) struct Registers {
    x: [MaybeUninit<Slot>; Reg::COUNT],
    floats: [MaybeUninit<f64>; FLOATS],
}

impl Registers {
    #[inline(always)]
    pub(crate) const fn new() -> Self {
        Self { x: [MaybeUninit::uninit(); Reg::COUNT], floats: [MaybeUninit::uninit(); FLOATS] }
    }
}

/// The registers and the stack's top. A frame is two pointers and is passed by value, so that it
/// stays in the processor's registers.
#[derive(Clone, Copy)]
pub(super) struct Frame<'h> {
    registers: *mut Registers,
    top: *mut Slot,
    heap: PhantomData<fn(TermRef<'h>) -> TermRef<'h>>,
}

impl Label {
    #[inline(always)]
    pub(super) fn fetch(self) -> &'static Instruction {
        // SAFETY: a label that is run points into a loaded module or a BIF's stub, which are
        // never freed, and which end in an instruction that goes elsewhere.
        unsafe { &*ptr::with_exposed_provenance(self.0) }
    }
}

impl<'h> Frame<'h> {
    /// Takes the live registers off the stack. Neither argument may be used until [`Frame::leave`].
    #[inline(always)]
    pub(super) fn enter(registers: &mut Registers, stack: &mut Stack) -> Self {
        for (register, saved) in registers.x.iter_mut().zip(stack.take_saved()) {
            register.write(*saved);
        }
        Self { registers, top: stack.top(), heap: PhantomData }
    }

    /// Puts `live` registers on the stack.
    #[inline(always)]
    pub(super) fn leave(self, stack: &mut Stack, live: u16) {
        stack.set_top(self.top);
        // SAFETY: live registers have been set.
        stack.save(unsafe { slice::from_raw_parts(self.registers.cast(), live.into()) });
    }

    #[inline(always)]
    fn address_of(self, Reg(register): Reg) -> *mut Slot {
        let base =
            std::hint::select_unpredictable(register & 1 == 0, self.registers.cast(), self.top);
        base.wrapping_byte_add(usize::from(register & !1))
    }

    #[inline(always)]
    pub(super) fn get(self, register: Reg) -> TermRef<'h> {
        // SAFETY: the register exists and has been set to a term.
        unsafe { self.address_of(register).read().term() }
    }

    #[inline(always)]
    pub(super) fn read(self, source: Src) -> TermRef<'h> {
        source.register().map_or_else(|| self.constant(source), |register| self.get(register))
    }

    /// The value of an operand that is no register.
    #[inline(always)]
    pub(super) fn constant(self, source: Src) -> TermRef<'h> {
        // SAFETY: a constant is a literal, and is never freed once its module has been loaded.
        unsafe { source.0.term() }
    }

    #[inline(always)]
    pub(super) fn set(self, register: Reg, value: TermRef<'h>) {
        self.set_slot(register, value.into());
    }

    #[inline(always)]
    pub(super) fn set_slot(self, register: Reg, value: Slot) {
        // SAFETY: the loader checks an `x` register's index, and a `y` register is in its frame.
        unsafe { self.address_of(register).write(value) }
    }

    /// Makes two moves, in order.
    #[inline(always)]
    pub(super) fn move_both(self, src: &[Reg; 2], dst: &[Reg; 2]) {
        self.set(dst[0], self.get(src[0]));
        self.set(dst[1], self.get(src[1]));
    }

    /// Calls `look` with the `len` `x` registers from `first`.
    #[inline(always)]
    pub(super) fn with_arguments<R>(
        self,
        first: u16,
        len: u8,
        look: impl FnOnce(&[TermRef<'h>]) -> R,
    ) -> R {
        // SAFETY: a call's arguments have been set, and its callee gets no way to change them.
        look(unsafe { slice::from_raw_parts(self.address_of(Reg::x(first)).cast(), len.into()) })
    }

    #[inline(always)]
    pub(super) fn float(self, index: u16) -> f64 {
        // SAFETY: the register has been set.
        unsafe { (*self.registers).floats[usize::from(index) % FLOATS].assume_init() }
    }

    #[inline(always)]
    pub(super) fn set_float(self, index: u16, value: f64) {
        // SAFETY: the registers are this frame's alone.
        unsafe { (*self.registers).floats[usize::from(index) % FLOATS].write(value) };
    }

    /// Adds `slots` to the stack, unless that would leave no room above `floor` for a return address.
    #[inline(always)]
    pub(super) fn grow(&mut self, slots: u16, floor: usize) -> Option<()> {
        let top = self.top.wrapping_sub(slots.into());
        (top.addr() > floor).then(|| self.top = top)
    }

    #[inline(always)]
    pub(super) fn shrink(&mut self, slots: u16) {
        self.top = self.top.wrapping_add(slots.into());
    }

    #[inline(always)]
    pub(super) fn push_return(&mut self, address: Label) {
        self.top = self.top.wrapping_sub(1);
        // SAFETY: a function that makes calls has a frame, and `grow` has left this slot.
        unsafe { self.top.write(Stack::return_slot(address)) }
    }

    #[inline(always)]
    pub(super) fn pop_return(&mut self) -> Label {
        // SAFETY: a function has dropped its frame when it returns, so its caller's address is on top.
        let address = Stack::return_address(unsafe { self.top.read() });
        self.shrink(1);
        address
    }

    #[inline(always)]
    pub(super) fn cell(self, list: Reg) -> [TermRef<'h>; 2] {
        // SAFETY: the code has tested that it is a cell.
        unsafe { self.get(list).cell_unchecked() }
    }

    #[inline(always)]
    pub(super) fn element(self, tuple: Reg, index: u32) -> TermRef<'h> {
        // SAFETY: the code has tested the tuple's size.
        unsafe { self.get(tuple).part_unchecked(index as usize) }
    }

    pub(super) fn set_element(self, tuple: Reg, index: u32, value: TermRef<'h>) {
        // SAFETY: the code does this only to the fresh result of `setelement/3`. No collection comes
        // between, since that BIF ends without one.
        unsafe { self.get(tuple).set_part_unchecked(index as usize, value) }
    }

    #[inline(always)]
    pub(super) fn cons(self, heap: &mut Alloc<'h>, head: Src, tail: Src) -> TermRef<'h> {
        // SAFETY: the code has made room.
        unsafe { heap.cons_unchecked(self.read(head), self.read(tail)) }
    }

    #[inline(always)]
    pub(super) fn tuple(
        self,
        heap: &mut Alloc<'h>,
        len: usize,
        element: impl FnMut(usize) -> TermRef<'h>,
    ) -> TermRef<'h> {
        // SAFETY: the code has made room.
        unsafe { heap.tuple_unchecked(len, element) }
    }

    /// The binary that a match context is in, and its position there.
    #[inline(always)]
    pub(super) fn match_context(self, context: Reg) -> (TermRef<'h>, u64) {
        (self.element(context, 0), self.element(context, 1).word_value() >> 4)
    }

    /// All the bits of the binary that a match context is in.
    #[inline(always)]
    pub(super) fn bits(self, context: Reg) -> Bits<'h> {
        // SAFETY: the code has started a match in this register, which it does only on bits.
        unsafe { self.element(context, 0).bits_unchecked() }
    }

    #[inline(always)]
    pub(super) fn seek(self, context: Reg, position: u64) {
        let position =
            TermRef::from_small((position & u64::MAX >> 5) as i64).unwrap_or(TermRef::nil());
        // SAFETY: the code has started a match in this register. Only this process sees a match
        // context, and a small integer may be written into an object of any age.
        unsafe { self.get(context).set_part_unchecked(1, position) }
    }

    /// See [`Alloc::append`].
    pub(super) fn append(
        self,
        heap: &mut Alloc<'h>,
        binary: Src,
        tail: &[u8],
        len: u64,
        how: SegmentType,
    ) -> TermRef<'h> {
        // SAFETY: the code says `private_append` only of a binary that it has made, and has no use
        // for as it was.
        unsafe {
            match how {
                SegmentType::AppendInPlace => heap.append_in_place(self.read(binary), tail, len),
                _ => heap.append(self.read(binary), tail, len, how == SegmentType::PrivateAppend),
            }
        }
    }

    /// The code of a fun that was made in this OS process, and its captured values.
    #[inline(always)]
    pub(super) fn lambda(self, fun: TermRef<'h>) -> Option<(&'static Lambda, &'h [TermRef<'h>])> {
        let (address, captured) = fun.fun_code()?;
        // SAFETY: only `Lambda::template` gives a fun an address, and such a fun gets out only from a
        // module that has been loaded, and so is never freed.
        Some((unsafe { ptr::with_exposed_provenance::<Lambda>(address).as_ref() }?, captured))
    }
}
