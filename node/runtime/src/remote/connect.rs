//! The connect trap: how a signal waits for a connection, or for room in its buffer.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Context;

use trapline_term::Atom;

use super::peer::Admission;
use super::{Loss, Peer};
use crate::node::Core;
use crate::process::Pcb;
use crate::scheduler::slice;
use crate::trap::{Step, Trap};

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

/// Waits until a signal may be posted. Nothing is committed before it is done, so dropping it
/// leaves no trace.
pub(crate) struct AwaitRoom {
    peer: Arc<Peer>,
    sender: u64,
    size: usize,
    ticket: Option<u64>,
    name: &'static &'static str,
}

impl AwaitRoom {
    pub(crate) fn new(peer: Arc<Peer>, sender: u64, size: usize) -> Self {
        Self { peer, sender, size, ticket: None, name: &"" }
    }
}

impl Trap for AwaitRoom {
    type Output = Result<Arc<Peer>, Loss>;

    fn name(&self) -> &'static &'static str {
        self.name
    }

    fn resume(&mut self, cx: &mut Context<'_>) -> Step<Self::Output> {
        let counters = &self.peer.core().counters;
        let trap = Some((cx.waker(), &mut self.ticket));
        let (name, counter) = match self.peer.admit(self.sender, self.size, trap) {
            Admission::Granted => return Step::Done(Ok(Arc::clone(&self.peer))),
            Admission::Lost(loss) => return Step::Done(Err(loss)),
            Admission::Connecting => (&"connect", &counters.connect_traps),
            Admission::Full => (&"busy", &counters.busy_traps),
        };
        if std::mem::replace(&mut self.name, name) != name {
            counter.fetch_add(1, Relaxed);
        }
        Step::Park
    }
}

impl Drop for AwaitRoom {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            self.peer.leave_queue(ticket);
        }
    }
}

impl Core {
    /// Connects to `node` if need be, and waits until `sender` may post a body of `size` bytes.
    pub(crate) async fn room(
        &self,
        node: Atom,
        sender: u64,
        size: usize,
    ) -> Result<Arc<Peer>, Loss> {
        AwaitRoom::new(self.route(node)?, sender, size).run().await
    }
}
