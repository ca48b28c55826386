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

use super::process_context::ProcessContext;
use std::task::{self, Poll};
use std::time::Duration;
use tokio::time::Instant;
use trapline_runtime::internal::beam::{
    AnyMessage, AtEnd, Cursor, Deadline, Peeked, Wait, note, peek,
};
use trapline_term::heap::{Raw, Slot, unshare};
use trapline_term::{Ref, Term, TermRef, atom};

use super::context::Context;
use super::module::locate;
use super::stack::Stack;

/// The most markers that are kept. A receive whose marker is gone starts at the front.
const MARKERS: usize = 8;

#[derive(Default)]
pub(crate) struct Receive {
    cursor: Cursor,
    deadline: Deadline,
    /// Whether this receive has polled its timeout.
    pub(crate) has_waited: bool,
    /// Where the mailbox ended before each of these references was made.
    markers: Vec<(Ref, u64)>,
}

impl Receive {
    /// Ends a receive: back to the front, with no timeout.
    #[inline]
    pub(crate) fn reset(&mut self) {
        (self.cursor, self.has_waited) = (Cursor::default(), false);
        self.deadline.set(None);
    }

    /// Does that, and frees the timer that is kept from one receive to the next.
    pub(crate) fn hibernate(&mut self) {
        self.reset();
        self.deadline = Deadline::default();
    }

    /// Gives this receive a timeout, unless it has one.
    #[inline]
    pub(crate) fn limit_to(&mut self, timeout: Duration) {
        self.deadline.set(self.deadline.instant().or_else(|| Instant::now().checked_add(timeout)));
    }

    /// Gives this receive more time, if it has a timeout.
    pub(crate) fn postpone(&mut self, by: Duration) {
        self.deadline.set(self.deadline.instant().and_then(|instant| instant.checked_add(by)));
    }

    /// Is ready if the timeout has expired. Otherwise that wakes the process, as a message does.
    #[inline]
    pub(crate) fn poll_timeout(&mut self, task: &mut task::Context<'_>) -> Poll<()> {
        self.has_waited = true;
        note(Wait::MESSAGE);
        self.deadline.poll(task).map(|()| note(Wait::FUTURE))
    }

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
            self.cursor.next = *number;
        }
    }

    /// Ends the receive that an exception has left, now that the stack is unwound. An exception
    /// that is caught inside `prim_eval`'s fun, as each failed guard of `erl_eval` is, leaves no
    /// receive.
    #[inline]
    pub(crate) fn unwind(&mut self, stack: &Stack) {
        let mut callers = stack.returns().filter_map(|address| locate(address.offset(-1)));
        if (self.cursor != Cursor::default() || self.has_waited)
            && !callers.any(|caller| caller.function.module == atom!("prim_eval"))
        {
            self.reset();
        }
    }
}

impl ProcessContext {
    /// The message at `cursor`. If there is none, the next to come wakes the process.
    #[inline(always)]
    fn peek(&self, cursor: &mut Cursor) -> Option<Peeked<Term>> {
        Some(peek(self, cursor, AtEnd::Park { stretches: true }, &mut AnyMessage, || true).ok()?.0)
    }

    /// Is ready when the mailbox isn't empty.
    pub(crate) fn poll_message(&self) -> Poll<()> {
        let Some(message) = self.peek(&mut Cursor::default()) else { return Poll::Pending };
        self.pcb.mailbox().lock().put_back(message);
        Poll::Ready(())
    }
}

impl<'h> Context<'h> {
    #[inline(never)]
    pub(crate) fn peek(&mut self) -> Option<Slot> {
        self.interrupt_receive();
        let message =
            self.peeked.insert(self.process.peek(&mut self.state.receive.cursor)?).value();
        // A term that has no clone stays where it is when the heap adopts it.
        unshare(message);
        Some(Term::as_ref(message).into())
    }

    /// Makes the message that is being matched, if any, a part of the heap. The receive can go on to
    /// skip or remove the copy that takes its place.
    #[inline]
    pub(crate) fn interrupt_receive(&mut self) {
        if let Some(message) = self.peeked.take() {
            self.keep_original(message);
        }
    }

    #[cold]
    fn keep_original(&mut self, mut message: Peeked<Term>) {
        let copy = Term::as_ref(message.value()).to_term();
        self.heap.adopt(std::mem::replace(message.value(), copy));
        self.process.pcb.mailbox().lock().put_back(message);
    }

    /// Moves past the message that was looked at, and past some behind it that are `unwanted`.
    #[inline]
    pub(crate) fn skip_messages(&mut self, mut unwanted: impl FnMut(TermRef<'_>) -> bool) {
        let mut queue = self.process.pcb.mailbox().lock();
        self.peeked.take().into_iter().for_each(|message| queue.put_back(message));
        queue.skip(&mut self.state.receive.cursor, |message: &Term| unwanted(message.as_ref()));
    }

    #[inline(never)]
    pub(crate) fn remove_message(&mut self) {
        let mut queue = self.process.pcb.mailbox().lock();
        match self.peeked.take() {
            Some(message) => _ = self.heap.adopt(queue.take(message)),
            None => queue.discard(self.state.receive.cursor),
        }
        self.state.receive.reset();
    }

    pub(crate) fn reserve_marker(&self) -> TermRef<'h> {
        TermRef::from_small(self.process.pcb.mailbox().mark() as i64).unwrap_or(TermRef::nil())
    }
}
