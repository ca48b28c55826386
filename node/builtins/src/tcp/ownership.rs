//! Who owns a socket or a listener, which port names it, and who pays for its bytes.

use std::any::Any;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock, Weak};
use std::{fmt, mem};

use dashmap::DashMap;
use parking_lot::Mutex;
use trapline_runtime::internal::builtins::reductions::{self, BYTES_PER_REDUCTION};
use trapline_runtime::internal::builtins::{Pcb, Resource, core, defer};
use trapline_runtime::{Dest, Node, Process};
use trapline_term::Port;

use super::raw::Attachment;
use super::{Error, Socket};

/// The connection or the listening socket behind a port.
pub(super) trait Device: Any + Send + Sync {
    /// Closing again does no harm.
    fn close(&self);
}

/// A node's open sockets and listeners.
#[derive(Default)]
struct Ports {
    open: DashMap<Port, Arc<Ownership>>,
    next_id: AtomicU64,
    /// Set once a task waits for the node's stop, to close the ports that no owner's exit will.
    closer: OnceLock<()>,
}

/// Closes a stopped node's ports, even if tokio shuts down first.
struct CloseOnDrop(Arc<Ports>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        let all: Vec<_> = self.0.open.iter().map(|ownership| Arc::clone(&ownership)).collect();
        all.iter().for_each(|ownership| ownership.close());
    }
}

/// One port, with its owner. The owner's exit closes it, unless they have been unlinked.
pub(super) struct Ownership {
    pub(super) port: Port,
    device: Arc<dyn Device>,
    state: Mutex<OwnerState>,
    handles: AtomicUsize,
    /// Reductions for what others have sent or received, which the owner has yet to pay.
    debt: AtomicUsize,
    ports: Weak<Ports>,
    pub(super) attachment: OnceLock<Arc<dyn Attachment>>,
}

enum OwnerState {
    Process(Arc<Pcb>),
    /// The port has been released, and not yet claimed.
    Handover,
    Closed,
}

impl OwnerState {
    fn is(&self, process: &Arc<Pcb>) -> bool {
        matches!(self, Self::Process(owner) if owner == process)
    }

    fn check(&self, process: &Arc<Pcb>) -> Result<(), Error> {
        match self {
            Self::Closed => Err(Error::Closed),
            _ if self.is(process) => Ok(()),
            _ => Err(Error::NotOwner),
        }
    }
}

impl Ownership {
    pub(super) fn owner(&self) -> Option<Arc<Pcb>> {
        match &*self.state.lock() {
            OwnerState::Process(owner) => Some(owner.clone()),
            OwnerState::Handover | OwnerState::Closed => None,
        }
    }

    pub(super) fn check_owner(&self, process: &Arc<Pcb>) -> Result<(), Error> {
        self.state.lock().check(process)
    }

    pub(super) fn give(self: &Arc<Self>, from: &Arc<Pcb>, to: Dest) -> Result<(), Error> {
        self.transfer(Some(from), Some(core(from.node()).local(to).ok_or(Error::NoProcess)?))
    }

    /// Changes the owner. `None` stands for a [`Handover`].
    pub(super) fn transfer(
        self: &Arc<Self>,
        from: Option<&Arc<Pcb>>,
        to: Option<Arc<Pcb>>,
    ) -> Result<(), Error> {
        // The exit of either process waits for this lock, and then sees who the owner is.
        let mut state = self.state.lock();
        match from {
            Some(from) => state.check(from)?,
            None if matches!(*state, OwnerState::Handover) => {}
            None => return Err(Error::Closed),
        }
        if let Some(to) = &to {
            let is_here = core(to.node()).name().atom() == self.port.node()
                && core(to.node()).creation() == self.port.creation();
            if !is_here || to.adopt(Arc::clone(self) as _).is_err() {
                return Err(Error::NoProcess);
            }
        }
        if let Some(from) = from.filter(|from| Some(*from) != to.as_ref()) {
            from.release(&**self);
            self.pay_debt();
        }
        *state = to.map_or(OwnerState::Handover, OwnerState::Process);
        Ok(())
    }

    /// Says whether the port closes when `owner` exits, as it does at first and after each change of owner.
    pub(super) fn set_linked(self: &Arc<Self>, owner: &Arc<Pcb>, is_linked: bool) {
        let state = self.state.lock();
        if !state.is(owner) {
            return;
        }
        if is_linked {
            // An owner that is exiting has no use for the link.
            let _ = owner.adopt(Arc::clone(self) as _);
            return;
        }
        owner.release(&**self);
        if let Some(ports) = self.ports.upgrade().filter(|ports| ports.closer.set(()).is_ok()) {
            let (node, tokio) = (owner.node().clone(), core(owner.node()).tokio.clone());
            let guard = CloseOnDrop(ports);
            let close = async move {
                node.stopped().await;
                drop(guard);
            };
            defer(move || drop(tokio.spawn(close)));
        }
    }

    pub(super) fn close(&self) {
        self.close_if(|_| true);
    }

    fn close_if(&self, condition: impl FnOnce(&OwnerState) -> bool) {
        let mut state = self.state.lock();
        if !condition(&state) {
            return;
        }
        let last = mem::replace(&mut *state, OwnerState::Closed);
        drop(state);
        let owner = match last {
            OwnerState::Process(owner) => Some(owner),
            OwnerState::Handover => None,
            OwnerState::Closed => return,
        };
        if let Some(owner) = &owner {
            owner.release(self);
        }
        if let Some(attachment) = self.attachment.get() {
            attachment.closing(owner.as_ref());
        }
        if let Some(ports) = self.ports.upgrade() {
            ports.open.remove(&self.port);
        }
        self.device.close();
    }

    /// Charges the running code for `bytes`, and the owner too if that is someone else.
    pub(super) fn charge(&self, bytes: usize) {
        let cost = bytes / BYTES_PER_REDUCTION;
        reductions::spend(cost);
        if Pcb::current().is_some_and(|running| self.state.lock().is(&running)) {
            self.pay_debt();
        } else {
            self.debt.fetch_add(cost, Relaxed);
        }
    }

    /// Charges the running process, which is the owner, for what others have sent and received.
    pub(super) fn pay_debt(&self) {
        reductions::spend(self.debt.swap(0, Relaxed));
    }
}

impl Resource for Ownership {
    fn owner_exited(self: Arc<Self>, owner: &Arc<Pcb>) {
        self.close_if(|state| state.is(owner));
    }

    fn port(&self) -> Option<Port> {
        Some(self.port)
    }
}

/// A counted reference to a port. The last one to be dropped closes the port.
pub(super) struct PortHandle(Arc<Ownership>);

impl PortHandle {
    /// Makes a device under a new port, for `owner`.
    pub(super) fn open<D: Device>(
        owner: &Arc<Pcb>,
        make: impl FnOnce(Port) -> D,
    ) -> Result<(Self, Arc<D>), Error> {
        let core = core(owner.node());
        let ports = core.extension::<Ports>();
        let port =
            Port::new(core.name().atom(), ports.next_id.fetch_add(1, Relaxed), core.creation());
        let device = Arc::new(make(port));
        let handle = Self::new(Arc::new(Ownership {
            port,
            device: Arc::clone(&device) as _,
            state: Mutex::new(OwnerState::Handover),
            handles: AtomicUsize::new(0),
            debt: AtomicUsize::new(0),
            ports: Arc::downgrade(&ports),
            attachment: OnceLock::new(),
        }));
        ports.open.insert(port, Arc::clone(&handle));
        handle.transfer(None, Some(owner.clone()))?;
        Ok((handle, device))
    }

    /// The open device that `port` names, if it is a `D`.
    pub(super) fn find<D: Device>(node: &Node, port: Port) -> Option<(Self, Arc<D>)> {
        let ownership = Arc::clone(&*core(node).extension::<Ports>().open.get(&port)?);
        let device =
            (Arc::clone(&ownership.device) as Arc<dyn Any + Send + Sync>).downcast().ok()?;
        Some((Self::new(ownership), device))
    }

    /// The ports that have an owner, oldest first.
    pub(super) fn ports(node: &Node) -> Vec<Port> {
        let ports = core(node).extension::<Ports>();
        let all: Vec<_> = ports.open.iter().map(|ownership| Arc::clone(&ownership)).collect();
        reductions::spend(all.len());
        let owned = all.iter().filter(|ownership| ownership.owner().is_some());
        let mut ports: Vec<_> = owned.map(|ownership| ownership.port).collect();
        ports.sort_unstable();
        ports
    }

    fn new(ownership: Arc<Ownership>) -> Self {
        ownership.handles.fetch_add(1, Relaxed);
        Self(ownership)
    }

    /// Leaves the device open without any handle.
    pub(super) fn into_port(self) -> Port {
        self.handles.fetch_add(1, Relaxed);
        self.port
    }
}

impl std::ops::Deref for PortHandle {
    type Target = Arc<Ownership>;

    fn deref(&self) -> &Arc<Ownership> {
        &self.0
    }
}

impl Clone for PortHandle {
    fn clone(&self) -> Self {
        Self::new(Arc::clone(self))
    }
}

impl Drop for PortHandle {
    fn drop(&mut self) {
        if self.handles.fetch_sub(1, AcqRel) == 1 {
            self.close();
        }
    }
}

/// A [`Socket`] or a [`Listener`](super::Listener) that its owner has released.
///
/// Pass it to the next owner, as an argument or in a local message. The old owner's exit no longer
/// closes the socket, but dropping this unclaimed does.
#[must_use = "the socket closes if this is dropped"]
pub struct Handover<T = Socket> {
    item: T,
    unclaimed: Unclaimed,
}

struct Unclaimed(Option<Arc<Ownership>>);

impl<T> Handover<T> {
    pub(super) fn new(item: T, ownership: Arc<Ownership>, from: &Arc<Pcb>) -> Result<Self, Error> {
        ownership.transfer(Some(from), None)?;
        Ok(Self { item, unclaimed: Unclaimed(Some(ownership)) })
    }

    /// Makes `process` the owner. It must be on the same node.
    pub fn claim<M>(mut self, process: &Process<M>) -> Result<T, Error> {
        if let Some(ownership) = &self.unclaimed.0 {
            ownership.transfer(None, Some(Arc::clone(&process.pcb)))?;
        }
        self.unclaimed.0 = None;
        Ok(self.item)
    }
}

impl Drop for Unclaimed {
    fn drop(&mut self) {
        if let Some(ownership) = &self.0 {
            ownership.close();
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Handover<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Handover").field(&self.item).finish()
    }
}
