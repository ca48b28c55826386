//! The state of a receive.
//!
//! Registers point into the message that is being matched, so the [`Context`] owns that message, and
//! a collection needs the context to have ended. The memory goes one of three ways:
//!
//! | The receive | The memory |
//! |---|---|
//! | Removes the message | Goes to the heap |
//! | Skips it | Goes back to the mailbox. Well-formed code keeps no part of it in a register |
//! | Is interrupted | Goes to the heap, and a copy goes back to the mailbox |
//!
//! An interruption is any stop of the interpreter. `prim_eval` runs a fun on the message, so
//! it is also whatever else could keep a part: a write to the dictionary, or another receive.

use trapline_runtime::internal::SavePointer;
use trapline_term::heap::{Raw, Slot};
use trapline_term::{Ref, TermRef, atom};

use super::context::Context;
use super::module::locate;
use super::stack::Stack;

/// The most markers that are kept. A receive whose marker is gone starts at the front.
const MARKERS: usize = 8;

#[derive(Default)]
pub(crate) struct Receive {
    pub(crate) pointer: SavePointer,
    /// Where the mailbox ended before each of these references was made.
    markers: Vec<(Ref, u64)>,
}

impl Receive {
    pub(crate) fn bind(&mut self, marker: TermRef<'_>, reference: TermRef<'_>) {
        if self.markers.len() == MARKERS {
            self.markers.remove(0);
        }
        self.markers
            .extend(reference.as_reference().zip(marker.as_small().map(|number| number as u64)));
    }

    pub(crate) fn unbind(&mut self, reference: TermRef<'_>) {
        let reference = reference.as_reference();
        self.markers.retain(|(other, _)| Some(*other) != reference);
    }

    pub(crate) fn start_at(&mut self, reference: TermRef<'_>) {
        let reference = reference.as_reference();
        if let Some((_, number)) = self.markers.iter().find(|(other, _)| Some(*other) == reference)
        {
            self.pointer.seek(*number);
        }
    }

    /// Ends the receive that an exception has left, now that the stack is unwound. An exception
    /// that is caught inside `prim_eval`'s fun, as each failed guard of `erl_eval` is, leaves no
    /// receive.
    #[inline]
    pub(crate) fn unwind(&mut self, stack: &Stack) {
        let mut callers = stack.returns().filter_map(|address| locate(address.offset(-1)));
        if self.pointer.is_under_way()
            && !callers.any(|caller| caller.function.module == atom!("prim_eval"))
        {
            self.pointer.reset();
        }
    }
}

impl<'h> Context<'h> {
    #[inline(never)]
    pub(crate) fn peek(&mut self) -> Option<Slot> {
        self.interrupt_receive();
        let message = self.guest.peek(&mut self.state.receive.pointer)?;
        Some(self.peeked.insert(message).term().into())
    }

    /// Makes the message that is being matched, if any, a part of the heap.
    #[inline]
    pub(crate) fn interrupt_receive(&mut self) {
        if let Some(message) = self.peeked.take() {
            std::hint::cold_path();
            self.heap.adopt(self.guest.put_back(message));
        }
    }

    /// Moves past the message that was looked at, and past those behind it that are `unwanted`.
    #[inline]
    pub(crate) fn skip_messages(&mut self, unwanted: impl FnMut(TermRef<'_>) -> bool) {
        self.guest.skip(&mut self.state.receive.pointer, self.peeked.take(), unwanted);
    }

    #[inline(never)]
    pub(crate) fn remove_message(&mut self) {
        if let Some(message) =
            self.guest.remove(&mut self.state.receive.pointer, self.peeked.take())
        {
            self.heap.adopt(message);
        }
    }

    pub(crate) fn reserve_marker(&self) -> TermRef<'h> {
        TermRef::from_small(self.guest.end_of_mailbox() as i64).unwrap_or(TermRef::nil())
    }
}
