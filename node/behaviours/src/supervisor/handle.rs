//! Talking to a supervisor that runs.

use serde::{Deserialize, Serialize};
use trapline_runtime::internal::behaviours::{Class, call_as, node_of};
use trapline_runtime::{Addr, CallError, Dest, Node, Reason, Reply, Spawnable};
use trapline_term::{Pid, Term};

use super::child::Spec;
use super::protocol::{Answer, Refusal, Request};
use super::{Child, ChildInfo, Supervisor, SupervisorError, ToSupervisor};

/// The address of a supervisor, on any node. It is cheap to clone, and dropping it stops nothing.
///
/// ```
/// use trapline::{Child, Process, Supervisor};
///
/// #[trapline::process]
/// async fn session(p: Process<String>, user: String) {
///     loop {
///         println!("to {user}: {}", p.receive().await);
///     }
/// }
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let node = trapline::NodeBuilder::new().start().await?;
/// let sessions = Supervisor::dynamic().start(&node).await?;
/// let ada = Child::process(|| session("ada".into())).id("ada");
/// let first = sessions.get_or_start_child(ada.clone()).await?;
/// assert_eq!(sessions.get_or_start_child(ada).await?, first);
///
/// sessions.stop_child("ada").await?;
/// assert!(sessions.children().await?.is_empty());
/// # Ok(()) }
/// ```
///
/// A supervisor does one thing at a time, so a request waits while a child starts or stops.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SupervisorHandle(Addr<ToSupervisor>);

pub(super) fn supervisor(plan: Supervisor) -> impl Spawnable<ToSupervisor> {
    |p| plan.run(p)
}

impl SupervisorHandle {
    /// The supervisor that has this pid or name.
    pub fn new(node: &Node, supervisor: impl Into<Dest>) -> Self {
        Self(node.addr(supervisor))
    }

    pub(super) async fn start(plan: Supervisor, node: &Node) -> Result<Self, SupervisorError> {
        let watcher = node.local_mailbox();
        let (addr, _) = watcher.spawner().spawn_monitor(supervisor(plan), |down| down.reason)?;
        let Err(error) = addr.ready().await else { return Ok(Self(addr)) };
        Err(match watcher.receive().await {
            Ok(reason) => Refusal::in_reason(&reason)
                .map_or_else(|| CallError::Exited(reason).into(), SupervisorError::from),
            Err(_) => error.into(),
        })
    }

    /// Its address, which has a server's methods too.
    pub fn addr(&self) -> &Addr<ToSupervisor> {
        &self.0
    }

    /// Its children, in the order they start.
    pub async fn children(&self) -> Result<Vec<ChildInfo>, SupervisorError> {
        Ok(self.0.ask(Request::WhichChildren).await?)
    }

    /// Adds a child after the others, and starts it. If that fails, the child is not kept.
    ///
    /// Under `one_for_all` and `rest_for_one` this waits while an earlier child waits for its restart.
    ///
    /// This works only on the supervisor's own node, though the child may run on any. A supervisor
    /// that is itself restarted has only the children of its plan.
    pub async fn start_child<M>(&self, child: Child<M>) -> Result<Addr<M>, SupervisorError> {
        self.offer(child, Request::StartChild).await
    }

    /// The running child that has the [id](Child::id) of `child`, or else a new one, as
    /// [`start_child`](Self::start_child) gives it. However many callers race, one is started.
    ///
    /// A child with that id that has stopped is started again, as it was first described. One that
    /// waits for its restart is left to wait, and the error is [`SupervisorError::AlreadyPresent`].
    pub async fn get_or_start_child<M>(&self, child: Child<M>) -> Result<Addr<M>, SupervisorError> {
        child.spec.given_id().ok_or(SupervisorError::NoId)?;
        self.offer(child, Request::GetOrStartChild).await
    }

    async fn offer<M>(
        &self,
        child: Child<M>,
        request: fn(Box<Spec>, Reply<Answer<Pid>>) -> Request,
    ) -> Result<Addr<M>, SupervisorError> {
        let request = self.0.ask(|reply| request(Box::new(child.spec), reply));
        let pid = call_as(Class::Exempt, request).await??;
        Ok((child.addr)(node_of(&self.0), pid))
    }

    /// Stops a child, and returns when it has exited. It can be [restarted](Self::restart_child),
    /// unless it is temporary or the supervisor is dynamic. `child` is its id, or else its pid.
    pub async fn stop_child(&self, child: impl Into<Term>) -> Result<(), SupervisorError> {
        Ok(self.0.ask(|reply| Request::TerminateChild(child.into(), reply)).await??)
    }

    /// Starts a child that isn't running.
    pub async fn restart_child(&self, id: impl Into<Term>) -> Result<Pid, SupervisorError> {
        Ok(self.0.ask(|reply| Request::RestartChild(id.into(), reply)).await??)
    }

    /// Stops a child if it runs, and forgets it. `child` is its id, or else its pid.
    pub async fn remove_child(&self, child: impl Into<Term>) -> Result<(), SupervisorError> {
        Ok(self.0.ask(|reply| Request::DeleteChild(child.into(), reply)).await??)
    }

    /// Stops the children and then the supervisor, and returns when all have exited.
    pub async fn stop(&self) -> Result<(), SupervisorError> {
        Ok(self.0.stop().await?)
    }

    /// Waits until the supervisor has exited, and returns its reason: `shutdown` if it gave up or
    /// its node stopped, and `noproc` if it was gone already.
    pub async fn exited(&self) -> Reason {
        let watcher = node_of(&self.0).local_mailbox();
        watcher.monitor(&self.0, |down| down.reason).await;
        watcher.receive().await.unwrap_or(Reason::SHUTDOWN)
    }
}

impl From<Addr<ToSupervisor>> for SupervisorHandle {
    fn from(addr: Addr<ToSupervisor>) -> Self {
        Self(addr)
    }
}

impl From<&SupervisorHandle> for Dest {
    fn from(supervisor: &SupervisorHandle) -> Self {
        supervisor.0.dest()
    }
}
