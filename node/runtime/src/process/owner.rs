//! What a process owns outside itself, such as a table, a socket or a key in a registry.

use std::fmt;
use std::sync::Arc;

use trapline_term::{Pid, Port, Ref, Term};

use super::Pcb;
use super::monitor::Ending;
use super::ties::{Mapper, mapper};
use crate::mailbox::form;
use crate::scheduler::reductions::{self, BYTES_PER_REDUCTION};
use crate::scheduler::slice;
use crate::{Dest, Node, Process, Reason};

/// Something that ends with the process that owns it, or passes to another.
pub trait Resource: Send + Sync + 'static {
    /// Runs as `owner` exits, before its links and monitors hear of that. No lock is held.
    fn owner_exited(self: Arc<Self>, owner: &Owner);

    /// Runs when `owner` is a server that will handle no more messages. No lock is held.
    fn owner_is_stopping(self: Arc<Self>, _owner: &Owner) {}

    /// The port that Erlang sees the owner as linked to, if this stands for one.
    fn port(&self) -> Option<Port> {
        None
    }
}

/// A process on this node, whatever its message type.
#[derive(Clone)]
pub struct Owner(pub(crate) Arc<Pcb>);

/// The process has begun to exit, and can own nothing more.
#[derive(Debug)]
pub struct Exiting;

fn key(resource: &dyn Resource) -> usize {
    std::ptr::from_ref(resource).addr()
}

impl Owner {
    /// The process behind a handle.
    pub fn of<M>(process: &Process<M>) -> Self {
        Self(Arc::clone(&process.pcb))
    }

    /// The process that `dest` names, if it is on this node.
    pub fn find(node: &Node, dest: Dest) -> Option<Self> {
        node.core.local(dest).map(Self)
    }

    /// The process that this code runs in.
    pub fn current() -> Option<Self> {
        slice::process().map(Self)
    }

    /// Its pid.
    pub fn pid(&self) -> Pid {
        self.0.pid()
    }

    /// Its node.
    pub fn node(&self) -> &Node {
        &self.0.node
    }

    /// Whether it has not begun to exit.
    pub fn is_alive(&self) -> bool {
        !self.0.is_exiting()
    }

    /// Whether it may still handle a message: it is alive, and no server in its `terminate`.
    pub fn takes_messages(&self) -> bool {
        let is_stopping =
            self.0.ties().is_none_or(|ties| ties.peek().is_some_and(|it| it.is_stopping));
        self.is_alive() && !is_stopping
    }

    /// Why it exits, once its resources are being told of that.
    pub fn exit_reason(&self) -> Reason {
        self.0.exit_reason()
    }

    /// Whether exit signals reach it as messages.
    pub fn traps_exits(&self) -> bool {
        self.0.traps_exits()
    }

    /// Ends it with `reason`.
    pub fn kill(&self, reason: Reason) {
        self.0.kill(reason);
    }

    /// Whether it is a task's mailbox, whose code runs outside any slice.
    pub fn is_mailbox(&self) -> bool {
        self.0.is_mailbox()
    }

    /// Whether the process has this monitor, and it has not fired.
    pub fn has_monitor(&self, monitor: Ref) -> bool {
        let (Some(serial), Some(ties)) = (self.0.serial_of(monitor), self.0.ties()) else {
            return false;
        };
        ties.peek().is_some_and(|ties| ties.watches.contains_key(&serial))
    }

    /// Fires the process's monitor on a resource, if it still has that.
    pub fn fire(&self, monitor: Ref, reason: Reason) {
        if let Some(serial) = self.0.serial_of(monitor) {
            self.0.fire(serial, Ending::Exited(reason));
        }
    }

    /// Has `resource` told when this process exits.
    pub fn adopt(&self, resource: Arc<dyn Resource>) -> Result<(), Exiting> {
        let mut ties = self.0.ties().filter(|_| self.is_alive()).ok_or(Exiting)?;
        ties.get().resources.entry(key(&*resource)).or_insert_with(|| Arc::clone(&resource));
        Ok(())
    }

    /// Undoes [`Owner::adopt`], unless the exit has got there first.
    pub fn release(&self, resource: &dyn Resource) {
        let released = self.0.ties().map(|mut ties| ties.get().resources.remove(&key(resource)));
        drop(released);
    }
}

impl Pcb {
    pub(crate) fn begin_stopping(self: &Arc<Self>) {
        let resources = self.ties().map(|mut ties| {
            ties.get().is_stopping = true;
            ties.get().resources.clone()
        });
        for resource in resources.into_iter().flat_map(|it| it.into_values()) {
            resource.owner_is_stopping(&Owner(Arc::clone(self)));
        }
    }

    #[inline]
    pub(super) fn give_up_resources(self: &Arc<Self>, reason: &Reason) {
        let Some(mut ties) = self.ties().filter(|ties| ties.peek().is_some()) else { return };
        let resources = std::mem::take(&mut ties.get().resources);
        if !resources.is_empty() {
            ties.get().exit.get_or_insert_with(|| reason.clone());
        }
        drop(ties);
        for resource in resources.into_values() {
            resource.owner_exited(&Owner(Arc::clone(self)));
        }
    }
}

impl PartialEq for Owner {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Owner {}

impl fmt::Debug for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Owner({})", self.pid())
    }
}

/// Puts events that a process has asked for in its mailbox, as its own type and past its bound.
pub struct Notifier<E> {
    owner: Owner,
    map: Mapper<E>,
}

impl<E: Send + 'static> Notifier<E> {
    /// `map` runs in the process, when a receive reaches the event.
    pub fn new<M: Send + 'static>(
        process: &Process<M>,
        map: impl Fn(E) -> M + Send + Sync + 'static,
    ) -> Self {
        Self { owner: Owner::of(process), map: mapper(map) }
    }

    /// The same for a process whose messages are terms. `None` unless it runs bytecode.
    pub fn of_terms(
        owner: &Owner,
        map: impl Fn(E) -> Term + Send + Sync + 'static,
    ) -> Option<Self> {
        owner.0.is_bytecode().then(|| Self { owner: owner.clone(), map: mapper(map) })
    }

    /// The process that is told.
    pub fn owner(&self) -> &Owner {
        &self.owner
    }

    /// Delivers an event that holds `bytes` of data. They count toward the process's memory limit
    /// at once, and toward its reductions when it reaches the event.
    pub fn notify(&self, event: E, bytes: usize) -> Result<(), Exiting> {
        let map = Arc::clone(&self.map);
        let mut message = form::event(move || {
            reductions::spend(bytes / BYTES_PER_REDUCTION);
            map(event)
        });
        let stamp = message.stamp();
        stamp.size = stamp.size.saturating_add(bytes.try_into().unwrap_or(u32::MAX));
        self.owner.0.deliver(message).map_err(|_| Exiting)
    }
}

impl<E> Clone for Notifier<E> {
    fn clone(&self) -> Self {
        Self { owner: self.owner.clone(), map: Arc::clone(&self.map) }
    }
}

impl<E> fmt::Debug for Notifier<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Notifier").field(&self.owner).finish()
    }
}
