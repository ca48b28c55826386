//! The birth of a process.
//!
//! A process is created, then tied to its parent, and only then launched. So it can't exit before
//! its link and its monitor are in place.

use std::any::TypeId;
use std::sync::Arc;

use trapline_term::{Atom, EncodeError};

use super::{Origin, Pcb};
use crate::remote::Loss;
use crate::remote::signal::{SpawnRefusal, SpawnRequest};
use crate::scheduler::reductions;
use crate::{Bound, Cause, NameError, Node, NodeName, Priority, Reason};

/// What a spawn costs its parent, so that a loop of spawns lets the children run.
const SPAWN_COST: usize = 20;

/// Why a process was not started.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SpawnError {
    /// The node's name is malformed, or the name to register can't be had on this node.
    #[error(transparent)]
    Name(#[from] NameError),
    /// The name to register can't be had on the other node. The text says why.
    #[error("{}", OneLine(.0))]
    RemoteName(String),
    /// The node has no function of that name and arity. The text names it.
    #[error("undefined function {}", OneLine(.0))]
    Undefined(String),
    /// The arguments don't fit the function. The text says how.
    #[error("bad arguments for {}", OneLine(.0))]
    BadArguments(String),
    /// The node can't do what an option asks. An Erlang node takes only a priority and a link.
    #[error("the node doesn't support one of the spawn's options")]
    BadOption,
    /// The arguments are too large, or their `Serialize` failed.
    #[error("the arguments can't be sent: {0}")]
    Unsendable(EncodeError),
    /// The connection could not be made.
    #[error("can't reach {node}: {cause}")]
    Unreachable {
        /// The other node.
        node: NodeName,
        /// Why not.
        cause: Cause,
    },
    /// The connection ended before the reply came, so the process may have started.
    #[error("lost the connection to {node}: {cause}")]
    ConnectionLost {
        /// The other node.
        node: NodeName,
        /// How it ended.
        cause: Cause,
    },
    /// No reply came in time. The process may have started.
    #[error("no reply came in time")]
    Timeout,
    /// The mailbox that asked has exited, as when its node stops. The process may have started.
    #[error("the parent exited before a reply came")]
    ParentExited,
    /// The node is stopping.
    #[error("the node is stopping")]
    Stopping,
    /// The node has as many processes as its `max_processes` allows.
    #[error("the node has as many processes as its max_processes allows")]
    SystemLimit,
}

/// Text from another node, shown with its control characters escaped.
pub(crate) struct OneLine<'a>(pub(crate) &'a str);

impl std::fmt::Display for OneLine<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.chars().try_for_each(|c| match c.is_control() {
            true => write!(f, "{}", c.escape_default()),
            false => write!(f, "{c}"),
        })
    }
}

impl From<Loss> for SpawnError {
    fn from(Loss { node, cause, was_up }: Loss) -> Self {
        if was_up {
            Self::ConnectionLost { node, cause }
        } else {
            Self::Unreachable { node, cause }
        }
    }
}

impl From<SpawnRefusal> for SpawnError {
    fn from(refusal: SpawnRefusal) -> Self {
        match refusal {
            SpawnRefusal::Undefined(function) => Self::Undefined(function),
            SpawnRefusal::BadArguments(why) => Self::BadArguments(why),
            SpawnRefusal::BadName(why) => Self::RemoteName(why),
            SpawnRefusal::BadOption => Self::BadOption,
            SpawnRefusal::Stopping => Self::Stopping,
            SpawnRefusal::SystemLimit => Self::SystemLimit,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Options {
    pub(crate) priority: Priority,
    pub(crate) memory_limit: Option<u64>,
    pub(crate) bound: Option<Bound>,
    pub(crate) register: Option<String>,
}

impl Options {
    pub(crate) fn of(request: &SpawnRequest) -> Self {
        let SpawnRequest { priority, memory_limit, bound, ref register, .. } = *request;
        Self { priority, memory_limit, bound, register: register.clone() }
    }
}

impl Node {
    /// Adds a process to the table. On a node that has closed or is full, it has exited already.
    #[inline]
    pub(crate) fn create(&self, origin: Origin, takes: fn() -> TypeId) -> Arc<Pcb> {
        reductions::spend(SPAWN_COST);
        let process = self.core.processes.insert(|id| Pcb::new(self.clone(), id, origin, takes));
        // Checked after the insert, so that a stop finds every process that gets past this.
        if self.core.is_closed() {
            process.finish(None, Reason::SHUTDOWN);
        } else if self.core.processes.overflows(process.id, self.core.settings.max_processes) {
            self.turn_away(&process);
        }
        process
    }

    /// A task's mailbox is let in, or nobody could reach a full node's processes to end some.
    #[cold]
    fn turn_away(&self, process: &Arc<Pcb>) {
        if process.is_mailbox() {
            return;
        }
        process.finish(None, Reason::SYSTEM_LIMIT);
        // A plain spawn has no other way to tell of it.
        let total = self.core.processes.count_refusal();
        if total.is_power_of_two() {
            tracing::error!(
                function = %process.origin, max_processes = self.core.settings.max_processes, total,
                "refused to spawn, since the node has reached its max_processes"
            );
        }
    }

    pub(crate) fn create_with(
        &self,
        origin: Origin,
        takes: fn() -> TypeId,
        options: &Options,
    ) -> Result<Arc<Pcb>, SpawnError> {
        let process = self.create(origin, takes);
        if process.is_exiting() {
            let is_full = process.exit_reason() == Reason::SYSTEM_LIMIT;
            return Err(if is_full { SpawnError::SystemLimit } else { SpawnError::Stopping });
        }
        process.set_priority(options.priority);
        if options.memory_limit.is_some() {
            process.inbox.set_memory_limit(options.memory_limit);
        }
        if options.bound.is_some() {
            process.set_bound(options.bound);
        }
        if let Some(name) = &options.register {
            Atom::new(name)
                .map_err(NameError::from)
                .and_then(|name| process.register(name))
                .inspect_err(|_| process.finish(None, Reason::NORMAL))?;
        }
        Ok(process)
    }

    pub(crate) fn create_mailbox<M: 'static>(&self) -> Arc<Pcb> {
        self.create(Origin::Mailbox, TypeId::of::<M>)
    }
}
