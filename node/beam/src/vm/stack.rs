//! A process's stack, which grows downward.
//!
//! A frame is a return address and then its `y` registers, which hold terms and handlers. While the
//! process isn't in the interpreter's loop, its live `x` registers lie on top.

use trapline_term::heap::Slot;

use super::instruction::Label;

const FIRST_SIZE: usize = 12;
/// Set in a return address that a collection has passed. Nothing under it has run since.
const SEEN: usize = 4;

pub(crate) struct Stack {
    slots: Box<[Slot]>,
    /// The index of the last slot in use. A free slot always precedes it, for a return address.
    top: usize,
    saved: usize,
}

/// Where an exception is caught.
pub(crate) struct Handler {
    pub(crate) code: Label,
    pub(crate) is_catch: bool,
}

impl Stack {
    /// A stack whose first function returns to `end`.
    pub(crate) fn new(end: Label) -> Self {
        let mut slots = vec![Slot::NIL; FIRST_SIZE].into_boxed_slice();
        slots[FIRST_SIZE - 1] = Self::return_slot(end);
        Self { slots, top: FIRST_SIZE - 1, saved: 0 }
    }

    #[inline(always)]
    pub(crate) fn return_slot(address: Label) -> Slot {
        Slot::address(address.0)
    }

    #[inline(always)]
    pub(crate) fn return_address(slot: Slot) -> Label {
        Label(slot.to_address() & !SEEN)
    }

    #[inline(always)]
    pub(crate) fn handler_slot(code: Label, is_catch: bool) -> Slot {
        Slot::marker(code.0 as u64 | u64::from(is_catch))
    }

    /// The lowest address that the stack has.
    #[inline(always)]
    pub(crate) fn floor(&self) -> usize {
        self.slots.as_ptr().addr()
    }

    #[inline(always)]
    pub(crate) fn top(&mut self) -> *mut Slot {
        self.slots.as_mut_ptr().wrapping_add(self.top)
    }

    #[inline(always)]
    pub(crate) fn set_top(&mut self, top: *mut Slot) {
        self.top = (top.addr() - self.floor()) / size_of::<Slot>();
    }

    /// The slots in use.
    pub(crate) fn len(&self) -> usize {
        self.slots.len() - self.top
    }

    pub(crate) fn capacity(&self) -> usize {
        self.slots.len()
    }

    /// Makes room for `slots`, and for a return address above them.
    #[inline]
    pub(crate) fn reserve(&mut self, slots: usize) {
        if self.top <= slots {
            self.resize((self.len() + slots + 1).max(2 * self.slots.len()));
        }
    }

    /// Gives back room, if far more is there than is in use.
    pub(crate) fn trim(&mut self) {
        let wanted = (self.len() + 1) * 8;
        if self.slots.len() > 2 * wanted {
            self.resize(wanted);
        }
    }

    /// Gives back all the room.
    pub(crate) fn shrink_to_fit(&mut self) {
        if self.top > 1 {
            self.resize(self.len() + 1);
        }
    }

    #[cold]
    fn resize(&mut self, size: usize) {
        let mut slots = Vec::with_capacity(size);
        slots.resize(size - self.len(), Slot::NIL);
        let top = slots.len();
        slots.extend_from_slice(&self.slots[self.top..]);
        (self.slots, self.top) = (slots.into(), top);
    }

    /// Drops the live registers, and starts a call that returns to `address`.
    pub(crate) fn push_return(&mut self, address: Label) {
        self.take_saved();
        self.reserve(1);
        self.top -= 1;
        self.slots[self.top] = Self::return_slot(address);
    }

    /// Puts the live registers on top.
    #[inline]
    pub(crate) fn save(&mut self, registers: &[Slot]) {
        if !registers.is_empty() {
            self.reserve(registers.len());
            self.top -= registers.len();
            self.slots[self.top..][..registers.len()].copy_from_slice(registers);
        }
        self.saved = registers.len();
    }

    pub(crate) fn saved(&self) -> &[Slot] {
        &self.slots[self.top..][..self.saved]
    }

    #[inline]
    pub(crate) fn take_saved(&mut self) -> &[Slot] {
        let (start, len) = (self.top, std::mem::take(&mut self.saved));
        self.top += len;
        &self.slots[start..][..len]
    }

    /// The return addresses, innermost first.
    pub(crate) fn returns(&self) -> impl Iterator<Item = Label> {
        let slots = self.slots[self.top..].iter();
        slots.filter(|slot| slot.is_address()).map(|slot| Self::return_address(*slot))
    }

    /// The slots that hold terms.
    pub(crate) fn terms(&self) -> impl Iterator<Item = Slot> {
        let slots = self.slots[self.top..].iter().copied();
        slots.filter(|slot| !slot.is_address() && slot.as_marker().is_none())
    }

    /// How many `try` and `catch` expressions the process is in.
    pub(crate) fn handlers(&self) -> usize {
        self.slots[self.top..].iter().filter(|slot| slot.as_marker().is_some()).count()
    }

    /// Drops the frames above the innermost handler, and returns that.
    pub(crate) fn unwind(&mut self) -> Option<Handler> {
        self.take_saved();
        for at in self.top..self.slots.len() {
            if let Some(marker) = self.slots[at].as_marker() {
                return Some(Handler {
                    code: Label(marker as usize & !1),
                    is_catch: marker & 1 == 1,
                });
            }
            if self.slots[at].is_address() {
                self.top = at + 1;
            }
        }
        None
    }

    /// Drops every frame, and keeps the live registers.
    pub(crate) fn drop_frames(&mut self) {
        let registers = self.take_saved().to_vec();
        self.top = self.slots.len() - 1;
        self.save(&registers);
    }

    /// The slots that may have changed since the last collection, and those that cannot have. A
    /// minor collection skips the latter, so a deep stack costs it nothing.
    pub(crate) fn roots(&mut self) -> (&mut [Slot], &mut [Slot]) {
        let slots = &mut self.slots[self.top..];
        let mut was_seen = |slot: &mut Slot| {
            let address = slot.is_address().then(|| slot.to_address());
            address
                .inspect(|address| *slot = Slot::address(address | SEEN))
                .is_some_and(|address| address & SEEN != 0)
        };
        let changed = slots.iter_mut().position(&mut was_seen).unwrap_or(slots.len());
        slots.split_at_mut(changed)
    }
}
