//! The state of a receive.
//!
//! A message that is being matched still lies in the mailbox, and registers point into it. The heap
//! is not collected until it has been skipped, or removed and adopted.

use trapline_runtime::internal::SavePointer;
use trapline_term::heap::{Raw, Slot};
use trapline_term::{Ref, TermRef};

use crate::native::Context;

/// The most markers that are kept. A receive whose marker is gone starts at the front.
const MARKERS: usize = 8;

#[derive(Default)]
pub(crate) struct Receive {
    pub(crate) pointer: SavePointer,
    pub(super) is_peeking: bool,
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
}

impl<'h> Context<'h> {
    #[inline(never)]
    pub(crate) fn peek(&mut self) -> Option<Slot> {
        if self.guest.has_had_priority_messages() {
            self.allow_for_priority();
        }
        let message = self.guest.peek(&mut self.state.receive.pointer);
        self.state.receive.is_peeking = message.is_some();
        message
    }

    /// A priority message is put ahead of the save pointer and of every marker.
    #[cold]
    fn allow_for_priority(&mut self) {
        let receive = &mut self.state.receive;
        if self.guest.fetch_priority_messages() || !receive.markers.is_empty() {
            receive.markers.clear();
            receive.pointer.seek(0);
        }
    }

    /// Moves past the message that was looked at, and past those behind it that are `unwanted`.
    #[inline]
    pub(crate) fn skip_messages(&mut self, unwanted: impl FnMut(TermRef<'_>) -> bool) {
        self.state.receive.is_peeking = false;
        self.guest.skip(&mut self.state.receive.pointer, unwanted);
    }

    #[inline(never)]
    pub(crate) fn remove_message(&mut self) {
        self.state.receive.is_peeking = false;
        if let Some(message) = self.guest.remove(&mut self.state.receive.pointer) {
            self.heap.adopt(message);
        }
    }

    pub(crate) fn reserve_marker(&self) -> TermRef<'h> {
        TermRef::from_small(self.guest.end_of_mailbox() as i64).unwrap_or(TermRef::nil())
    }
}
