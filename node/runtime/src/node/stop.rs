//! Stopping a node by a deadline.

use std::iter::successors;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::runtime::Runtime;
use tokio::sync::SetOnce;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout_at};

use super::dismissal::dismiss;
use super::{Core, Node};
use crate::process::Pcb;
use crate::{Cause, Reason};

/// How often a stop looks at whether the processes have ended.
const POLL: Duration = Duration::from_millis(1);
const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Copy)]
enum Stage {
    Running,
    /// Processes have been told to stop. They may still spawn and connect in order to clean up.
    Stopping,
    /// No process or connection starts any more.
    Closed,
    Halted,
}

pub(super) struct Lifecycle {
    stage: AtomicU8,
    stopping: SetOnce<()>,
    stopped: SetOnce<()>,
    exit_status: OnceLock<u8>,
    tasks: Mutex<Vec<JoinHandle<()>>>,
    own_runtime: Mutex<Option<Runtime>>,
}

impl Lifecycle {
    pub(super) fn new(own_runtime: Option<Runtime>) -> Self {
        Self {
            stage: AtomicU8::new(Stage::Running as u8),
            stopping: SetOnce::new(),
            stopped: SetOnce::new(),
            exit_status: OnceLock::new(),
            tasks: Mutex::default(),
            own_runtime: Mutex::new(own_runtime),
        }
    }

    pub(super) fn own(&self, task: JoinHandle<()>) {
        self.tasks.lock().push(task);
    }

    /// Returns whether the node had not got that far yet.
    fn reach(&self, stage: Stage) -> bool {
        self.stage.fetch_max(stage as u8, SeqCst) < stage as u8
    }
}

impl Node {
    /// Stops the node within its configured `stop_timeout`. See [`Node::stop_within`].
    pub async fn stop(&self) {
        self.stop_within(self.core.settings.stop_timeout).await;
    }

    /// Stops the node, and returns when it has stopped.
    ///
    /// Supervision trees are shut down first, the newest first, for up to half of `deadline`. The
    /// other processes then get the exit signal `shutdown`, in no promised order, but that Erlang's
    /// applications and services come last. Those that are still there after three fifths of it are
    /// killed. What remains goes to sending what is buffered for other nodes. The stop goes on if this
    /// future is dropped, and a second call joins the first.
    pub async fn stop_within(&self, deadline: Duration) {
        if self.core.lifecycle.reach(Stage::Stopping) {
            let (node, tokio) = (self.clone(), self.core.tokio().clone());
            crate::scheduler::slice::defer(move || drop(tokio.spawn(stop(node, deadline))));
        }
        self.stopped().await;
    }

    /// Whether a stop has begun.
    pub fn is_stopping(&self) -> bool {
        self.core.is_stopping()
    }

    /// Waits until the node has stopped, whoever stops it.
    pub async fn stopped(&self) {
        self.core.lifecycle.stopped.wait().await;
    }
}

/// Says what a program that runs nothing but `node` should exit with. The first status stands.
pub fn set_exit_status(node: &Node, status: u8) {
    let _ = node.core.lifecycle.exit_status.set(status);
}

/// What [`set_exit_status`] was given.
pub fn exit_status(node: &Node) -> Option<u8> {
    node.core.lifecycle.exit_status.get().copied()
}

/// Stops a node without telling its processes, as Erlang's `halt` does. What is buffered for other
/// nodes is sent for up to `patience`, and they then see the connection end.
pub fn halt(node: &Node, patience: Duration) {
    let (node, tokio) = (node.clone(), node.core.tokio().clone());
    node.core.lifecycle.reach(Stage::Stopping);
    let halting = async move {
        node.core.lifecycle.reach(Stage::Closed);
        flush_and_halt(&node.core, Instant::now() + patience.min(LONGEST)).await;
    };
    crate::scheduler::slice::defer(move || drop(tokio.spawn(halting)));
}

async fn stop(node: Node, deadline: Duration) {
    let core = &node.core;
    let _ = core.lifecycle.stopping.set(());
    let start = Instant::now();
    let fifths = |n| start + deadline.min(LONGEST) * n / 5;

    let half = start + deadline.min(LONGEST) / 2;
    for root in core.tree_roots() {
        root.signal_exit(core.pid(0), Reason::SHUTDOWN);
        wait_until(half, || core.processes.get(root.id).is_none()).await;
    }

    let processes = dismiss(&node, half, fifths(3)).await;
    if let Some(first) = processes.first() {
        tracing::warn!(
            count = processes.len(), first = %first.pid(), function = %first.origin,
            "killing processes that did not stop in time"
        );
    }
    core.lifecycle.reach(Stage::Closed);
    core.kill_all();
    wait_until(fifths(4), || core.processes.len() == 0).await;

    flush_and_halt(core, fifths(5)).await;
}

/// Sends what is buffered for other nodes, until `deadline`.
async fn flush_and_halt(core: &Core, deadline: Instant) {
    let mut peers = core.peers.all();
    // An attempt with nothing to deliver, such as a seed's, is not worth waiting for.
    peers.retain(|peer| peer.is_up() || peer.vitals().buffered > 0);
    let flushed = peers.iter().map(|peer| async {
        let _ = peer.settled().await;
        peer.drain();
        peer.closed().await
    });
    let _ = timeout_at(deadline, join_all(flushed)).await;
    core.halt();
}

/// A task that halts the node if its tokio runtime shuts down first, which would otherwise leave the
/// watchdog running and every waiter waiting.
pub(super) fn halt_with_runtime(node: Node) -> impl Future<Output = ()> {
    struct Halt(Node);

    impl Drop for Halt {
        fn drop(&mut self) {
            self.0.core.halt();
        }
    }

    let halt = Halt(node);
    async move {
        let _halt = halt;
        std::future::pending::<()>().await;
    }
}

pub(super) async fn wait_until(deadline: Instant, mut done: impl FnMut() -> bool) {
    while !done() && Instant::now() < deadline {
        sleep(POLL).await;
    }
}

impl Core {
    /// Whether a stop has begun.
    pub fn is_stopping(&self) -> bool {
        self.lifecycle.stage.load(SeqCst) >= Stage::Stopping as u8
    }

    /// Waits until a stop has begun, whoever begins it.
    pub async fn stopping(&self) {
        self.lifecycle.stopping.wait().await;
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.lifecycle.stage.load(SeqCst) >= Stage::Closed as u8
    }

    /// The supervisors that no supervisor on this node stops, newest first. One that was started by
    /// a worker in some tree comes last, since it is to end with that worker.
    fn tree_roots(&self) -> Vec<Arc<Pcb>> {
        let supervises = |process: &Arc<Pcb>| {
            process.ties().is_some_and(|ties| ties.peek().is_some_and(|ties| ties.supervises))
        };
        let parent_of = |process: &Arc<Pcb>| {
            let parent = process.ties()?.peek()?.parent?;
            // A parent is older, so the line of ancestors ends whatever a peer has claimed.
            self.process(parent).filter(|parent| parent.id < process.id)
        };
        let mut roots = self.processes.all();
        roots.retain(|process| {
            supervises(process) && !parent_of(process).is_some_and(|p| supervises(&p))
        });
        roots.reverse();
        roots.sort_by_cached_key(|root| {
            successors(parent_of(root), parent_of).any(|p| supervises(&p))
        });
        roots
    }

    fn kill_all(&self) {
        for process in self.processes.all() {
            process.kill(if process.is_mailbox() { Reason::SHUTDOWN } else { Reason::KILLED });
        }
    }

    /// Lets go of sockets, tasks and threads, without waiting for any.
    pub(super) fn halt(&self) {
        if !self.lifecycle.reach(Stage::Halted) {
            return;
        }
        self.peers.all().iter().for_each(|peer| peer.down(Cause::Stopped));
        if let Some(network) = self.peers.take_network() {
            network.close();
        }
        self.lifecycle.tasks.lock().drain(..).for_each(|task| task.abort());
        // One that is in a slice exits at the end of it. The others will get no slice to exit in.
        self.kill_all();
        self.schedulers.close();
        self.timers.clear();
        self.extensions.clear();
        let _ = self.lifecycle.stopping.set(());
        let _ = self.lifecycle.stopped.set(());
        if let Some(runtime) = self.lifecycle.own_runtime.lock().take() {
            runtime.shutdown_background();
        }
    }
}
