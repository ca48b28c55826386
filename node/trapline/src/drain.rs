//! Servers that finish their requests before the node begins to stop.
//!
//! A request in flight may need any process, on any node. So the drain comes before all else: the
//! node is not stopping yet, its supervisors still restart, and its peers have been told nothing.

use std::fmt::{self, Display};
use std::panic::AssertUnwindSafe;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio::sync::SetOnce;
use tokio::task::JoinSet;
use tokio::time::Instant;
use trapline_runtime::internal::trapline::{Phase, Stop, core};

use crate::Node;

/// How long a drain may take without a `stop_timeout`. Any client can keep a request open, and none
/// may keep the node from stopping.
const LONGEST: Duration = Duration::from_secs(30);

/// A node's servers. Dropping this, as the node does when it has stopped, ends them.
#[derive(Default)]
struct Servers {
    draining: Arc<SetOnce<()>>,
    tasks: Mutex<JoinSet<()>>,
}

/// A future that is ready once its node has been asked to stop, whoever asked.
///
/// [`serve`] hands one to its server. A response that never ends by itself, such as a stream of
/// events, should end at one too: `events.take_until(Draining::of(&node))`.
#[derive(Clone)]
#[must_use = "this does nothing unless it is awaited"]
pub struct Draining(Shared<BoxFuture<'static, ()>>);

impl Draining {
    /// Waits for `node` to be asked to stop.
    pub fn of(node: &Node) -> Self {
        let (node, draining) = (node.clone(), core(node).extension::<Servers>().draining.clone());
        let either = async move {
            tokio::select! {
                biased;
                _ = draining.wait() => {}
                () = core(&node).stopping() => {}
            }
        };
        Self(either.boxed().shared())
    }
}

impl Future for Draining {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.0.poll_unpin(cx)
    }
}

impl fmt::Debug for Draining {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Draining").finish_non_exhaustive()
    }
}

/// Runs a server, such as one for HTTP, as a task of `node`'s, and has a stop drain it first.
///
/// ```
/// use axum::{Router, routing::get};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let node = trapline::NodeBuilder::new().start().await?;
/// let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
/// let routes = Router::new().route("/", get("hello"));
/// trapline::serve(&node, |draining| axum::serve(listener, routes).with_graceful_shutdown(draining));
/// node.stop().await; // answers the requests in flight, and then stops the processes
/// # Ok(()) }
/// ```
///
/// When the node is asked to stop, `server`'s [`Draining`] becomes ready, and the node works as before
/// until the server has returned. It has half of `stop_timeout` for that, or 30 s without one. Then
/// it is dropped, and the stop [was cut short](Node::stop_was_cut_short).
///
/// If the server fails or panics, that is logged, the node stops, and `start` exits with 1.
pub fn serve<S, E>(node: &Node, server: impl FnOnce(Draining) -> S)
where
    S: IntoFuture<Output = Result<(), E>, IntoFuture: Send + 'static>,
    E: Display,
{
    let _ = Stop::of(core(node)).drain.set(|node| drain(node).boxed());
    let running = AssertUnwindSafe(server(Draining::of(node)).into_future()).catch_unwind();
    let served = node.clone();
    let task = running.map(move |outcome| match outcome {
        Ok(Ok(())) => {}
        Ok(Err(error)) => fail(served, format_args!("{error:#}")),
        Err(_) => fail(served, "it panicked"),
    });
    let servers = core(node).extension::<Servers>();
    servers.forget_finished();
    servers.tasks.lock().spawn_on(task, &core(node).tokio);
}

fn fail(node: Node, error: impl Display) {
    tracing::error!(target: "trapline", %error, "the program's server failed, so the node stops");
    Stop::of(core(&node)).exit_status.lock().get_or_insert(1);
    // The drain waits for the task that has failed, so that can't wait for the stop.
    core(&node).tokio.clone().spawn(async move { node.stop().await });
}

impl Servers {
    /// Returns how many are left.
    fn forget_finished(&self) -> usize {
        let mut tasks = self.tasks.lock();
        while tasks.try_join_next().is_some() {}
        tasks.len()
    }
}

async fn drain(node: Node) {
    let (servers, stop) = (core(&node).extension::<Servers>(), Stop::of(core(&node)));
    let _ = servers.draining.set(());
    // The other half is for the processes. A second signal shortens the timeout midway.
    let start = Instant::now();
    let is_late = || start.elapsed() >= stop.timeout().map_or(LONGEST, |timeout| timeout / 2);
    stop.wait_until(Phase::Trees, || servers.forget_finished() == 0 || is_late()).await;
    if let count @ 1.. = servers.forget_finished() {
        tracing::warn!(
            target: "trapline", count, waited = ?start.elapsed(),
            "gave up on draining a server, so its requests in flight may fail"
        );
        stop.note_cut_short();
        servers.tasks.lock().abort_all();
    }
}
