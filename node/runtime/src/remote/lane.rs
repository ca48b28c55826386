//! Who a signal is from, as far as its order goes. A connection's [buffer](super::outbox) keeps the
//! signals of one lane in order, and lets other lanes pass a large message.

use crate::process::Pcb;
use crate::scheduler::slice;

/// The lane of all code outside processes, which counts as one sender.
pub(crate) const OUTSIDE: u64 = 0;
/// The lane of the signals that pace senders, which wait behind no large message.
pub(crate) const CONTROL: u64 = u64::MAX;

impl Pcb {
    /// The sender that this process's signals keep their order under. A mailbox's task also sends
    /// as outside code, and the two must not overtake each other.
    pub(crate) fn lane(&self) -> u64 {
        if self.is_mailbox() { OUTSIDE } else { self.id }
    }
}

/// The lane of the code that is running.
#[inline]
pub(crate) fn current_lane() -> u64 {
    slice::with(|slice| slice.process.lane()).unwrap_or(OUTSIDE)
}
