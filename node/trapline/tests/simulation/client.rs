//! The processes that send commands. Each works in rounds, with one server on another node at a time.

use std::time::Duration;

use fastrand::Rng;
use tokio::time::{Instant, sleep};
use trapline::{Down, NodeName, Pid, Process};

use crate::actor::{Actor, CHUNK, Command, Message, SendMode};
use crate::history::{LinkOrMonitor, Receiver};
use crate::random::{SECOND, duration, pick};
use crate::server::{NAMES, any_bound, child};

struct Client {
    actor: Actor,
    rng: Rng,
    large: usize,
}

/// What a client is to do.
pub(crate) struct Brief {
    /// The nodes that the client finds servers on.
    pub(crate) nodes: Vec<NodeName>,
    /// The least size of a large message.
    pub(crate) large: usize,
    /// The time after which the client begins no round.
    pub(crate) end: Instant,
    pub(crate) seed: u64,
}

pub(crate) async fn run(p: Process<Message>, Brief { nodes, large, end, seed }: Brief) {
    let mut client = Client { actor: Actor::new(p), rng: Rng::with_seed(seed), large };
    while Instant::now() < end && !client.actor.p.node().is_stopping() {
        let node = pick(&mut client.rng, &nodes);
        if client.rng.bool() {
            client.use_resident(node).await;
        } else {
            client.use_child(node).await;
        }
        client.actor.backlog.clear();
        client.pause(8 * SECOND).await;
    }
}

impl Client {
    async fn use_resident(&mut self, node: NodeName) {
        let mut server = Receiver::Name(pick(&mut self.rng, &NAMES), node);
        let (mut monitors, mut link) = (Vec::new(), None);
        if self.rng.bool()
            && let Some(pid) = self.actor.call(server, 0, SendMode::Wait).await
        {
            server = Receiver::Pid(pid);
            // By now the connection may be gone, and even the process.
            self.pause(SECOND).await;
            self.actor.link(pid).await;
            link = Some(pid);
        }
        if self.rng.bool() {
            monitors.push(self.actor.monitor(server).await);
        }
        if self.rng.bool() {
            monitors.push(self.actor.monitor_node(node).await);
        }
        self.talk(server, |_| false).await;
        // The answer to a last call shows that none of the last messages was lost.
        self.actor.call(server, 0, SendMode::Wait).await;
        monitors.into_iter().for_each(|monitor| self.actor.demonitor(monitor, node));
        link.into_iter().for_each(|pid| self.actor.unlink(pid));
    }

    async fn use_child(&mut self, node: NodeName) {
        let Some((child, watch)) = self.spawn(node).await else { return };
        // After a loss, a new connection would not know of the child's bound.
        self.talk(Receiver::Pid(child), |actor| actor.has_fired(watch)).await;
        let last_words = Command::Finish(self.size());
        self.actor.send(Receiver::Pid(child), 0, last_words, SendMode::Wait).await;
        while !self.actor.has_fired(watch) {
            self.actor.receive().await;
        }
    }

    async fn spawn(&mut self, node: NodeName) -> Option<(Pid, LinkOrMonitor)> {
        let (watch, links) = (LinkOrMonitor::Monitor(self.actor.next_number()), self.rng.bool());
        let mut spawner = self.actor.p.spawner();
        if links {
            spawner = spawner.link();
        }
        if self.rng.bool() {
            spawner = spawner.bound(any_bound(&mut self.rng));
        }
        let fired = move |down: Down| Message::Fired(watch, node, down.source.pid(), down.reason);
        let function = child(self.actor.p.pid(), self.rng.u64(..));
        let spawning = spawner.spawn_monitor_on(node, function, fired);
        let spawned = spawning.timeout(duration(&mut self.rng, 60 * SECOND)).await;
        let child = spawned.ok()?.0.pid()?;
        self.actor.record_active(watch, node);
        if links {
            self.actor.record_active(LinkOrMonitor::Link(child), node);
        }
        Some((child, watch))
    }

    async fn talk(&mut self, to: Receiver, is_over: impl Fn(&Actor) -> bool) {
        for _ in 0..self.rng.u8(1..5) {
            let (size, send_mode) = (self.size(), self.send_mode());
            let (count, size) = match self.rng.u8(..8) {
                0 if !is_over(&self.actor) => {
                    self.actor.call(to, size, send_mode).await;
                    continue;
                }
                // Enough to use up a window.
                1 => (self.rng.u8(20..50), 0),
                _ => (1, size),
            };
            for _ in 0..count {
                if is_over(&self.actor) {
                    return;
                }
                let echoes = count == 1 && self.rng.bool();
                let command = if echoes { Command::Echo(self.size()) } else { Command::Nothing };
                self.actor.send(to, size, command, send_mode).await;
            }
            if self.rng.bool() {
                self.pause(2 * SECOND).await;
            }
        }
    }

    fn size(&mut self) -> usize {
        match self.rng.u8(..6) {
            0 => self.large + self.rng.usize(..5 * CHUNK),
            _ => self.rng.usize(..200),
        }
    }

    fn send_mode(&mut self) -> SendMode {
        match self.rng.u8(..6) {
            0 => SendMode::Try,
            1 => SendMode::Timeout(duration(&mut self.rng, SECOND / 2)),
            _ => SendMode::Wait,
        }
    }

    async fn pause(&mut self, longest: Duration) {
        sleep(duration(&mut self.rng, longest)).await;
    }
}
