//! The ways to spawn: here or on another node, with options or without.

use std::any::TypeId;
use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use trapline_term::{EncodeError, Pid};

use super::monitor::{Ending, Notice};
use super::spawn::Options;
use super::ties::mapper;
use super::{Pcb, Spawning};
use crate::address::call::Asker;
use crate::address::duty;
use crate::entrusted::Entrusted;
use crate::function::{self, Arguments, ByName, Mfa, Spawnable};
use crate::remote::Peer;
use crate::remote::lane::current_lane;
use crate::remote::signal::SpawnRequest;
use crate::remote::spawn::{NoticeFor, Request};
use crate::scheduler::reductions::Checkpoint;
use crate::{
    Addr, Bound, CallError, ConnectError, Dest, Down, Monitor, NameError, Node, NodeName, Priority,
    Process, Reason, SpawnError,
};

/// A spawn with options. `P` is what spawns: a [`Node`], or a [`Process`], which can also link to
/// and monitor its child.
///
/// ```
/// use trapline::{Bound, Priority, Process};
///
/// #[trapline::process]
/// async fn logger(p: Process<String>) {
///     loop {
///         println!("{}", p.receive().await);
///     }
/// }
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let node = trapline::NodeBuilder::new().start().await?;
/// let spawner = node.spawner().priority(Priority::Low).bound(Bound::drop_new(1000));
/// let logger = spawner.register("log").spawn(logger())?;
/// assert_eq!(node.whereis("log"), logger.pid());
/// # Ok(()) }
/// ```
#[must_use = "a spawner does nothing until one of its spawn methods is called"]
pub struct Spawner<'a, P> {
    node: &'a Node,
    parent: &'a P,
    /// The parent, if it is to be linked.
    link: Option<&'a Arc<Pcb>>,
    options: Options,
}

/// A monitor to set up with a spawn.
struct Watching<'a> {
    holder: &'a Arc<Pcb>,
    serial: u64,
    notice: NoticeFor,
    /// Whether the function's result goes to the monitor's alias.
    answer: bool,
}

impl Node {
    /// Starts a process on this node.
    ///
    /// If the node has stopped or has its `max_processes`, the address is that of a process which
    /// has exited already, with `shutdown` or `system_limit`. A link or a monitor that comes with
    /// the spawn reports that reason. [`Spawner::spawn`] returns an error instead.
    #[inline]
    pub fn spawn<M: Send + 'static>(&self, code: impl Spawnable<M>) -> Addr<M> {
        launch(self.create(code.origin(), TypeId::of::<M>), code)
    }

    /// Starts a process on any node, by its function's name. The other node is connected if need
    /// be, and must have the function in its own binary.
    pub fn spawn_on<F: ByName>(
        &self,
        node: impl AsRef<str>,
        function: F,
    ) -> Spawning<'_, Addr<F::Message>> {
        self.spawner().spawn_on(node, function)
    }

    /// Starts a spawn with options.
    pub fn spawner(&self) -> Spawner<'_, Self> {
        Spawner { node: self, parent: self, link: None, options: Options::default() }
    }

    /// Runs a function in a new process on any node, and returns its result: Erlang's `erpc:call`.
    ///
    /// If this future is dropped, or the connection is lost, the process gets an exit signal.
    ///
    /// On an Erlang node this goes through `erpc`. An exception there is [`CallError::Exited`].
    ///
    /// The result needs serde. If only its error lacks that, the error travels as its text: apply
    /// `function.into_mfa().typed::<(), Result<T, String>>()`.
    pub fn apply<F: ByName<Output: DeserializeOwned + Send>>(
        &self,
        node: impl AsRef<str>,
        function: F,
    ) -> Spawning<'_, F::Output, CallError> {
        Spawning::new(|| CallError::Timeout, self.apply_on(node.as_ref().parse(), function))
    }

    async fn apply_on<F: ByName<Output: DeserializeOwned + Send>>(
        &self,
        node: Result<NodeName, NameError>,
        function: F,
    ) -> Result<F::Output, CallError> {
        if let Ok(name) = node
            && let Some(peer) = self.erlang_peer(name).await.map_err(CallError::NotStarted)?
        {
            return function::erpc::call(self, &peer, function.into_mfa()).await;
        }
        let asker = Asker::temporary(self);
        let holder = &asker.process;
        holder.set_trap_exit(Some(mapper(drop)));
        let serial = holder.next_serial();
        let slot = asker.slot::<F::Output>(serial);
        slot.expect_encoded();
        let pending = Arc::clone(&slot);
        let notice = Box::new(move |_| Notice::Call(pending));
        let watching = Watching { holder, serial, notice, answer: true };
        let spawner = Spawner { link: Some(holder), ..self.spawner() };
        let started = spawner.by_name(node, function.into_mfa(), Some(watching)).await;
        started.map_err(CallError::of_spawn)?;
        let result = std::future::poll_fn(|cx| slot.poll(cx, self)).await;
        // The answer comes just before the exit, whose reason a signal from here would replace.
        holder.finish(None, Reason::NORMAL);
        result
    }

    /// Which protocol a name without a port leads to is known only once it is connected.
    async fn erlang_peer(&self, node: NodeName) -> Result<Option<Arc<Peer>>, SpawnError> {
        if node.port() == NodeName::DEFAULT_PORT {
            self.connect(node).await.map_err(|error| match error {
                ConnectError::Name(error) => SpawnError::Name(error),
                ConnectError::Unreachable { node, cause } => {
                    SpawnError::Unreachable { node, cause }
                }
            })?;
        }
        Ok(self.core.peers.get(node.atom()).filter(|peer| peer.is_erlang()))
    }
}

impl<M: Send + 'static> Process<M> {
    /// Starts a process on this node.
    #[inline]
    pub fn spawn<N: Send + 'static>(&self, code: impl Spawnable<N>) -> Addr<N> {
        self.node().spawn(code)
    }

    /// Starts a process on this node that is [linked](Process::link) to this one from the start.
    pub fn spawn_link<N: Send + 'static>(&self, code: impl Spawnable<N>) -> Addr<N> {
        let child = self.node().create(code.origin(), TypeId::of::<N>);
        tie(&child, Some(&self.pcb), None);
        launch(child, code)
    }

    /// Starts a process on this node that is [monitored](Process::monitor) from the start.
    pub fn spawn_monitor<N: Send + 'static>(
        &self,
        code: impl Spawnable<N>,
        map: impl FnOnce(Down) -> M + Send + 'static,
    ) -> (Addr<N>, Monitor) {
        let child = self.node().create(code.origin(), TypeId::of::<N>);
        let (watching, monitor) = self.watching(map);
        tie(&child, None, Some(watching));
        (launch(child, code), monitor)
    }

    /// Starts a process on any node. See [`Node::spawn_on`].
    pub fn spawn_on<F: ByName>(
        &self,
        node: impl AsRef<str>,
        function: F,
    ) -> Spawning<'_, Addr<F::Message>> {
        self.spawner().spawn_on(node, function)
    }

    /// Starts a spawn with options.
    pub fn spawner(&self) -> Spawner<'_, Self> {
        Spawner { node: self.node(), parent: self, link: None, options: Options::default() }
    }

    fn watching(&self, map: impl FnOnce(Down) -> M + Send + 'static) -> (Watching<'_>, Monitor) {
        let serial = self.pcb.next_serial();
        let monitor = Monitor(self.pcb.reference(serial));
        let map = Entrusted::new(map);
        let notice =
            Box::new(move |child| Notice::down(monitor, Dest::Pid(child), map.into_inner()));
        (Watching { holder: &self.pcb, serial, notice, answer: false }, monitor)
    }
}

impl<'a, P: Sync> Spawner<'a, P> {
    /// Sets the new process's priority.
    pub fn priority(mut self, priority: Priority) -> Self {
        self.options.priority = priority;
        self
    }

    /// Limits the new process's mailbox. See [`Process::set_memory_limit`].
    pub fn memory_limit(mut self, bytes: u64) -> Self {
        self.options.memory_limit = Some(bytes);
        self
    }

    /// Bounds the number of messages in the new process's mailbox.
    pub fn bound(mut self, bound: Bound) -> Self {
        self.options.bound = Some(bound);
        self
    }

    /// Registers the new process on its node before it runs. If the name is taken, it never does.
    pub fn register(mut self, name: impl AsRef<str>) -> Self {
        self.options.register = Some(name.as_ref().to_owned());
        self
    }

    /// Starts the process on this node.
    pub fn spawn<N: Send + 'static>(self, code: impl Spawnable<N>) -> Result<Addr<N>, SpawnError> {
        self.here(code, None)
    }

    /// Starts the process on any node. See [`Node::spawn_on`].
    pub fn spawn_on<F: ByName>(
        self,
        node: impl AsRef<str>,
        function: F,
    ) -> Spawning<'a, Addr<F::Message>> {
        let node = node.as_ref().parse();
        Spawning::new(|| SpawnError::Timeout, async move {
            Ok(self.node.addr(self.by_name(node, function.into_mfa(), None).await?))
        })
    }

    fn here<N: Send + 'static>(
        &self,
        code: impl Spawnable<N>,
        watching: Option<Watching>,
    ) -> Result<Addr<N>, SpawnError> {
        let child = self.node.create_with(code.origin(), TypeId::of::<N>, &self.options)?;
        tie(&child, self.link, watching);
        Ok(launch(child, code))
    }

    async fn by_name<N: Serialize, A: Arguments, R>(
        &self,
        node: Result<NodeName, NameError>,
        mfa: Mfa<N, A, R>,
        watching: Option<Watching<'_>>,
    ) -> Result<Pid, SpawnError> {
        Checkpoint::new().await;
        let (core, node) = (&self.node.core, node?);
        let asker = Asker::on(self.node);
        let parent = self.link.or(watching.as_ref().map(|w| w.holder)).unwrap_or(&asker.process);
        let serial = watching.as_ref().map_or_else(|| parent.next_serial(), |w| w.serial);
        let request = SpawnRequest {
            from: parent.pid(),
            request: parent.reference(serial),
            args: function::encode_arguments(&mfa.args, core).map_err(SpawnError::Unsendable)?,
            arity: mfa.args.arity(),
            module: mfa.module.into_owned(),
            function: mfa.function.into_owned(),
            link: self.link.is_some(),
            monitor: watching.is_some(),
            answer: watching.as_ref().is_some_and(|watching| watching.answer),
            priority: self.options.priority,
            memory_limit: self.options.memory_limit,
            bound: self.options.bound,
            register: self.options.register.clone(),
            group_leader: None,
            options: Vec::new(),
            unchecked: false,
        };
        let calls = request.args.calls.clone();

        if node == core.name() {
            duty::discard(mfa.args, calls);
            let start = function::prepare(self.node, request)?;
            let child = self.node.create_with(start.origin, start.takes, &start.options)?;
            tie(&child, self.link, watching);
            child.launch((start.body)(Arc::clone(&child)));
            return Ok(child.pid());
        }

        let size = request.args.bytes.len();
        let room = core.room(node.atom(), current_lane(), size).await;
        let peer = room.map_err(|loss| SpawnError::Unreachable { node, cause: loss.cause })?;
        if size > peer.limit() {
            return Err(SpawnError::Unsendable(EncodeError::TooLarge { limit: peer.limit() }));
        }
        if parent.is_exiting() {
            return Err(SpawnError::ParentExited);
        }
        let notice = watching.map(|watching| watching.notice);
        let request = Request::post(parent, peer, current_lane(), serial, request, notice);
        duty::discard(mfa.args, calls);
        request.reply().await
    }
}

impl<'a, M: Send + 'static> Spawner<'a, Process<M>> {
    /// [Links](Process::link) the new process to its parent from the start.
    pub fn link(mut self) -> Self {
        self.link = Some(&self.parent.pcb);
        self
    }

    /// Starts the process on this node, [monitored](Process::monitor) from the start.
    pub fn spawn_monitor<N: Send + 'static>(
        self,
        code: impl Spawnable<N>,
        map: impl FnOnce(Down) -> M + Send + 'static,
    ) -> Result<(Addr<N>, Monitor), SpawnError> {
        let (watching, monitor) = self.parent.watching(map);
        Ok((self.here(code, Some(watching))?, monitor))
    }

    /// Starts the process on any node, [monitored](Process::monitor) from the start.
    pub fn spawn_monitor_on<F: ByName>(
        self,
        node: impl AsRef<str>,
        function: F,
        map: impl FnOnce(Down) -> M + Send + 'static,
    ) -> Spawning<'a, (Addr<F::Message>, Monitor)> {
        let (node, (watching, monitor)) = (node.as_ref().parse(), self.parent.watching(map));
        Spawning::new(|| SpawnError::Timeout, async move {
            let child = self.by_name(node, function.into_mfa(), Some(watching)).await?;
            Ok((self.node.addr(child), monitor))
        })
    }
}

fn tie(child: &Arc<Pcb>, link: Option<&Arc<Pcb>>, watching: Option<Watching>) {
    if let Some(parent) = link {
        child.set_parent(parent.pid());
        if parent.link_local(child).is_err() {
            parent.link_failed(child.pid(), child.exit_reason());
        } else if parent.ties().is_none() {
            // A mailbox's task goes on after its exit.
            child.link_failed(parent.pid(), parent.exit_reason());
        }
    }
    if let Some(Watching { holder, serial, notice, .. }) = watching
        && holder.watch_local(serial, child, notice(child.pid())).is_err()
    {
        holder.fire(serial, Ending::Exited(child.exit_reason()));
    }
}

#[inline]
fn launch<M: Send + 'static>(child: Arc<Pcb>, code: impl Spawnable<M>) -> Addr<M> {
    let process = Process::new(Arc::clone(&child), code.codec());
    child.launch(code.into_body(process));
    Addr::direct(child)
}

impl<P> fmt::Debug for Spawner<'_, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let link = self.link.is_some();
        f.debug_struct("Spawner").field("link", &link).field("options", &self.options).finish()
    }
}
