//! A process that runs on one node of the cluster at a time. It is the child of an entity.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use trapline_runtime::internal::behaviours::{Pcb, SHUTDOWN_TIME, core};
use trapline_runtime::{
    Addr, CallError, Never, Node, Process, Reason, Reply, ServerMessage, SpawnError, Spawnable,
};
use trapline_term::Pid;

use super::lease::Lease;
use super::shard::{Identity, SINGLETON_KEY};
use super::{Active, Entities, Entity, EntityAddr, directory};
use crate::{Child, Handled};

/// A node's right to run an entity or a singleton.
///
/// A node that was paused can act once more before it notices that its right has ended. So give the
/// [`epoch`](Self::epoch) with each write to another system, and have that refuse a lower one than it has seen.
#[derive(Clone)]
pub struct Fence {
    lease: Arc<Lease>,
    epoch: i64,
}

impl Fence {
    pub(super) fn of(identity: &Identity) -> Self {
        Self { lease: Arc::clone(&identity.tenure.lease), epoch: identity.tenure.epoch }
    }

    /// A number that is higher for each later owner.
    pub fn epoch(&self) -> i64 {
        self.epoch
    }

    /// Whether the node's lease still holds.
    pub fn is_held(&self) -> bool {
        self.lease.is_held()
    }
}

type Start = dyn Fn(&Process<Ended>, Fence) -> Result<Option<Pid>, SpawnError> + Send + Sync;

/// The entity that runs a [singleton process](Child::singleton).
pub struct Singleton {
    start: Arc<Start>,
    running: Option<Arc<Pcb>>,
}

/// The singleton's process has exited.
#[derive(Debug, Serialize, Deserialize)]
pub struct Ended(Reason);

impl Singleton {
    /// How to host the singleton `name`, for one that needs a [role](Entities::role).
    pub fn process<M: Send + 'static, C: Spawnable<M>>(
        name: &str,
        code: impl Fn(Fence) -> C + Send + Sync + 'static,
    ) -> Entities<Self> {
        let start: Arc<Start> = Arc::new(move |p, fence| {
            let (child, _) =
                p.spawner().link().spawn_monitor(code(fence), |down| Ended(down.reason))?;
            Ok(child.pid())
        });
        Entities::new(name, move || Self { start: Arc::clone(&start), running: None }).singleton()
    }

    /// The address of the process that is the singleton `name` now.
    pub async fn whereis<M: Serialize + Send + 'static>(
        node: &Node,
        name: &str,
    ) -> Result<Addr<M>, CallError> {
        let entity =
            EntityAddr::<Self>::new(directory::kind(node, name, Self::SHARDS), SINGLETON_KEY);
        Ok(node.addr(entity.ask(|reply| reply).await?))
    }
}

impl Entity for Singleton {
    const NAME: &str = "";
    const SHARDS: u16 = 1;
    type Call = Reply<Pid>;
    type Cast = Ended;

    async fn init(this: &mut Active<Self>) -> Handled {
        let pid = (this.start)(this.process(), this.fence())?;
        this.running = pid.and_then(|pid| core(this.node()).process(pid));
        Ok(())
    }

    async fn handle_call(this: &mut Active<Self>, reply: Reply<Pid>) -> Handled {
        if let Some(running) = &this.running {
            reply.force_send(running.pid());
        }
        Ok(())
    }

    async fn handle_cast(_: &mut Active<Self>, Ended(reason): Ended) -> Handled {
        Err(reason.into())
    }

    async fn terminate(this: &mut Active<Self>) -> Handled {
        let Some(running) = this.running.clone().filter(|it| !it.is_exiting()) else {
            return Ok(());
        };
        let p = &this.process;
        p.unlink(running.pid());
        p.send_exit(running.pid(), Reason::SHUTDOWN).await;
        if p.receive().timeout(SHUTDOWN_TIME).await.is_err() {
            running.kill(Reason::KILLED);
            let _ = p.receive().timeout(Duration::from_secs(1)).await;
        }
        Ok(())
    }
}

/// However its entity ends, the process has no right to go on, even if it traps exits.
impl Drop for Singleton {
    fn drop(&mut self) {
        self.running.iter().for_each(|running| running.kill(Reason::KILLED));
    }
}

impl Child<ServerMessage<Never, Never, ()>> {
    /// A process that runs on one of the nodes that have this child. It is started again when it exits,
    /// and on another node when its own leaves or loses its lease.
    ///
    /// ```
    /// use trapline::{Child, Fence};
    ///
    /// #[trapline::process]
    /// async fn billing(fence: Fence) {
    ///     loop {
    ///         println!("charging under epoch {}", fence.epoch());
    ///         tokio::time::sleep(std::time::Duration::from_secs(60)).await;
    ///     }
    /// }
    ///
    /// let child = Child::singleton("billing", billing);
    /// ```
    pub fn singleton<M: Send + 'static, C: Spawnable<M>>(
        name: &str,
        code: impl Fn(Fence) -> C + Send + Sync + 'static,
    ) -> Self {
        Self::entities(Singleton::process(name, code))
    }
}

impl fmt::Debug for Fence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Fence({})", self.epoch)
    }
}

impl fmt::Debug for Singleton {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Singleton({:?})", self.running)
    }
}
