//! Taking back messages that have been delivered and not received.
//!
//! A priority server moves messages from its mailbox to a queue of its own. Those that may be taken
//! back wait in its [`SetAside`], and that queue holds only their numbers.

use std::collections::BTreeMap;
use std::ops::{Range, RangeBounds};
use std::sync::Arc;

use parking_lot::Mutex;

use super::list::Message;
use crate::process::Pcb;
use crate::scheduler::{reductions, slice};

/// Messages that have left a mailbox and still count as in it, by their numbers.
#[derive(Default)]
pub(crate) struct SetAside(pub(crate) Mutex<BTreeMap<u64, Message>>);

impl Pcb {
    /// Removes the message that has `tag` and one of `numbers`, and returns whether it was there.
    pub(crate) fn withdraw(self: &Arc<Self>, numbers: Range<u64>, tag: u32) -> bool {
        let mut queue = self.queue.lock();
        let _ = self.inbox.fetch(&mut queue, &self.held, None);
        queue.seek(numbers.start);
        let mut found = None;
        while let Some(stamp) = queue.current().map(|cell| cell.stamp())
            && stamp.number < numbers.end
        {
            if stamp.monitor == tag {
                found = queue.unlink();
                break;
            }
            queue.advance();
        }
        self.make_room(&queue);
        drop(queue);
        // A process that is about to park looks for new mail only where the fetch has taken it from.
        if !self.is_mailbox() && slice::process().is_none_or(|running| !Arc::ptr_eq(&running, self))
        {
            self.wake();
        }
        found.is_some()
            || !self.withdraw_set_aside(numbers, |it| it.stamp().monitor == tag).is_empty()
    }

    /// Removes the `wanted` among the messages that are set aside, and gives them in order.
    pub(crate) fn withdraw_set_aside(
        self: &Arc<Self>,
        numbers: impl RangeBounds<u64>,
        mut wanted: impl FnMut(&mut Message) -> bool,
    ) -> Vec<Message> {
        let aside = self.ties().and_then(|ties| ties.peek()?.set_aside.upgrade());
        let Some(aside) = aside else { return Vec::new() };
        let wanted = |_: &u64, message: &mut Message| {
            reductions::spend(1);
            wanted(message)
        };
        let mut found: Vec<_> = aside.0.lock().extract_if(numbers, wanted).map(|it| it.1).collect();
        let mut queue = self.queue.lock();
        found.iter_mut().for_each(|message| queue.stop_counting(message.stamp().size));
        self.make_room(&queue);
        found
    }
}
