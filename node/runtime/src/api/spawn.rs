//! The ways to spawn: here or on another node, with options or without.

use std::any::TypeId;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;
use trapline_term::Pid;
use trapline_types::{
    Bound, CallError, ConnectError, Dest, NameError, NodeName, Priority, Reason, SpawnError,
    SpawnOptions, apply_error,
};

use super::{ByNameHooks, EncodedCall, Requester, Slot, addr_of, down_entry, handle};
use crate::base::{Deadline, DropGuard, debug_as};
use crate::process::{Pcb, mapper, monitor_tag};
use crate::remote::{ChildMonitor, abandon_spawn, request_spawn, tell_name};
use crate::scheduler::reductions::Checkpoint;
use crate::scheduler::{Wait, slice};
use crate::signal::{Route, Signal, SpawnRequest};
use crate::{Addr, ByName, Down, Monitor, Node, Process, Spawnable, signal};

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
    options: SpawnOptions,
}

/// A monitor to set up with a spawn.
struct Monitoring<'a> {
    holder: &'a Arc<Pcb>,
    serial: u64,
    entry: ChildMonitor,
    /// Whether the function's result goes to the monitor's alias.
    answer: bool,
}

impl Node {
    /// Starts a process on this node.
    ///
    /// If the node has stopped or has its `max_processes`, the address is that of a process which
    /// has exited already, with `shutdown` or `system_limit`. A link or a monitor that comes with
    /// the spawn reports that reason. [`Spawner::spawn`] returns an error instead.
    pub fn spawn<M: Send + 'static>(&self, code: impl Spawnable<M>) -> Addr<M> {
        launch(Pcb::create(self, code.origin(), TypeId::of::<M>), code)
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
        Spawner { node: self, parent: self, link: None, options: SpawnOptions::default() }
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
        let node = node.map_err(|error| apply_error(error.into()))?;
        // Which protocol a name without a port leads to is known only once it is connected.
        if node.port() == NodeName::DEFAULT_PORT
            && let Err(ConnectError::Unreachable { node, cause }) = self.connect(node).await
        {
            return Err(apply_error(SpawnError::Unreachable { node, cause }));
        }
        let call = EncodedCall::new(self, function.into_mfa()).map_err(apply_error)?;
        if let Some(peer) = self.core.peers().get(node.atom()).filter(|peer| peer.is_erlang())
            && let Some(apply) = self.core.extension::<ByNameHooks>().apply_on_erlang.get()
        {
            let result = apply(self.clone(), peer, call).await?;
            return self.decode(&result).map_err(|why| CallError::BadAnswer(why.to_string()));
        }
        let Requester { process: holder, .. } = &Requester::temporary(self);
        holder.set_trap_exit(Some(mapper(drop)));
        let serial = holder.next_serial();
        let slot = Slot::<F::Output>::new(holder, serial);
        slot.expect_encoded();
        let entry = slot.monitor();
        let monitoring = Monitoring { holder, serial, entry: Box::new(|_| entry), answer: true };
        let spawner = Spawner { link: Some(holder), ..self.spawner() };
        spawner.by_name(node, call, Some(monitoring)).await.map_err(apply_error)?;
        let result = poll_fn(|cx| slot.poll(cx, self)).await;
        // The answer comes just before the exit, whose reason a signal from here would replace.
        holder.finish(None, Reason::NORMAL);
        result
    }
}

impl<M: Send + 'static> Process<M> {
    /// Starts a process on this node.
    pub fn spawn<N: Send + 'static>(&self, code: impl Spawnable<N>) -> Addr<N> {
        self.node().spawn(code)
    }

    /// Starts a process on this node that is [linked](Process::link) to this one from the start.
    pub fn spawn_link<N: Send + 'static>(&self, code: impl Spawnable<N>) -> Addr<N> {
        let child = Pcb::create(self.node(), code.origin(), TypeId::of::<N>);
        self.pcb.link_child(&child);
        launch(child, code)
    }

    /// Starts a process on this node that is [monitored](Process::monitor) from the start.
    pub fn spawn_monitor<N: Send + 'static>(
        &self,
        code: impl Spawnable<N>,
        map: impl FnOnce(Down) -> M + Send + 'static,
    ) -> (Addr<N>, Monitor) {
        let (child, serial) =
            (Pcb::create(self.node(), code.origin(), TypeId::of::<N>), self.pcb.next_serial());
        self.pcb.monitor_child(serial, &child, down_entry(child.pid().into(), DropGuard::new(map)));
        (launch(child, code), Monitor(self.pcb.reference(serial)))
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
        Spawner { node: self.node(), parent: self, link: None, options: SpawnOptions::default() }
    }

    fn monitoring(
        &self,
        map: impl FnOnce(Down) -> M + Send + 'static,
    ) -> (Monitoring<'_>, Monitor) {
        let (holder, serial, map) = (&self.pcb, self.pcb.next_serial(), DropGuard::new(map));
        let entry = Box::new(|child| down_entry(Dest::Pid(child), map));
        (Monitoring { holder, serial, entry, answer: false }, Monitor(holder.reference(serial)))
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
            let (node, call) = (node?, EncodedCall::new(self.node, function.into_mfa())?);
            Ok(self.node.addr(self.by_name(node, call, None).await?))
        })
    }

    fn here<N: Send + 'static>(
        &self,
        code: impl Spawnable<N>,
        monitoring: Option<Monitoring>,
    ) -> Result<Addr<N>, SpawnError> {
        let child = Pcb::create_with(self.node, code.origin(), TypeId::of::<N>, &self.options)?;
        self.relate(&child, monitoring);
        Ok(launch(child, code))
    }

    fn relate(&self, child: &Arc<Pcb>, monitoring: Option<Monitoring>) {
        tell_name(child);
        self.link.inspect(|parent| parent.link_child(child));
        if let Some(Monitoring { holder, serial, entry, .. }) = monitoring {
            holder.monitor_child(serial, child, entry(child.pid()));
        }
    }

    async fn by_name(
        &self,
        node: NodeName,
        call: EncodedCall,
        monitoring: Option<Monitoring<'_>>,
    ) -> Result<Pid, SpawnError> {
        let requester = Requester::on(self.node);
        let parent =
            self.link.or(monitoring.as_ref().map(|it| it.holder)).unwrap_or(&requester.process);
        let serial = monitoring.as_ref().map_or_else(|| parent.next_serial(), |it| it.serial);
        let request = SpawnRequest {
            link: self.link.is_some(),
            monitor: monitoring.is_some(),
            answer: monitoring.as_ref().is_some_and(|it| it.answer),
            options: self.options.clone(),
            ..SpawnRequest::new(parent.pid(), parent.reference(serial), call.name, call.args)
        };
        if node == self.node.name() {
            (call.commit)();
            let prepare = self.node.core.extension::<ByNameHooks>().prepare.get().copied();
            let (start, options) = prepare.ok_or(SpawnError::Stopping)?(self.node, request)?;
            let child = Pcb::create_with(self.node, start.origin, start.takes, &options)?;
            self.relate(&child, monitoring);
            start.launch(&child);
            return Ok(child.pid());
        }
        let (link, monitor, (tell, reply)) =
            (request.link, monitoring.map(|it| it.entry), oneshot::channel());
        let tell = |outcome| tell.send(outcome).ok().and(None);
        request_spawn(parent, serial, node.atom(), request, monitor, tell).await?;
        (call.commit)();
        let mut waiting = AwaitChild { parent, serial, link, reply };
        let reply = poll_fn(|cx| {
            slice::note(Wait::REPLY);
            waiting.reply.poll_unpin(cx)
        });
        let reply = reply.await.unwrap_or(Err(SpawnError::ParentExited));
        slice::retract(|wait| wait.is(Wait::REPLY));
        reply
    }
}

/// Spawns an encoded call on another node, linked to `parent`.
pub async fn spawn_link_encoded<M: Send + 'static>(
    parent: &Process<M>,
    node: NodeName,
    call: EncodedCall,
) -> Result<Pid, SpawnError> {
    parent.spawner().link().by_name(node, call, None).await
}

/// A request to another node. Dropping it before the reply is taken undoes the link and the monitor.
struct AwaitChild<'a> {
    parent: &'a Arc<Pcb>,
    serial: u64,
    link: bool,
    reply: oneshot::Receiver<Result<Pid, SpawnError>>,
}

impl Drop for AwaitChild<'_> {
    fn drop(&mut self) {
        let Self { parent, serial, link, ref mut reply } = *self;
        if reply.is_terminated() || abandon_spawn(parent, serial, Reason::SHUTDOWN) {
            return;
        }
        let Ok(Ok(child)) = reply.try_recv() else { return };
        if signal::demonitor(parent, serial, |_| true).is_none() {
            parent.mailbox().withdraw(0..u64::MAX, |it| it.tag == monitor_tag(serial));
        }
        if let Some(epoch) = parent.update(|it| it.remove_link(child, |_| link)?.epoch).flatten() {
            let exit =
                Signal::LinkExit { from: parent.pid(), to: child, reason: Reason::SHUTDOWN.into() };
            signal::deliver(parent.core(), Route::Over(epoch, parent.lane()), exit);
        }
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
        let (monitoring, monitor) = self.parent.monitoring(map);
        Ok((self.here(code, Some(monitoring))?, monitor))
    }

    /// Starts the process on any node, [monitored](Process::monitor) from the start.
    pub fn spawn_monitor_on<F: ByName>(
        self,
        node: impl AsRef<str>,
        function: F,
        map: impl FnOnce(Down) -> M + Send + 'static,
    ) -> Spawning<'a, (Addr<F::Message>, Monitor)> {
        let (node, (monitoring, monitor)) = (node.as_ref().parse(), self.parent.monitoring(map));
        Spawning::new(|| SpawnError::Timeout, async move {
            let (node, call) = (node?, EncodedCall::new(self.node, function.into_mfa())?);
            Ok((self.node.addr(self.by_name(node, call, Some(monitoring)).await?), monitor))
        })
    }
}

/// Gives a process that has been [created](Pcb::create) its code.
#[inline]
pub fn launch<M: Send + 'static>(child: Arc<Pcb>, code: impl Spawnable<M>) -> Addr<M> {
    let process = handle(Arc::clone(&child), code.codec());
    child.launch(code.into_body(process));
    addr_of(child)
}

/// A spawn on any node, or an [`apply`](crate::Node::apply). It has no timeout unless it is given
/// one. If it is dropped or times out, a child that was to be linked gets the signal `shutdown`.
#[must_use = "nothing is spawned until this is awaited"]
pub struct Spawning<'a, T, E = SpawnError> {
    /// `None` once it has timed out.
    request: Option<BoxFuture<'a, Result<T, E>>>,
    deadline: Deadline,
    timed_out: fn() -> E,
}

impl<'a, T, E> Spawning<'a, T, E> {
    pub(super) fn new(
        timed_out: fn() -> E,
        request: impl Future<Output = Result<T, E>> + Send + 'a,
    ) -> Self {
        let request = Checkpoint::new().then(|()| request);
        Self { request: Some(Box::pin(request)), deadline: Deadline::NEVER, timed_out }
    }

    /// Gives up after `duration`, which includes any time spent connecting.
    pub fn timeout(mut self, duration: Duration) -> Self {
        self.deadline = Deadline::after(duration);
        self
    }
}

impl<T, E> Future for Spawning<'_, T, E> {
    type Output = Result<T, E>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T, E>> {
        if let Some(Poll::Ready(result)) = self.request.as_mut().map(|r| r.as_mut().poll(cx)) {
            return Poll::Ready(result);
        }
        ready!(self.deadline.poll(cx));
        self.request = None;
        Poll::Ready(Err((self.timed_out)()))
    }
}

debug_as! {
    [P] Spawner<'_, P>, |it| ("Spawner {{ link: {}, options: {:?} }}", it.link.is_some(), it.options);
    [T, E] Spawning<'_, T, E>, |_it| ("Spawning {{ .. }}");
}
