//! Stopping a node: its processes are told to end, the rest are killed, and its output is flushed.

use std::any::TypeId;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use tokio::runtime::Runtime;
use tokio::sync::SetOnce;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};
use trapline_types::{Cause, Phase, Reason};

use crate::process::{Core, Node, Stage};
use crate::scheduler::{LONGEST, defer};

/// The shutdown time of a process that no supervisor stops.
pub const SHUTDOWN_TIME: Duration = Duration::from_secs(5);

/// A stop gives up on a reader that has taken nothing for this long.
pub const STALL_TIMEOUT: Duration = Duration::from_secs(15);

/// How long a stop waits for the next killed process to exit. One that hogs a scheduler never does.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);
/// The most of a timeout that is kept back for the phases after the first.
const LONGEST_RESERVE: Duration = Duration::from_secs(1);

/// Sockets or connections with output that would be lost with the OS process.
pub trait Output: Send + Sync {
    /// Sends what is queued, once no process runs any more.
    fn flush(self: Arc<Self>, node: Node) -> BoxFuture<'static, ()>;

    /// Lets go of everything, without waiting.
    fn abort(&self);
}

/// What a node's stop needs, and how it goes.
#[derive(Default)]
pub struct Stop {
    begun: SetOnce<()>,
    ended: SetOnce<()>,
    /// When the stop must be over, and the timeout that this came from.
    deadline: Mutex<Option<(Instant, Duration)>>,
    was_cut_short: AtomicBool,
    /// What a program that runs nothing but this node should exit with.
    pub exit_status: Mutex<Option<u8>>,
    /// What must finish before an orderly stop begins.
    pub drain: SetOnce<fn(Node) -> BoxFuture<'static, ()>>,
    /// What is flushed last.
    pub outputs: Mutex<Vec<Arc<dyn Output>>>,
    /// The tasks that run processes, fire their timers and stop them.
    tasks: Mutex<Vec<JoinHandle<()>>>,
    pub(super) own_runtime: Mutex<Option<Runtime>>,
}

impl Stop {
    pub fn of(core: &Core) -> Arc<Self> {
        core.extension()
    }

    pub(super) fn own(&self, task: JoinHandle<()>) {
        self.tasks.lock().push(task);
    }

    /// Has the stop end within `timeout` from now, unless it must end sooner.
    fn limit(&self, timeout: Option<Duration>) {
        let new = timeout.map(|it| (Instant::now() + it.min(LONGEST), it.min(LONGEST)));
        let mut deadline = self.deadline.lock();
        *deadline = deadline.into_iter().chain(new).min();
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.deadline.lock().map(|(_, timeout)| timeout)
    }

    pub fn left(&self, phase: Phase) -> Duration {
        self.deadline.lock().map_or(Duration::MAX, |(at, timeout)| {
            let reserve = (timeout / 5).min(LONGEST_RESERVE) * phase as u32 / 4;
            at.saturating_duration_since(Instant::now() + reserve)
        })
    }

    /// Waits until `done` or until the end of `phase`, and returns whether it was in time. It looks
    /// less often as the wait grows long.
    pub async fn wait_until(&self, phase: Phase, mut done: impl FnMut() -> bool) -> bool {
        let (start, [shortest, longest]) = (Instant::now(), [1, 50].map(Duration::from_millis));
        while !done() {
            let left = self.left(phase);
            if left.is_zero() {
                return false;
            }
            sleep((start.elapsed() / 16).clamp(shortest, longest).min(left)).await;
        }
        true
    }

    /// Records that the stop has lost something.
    pub fn note_cut_short(&self) {
        self.was_cut_short.store(true, SeqCst);
    }

    async fn flush(&self, node: &Node) {
        let outputs = self.outputs.lock().clone();
        join_all(outputs.into_iter().map(|output| output.flush(node.clone()))).await;
    }
}

/// Tells work that is slow from work that has stalled, by a count that changes as it goes on.
#[derive(Debug)]
pub struct Progress {
    timeout: Duration,
    last: Option<(u64, Instant)>,
}

impl Progress {
    /// Work has stalled once its count has stayed the same for `timeout`.
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, last: None }
    }

    pub fn has_stalled(&mut self, count: u64) -> bool {
        self.last.take_if(|(last, _)| *last != count);
        self.last.get_or_insert_with(|| (count, Instant::now())).1.elapsed() >= self.timeout
    }
}

impl Node {
    /// Stops the node, and returns when it has stopped.
    ///
    /// What `trapline::serve` runs is drained first. Then supervision trees are shut down, the newest
    /// first, and each child has its own shutdown time. The other processes then get the exit signal
    /// `shutdown`, and are killed after 5 s. Erlang's applications and services come last. Then what is
    /// queued for sockets and for other nodes is sent, unless its reader takes none of it for 15 s.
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
        let (node, stop) = (self.clone(), Stop::of(&self.core));
        stop.limit(timeout);
        if self.core.reach(Stage::Draining) {
            self.core.reach(stop.drain.get().map_or(Stage::Stopping, |_| Stage::Draining));
            defer(move || stop.own(node.core.tokio.spawn(stop_in_order(node.clone()))));
        }
        self.stopped().await;
    }

    /// Whether a stop has lost something: it ran out of time, or gave up on a reader that had stalled.
    pub fn stop_was_cut_short(&self) -> bool {
        Stop::of(&self.core).was_cut_short.load(SeqCst)
    }

    /// Whether a stop has begun, and is past its drain.
    pub fn is_stopping(&self) -> bool {
        self.core.is_stopping()
    }

    /// Waits until the node has stopped, whoever stops it.
    pub async fn stopped(&self) {
        Stop::of(&self.core).ended.wait().await;
    }
}

async fn stop_in_order(node: Node) {
    let (core, stop) = (&node.core, Stop::of(&node.core));
    if let Some(drain) = stop.drain.get() {
        drain(node.clone()).await;
    }
    core.reach(Stage::Stopping);
    let _ = stop.begun.set(());
    if let Some(shut_down) = core.settings.shut_down {
        shut_down(node.clone()).await;
    }
    core.reach(Stage::Closed);
    core.kill_all();
    let mut exits = Progress::new(EXIT_TIMEOUT);
    let have_exited = || {
        let left = core.processes.len();
        left == 0 || exits.has_stalled(left as u64)
    };
    stop.wait_until(Phase::Exits, have_exited).await;
    stop.flush(&node).await;
    core.halt();
}

/// Stops a node without telling its processes. None of them runs again, and other nodes see only the
/// connection end. Output is sent if it `flushes`, and if `timeout` cuts that short, the exit status
/// is the one that comes with the timeout.
pub fn halt(node: &Node, flushes: bool, timeout: Option<(Duration, u8)>) {
    let (node, tokio, stop) = (node.clone(), node.core.tokio.clone(), Stop::of(&node.core));
    node.core.reach(Stage::Stopping);
    let halting = async move {
        node.core.reach(Stage::Closed);
        stop.tasks.lock().drain(..).for_each(|task| task.abort());
        stop.limit(node.core.settings.stop_timeout);
        stop.limit(timeout.map(|(timeout, _)| timeout));
        let _ = stop.begun.set(());
        if flushes {
            stop.flush(&node).await;
        }
        if let Some((_, status)) = timeout.filter(|_| node.stop_was_cut_short()) {
            *stop.exit_status.lock() = Some(status);
        }
        node.core.halt();
    };
    defer(move || drop(tokio.spawn(halting)));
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
    /// Waits until a stop has begun, whoever begins it.
    pub async fn stopping(&self) {
        Stop::of(self).begun.wait().await;
    }

    fn kill_all(&self) {
        for process in self.processes.all() {
            process.kill(if process.is_mailbox() { Reason::SHUTDOWN } else { Reason::KILLED });
        }
    }

    /// Ends the node at once, and lets go of sockets, tasks and threads without waiting for any.
    pub fn halt(&self) {
        if !self.reach(Stage::Halted) {
            return;
        }
        let stop = Stop::of(self);
        self.peers().all().iter().for_each(|peer| peer.down(Cause::Stopped));
        let released =
            (self.peers().network.lock().take(), std::mem::take(&mut *stop.outputs.lock()));
        released.1.iter().for_each(|output| output.abort());
        stop.tasks.lock().drain(..).for_each(|task| task.abort());
        // A process in a slice exits at the end of it. The others will get no slice to exit in.
        self.kill_all();
        self.schedulers.close();
        self.timers.clear();
        // They hold users' values, whose destructors must not run under the map's locks.
        let extensions: Vec<_> = self.extensions.iter().map(|it| Arc::clone(&it)).collect();
        self.extensions.retain(|&kind, _| kind == TypeId::of::<Stop>());
        drop((released, extensions));
        let _ = (stop.begun.set(()), stop.ended.set(()));
        let runtime = stop.own_runtime.lock().take();
        runtime.into_iter().for_each(Runtime::shutdown_background);
    }
}
