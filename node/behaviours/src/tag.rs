//! Finding messages of ours again in a process's mailbox.
//!
//! A lazy message tells when a receive has reached it. But to reach a message is not to take it: a
//! selective receive may pass it over, and a priority server queues it. Only the mailbox knows.

use std::ops::Range;
use std::sync::Arc;

use trapline_runtime::internal::behaviours::{Message, Pcb};

/// These lie between the tags of monitors and those of plain timers.
const TAGS: Range<u32> = 1 << 31..3 << 30;

/// Marks the messages of one source.
#[derive(Clone, Copy)]
pub(crate) struct Tag(u32);

impl Tag {
    pub(crate) fn new(owner: &Pcb) -> Self {
        Self(TAGS.start + owner.next_serial() as u32 % (TAGS.end - TAGS.start))
    }

    /// Delivers a message past any bound, unless the process is exiting.
    pub(crate) fn deliver(self, owner: &Arc<Pcb>, mut message: Message) {
        message.stamp_mut().tag = self.0;
        owner.mailbox().force(message);
    }

    /// How many of those among `numbers` are still there. Like `withdraw`, this waits for a receive.
    pub(crate) fn count(self, owner: &Arc<Pcb>, numbers: Range<u64>) -> usize {
        let mut count = 0;
        if !numbers.is_empty() && owner.mailbox().size().0 > 0 {
            owner.mailbox().withdraw(numbers, |message| {
                count += usize::from(message.tag == self.0);
                false
            });
        }
        count
    }

    /// Removes them, and returns whether there were any.
    pub(crate) fn withdraw(self, owner: &Arc<Pcb>, numbers: Range<u64>) -> bool {
        !numbers.is_empty() && owner.mailbox().withdraw(numbers, |message| message.tag == self.0)
    }
}
