//! Seed nodes: staying connected to them, and to every node that they are connected to.
//!
//! A node asks a seed for its peers over their connection, so it is among those peers by then. Of
//! two nodes that share a seed, the one that asks later therefore hears of the other, and dials it.
//! That makes the mesh full without any gossip. Asking again from time to time serves to forget the
//! nodes that have left. A seed's last answer stands while it is away, so the mesh heals without it.

mod reconnect;

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::error::Error;
use std::future::pending;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;
use trapline_runtime::internal::trapline::core;

use self::reconnect::keep_connected;
use crate::{Mfa, Node, NodeName, Term};

/// How often a connected seed is asked for its peers.
const ASK_EVERY: Duration = Duration::from_secs(30);

/// A seed, and its peers.
type Answer = (NodeName, Vec<NodeName>);

/// Has `node` join its seeds' mesh in the background, and stay in it until it stops.
pub(crate) fn join(node: &Node, mut seeds: BTreeSet<NodeName>) {
    seeds.remove(&node.name());
    if !seeds.is_empty() {
        core(node).tokio.spawn(run(node.clone(), seeds));
    }
}

async fn run(node: Node, seeds: BTreeSet<NodeName>) {
    let (answers_tx, mut answers) = mpsc::channel(seeds.len());
    let mut mesh = Mesh::new(node.clone(), seeds, &answers_tx);
    loop {
        tokio::select! {
            biased;
            () = node.stopped() => return,
            Some(answer) = answers.recv() => mesh.update(answer),
            Some(_) = mesh.tasks.join_next() => {}
        }
    }
}

/// The nodes to stay connected to, each with a task that reconnects to it. Dropping this ends the
/// tasks.
struct Mesh {
    node: Node,
    /// Each seed's latest answer.
    seeds: BTreeMap<NodeName, Vec<NodeName>>,
    learnt: BTreeMap<NodeName, AbortHandle>,
    tasks: JoinSet<()>,
}

impl Mesh {
    fn new(node: Node, seeds: BTreeSet<NodeName>, answers_tx: &mpsc::Sender<Answer>) -> Self {
        let mut tasks = JoinSet::new();
        for &seed in &seeds {
            let (node, answers_tx) = (node.clone(), answers_tx.clone());
            tasks.spawn(async move {
                keep_connected(&node, seed, || poll_peers(&node, seed, &answers_tx)).await;
            });
        }
        let seeds = seeds.into_iter().map(|seed| (seed, Vec::new())).collect();
        Self { node, seeds, learnt: BTreeMap::new(), tasks }
    }

    /// A node that no seed names any more is not dialled again, but a connection to it stays.
    fn update(&mut self, (seed, peers): Answer) {
        self.seeds.insert(seed, peers);
        let mut wanted: BTreeSet<_> = self.seeds.values().flatten().copied().collect();
        wanted.retain(|other| *other != self.node.name() && !self.seeds.contains_key(other));

        let gone = self.learnt.extract_if(.., |other, _| !wanted.contains(other));
        gone.for_each(|(_, task)| task.abort());
        for other in wanted {
            self.learnt.entry(other).or_insert_with(|| {
                let node = self.node.clone();
                self.tasks.spawn(async move { keep_connected(&node, other, pending).await })
            });
        }
    }
}

async fn poll_peers(node: &Node, seed: NodeName, answers_tx: &mpsc::Sender<Answer>) -> Infallible {
    loop {
        match peers_of(node, seed).await {
            Ok(peers) => drop(answers_tx.send((seed, peers)).await),
            Err(error) => tracing::warn!(%seed, %error, "cannot learn a seed's peers"),
        }
        sleep(ASK_EVERY).await;
    }
}

async fn peers_of(
    node: &Node,
    seed: NodeName,
) -> Result<Vec<NodeName>, Box<dyn Error + Send + Sync>> {
    let ask = node.apply(seed, Mfa::new("erlang", "nodes", Vec::<Term>::new()));
    Ok(node.decode(&ask.timeout(ASK_EVERY).await?)?)
}
