//! What a program does with its node: addresses, mailboxes, names and connections.

use std::sync::atomic::Ordering::Relaxed;

use serde::Serialize;
use serde::de::DeserializeOwned;
use trapline_term::{Atom, DecodeError, Pid, Ref, Term, etf};
use trapline_types::{
    Cause, ConnectError, Dest, NameError, NodeName, NotProvided, Provided, Reason,
};

use super::{Codec, mailbox_with, send_exit};
use crate::process::{OUTSIDE, Pcb, reference_by};
use crate::remote::credit;
use crate::scheduler::as_trap;
use crate::scheduler::reductions::Checkpoint;
use crate::signal::encoded;
use crate::{Addr, Mailbox, Node};

impl Node {
    /// The node's name.
    #[inline]
    pub fn name(&self) -> NodeName {
        self.core.name()
    }

    /// An address for a pid, a name or an alias, on any node.
    ///
    /// The receiver's own type need not be `M`: it gets any message that reads as its type, just as
    /// it would from another node.
    pub fn addr<M: Serialize + Send + 'static>(&self, dest: impl Into<Dest>) -> Addr<M> {
        Addr::routed(self, dest.into(), Some(encoded::encoder()))
    }

    /// An address on this node for a message type without serde. The receiver's type must be `M`.
    pub fn local_addr<M: Send + 'static>(&self, dest: impl Into<Dest>) -> Addr<M> {
        Addr::routed(self, dest.into(), None)
    }

    /// A mailbox for the current task.
    pub fn mailbox<M: Serialize + DeserializeOwned + Send + 'static>(&self) -> Mailbox<M> {
        mailbox_with(self, Some(Codec::both_ways()))
    }

    /// A mailbox for a message type without serde. Other nodes can't send to it.
    pub fn local_mailbox<M: Send + 'static>(&self) -> Mailbox<M> {
        mailbox_with(self, None)
    }

    /// Converts a term that may hold addresses or replies, which will then send through this node.
    pub fn decode<T: DeserializeOwned>(&self, term: &Term) -> Result<T, DecodeError> {
        encoded::decoding(self, || etf::from_term(term.as_ref(), self.core.limits()))
    }

    /// Keeps a value for [`provided`](Self::provided) until the node stops, in place of any other `T`.
    pub fn provide<T: Clone + Send + Sync + 'static>(&self, value: T) {
        self.core.extension::<Provided>().insert(value);
    }

    /// A clone of the `T` that was [provided](Self::provide) on this node.
    pub fn provided<T: Clone + 'static>(&self) -> Result<T, NotProvided> {
        self.core.extension::<Provided>().get()
    }

    /// A reference that no other call on any node returns.
    pub fn make_ref(&self) -> Ref {
        reference_by(self.core.pid(0), self.core.counters.references.fetch_add(1, Relaxed))
    }

    /// Gives a process on this node a name, until it exits. A process can have one.
    pub fn register(
        &self,
        name: impl AsRef<str>,
        process: impl Into<Dest>,
    ) -> Result<(), NameError> {
        let process = self.core.local(process.into()).ok_or(NameError::NoProcess)?;
        credit::register(&process, Atom::new(name.as_ref())?)
    }

    /// Frees a name, and returns whether it was registered.
    pub fn unregister(&self, name: impl AsRef<str>) -> bool {
        Atom::existing(name.as_ref()).is_some_and(|name| {
            self.core.local(Dest::Name(name)).is_some_and(|holder| holder.unregister(name))
        })
    }

    /// The process that has this name now.
    pub fn whereis(&self, name: impl AsRef<str>) -> Option<Pid> {
        Some(self.core.local(Dest::Name(Atom::existing(name.as_ref())?))?.pid())
    }

    /// The registered names, in order.
    pub fn registered(&self) -> Vec<Atom> {
        let mut names: Vec<_> = self.core.processes.by_name.iter().map(|it| *it.key()).collect();
        names.sort_unstable();
        names
    }

    /// Sends a process on any node an exit signal, from the running process or else from the node.
    /// [`Reason::KILL`] can't be trapped.
    pub async fn send_exit(&self, to: impl Into<Dest>, reason: impl Into<Reason>) {
        let sender = Pcb::current().filter(|process| process.node == *self);
        let from = sender.map_or(self.core.pid(0), |sender| sender.pid());
        send_exit(&self.core, from, to.into(), reason.into(), false).await;
    }

    /// Ends a process on any node, with the reason `killed`.
    pub async fn kill(&self, process: impl Into<Dest>) {
        self.send_exit(process, Reason::KILL).await;
    }

    /// Connects to another node now, or says why that failed. Sends, spawns, links and monitors
    /// connect by themselves, so this is only needed to find out early.
    pub async fn connect(&self, node: impl AsRef<str>) -> Result<(), ConnectError> {
        Checkpoint::new().await;
        let node: NodeName = node.as_ref().parse()?;
        if node == self.name() || self.core.peers().get(node.atom()).is_some_and(|it| it.is_up()) {
            return Ok(());
        }
        let connected = match self.core.room(node.atom(), OUTSIDE, 0).await {
            Ok(peer) => as_trap(&"connect", peer.settled()).await,
            Err(loss) => Err(loss.cause),
        };
        connected.map_err(|cause| ConnectError::Unreachable { node, cause })
    }

    /// Drops the connection to a node, and returns whether there was one. Its links and monitors
    /// have fired when this returns. The next send connects again.
    pub fn disconnect(&self, node: impl AsRef<str>) -> bool {
        let name = node.as_ref().parse::<NodeName>().ok();
        let Some(peer) = name.and_then(|name| self.core.peers().get(name.atom())) else {
            return false;
        };
        let was_up = peer.is_up();
        peer.down(Cause::Disconnected);
        was_up
    }
}
