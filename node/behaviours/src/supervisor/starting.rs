//! Starting one child.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use tokio::time::timeout;
use trapline_runtime::internal::panic_reason;
use trapline_runtime::{CallError, Monitor, Process, Reason, SendFailure};
use trapline_term::{Pid, atoms};

use super::child::Spec;
use super::protocol::Event;

impl Spec {
    /// Starts the child, linked to `p`. If that fails, no process of it is left.
    pub(super) async fn start(&self, p: &Process<Event>) -> Result<Pid, Reason> {
        let mut nodes = self.nodes.iter().map(String::as_str);
        let mut started = self.start_on(p, nodes.next()).await;
        while started.is_err()
            && let Some(node) = nodes.next()
        {
            started = self.start_on(p, Some(node)).await;
        }
        started
    }

    async fn start_on(&self, p: &Process<Event>, node: Option<&str>) -> Result<Pid, Reason> {
        let mark = p.mark();
        // The function that makes the child's code is the user's, and its panic is the child's.
        let spawned = AssertUnwindSafe(self.spawn(p, node)).catch_unwind().await;
        let (pid, monitor) = spawned.unwrap_or_else(|panic| Err(panic_reason(&*panic)))?;
        let ready = match self.readiness {
            Some(readiness) => timeout(self.start_timeout, readiness(p.node(), pid)).await,
            None => Ok(Ok(())),
        };
        let verdict = match ready {
            Ok(Ok(())) => {
                p.demonitor(monitor);
                return Ok(pid);
            }
            Ok(Err(CallError::Exited(_) | CallError::NotDelivered(SendFailure::NoProcess))) => None,
            Ok(Err(CallError::ConnectionLost { .. })) => None,
            Ok(Err(error)) => Some(Reason::error(error)),
            Err(_) => Some(atoms::TIMEOUT.into()),
        };
        if verdict.is_some() {
            p.send_exit(pid, Reason::KILL).await;
        }
        let is_its_end = |event: &_| matches!(event, Event::Down(down) if down.monitor == monitor);
        match p.receive_if(is_its_end).since(mark).within_bound().await {
            Event::Down(down) => Err(verdict.unwrap_or(down.reason)),
            _ => unreachable!("the receive takes only a down"),
        }
    }

    async fn spawn(
        &self,
        p: &Process<Event>,
        node: Option<&str>,
    ) -> Result<(Pid, Monitor), Reason> {
        let mut spawner = p.spawner().link().priority(self.priority);
        if let Some(name) = &self.register {
            spawner = spawner.register(name);
        }
        if let Some(bytes) = self.memory_limit {
            spawner = spawner.memory_limit(bytes);
        }
        if let Some(bound) = self.bound {
            spawner = spawner.bound(bound);
        }
        (self.launcher)(spawner, node).await.map_err(Reason::error)
    }
}
