//! Who owns a socket or a listener, which port names it, and who pays for its bytes.

use std::any::Any;
use std::mem;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock, Weak};

use dashmap::DashMap;
use parking_lot::Mutex;
use trapline_runtime::internal::reductions::{self, BYTES_PER_REDUCTION};
use trapline_runtime::internal::{Owner, Resource, core, defer};
use trapline_runtime::{Dest, Node};
use trapline_term::Port;

use super::Error;
use super::raw::Attachment;

/// What a title is to.
pub(super) trait Device: Any + Send + Sync {
    /// Closing again does no harm.
    fn close(&self);
}

/// A node's open sockets and listeners.
#[derive(Default)]
struct Ports {
    open: DashMap<Port, Arc<Title>>,
    made: AtomicU64,
    /// Set once a task waits to close those that outlive their owners.
    sweeper: OnceLock<()>,
}

/// Closes a stopped node's ports, even if tokio shuts down first.
struct Sweeper(Arc<Ports>);

impl Drop for Sweeper {
    fn drop(&mut self) {
        let titles: Vec<_> = self.0.open.iter().map(|title| Arc::clone(&title)).collect();
        titles.iter().for_each(|title| title.close());
    }
}

pub(super) struct Title {
    pub(super) port: Port,
    device: Arc<dyn Device>,
    holder: Mutex<Holder>,
    handles: AtomicUsize,
    /// Reductions for what others have sent or received, which the owner has yet to pay.
    debt: AtomicUsize,
    ports: Weak<Ports>,
    pub(super) attachment: OnceLock<Arc<dyn Attachment>>,
}

enum Holder {
    Process(Owner),
    /// It has been released, and not yet claimed.
    Handover,
    Closed,
}

impl Holder {
    fn is(&self, process: &Owner) -> bool {
        matches!(self, Self::Process(owner) if owner == process)
    }

    fn check(&self, process: &Owner) -> Result<(), Error> {
        match self {
            Self::Closed => Err(Error::Closed),
            _ if self.is(process) => Ok(()),
            _ => Err(Error::NotOwner),
        }
    }
}

impl Title {
    pub(super) fn owner(&self) -> Option<Owner> {
        match &*self.holder.lock() {
            Holder::Process(owner) => Some(owner.clone()),
            Holder::Handover | Holder::Closed => None,
        }
    }

    pub(super) fn check_owner(&self, process: &Owner) -> Result<(), Error> {
        self.holder.lock().check(process)
    }

    pub(super) fn give(self: &Arc<Self>, from: &Owner, to: Dest) -> Result<(), Error> {
        self.pass(Some(from), Some(Owner::find(from.node(), to).ok_or(Error::NoProcess)?))
    }

    /// Passes from one process to another. `None` stands for a handover.
    pub(super) fn pass(
        self: &Arc<Self>,
        from: Option<&Owner>,
        to: Option<Owner>,
    ) -> Result<(), Error> {
        // The exit of either process waits for this lock, and then sees who the owner is.
        let mut holder = self.holder.lock();
        match from {
            Some(from) => holder.check(from)?,
            None if matches!(*holder, Holder::Handover) => {}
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
            self.settle();
        }
        *holder = to.map_or(Holder::Handover, Holder::Process);
        Ok(())
    }

    /// Says whether it closes when `owner` exits, as it does at first and after each change of owner.
    pub(super) fn set_linked(self: &Arc<Self>, owner: &Owner, is_linked: bool) {
        let holder = self.holder.lock();
        if !holder.is(owner) {
            return;
        }
        if is_linked {
            // An owner that is exiting has no use for the link.
            let _ = owner.adopt(Arc::clone(self) as _);
            return;
        }
        owner.release(&**self);
        if let Some(ports) = self.ports.upgrade().filter(|ports| ports.sweeper.set(()).is_ok()) {
            let (node, tokio) = (owner.node().clone(), core(owner.node()).tokio().clone());
            let sweeper = Sweeper(ports);
            let sweep = async move {
                node.stopped().await;
                drop(sweeper);
            };
            defer(move || drop(tokio.spawn(sweep)));
        }
    }

    pub(super) fn close(&self) {
        self.close_if(|_| true);
    }

    fn close_if(&self, condition: impl FnOnce(&Holder) -> bool) {
        let mut holder = self.holder.lock();
        if !condition(&holder) {
            return;
        }
        let last = mem::replace(&mut *holder, Holder::Closed);
        drop(holder);
        let owner = match last {
            Holder::Process(owner) => Some(owner),
            Holder::Handover => None,
            Holder::Closed => return,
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
        if Owner::current().is_some_and(|running| self.holder.lock().is(&running)) {
            self.settle();
        } else {
            self.debt.fetch_add(cost, Relaxed);
        }
    }

    /// Has the running process, which is the owner, pay for what others have done.
    pub(super) fn settle(&self) {
        reductions::spend(self.debt.swap(0, Relaxed));
    }
}

impl Resource for Title {
    fn owner_exited(self: Arc<Self>, owner: &Owner) {
        self.close_if(|holder| holder.is(owner));
    }

    fn port(&self) -> Option<Port> {
        Some(self.port)
    }
}

/// A user's hold on a title. The last one to be dropped closes the device.
pub(super) struct Handle(Arc<Title>);

impl Handle {
    /// Makes a device under a new port, for `owner`.
    pub(super) fn open<D: Device>(
        owner: &Owner,
        make: impl FnOnce(Port) -> D,
    ) -> Result<(Self, Arc<D>), Error> {
        let core = core(owner.node());
        let ports = core.extension::<Ports>();
        let port = Port::new(core.name().atom(), ports.made.fetch_add(1, Relaxed), core.creation());
        let device = Arc::new(make(port));
        let handle = Self::new(Arc::new(Title {
            port,
            device: Arc::clone(&device) as _,
            holder: Mutex::new(Holder::Handover),
            handles: AtomicUsize::new(0),
            debt: AtomicUsize::new(0),
            ports: Arc::downgrade(&ports),
            attachment: OnceLock::new(),
        }));
        ports.open.insert(port, Arc::clone(&handle));
        handle.pass(None, Some(owner.clone()))?;
        Ok((handle, device))
    }

    /// The open device that `port` names, if it is a `D`.
    pub(super) fn find<D: Device>(node: &Node, port: Port) -> Option<(Self, Arc<D>)> {
        let title = Arc::clone(&*core(node).extension::<Ports>().open.get(&port)?);
        let device = (Arc::clone(&title.device) as Arc<dyn Any + Send + Sync>).downcast().ok()?;
        Some((Self::new(title), device))
    }

    /// The ports that have an owner, oldest first.
    pub(super) fn ports(node: &Node) -> Vec<Port> {
        let ports = core(node).extension::<Ports>();
        let titles: Vec<_> = ports.open.iter().map(|title| Arc::clone(&title)).collect();
        reductions::spend(titles.len());
        let owned = titles.iter().filter(|title| title.owner().is_some());
        let mut ports: Vec<_> = owned.map(|title| title.port).collect();
        ports.sort_unstable();
        ports
    }

    fn new(title: Arc<Title>) -> Self {
        title.handles.fetch_add(1, Relaxed);
        Self(title)
    }

    /// Leaves the device open without any handle.
    pub(super) fn into_port(self) -> Port {
        self.handles.fetch_add(1, Relaxed);
        self.port
    }
}

impl std::ops::Deref for Handle {
    type Target = Arc<Title>;

    fn deref(&self) -> &Arc<Title> {
        &self.0
    }
}

impl Clone for Handle {
    fn clone(&self) -> Self {
        Self::new(Arc::clone(self))
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if self.handles.fetch_sub(1, AcqRel) == 1 {
            self.close();
        }
    }
}
