//! Mailboxes for tokio tasks.

use std::fmt;
use std::ops::Deref;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::mailbox::reader::Codec;
use crate::{Dest, MailboxReceive, Node, Process, Reason};

/// A process without code of its own, for a tokio task to receive with.
///
/// ```
/// #[trapline::process]
/// async fn worker() {}
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let node = trapline::NodeBuilder::new().start().await?;
/// let mailbox = node.mailbox();
/// mailbox.spawn_monitor(worker(), |down| down.reason);
/// assert!(mailbox.receive().await?.is_normal());
/// # Ok(()) }
/// ```
///
/// It has a pid, and through `Deref` it links, monitors and spawns like any [`Process`]. It exits
/// with `normal` when it is dropped. An exit signal can end it too, and so can its node's stop.
/// The task goes on then, so a receive returns a `Result`.
pub struct Mailbox<M>(Process<M>);

impl Node {
    /// A mailbox for the current task.
    pub fn mailbox<M: Serialize + DeserializeOwned + Send + 'static>(&self) -> Mailbox<M> {
        Mailbox(Process::new(self.create_mailbox::<M>(), Some(Codec::both_ways())))
    }

    /// A mailbox for a message type without serde. Other nodes can't send to it.
    pub fn local_mailbox<M: Send + 'static>(&self) -> Mailbox<M> {
        Mailbox(Process::new(self.create_mailbox::<M>(), None))
    }
}

/// A mailbox for a type that can be read from other nodes, and not written.
pub fn reading_mailbox<M: DeserializeOwned + Send + 'static>(node: &Node) -> Mailbox<M> {
    Mailbox(Process::new(node.create_mailbox::<M>(), Some(Codec::reading())))
}

impl<M: Send + 'static> Mailbox<M> {
    /// Waits for the next message.
    pub fn receive(&self) -> MailboxReceive<'_, M> {
        self.0.receive().in_mailbox()
    }

    /// Waits for the first message that `matches`, and leaves the others where they are.
    pub fn receive_if<F: FnMut(&M) -> bool>(&self, matches: F) -> MailboxReceive<'_, M, F> {
        self.0.receive_if(matches).in_mailbox()
    }

    /// Exits with another reason than `normal`.
    pub fn exit(self, reason: impl Into<Reason>) {
        self.0.pcb.finish(None, reason.into());
    }
}

impl<M> Deref for Mailbox<M> {
    type Target = Process<M>;

    fn deref(&self) -> &Process<M> {
        &self.0
    }
}

impl<M> Drop for Mailbox<M> {
    fn drop(&mut self) {
        let reason = match std::thread::panicking() {
            true => Reason::from_panic(&"the task that held this mailbox panicked"),
            false => Reason::NORMAL,
        };
        self.0.pcb.finish(None, reason);
    }
}

impl<M> From<&Mailbox<M>> for Dest {
    fn from(mailbox: &Mailbox<M>) -> Self {
        Self::from(&mailbox.0)
    }
}

impl<M> fmt::Debug for Mailbox<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mailbox({})", self.0.pcb.pid())
    }
}
