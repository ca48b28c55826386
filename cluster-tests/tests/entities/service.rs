//! Three daemons that host and one that only routes, all under load, with a proxy on every path.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::net::SocketAddr;
use std::{fs, thread};

use rustix::process::Signal;
use tokio::net::TcpSocket;
use tokio::runtime::{self, Runtime};
use trapline_store::testing::PostgresServer;

use crate::LEDGER;
use crate::events::{BILLING, DUMP, Dump, HISTORY, KEYS, Kind, TICKER};
use crate::harness::{Cluster, Running, eventually};
use crate::history::History;
use crate::proxy::{Cut, Proxy};

/// Each node is known by a letter.
pub(crate) const HOSTS: &str = "abc";
pub(crate) const NODES: &str = "abcr";
const ROUTER: char = 'r';

pub(crate) fn without(nodes: &str, node: char) -> String {
    nodes.replace(node, "")
}

/// A port that a daemon can listen on, and that nobody else is given while the daemon is down.
fn reserve_port() -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    socket
}

pub(crate) struct Service {
    running: BTreeMap<char, Running>,
    pub(crate) history: History,
    /// The end of each node's config, which has its `[ledger]` table.
    pub(crate) config: String,
    ports: BTreeMap<char, TcpSocket>,
    /// By who dials, and whom.
    paths: BTreeMap<(char, char), Proxy>,
    /// Each node's URL for PostgreSQL, and the proxy that it names.
    postgres: BTreeMap<char, (String, Proxy)>,
    /// Each run of a daemon that has ended, with its log.
    ended: Vec<(char, String)>,
    cluster: Cluster,
    _proxies: Runtime,
}

impl Service {
    /// Starts it on `postgres`, or else on an SQLite file, and waits until it serves.
    pub(crate) fn start(postgres: Option<&PostgresServer>, config: &str) -> Self {
        let runtime = runtime::Builder::new_multi_thread().worker_threads(1).enable_io().build();
        let (runtime, cluster) = (runtime.unwrap(), Cluster::of(LEDGER));
        let ports: BTreeMap<_, _> = NODES.chars().map(|node| (node, reserve_port())).collect();
        let pairs = NODES.chars().flat_map(|from| NODES.chars().map(move |to| (from, to)));
        let proxy_to = |node| Proxy::new(&runtime, ports[&node].local_addr().unwrap());
        let paths = pairs.filter(|(from, to)| from != to).map(|pair| (pair, proxy_to(pair.1)));
        let to_postgres = |node| {
            let server = postgres?;
            let address = SocketAddr::from(([127, 0, 0, 1], server.port()));
            let proxy = Proxy::new(&runtime, address);
            let url = server.url().replace(&address.to_string(), &proxy.address.to_string());
            Some((node, (url, proxy)))
        };
        let mut service = Self {
            running: BTreeMap::new(),
            history: History::create(&cluster.home().join(HISTORY)),
            config: config.into(),
            paths: paths.collect(),
            postgres: NODES.chars().filter_map(to_postgres).collect(),
            ports,
            ended: Vec::new(),
            cluster,
            _proxies: runtime,
        };
        NODES.chars().for_each(|node| service.start_node(node));
        service.wait_for_all();
        service
    }

    fn name(&self, node: char) -> String {
        format!("{node}@{}", self.ports[&node].local_addr().unwrap())
    }

    fn store(&self, node: char) -> &str {
        self.postgres.get(&node).map_or("sqlite:store", |(url, _)| url)
    }

    pub(crate) fn start_node(&mut self, node: char) {
        let (name, store) = (self.name(node), self.store(node));
        let seeds: Vec<_> = HOSTS.chars().map(|host| self.name(host)).collect();
        let mut config = format!(
            "seeds = {seeds:?}\nstore = {store:?}\n\
             ledger.load = true\nledger.routes_only = {}\n{}\n[addresses]\n",
            node == ROUTER,
            self.config
        );
        for to in without(NODES, node).chars() {
            writeln!(config, "{:?} = '{}'", self.name(to), self.paths[&(node, to)].address)
                .unwrap();
        }
        self.running.insert(node, self.cluster.start_as(&name, &config).process);
    }

    pub(crate) fn signal(&self, node: char, signal: Signal) {
        self.running[&node].signal(signal);
    }

    pub(crate) fn kill(&mut self, node: char) {
        self.end(node, Signal::KILL);
    }

    #[track_caller]
    pub(crate) fn stop(&mut self, node: char) {
        assert!(self.end(node, Signal::TERM), "{node} did not stop in order");
    }

    fn end(&mut self, node: char, signal: Signal) -> bool {
        self.signal(node, signal);
        let status = self.running.get_mut(&node).unwrap().wait();
        self.ended.push((node, self.running.remove(&node).unwrap().stderr()));
        status.success()
    }

    pub(crate) fn cut_from_peers(&self, node: char, cut: Option<Cut>) {
        let paths = self.paths.iter().filter(|((from, to), _)| *from == node || *to == node);
        paths.for_each(|(_, proxy)| proxy.set(cut));
    }

    pub(crate) fn cut_from_postgres(&self, node: char, cut: Option<Cut>) {
        self.postgres[&node].1.set(cut);
    }

    /// Waits until `look` finds something among the calls that begin from now on, whose start it is given.
    #[track_caller]
    pub(crate) fn wait<T>(&mut self, what: &str, look: impl Fn(&History, usize) -> Option<T>) -> T {
        let start = self.history.catch_up();
        eventually(what, || {
            self.history.catch_up();
            look(&self.history, start)
        })
    }

    #[track_caller]
    pub(crate) fn wait_for_all(&mut self) {
        self.wait("all to serve", |history, start| is_served(history, start, NODES).then_some(()));
    }

    #[track_caller]
    pub(crate) fn wait_for_all_but(&mut self, node: char) {
        let (what, others) = (format!("the others to take over from {node}"), without(NODES, node));
        self.wait(&what, |history, start| is_served(history, start, &others).then_some(()));
    }

    /// Waits until each of `clients` has had an error with this text.
    #[track_caller]
    pub(crate) fn wait_for_errors(&mut self, clients: &str, text: &str) {
        self.wait(&format!("{clients} to fail with {text:?}"), |history, start| {
            let has_failed = |client| {
                history.errors(start).any(|(call, why)| call.client == client && why.contains(text))
            };
            clients.chars().all(has_failed).then_some(())
        });
    }

    /// The node that answers next for `key`.
    #[track_caller]
    pub(crate) fn owner(&mut self, key: usize) -> char {
        self.wait("an owner", |history, start| {
            let mut answers = history.answers(start);
            answers.find(|(call, _)| call.key == key).map(|(_, answer)| answer.owner.node)
        })
    }

    /// Stops every node, has a new one read the store, and checks the history against that.
    pub(crate) fn finish(&mut self) -> Dump {
        NODES.chars().rev().for_each(|node| self.stop(node));
        let config = format!("store = {:?}\nledger.upgraded = true", self.store(ROUTER));
        self.cluster.start("z", &config).run("call", &["ledger:dump"]);
        let dump = fs::read(self.cluster.home().join(DUMP)).unwrap();
        let dump = serde_json::from_slice(&dump).unwrap();
        self.history.catch_up();
        self.history.check(&dump);
        for (node, log) in &self.ended {
            assert!(!log.contains(r#""level":"ERROR""#), "{node} logged an error");
        }
        dump
    }
}

/// Whether each of `nodes` has written to every list and both singletons have acted, with all the hosts
/// among `nodes`, and no others, as the latest owners.
pub(crate) fn is_served(history: &History, start: usize, nodes: &str) -> bool {
    let (mut written, mut owners) = (BTreeSet::new(), BTreeMap::new());
    for (call, answer) in history.answers(start) {
        if nodes.contains(answer.owner.node) {
            owners.insert(call.key, answer.owner.node);
            if call.key < KEYS && call.kind != Kind::Read && nodes.contains(call.client) {
                written.insert((call.client, call.key));
            }
        }
    }
    written.len() == nodes.len() * KEYS
        && [TICKER, BILLING].iter().all(|key| owners.contains_key(key))
        && without(nodes, ROUTER).chars().all(|host| owners.values().any(|&owner| owner == host))
}

impl Drop for Service {
    fn drop(&mut self) {
        self.history.catch_up();
        println!("{}", self.history.summary());
        if thread::panicking() {
            let running = self.running.iter().map(|(node, process)| (*node, process.stderr()));
            for (node, log) in self.ended.drain(..).chain(running) {
                println!("--- {node}\n{log}");
            }
        }
    }
}
