//! A node's background services, which start on first use.
//!
//! Each is a tokio task with a mailbox rather than a process, so it serves the processes to the end
//! of an orderly stop.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use trapline_runtime::internal::behaviours::{Class, call_as, core, defer};
use trapline_runtime::{Addr, Node, Reply};

pub(crate) trait Service: Send + Sized + 'static {
    /// What outlasts a service that is killed.
    type State: Default + Send + Sync + 'static;
    type Mail: Send + 'static;

    fn new(node: &Node, state: &Arc<Self::State>) -> Self;

    fn addr(&self) -> Addr<Self::Mail>;

    /// Serves until the mailbox exits.
    fn run(self) -> impl Future<Output = ()> + Send;

    /// No service will run again.
    fn close(_state: &Self::State) {}
}

/// All that a node keeps for the service `S`.
pub(crate) struct Background<S: Service> {
    pub(crate) state: Arc<S::State>,
    addr: RwLock<Option<Addr<S::Mail>>>,
}

impl<S: Service> Default for Background<S> {
    fn default() -> Self {
        Self { state: Arc::default(), addr: RwLock::default() }
    }
}

impl<S: Service> Background<S> {
    pub(crate) fn of(node: &Node) -> Arc<Self> {
        core(node).extension()
    }

    /// Starts the service, unless that has been done or the node has closed.
    pub(crate) fn start(self: &Arc<Self>, node: &Node) {
        if self.addr.read().is_some() {
            return;
        }
        let mut addr = self.addr.write();
        if addr.is_none() && !core(node).is_closed() {
            let first = S::new(node, &self.state);
            *addr = Some(first.addr());
            let task = Running(Arc::clone(self)).serve(node.clone(), first);
            let tokio = core(node).tokio.clone();
            defer(move || drop(tokio.spawn(task)));
        }
    }

    /// Waits until a service has answered `request`. Returns `false` if the node closes first.
    pub(crate) async fn call(
        self: &Arc<Self>,
        node: &Node,
        request: fn(Reply<()>) -> S::Mail,
    ) -> bool {
        self.start(node);
        loop {
            let addr = self.addr.read().clone();
            let Some(addr) = addr.filter(|_| !core(node).is_closed()) else { return false };
            if call_as(Class::Exempt, addr.call(request)).await.is_ok() {
                return true;
            }
            // It has been killed, and its task is about to replace it.
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
}

/// Closes the state when the task ends, or is dropped with its tokio runtime.
struct Running<S: Service>(Arc<Background<S>>);

impl<S: Service> Running<S> {
    /// Runs a service until the node closes, and another whenever one is killed.
    async fn serve(self, node: Node, mut service: S) {
        loop {
            service.run().await;
            if core(&node).is_closed() {
                return;
            }
            service = S::new(&node, &self.0.state);
            *self.0.addr.write() = Some(service.addr());
        }
    }
}

impl<S: Service> Drop for Running<S> {
    fn drop(&mut self) {
        S::close(&self.0.state);
    }
}
