//! Who owns a port, and who pays for its bytes.

use std::any::Any;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock, Weak};
use std::{fmt, mem};

use dashmap::DashMap;
use parking_lot::Mutex;
use trapline_runtime::internal::builtins::reductions::{self, BYTES_PER_REDUCTION};
use trapline_runtime::internal::builtins::{Pcb, Resource, core, defer};
use trapline_runtime::{Dest, Node};
use trapline_term::Port;

use crate::tcp::Error;

/// The connection or the listening socket behind a port.
pub(crate) trait Device: Any + Send + Sync {
    /// Closing again does no harm.
    fn close(&self);
}

/// What an interpreter keeps with a port.
pub trait Attachment: Any + Send + Sync {
    /// Runs once, with no lock held. The port has no owner any more, but can still be found.
    fn closing(&self, port: Port, last_owner: Option<&Arc<Pcb>>);
}

/// A node's open ports.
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
pub struct Ownership {
    /// Its identity as a term.
    pub port: Port,
    /// Erlang opens a socket's port before it says whether that is to listen or to connect.
    device: OnceLock<Arc<dyn Device>>,
    state: Mutex<OwnerState>,
    handles: AtomicUsize,
    /// Reductions for what others have sent or received, which the owner has yet to pay.
    debt: AtomicUsize,
    ports: Weak<Ports>,
    attachment: OnceLock<Arc<dyn Attachment>>,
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
    /// A new port, which stays open until it is closed or `owner` exits.
    pub fn open(owner: &Arc<Pcb>, attachment: Arc<dyn Attachment>) -> Result<Arc<Self>, Error> {
        let handle = PortHandle::open(owner, Some(attachment))?;
        let ownership = Arc::clone(&handle);
        handle.into_port();
        Ok(ownership)
    }

    /// What `port` names, unless that has finished closing.
    pub fn find(node: &Node, port: Port) -> Option<Arc<Self>> {
        core(node).extension::<Ports>().open.get(&port).map(|ownership| Arc::clone(&ownership))
    }

    /// The ports of a node that have an owner, oldest first.
    pub fn ports(node: &Node) -> Vec<Port> {
        let ports = core(node).extension::<Ports>();
        let all: Vec<_> = ports.open.iter().map(|ownership| Arc::clone(&ownership)).collect();
        reductions::spend(all.len());
        let owned = all.iter().filter(|ownership| ownership.is_owned());
        let mut ports: Vec<_> = owned.map(|ownership| ownership.port).collect();
        ports.sort_unstable();
        ports
    }

    /// Its attachment, which is made on first use. `None` if that is of another type.
    pub fn attachment<A: Attachment>(&self, make: impl FnOnce() -> A) -> Option<Arc<A>> {
        let attachment = self.attachment.get_or_init(|| Arc::new(make()));
        (Arc::clone(attachment) as Arc<dyn Any + Send + Sync>).downcast().ok()
    }

    /// Puts a device behind the port, and gives a handle. This fails if the port has closed.
    pub(crate) fn install(self: &Arc<Self>, device: Arc<dyn Device>) -> Result<PortHandle, Error> {
        let state = self.state.lock();
        let is_installed = !matches!(*state, OwnerState::Closed) && self.device.set(device).is_ok();
        drop(state);
        is_installed.then(|| PortHandle::new(Arc::clone(self))).ok_or(Error::Closed)
    }

    /// Whether it has an [owner](Self::owner).
    pub fn is_owned(&self) -> bool {
        matches!(*self.state.lock(), OwnerState::Process(_))
    }

    /// `None` if it is closed, or on its way to another owner.
    pub fn owner(&self) -> Option<Arc<Pcb>> {
        match &*self.state.lock() {
            OwnerState::Process(owner) => Some(owner.clone()),
            OwnerState::Handover | OwnerState::Closed => None,
        }
    }

    pub(crate) fn check_owner(&self, process: &Arc<Pcb>) -> Result<(), Error> {
        self.state.lock().check(process)
    }

    /// Changes its owner, whatever is still in the old one's mailbox.
    pub fn give(self: &Arc<Self>, from: &Arc<Pcb>, to: Dest) -> Result<(), Error> {
        self.transfer(Some(from), Some(core(from.node()).local(to).ok_or(Error::NoProcess)?))
    }

    /// Changes the owner. `None` stands for a [`Handover`](crate::tcp::Handover).
    pub(crate) fn transfer(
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
    pub fn set_linked(self: &Arc<Self>, owner: &Arc<Pcb>, is_linked: bool) {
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

    /// Closes it, without waiting for its queue to be sent.
    pub fn close(&self) {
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
        // Whoever hears of the close finds the address free, and gets no more data.
        if let Some(device) = self.device.get() {
            device.close();
        }
        if let Some(attachment) = self.attachment.get() {
            attachment.closing(self.port, owner.as_ref());
        }
        if let Some(ports) = self.ports.upgrade() {
            ports.open.remove(&self.port);
        }
    }

    /// Charges the running code for `bytes`, and the owner too if that is someone else.
    pub(crate) fn charge(&self, bytes: usize) {
        let cost = bytes / BYTES_PER_REDUCTION;
        reductions::spend(cost);
        if Pcb::current().is_some_and(|running| self.state.lock().is(&running)) {
            self.pay_debt();
        } else {
            self.debt.fetch_add(cost, Relaxed);
        }
    }

    /// Charges the running process, which is the owner, for what others have sent and received.
    pub(crate) fn pay_debt(&self) {
        reductions::spend(self.debt.swap(0, Relaxed));
    }
}

impl fmt::Debug for Ownership {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Ownership").field(&self.port).finish()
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
pub(crate) struct PortHandle(Arc<Ownership>);

impl PortHandle {
    /// The port's device, if that is a `D`, and a handle on the port.
    pub(crate) fn with<D: Device>(ownership: &Arc<Ownership>) -> Option<(Self, Arc<D>)> {
        let device = Arc::clone(ownership.device.get()?) as Arc<dyn Any + Send + Sync>;
        device.downcast().ok().map(|device| (Self::new(Arc::clone(ownership)), device))
    }

    /// A new port for `owner`, which has no device yet.
    pub(crate) fn open(
        owner: &Arc<Pcb>,
        attachment: Option<Arc<dyn Attachment>>,
    ) -> Result<Self, Error> {
        let core = core(owner.node());
        let ports = core.extension::<Ports>();
        let port =
            Port::new(core.name().atom(), ports.next_id.fetch_add(1, Relaxed), core.creation());
        let handle = Self::new(Arc::new(Ownership {
            port,
            device: OnceLock::new(),
            state: Mutex::new(OwnerState::Handover),
            handles: AtomicUsize::new(0),
            debt: AtomicUsize::new(0),
            ports: Arc::downgrade(&ports),
            attachment: attachment.map_or_else(OnceLock::new, OnceLock::from),
        }));
        ports.open.insert(port, Arc::clone(&handle));
        handle.transfer(None, Some(owner.clone()))?;
        Ok(handle)
    }

    fn new(ownership: Arc<Ownership>) -> Self {
        ownership.handles.fetch_add(1, Relaxed);
        Self(ownership)
    }

    /// Leaves the device open without any handle.
    pub(crate) fn into_port(self) -> Port {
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
