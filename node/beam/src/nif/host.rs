//! The nodes of this OS process that have loaded a library. A library's own thread has no environment
//! that leads to a node, and finds it here.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock, Weak};

use futures_util::future::BoxFuture;
use parking_lot::{Mutex, RwLock};
use trapline_runtime::Node;
use trapline_runtime::internal::beam::{Core, Output, Pcb, Phase, Stop, core};
use trapline_term::Pid;

use super::library::Lease;

/// Oldest first. A node drops its host when it has stopped.
static HOSTS: RwLock<Vec<Weak<Host>>> = RwLock::new(Vec::new());

#[derive(Default)]
pub(super) struct Host {
    core: OnceLock<Weak<Core>>,
    libraries: Mutex<Vec<Weak<Lease>>>,
    /// How many dirty NIFs are running that a halt must wait for.
    delays: AtomicUsize,
}

/// Holds up its node's halt.
pub(super) struct Delay(Arc<Host>);

impl Host {
    pub(super) fn of(node: &Node) -> Arc<Self> {
        let host = core(node).extension::<Self>();
        if host.core.set(Arc::downgrade(core(node))).is_ok() {
            Stop::of(core(node)).outputs.lock().push(host.clone());
            let mut hosts = HOSTS.write();
            hosts.retain(|other| other.strong_count() > 0);
            hosts.push(Arc::downgrade(&host));
        }
        host
    }

    pub(super) fn add(&self, library: &Arc<Lease>) {
        let mut libraries = self.libraries.lock();
        libraries.retain(|other| other.strong_count() > 0);
        libraries.push(Arc::downgrade(library));
    }

    pub(super) fn has(&self, library: &Arc<Lease>) -> bool {
        self.libraries.lock().iter().any(|other| other.as_ptr() == Arc::as_ptr(library))
    }

    pub(super) fn delay_halt(self: Arc<Self>) -> Delay {
        self.delays.fetch_add(1, SeqCst);
        Delay(self)
    }

    /// Tells the libraries that no other node uses.
    fn announce_halt(&self) {
        let libraries = std::mem::take(&mut *self.libraries.lock());
        for library in libraries.iter().filter_map(Weak::upgrade) {
            if find(|other| other.has(&library).then_some(())).is_none() {
                library.halt();
            }
        }
    }

    fn node(&self) -> Option<Node> {
        self.core.get()?.upgrade()?.node()
    }
}

impl Output for Host {
    fn flush(self: Arc<Self>, node: Node) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let (host, stop) = (Arc::clone(&self), Stop::of(core(&node)));
            let announced = tokio::task::spawn_blocking(move || host.announce_halt());
            let is_done = || announced.is_finished() && self.delays.load(SeqCst) == 0;
            if !stop.wait_until(Phase::Flush, is_done).await {
                tracing::warn!("the stop has run out of time while it waited for a NIF library");
                stop.note_cut_short();
            }
        })
    }

    fn abort(&self) {}
}

impl Drop for Delay {
    fn drop(&mut self) {
        self.0.delays.fetch_sub(1, SeqCst);
    }
}

fn find<T>(look: impl Fn(&Host) -> Option<T>) -> Option<T> {
    HOSTS.read().iter().find_map(|host| look(&*host.upgrade()?))
}

/// The node that a pid belongs to.
pub(super) fn owner_of(pid: Pid) -> Option<Node> {
    find(|host| host.node().filter(|node| core(node).pid(pid.id()) == pid))
}

/// The node whose process this code runs in, or else the oldest.
pub(super) fn current() -> Option<Node> {
    Pcb::current().map(|process| process.node().clone()).or_else(|| find(Host::node))
}
