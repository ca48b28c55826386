//! Starting one child.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use trapline_runtime::internal::behaviours::{core, panic_reason};
use trapline_runtime::{Monitor, Node, Process, Reason, Timeout};
use trapline_term::{Pid, atoms};

use super::Shutdown;
use super::child::Spec;
use super::protocol::Event;

/// A child that has started.
pub(super) struct Running {
    pub(super) pid: Pid,
    /// What its supervisor is linked to and signals: the child, or else its bridge.
    pub(super) linked: Pid,
}

impl Spec {
    /// Starts the child, linked to `p`. If that fails, no process of it is left. Gives `None` if its
    /// `start_link` function has returned `ignore`.
    pub(super) async fn start(&self, p: &Process<Event>) -> Result<Option<Running>, Reason> {
        let Some((last, preferred)) = self.nodes.split_last() else {
            return self.start_on(p, p.node().name().as_ref()).await;
        };
        for node in preferred {
            match self.start_on(p, node).await {
                Ok(running) => return Ok(running),
                Err(reason) => tracing::warn!(
                    supervisor = %p.pid(), node, reason = %format_args!("{reason:.1000}"),
                    "a child did not start, so the next node is tried"
                ),
            }
        }
        self.start_on(p, last).await
    }

    async fn start_on(&self, p: &Process<Event>, node: &str) -> Result<Option<Running>, Reason> {
        let mark = p.mark();
        // The function that makes the child's code is the user's, and its panic is the child's.
        let spawned = AssertUnwindSafe(self.spawn(p, node)).catch_unwind().await;
        let (pid, monitor) = spawned.unwrap_or_else(|panic| Err(panic_reason(&*panic)))?;
        let mut running = Some(Running { pid, linked: pid });
        if self.announces_start {
            let is_its_end =
                |event: &_| matches!(event, Event::Down(down) if down.monitor == monitor);
            let is_its_start = |event: &Event| match *event {
                Event::Started(who) | Event::Adopted(who, _) | Event::Ignored(who) => who == pid,
                _ => false,
            };
            let outcome = p.receive_if(|event| is_its_start(event) || is_its_end(event));
            let outcome = tokio::select! {
                biased;
                () = self.overstays_a_stop(p.node()) => Err(Timeout),
                outcome = outcome.since(mark).within_bound().timeout(self.start_timeout) => outcome,
            };
            match outcome {
                Ok(Event::Down(down)) => return Err(down.reason),
                Ok(Event::Adopted(_, child)) => running = Some(Running { pid: child, linked: pid }),
                Ok(Event::Ignored(_)) => running = None,
                Ok(_) => {}
                Err(Timeout) => {
                    p.send_exit(pid, Reason::KILL).await;
                    p.receive_if(is_its_end).since(mark).within_bound().await;
                    return Err(atoms::TIMEOUT.into());
                }
            }
        }
        p.demonitor(monitor);
        Ok(running)
    }

    /// A child that is still starting when its node stops has its shutdown time to finish that.
    async fn overstays_a_stop(&self, node: &Node) {
        core(node).stopping().await;
        match self.shutdown {
            Shutdown::Within(time) => tokio::time::sleep(time).await,
            Shutdown::Unhurried => std::future::pending().await,
            Shutdown::Kill => {}
        }
    }

    async fn spawn(&self, p: &Process<Event>, node: &str) -> Result<(Pid, Monitor), Reason> {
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
