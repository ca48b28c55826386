//! What a supervisor is told about a child.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::bridge::bridge;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, ready};
use serde::{Deserialize, Serialize};
use trapline_runtime::{
    Addr, Arguments, Bound, ByName, Mfa, Monitor, Node, Priority, Process, Reason, ServerMessage,
    SpawnError, Spawnable, Spawner,
};
use trapline_term::{Pid, Term};

use super::protocol::Event;
use super::{Supervisor, ToSupervisor};

/// When a child that has exited is restarted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Restart {
    /// Always.
    #[default]
    Permanent,
    /// Unless its reason is `normal`, `shutdown` or `{shutdown, _}`.
    Transient,
    /// Never, not even with a sibling. The supervisor forgets it.
    Temporary,
}

/// How a child is stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Shutdown {
    /// It gets the exit signal `shutdown`, and is killed if it is still there after this long.
    Within(Duration),
    /// It gets that signal, and as long as it takes.
    Unhurried,
    /// It is killed at once.
    Kill,
}

impl Restart {
    pub(super) fn follows(self, reason: &Reason) -> bool {
        match self {
            Self::Permanent => true,
            Self::Transient => !reason.is_normal() && !reason.is_shutdown(),
            Self::Temporary => false,
        }
    }
}

/// How to start, restart and stop one child, whose message type is `M`.
///
/// ```
/// use trapline::{Child, Restart, Shutdown};
///
/// #[trapline::process]
/// async fn import(file: String) {
///     println!("importing {file}");
/// }
///
/// let child = Child::process(|| import("prices.csv".into()))
///     .id("prices")
///     .restart(Restart::Transient)
///     .shutdown(Shutdown::Kill);
/// ```
///
/// Each constructor takes a function that makes the child's code afresh for every start, such as
/// `|| worker(7)`. The child is [permanent](Restart::Permanent), and has 5 seconds to stop.
#[must_use = "a child does nothing until it is given to a supervisor"]
pub struct Child<M> {
    pub(super) spec: Spec,
    pub(super) addr: fn(&Node, Pid) -> Addr<M>,
}

/// Spawns and monitors a child on the named node, with its supervisor's options.
type Launcher = dyn for<'a> Fn(
        Spawner<'a, Process<Event>>,
        &str,
    ) -> BoxFuture<'a, Result<(Pid, Monitor), SpawnError>>
    + Send
    + Sync;

/// A child without its message type.
#[derive(Clone)]
pub struct Spec {
    pub(super) id: Option<Term>,
    pub(super) restart: Restart,
    pub(super) shutdown: Shutdown,
    pub(super) start_timeout: Duration,
    pub(super) register: Option<String>,
    pub(super) priority: Priority,
    pub(super) memory_limit: Option<u64>,
    pub(super) bound: Option<Bound>,
    /// The nodes to try, in order. With none, it runs beside its supervisor.
    pub(super) nodes: Vec<String>,
    pub(super) launcher: Arc<Launcher>,
    /// Whether it says when it has started, as a server and a bridge do.
    pub(super) announces_start: bool,
}

impl Spec {
    /// Its id, unless the supervisor is to make one up.
    pub(super) fn given_id(&self) -> Option<Term> {
        self.id.clone().or_else(|| self.register.as_deref().map(Term::from))
    }
}

impl<M: Send + 'static> Child<M> {
    /// A process, which counts as started once it is spawned.
    pub fn process<C: Spawnable<M>>(code: impl Fn() -> C + Send + Sync + 'static) -> Self {
        let launcher: Arc<Launcher> = Arc::new(move |spawner, _| {
            ready(spawner.spawn_monitor(code(), Event::Down).map(untyped)).boxed()
        });
        Self::new(launcher, Vec::new(), |node, pid| node.local_addr(pid))
    }

    /// A process on the first of `nodes` that can start it, or beside its supervisor if there are
    /// none. It is lost with the connection, and then restarted like a child that has crashed.
    pub fn process_on<C: ByName<Message = M>>(
        nodes: impl IntoIterator<Item: AsRef<str>>,
        code: impl Fn() -> C + Send + Sync + 'static,
    ) -> Self
    where
        M: Serialize,
    {
        let launcher: Arc<Launcher> = Arc::new(move |spawner, node| {
            let spawning = spawner.spawn_monitor_on(node, code(), Event::Down);
            spawning.map(|spawned| spawned.map(untyped)).boxed()
        });
        let nodes = nodes.into_iter().map(|node| node.as_ref().to_owned()).collect();
        Self::new(launcher, nodes, |node, pid| node.addr(pid))
    }

    /// A child as OTP starts one: `start` is a function in bytecode, such as a `gen_server`'s
    /// `start_link`, which returns `{ok, Pid}`. It has started when the function has returned.
    /// If that returns `ignore`, the child counts as stopped.
    pub fn start_link<A, R>(start: Mfa<M, A, R>) -> Self
    where
        M: Serialize,
        A: Arguments + Clone + Send + Sync + 'static,
        R: 'static,
    {
        let launcher: Arc<Launcher> = Arc::new(move |spawner, _| {
            let start = start.clone();
            ready(spawner.spawn_monitor(|p| bridge(p, start), Event::Down).map(untyped)).boxed()
        });
        Self::new(launcher, Vec::new(), |node, pid| node.addr(pid)).announcing_start()
    }

    fn new(launcher: Arc<Launcher>, nodes: Vec<String>, addr: fn(&Node, Pid) -> Addr<M>) -> Self {
        let spec = Spec {
            id: None,
            restart: Restart::Permanent,
            shutdown: Shutdown::Within(Duration::from_secs(5)),
            start_timeout: Duration::MAX,
            register: None,
            priority: Priority::Normal,
            memory_limit: None,
            bound: None,
            nodes,
            launcher,
            announces_start: false,
        };
        Self { spec, addr }
    }

    fn announcing_start(mut self) -> Self {
        self.spec.announces_start = true;
        self
    }

    /// Names the child within its supervisor. By default that is the name it is
    /// [registered](Self::register) under, or else a number.
    pub fn id(mut self, id: impl Into<Term>) -> Self {
        self.spec.id = Some(id.into());
        self
    }

    /// Registers the child on its node at every start, so that an address made from the name
    /// outlives restarts.
    pub fn register(mut self, name: impl AsRef<str>) -> Self {
        self.spec.register = Some(name.as_ref().to_owned());
        self
    }

    /// Sets when the child is restarted.
    pub fn restart(mut self, restart: Restart) -> Self {
        self.spec.restart = restart;
        self
    }

    /// Sets how the child is stopped.
    pub fn shutdown(mut self, shutdown: Shutdown) -> Self {
        self.spec.shutdown = shutdown;
        self
    }

    /// Kills a server whose `init` takes longer than this. Its start then fails with `timeout`.
    pub fn start_timeout(mut self, timeout: Duration) -> Self {
        self.spec.start_timeout = timeout;
        self
    }

    /// Sets the child's priority.
    pub fn priority(mut self, priority: Priority) -> Self {
        self.spec.priority = priority;
        self
    }

    /// Limits the bytes in the child's mailbox.
    pub fn memory_limit(mut self, bytes: u64) -> Self {
        self.spec.memory_limit = Some(bytes);
        self
    }

    /// Bounds the number of messages in the child's mailbox.
    pub fn bound(mut self, bound: Bound) -> Self {
        self.spec.bound = Some(bound);
        self
    }
}

impl<C: Send + 'static, K: Send + 'static, I: Send + 'static> Child<ServerMessage<C, K, I>> {
    /// A server, which counts as started once its `init` has finished. The supervisor waits for
    /// that, so `init` must not call it.
    pub fn server<S: Spawnable<ServerMessage<C, K, I>>>(
        code: impl Fn() -> S + Send + Sync + 'static,
    ) -> Self {
        Self::process(code).announcing_start()
    }

    /// A server on the first of `nodes` that can start it. See [`Child::process_on`].
    pub fn server_on<S: ByName<Message = ServerMessage<C, K, I>>>(
        nodes: impl IntoIterator<Item: AsRef<str>>,
        code: impl Fn() -> S + Send + Sync + 'static,
    ) -> Self
    where
        ServerMessage<C, K, I>: Serialize,
    {
        Self::process_on(nodes, code).announcing_start()
    }
}

impl Child<ToSupervisor> {
    /// Another supervisor, which has as long to stop as its own children take.
    pub fn supervisor(plan: Supervisor) -> Self {
        Self::server(move || super::handle::supervisor(plan.clone())).shutdown(Shutdown::Unhurried)
    }
}

fn untyped<M>((child, monitor): (Addr<M>, Monitor)) -> (Pid, Monitor) {
    (child.pid().expect("a spawn gives the address of one process"), monitor)
}

impl<M> Clone for Child<M> {
    fn clone(&self) -> Self {
        Self { spec: self.spec.clone(), addr: self.addr }
    }
}

impl<M> fmt::Debug for Child<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.spec.fmt(f)
    }
}

impl fmt::Debug for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Child").field("id", &self.id).field("register", &self.register))
            .field("restart", &self.restart)
            .field("shutdown", &self.shutdown)
            .finish_non_exhaustive()
    }
}
