//! Stopping a node: its processes [end](super::dismissal), then its output is [flushed](super::flush).

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Runtime;
use tokio::sync::SetOnce;
use tokio::task::JoinHandle;

use super::dismissal::dismiss;
use super::flush::{Outlets, flush};
use super::timetable::{Phase, Progress, Timetable};
use super::{Core, Node};
use crate::scheduler::slice::defer;
use crate::{Cause, Reason};

/// How long a stop waits for the next killed process to exit. One that hogs a scheduler never does.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);
/// What OTP exits with when the `flush_timeout` of a `halt` runs out.
const FLUSH_TIMED_OUT: u8 = 255;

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
    pub(super) timetable: Timetable,
    pub(super) outlets: Outlets,
    was_cut_short: AtomicBool,
    exit_status: Mutex<Option<u8>>,
    /// The tasks that run processes, fire their timers and stop them.
    tasks: Mutex<Vec<JoinHandle<()>>>,
    own_runtime: Mutex<Option<Runtime>>,
}

impl Lifecycle {
    pub(super) fn new(own_runtime: Option<Runtime>) -> Self {
        Self {
            stage: AtomicU8::new(Stage::Running as u8),
            stopping: SetOnce::new(),
            stopped: SetOnce::new(),
            timetable: Timetable::default(),
            outlets: Outlets::default(),
            was_cut_short: AtomicBool::new(false),
            exit_status: Mutex::default(),
            tasks: Mutex::default(),
            own_runtime: Mutex::new(own_runtime),
        }
    }

    pub(super) fn own(&self, task: JoinHandle<()>) {
        self.tasks.lock().push(task);
    }

    fn abort_tasks(&self) {
        self.tasks.lock().drain(..).for_each(|task| task.abort());
    }

    /// Returns whether the node had not got that far yet.
    fn reach(&self, stage: Stage) -> bool {
        self.stage.fetch_max(stage as u8, SeqCst) < stage as u8
    }
}

impl Node {
    /// Stops the node, and returns when it has stopped.
    ///
    /// Supervision trees are shut down first, the newest first, and each child has its own shutdown
    /// time. The other processes then get the exit signal `shutdown`, and are killed after 5 s.
    /// Erlang's applications and services come last. Then what is queued for sockets and for other
    /// nodes is sent, unless its reader takes none of it for 15 s.
    ///
    /// If the node has a `stop_timeout`, this is [`Node::stop_within`] that. The stop goes on if this
    /// future is dropped, and a second call joins the first.
    pub async fn stop(&self) {
        self.stop_by(self.core.settings.stop_timeout).await;
    }

    /// [Stops](Node::stop) the node, and cuts that short so as to be done within `deadline`. What
    /// is cut is logged. This also hurries a stop that is under way.
    pub async fn stop_within(&self, deadline: Duration) {
        self.stop_by(Some(deadline)).await;
    }

    async fn stop_by(&self, timeout: Option<Duration>) {
        self.core.lifecycle.timetable.limit(timeout);
        if self.core.lifecycle.reach(Stage::Stopping) {
            let node = self.clone();
            defer(move || node.core.lifecycle.own(node.core.tokio().spawn(stop(node.clone()))));
        }
        self.stopped().await;
    }

    /// Whether a stop has lost something: it ran out of time, or gave up on a reader that had stalled.
    pub fn stop_was_cut_short(&self) -> bool {
        self.core.lifecycle.was_cut_short.load(SeqCst)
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
    node.core.lifecycle.exit_status.lock().get_or_insert(status);
}

/// What [`set_exit_status`] was given.
pub fn exit_status(node: &Node) -> Option<u8> {
    *node.core.lifecycle.exit_status.lock()
}

/// What a [`halt`] does with the output that is queued.
#[derive(Debug, Clone, Copy)]
pub enum HaltFlush {
    /// It is dropped.
    Off,
    /// It is sent, as at an orderly stop.
    On,
    /// It is sent for at most this long.
    Within(Duration),
}

/// Stops a node without telling its processes, as Erlang's `halt` does. None of them runs again,
/// and other nodes see only the connection end.
pub fn halt(node: &Node, flushing: HaltFlush) {
    let (node, tokio) = (node.clone(), node.core.tokio().clone());
    node.core.lifecycle.reach(Stage::Stopping);
    let halting = async move {
        let (core, lifecycle) = (&node.core, &node.core.lifecycle);
        lifecycle.reach(Stage::Closed);
        lifecycle.abort_tasks();
        lifecycle.timetable.limit(core.settings.stop_timeout);
        let _ = lifecycle.stopping.set(());
        match flushing {
            HaltFlush::Off => {}
            HaltFlush::On => flush(core).await,
            HaltFlush::Within(timeout) => {
                lifecycle.timetable.limit(Some(timeout));
                flush(core).await;
                if node.stop_was_cut_short() {
                    *lifecycle.exit_status.lock() = Some(FLUSH_TIMED_OUT);
                }
            }
        }
        core.halt();
    };
    defer(move || drop(tokio.spawn(halting)));
}

async fn stop(node: Node) {
    let (core, lifecycle) = (&node.core, &node.core.lifecycle);
    let _ = lifecycle.stopping.set(());
    dismiss(&node).await;

    lifecycle.reach(Stage::Closed);
    core.kill_all();
    let mut exits = Progress::new(EXIT_TIMEOUT);
    let have_exited = || {
        let left = core.processes.len();
        left == 0 || exits.has_stalled(left as u64)
    };
    lifecycle.timetable.wait_until(Phase::Exits, have_exited).await;

    flush(core).await;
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
        let halt = halt;
        halt.0.stopped().await;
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

    pub(super) fn note_cut_short(&self) {
        self.lifecycle.was_cut_short.store(true, SeqCst);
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
        self.lifecycle.outlets.abort();
        self.lifecycle.abort_tasks();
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
