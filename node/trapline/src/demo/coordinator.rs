//! Assigning chunks to workers, and adding up the counts.
//!
//! A chunk is always in exactly one place: unread, with a worker, or waiting to be retried. It
//! leaves a worker either with that worker's counts or with its monitor's `Down`, whichever comes
//! first. So every word is counted once, whoever dies.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use trapline::{Addr, Binary, Dest, Down, Mailbox, Node};

use super::Result;
use super::daemon::Daemon;
use super::text::Text;
use super::worker::{Counts, Job, worker};

#[derive(Serialize, Deserialize)]
pub(super) enum Event {
    Counted(Addr<Job>, Counts),
    Down(Down),
}

pub(super) struct Coordinator {
    /// With a mailbox, a plain tokio task can spawn, monitor and receive as a process does.
    mailbox: Mailbox<Event>,
    idle: VecDeque<Worker>,
    busy: Vec<(Worker, Chunk)>,
    /// Chunks whose workers have died.
    retries: Vec<Chunk>,
    chunks_read: u64,
    has_killed: bool,
    total: Counts,
}

struct Worker {
    addr: Addr<Job>,
    daemon: Daemon,
    chunks_done: u64,
}

struct Chunk {
    number: u64,
    bytes: Binary,
}

impl Coordinator {
    pub(super) fn new(node: &Node) -> Self {
        Self {
            mailbox: node.mailbox(),
            idle: VecDeque::new(),
            busy: Vec::new(),
            retries: Vec::new(),
            chunks_read: 0,
            has_killed: false,
            total: Counts::new(),
        }
    }

    /// Spawns a worker on the daemon. Its end, or its node's, will arrive as [`Event::Down`].
    pub(super) async fn spawn_worker(&mut self, daemon: Daemon) -> Result<Addr<Job>> {
        let spawner = self.mailbox.spawner();
        let (addr, _) = spawner.spawn_monitor_on(daemon.name, worker(), Event::Down).await?;
        self.idle.push_back(Worker { addr: addr.clone(), daemon, chunks_done: 0 });
        Ok(addr)
    }

    pub(super) async fn count(mut self, mut text: Text) -> Result<Counts> {
        self.assign(&mut text).await?;
        while !self.busy.is_empty() {
            match self.mailbox.receive().await? {
                Event::Counted(worker, counts) => self.add(worker.dest(), counts),
                Event::Down(down) => self.handle_down(&down)?,
            }
            self.assign(&mut text).await?;
        }
        for Worker { daemon, chunks_done, .. } in self.idle {
            say!("  {} handed in {chunks_done} of {} chunks.", daemon.name, self.chunks_read);
            daemon.stop().await;
        }
        Ok(self.total)
    }

    /// Gives each idle worker a chunk, as long as there are any.
    async fn assign(&mut self, text: &mut Text) -> Result<()> {
        while let Some(mut worker) = self.idle.pop_front() {
            let Some(chunk) = self.next_chunk(text, &worker).await? else {
                self.idle.push_front(worker);
                break;
            };
            worker.addr.send(Job::Count(chunk.bytes.clone())).await;
            if text.is_half_read() && !self.has_killed {
                self.has_killed = true;
                worker.kill_while_holding(&chunk).await?;
            }
            // The rest of the code is not told of the kill. It finds out through the monitor.
            worker.addr.send(Job::HandIn(self.mailbox.addr())).await;
            self.busy.push((worker, chunk));
        }
        Ok(())
    }

    async fn next_chunk(&mut self, text: &mut Text, worker: &Worker) -> Result<Option<Chunk>> {
        if let Some(chunk) = self.retries.pop() {
            say!("  Chunk {} goes to {} instead.", chunk.number, worker.daemon.name);
            return Ok(Some(chunk));
        }
        Ok(text.next_chunk().await?.map(|bytes| {
            self.chunks_read += 1;
            Chunk { number: self.chunks_read, bytes: bytes.into() }
        }))
    }

    fn add(&mut self, from: Dest, counts: Counts) {
        let Some((mut worker, _)) = self.take_busy(from) else { return };
        for (word, count) in counts {
            *self.total.entry(word).or_default() += count;
        }
        worker.chunks_done += 1;
        self.idle.push_back(worker);
    }

    fn handle_down(&mut self, down: &Down) -> Result<()> {
        say!("  The monitor on {} fired: {}.", down.source, down.reason);
        self.idle.retain(|worker| down.source != worker.addr);
        if let Some((Worker { daemon, chunks_done, .. }, chunk)) = self.take_busy(down.source) {
            say!("  What {} had handed in stands: {chunks_done} of the chunks.", daemon.name);
            self.retries.push(chunk);
        }
        if self.idle.is_empty() && self.busy.is_empty() {
            return Err("all three workers have died".into());
        }
        Ok(())
    }

    /// Takes a worker off its chunk.
    fn take_busy(&mut self, worker: Dest) -> Option<(Worker, Chunk)> {
        let index = self.busy.iter().position(|(busy, _)| worker == busy.addr)?;
        Some(self.busy.swap_remove(index))
    }
}

impl Worker {
    /// Kills the daemon at the worst moment: it has done the work, and not yet handed it in.
    async fn kill_while_holding(&mut self, chunk: &Chunk) -> Result<()> {
        if let Ok(words) = self.addr.call(Job::Holding).await {
            let (name, number) = (self.daemon.name, chunk.number);
            say!("  {name} holds chunk {number}, with {words} words. Killing it with SIGKILL.");
        }
        Ok(self.daemon.kill()?)
    }
}
