//! Seed nodes: staying connected to them, and to every node that they are connected to.
//!
//! A node asks a seed for its peers over their connection, so it is among those peers by then. Of
//! two nodes that share a seed, the one that asks later therefore hears of the other, and dials it.
//! That makes the mesh full without any gossip. Asking again from time to time serves to forget the
//! nodes that have left. A seed's last answer stands while it is away, so the mesh heals without it.
//!
//! A seed may also be a DNS name. Each of its addresses is then a seed, for as long as it is listed.

mod dns;
mod own_name;
mod reconnect;

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::error::Error;
use std::future::{pending, ready};
use std::str::FromStr;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;
use trapline_dist::address_in;
use trapline_dist::admin::Discovery;
use trapline_runtime::internal::trapline::core;

#[cfg(feature = "config")]
pub(crate) use self::own_name::check_name;
pub(crate) use self::own_name::{REPLICA_NAME, fill_in_name};
use self::reconnect::keep_connected;
use crate::{Mfa, Node, NodeName, StartError, Term};

/// How often a connected seed is asked for its peers.
const ASK_EVERY: Duration = Duration::from_secs(30);

/// An entry of the setting `seeds`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Seed {
    Node(NodeName),
    /// A `host:port` whose every address has a node.
    Dns(String),
}

impl Seed {
    pub(crate) fn is_dns(text: &str) -> bool {
        text.starts_with("dns:")
    }
}

impl FromStr for Seed {
    type Err = StartError;

    fn from_str(text: &str) -> Result<Self, StartError> {
        let Some(address) = text.strip_prefix("dns:") else { return Ok(Self::Node(text.parse()?)) };
        // What follows is what follows the @ of a name.
        match format!("dns@{address}").parse::<NodeName>() {
            Ok(name) if name.port() != 0 => Ok(Self::Dns(address_in(name))),
            _ => Err(StartError::Setting {
                setting: "seeds",
                expected: "name@host, dns:host or dns:host:port",
            }),
        }
    }
}

/// A node to stay connected to.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Target {
    Seed(NodeName),
    /// Whichever is at an address that a DNS name has given.
    At(String),
    /// A peer of one of those.
    Learnt(NodeName),
}

enum News {
    /// A DNS name, and its addresses.
    Addresses(String, Vec<String>),
    /// Who has answered, under which name, and its peers.
    Peers(Target, NodeName, Vec<NodeName>),
}

/// Has `node` join its seeds' mesh in the background, and stay in it until it stops.
pub(crate) fn join(node: &Node, mut seeds: BTreeSet<Seed>, discovery: Discovery) {
    seeds.remove(&Seed::Node(node.name()));
    if !seeds.is_empty() {
        core(node).tokio.spawn(run(node.clone(), seeds, discovery));
    }
}

async fn run(node: Node, seeds: BTreeSet<Seed>, discovery: Discovery) {
    let (reports, mut news) = mpsc::channel(seeds.len());
    let mut mesh = Mesh::new(Scout { node: node.clone(), discovery, reports }, seeds);
    loop {
        mesh.reconcile();
        tokio::select! {
            biased;
            () = node.stopped() => return,
            Some(news) = news.recv() => match news {
                News::Addresses(name, addresses) => drop(mesh.addresses.insert(name, addresses)),
                News::Peers(target, name, peers) => drop(mesh.answers.insert(target, (name, peers))),
            },
        }
    }
}

/// The nodes to stay connected to, each with a task that reconnects to it. Dropping this ends the
/// tasks.
struct Mesh {
    scout: Scout,
    named: BTreeSet<NodeName>,
    /// The latest addresses of each DNS name.
    addresses: BTreeMap<String, Vec<String>>,
    /// Each seed's name and latest peers.
    answers: BTreeMap<Target, (NodeName, Vec<NodeName>)>,
    kept: BTreeMap<Target, AbortHandle>,
    tasks: JoinSet<()>,
}

impl Mesh {
    fn new(scout: Scout, seeds: BTreeSet<Seed>) -> Self {
        let (mut named, mut tasks) = (BTreeSet::new(), JoinSet::new());
        for seed in seeds {
            match seed {
                Seed::Node(name) => drop(named.insert(name)),
                Seed::Dns(name) => drop(tasks.spawn(dns::watch(scout.clone(), name))),
            }
        }
        let (addresses, answers, kept) = Default::default();
        Self { scout, named, addresses, answers, kept, tasks }
    }

    /// A node that nothing leads to any more is not dialled again, but a connection to it stays.
    fn reconcile(&mut self) {
        let mut wanted: BTreeSet<_> = self.named.iter().copied().map(Target::Seed).collect();
        wanted.extend(self.addresses.values().flatten().cloned().map(Target::At));
        self.answers.retain(|target, _| wanted.contains(target));

        let seeds = self.answers.values().map(|(name, _)| *name).chain(self.named.iter().copied());
        let seeds: BTreeSet<_> = seeds.chain([self.scout.node.name()]).collect();
        let peers = self.answers.values().flat_map(|(_, peers)| peers);
        wanted.extend(peers.filter(|peer| !seeds.contains(peer)).copied().map(Target::Learnt));

        let gone = self.kept.extract_if(.., |target, _| !wanted.contains(target));
        gone.for_each(|(_, task)| task.abort());
        while self.tasks.try_join_next().is_some() {}
        for target in wanted {
            let start = |target: &Target| self.tasks.spawn(self.scout.clone().keep(target.clone()));
            self.kept.entry(target).or_insert_with_key(start);
        }
    }
}

/// What the mesh's tasks work with.
#[derive(Clone)]
struct Scout {
    node: Node,
    discovery: Discovery,
    reports: mpsc::Sender<News>,
}

impl Scout {
    async fn keep(self, target: Target) {
        let (node, ask) = (&self.node, |name| self.poll_peers(&target, name));
        let known = |name| move || ready(Ok(Some(name)));
        match &target {
            Target::Seed(name) => keep_connected(node, name.as_str(), known(*name), ask).await,
            Target::At(address) => {
                keep_connected(node, address, || self.discovery.identify(address), ask).await;
            }
            Target::Learnt(name) => {
                keep_connected(node, name.as_str(), known(*name), |_| pending()).await;
            }
        }
    }

    async fn poll_peers(&self, target: &Target, seed: NodeName) -> Infallible {
        loop {
            match peers_of(&self.node, seed).await {
                Ok(peers) => {
                    drop(self.reports.send(News::Peers(target.clone(), seed, peers)).await);
                }
                Err(error) => tracing::warn!(%seed, %error, "cannot learn a seed's peers"),
            }
            sleep(ASK_EVERY).await;
        }
    }
}

async fn peers_of(
    node: &Node,
    seed: NodeName,
) -> Result<Vec<NodeName>, Box<dyn Error + Send + Sync>> {
    let ask = node.apply(seed, Mfa::new("erlang", "nodes", Vec::<Term>::new()));
    Ok(node.decode(&ask.timeout(ASK_EVERY).await?)?)
}
