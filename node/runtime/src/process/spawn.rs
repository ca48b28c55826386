//! The birth of a process.
//!
//! A process is created, then linked and monitored, and only then launched. So it can't exit before
//! its parent's link and monitor are in place.

use std::any::TypeId;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use trapline_term::{Atom, Term};
use trapline_types::{NameError, Origin, Reason, SpawnError, SpawnOptions};

use super::{Ending, MonitorEntry, Node, Pcb};
use crate::scheduler::{Body, Runnable, reductions};

/// What a spawn costs its parent, so that a loop of spawns lets the children run.
const SPAWN_COST: usize = 20;

/// Ends in a function's result, or else in its process's exit reason.
pub type Running = BoxFuture<'static, Result<Term, Reason>>;

/// A function that was asked for by name, with its arguments decoded.
pub struct Start {
    pub origin: Origin,
    /// Its message type.
    pub takes: fn() -> TypeId,
    /// Makes its code, for the process that runs it.
    pub run: Box<dyn FnOnce(Arc<Pcb>) -> Running + Send>,
}

impl Start {
    /// Has the process run what `wrap` makes of the function.
    pub fn around<F>(self, wrap: impl FnOnce(Arc<Pcb>, Running) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<Term, Reason>> + Send + 'static,
    {
        let run = move |pcb| wrap(Arc::clone(&pcb), (self.run)(pcb)).boxed();
        Self { run: Box::new(run), ..self }
    }

    pub(crate) fn launch(self, process: &Arc<Pcb>) {
        let running = (self.run)(Arc::clone(process));
        process.launch(Box::pin(running.map(|result| result.err().unwrap_or(Reason::NORMAL))));
    }
}

impl Pcb {
    /// Adds a process to `node`. If that has closed or is full, the process has exited already.
    #[inline]
    pub fn create(node: &Node, origin: Origin, takes: fn() -> TypeId) -> Arc<Self> {
        reductions::spend(SPAWN_COST);
        let core = &node.core;
        let process = core.processes.insert(|id| Self::new(node.clone(), id, origin, takes));
        // Checked after the insert, so that a stop finds every process that gets past this.
        if core.is_closed() {
            process.finish(None, Reason::SHUTDOWN);
        } else if core.processes.overflows(process.header.id, core.settings.max_processes) {
            process.turn_away();
        }
        process
    }

    /// A task's mailbox is let in, or nobody could reach a full node's processes to end some.
    #[cold]
    fn turn_away(self: &Arc<Self>) {
        if self.is_mailbox() {
            return;
        }
        self.finish(None, Reason::SYSTEM_LIMIT);
        // A plain spawn has no other way to tell of it.
        let total = self.core().processes.refusals.fetch_add(1, Relaxed) + 1;
        if total.is_power_of_two() {
            tracing::error!(
                function = %self.origin, max_processes = self.core().settings.max_processes, total,
                "refused to spawn, since the node has reached its max_processes"
            );
        }
    }

    pub(crate) fn create_with(
        node: &Node,
        origin: Origin,
        takes: fn() -> TypeId,
        options: &SpawnOptions,
    ) -> Result<Arc<Self>, SpawnError> {
        let process = Self::create(node, origin, takes);
        if process.is_exiting() {
            let is_full = process.exit_reason() == Reason::SYSTEM_LIMIT;
            return Err(if is_full { SpawnError::SystemLimit } else { SpawnError::Stopping });
        }
        process.header.set_priority(options.priority);
        options.memory_limit.inspect(|&limit| process.mailbox().set_memory_limit(Some(limit)));
        options.bound.inspect(|&bound| process.mailbox().set_bound(Some(bound)));
        options.group_leader.inspect(|&leader| process.set_group_leader(Some(leader.into())));
        if let Some(name) = &options.register {
            let named =
                Atom::new(name).map_err(NameError::from).and_then(|name| process.take_name(name));
            named.inspect_err(|_| process.finish(None, Reason::NORMAL))?;
        }
        Ok(process)
    }

    /// Links to a child that has not been launched.
    pub fn link_child(self: &Arc<Self>, child: &Arc<Self>) {
        child.update(|relations| relations.parent = Some(self.pid()));
        if self.add_local_link(child).is_err() {
            self.link_failed(child.pid(), child.exit_reason());
        } else if self.is_exiting() && self.relations().is_none() {
            // A mailbox's task goes on after its exit.
            child.link_failed(self.pid(), self.exit_reason());
        }
    }

    /// Monitors a child that has not been launched.
    pub fn monitor_child(self: &Arc<Self>, serial: u64, child: &Arc<Self>, monitor: MonitorEntry) {
        if self.add_local_monitor(serial, child, monitor).is_err() {
            self.fire(serial, Ending::Exited(child.exit_reason()));
        }
    }

    /// Gives a new process its code, and queues it if there still are schedulers.
    pub fn launch(self: &Arc<Self>, body: Body) {
        match self.is_exiting() && self.core().is_closed() {
            true => self.finish(Some(body), Reason::SHUTDOWN),
            false => self.enqueue_with(body),
        }
    }

    #[inline]
    pub(super) fn enqueue_with(self: &Arc<Self>, body: Body) {
        Runnable::new(self, body).into_iter().for_each(|it| self.core().schedulers.enqueue(it));
    }
}
