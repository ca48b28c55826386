//! Starting, separating and crashing a test's nodes.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep};
use trapline_behaviours::entity::{self, EntitySettings};
use trapline_dist::address_in;
use trapline_dist::admin::Discovery;
use trapline_runtime::internal::trapline::{self as internal, Settings};

use trapline_store::{Memory, Store};

use super::link::{Condition, Link};
use super::machine::Machine;
use super::network::Network;
use super::store::{Distant, STORE};
use super::wire::ForcedWire;
use crate::seeds::{self, Seed};
use crate::{Cookie, Node, NodeBuilder, NodeName, StartError, cookie};

/// Nodes that run on the test's own tokio runtime, and reach each other in memory.
///
/// Wherever a method takes a node's name, a short one such as `"a"` stands for `a@a.test`. A mistake
/// in the test, such as a malformed name, is a panic.
///
/// Dropping the cluster [crashes](Self::crash) its nodes, so keep it in a variable.
#[must_use = "dropping a cluster ends its nodes"]
pub struct TestCluster {
    tokio: Handle,
    network: Arc<Network>,
    force_wire: bool,
    store: Mutex<Arc<dyn Store>>,
    /// The last lease's id.
    leases: Arc<AtomicI64>,
    made: Instant,
    machines: Mutex<BTreeMap<NodeName, Arc<Machine>>>,
    /// Every node that has been started and how, oldest first.
    started: Mutex<Vec<(Node, NodeBuilder)>>,
}

impl TestCluster {
    /// A cluster without nodes.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    #[track_caller]
    #[expect(clippy::new_without_default, reason = "it needs a runtime, as a default should not")]
    pub fn new() -> Self {
        Self {
            tokio: Handle::current(),
            network: Arc::default(),
            force_wire: false,
            store: Mutex::new(Arc::new(Memory::default())),
            leases: Arc::default(),
            made: Instant::now(),
            machines: Mutex::default(),
            started: Mutex::default(),
        }
    }

    /// Has the nodes that start from now on encode and decode each message between their own
    /// processes too, as if it went to another node.
    ///
    /// So a test on one node finds a type that doesn't survive the trip, or a message that is too
    /// large for it. A type without serde is still moved.
    pub fn force_wire(mut self) -> Self {
        self.force_wire = true;
        self
    }

    /// The full name for a short one, whether or not such a node has been started.
    #[track_caller]
    pub fn name(&self, node: impl AsRef<str>) -> NodeName {
        let parsed = match node.as_ref() {
            full if full.contains('@') => full.parse(),
            short => format!("{short}@{short}.test").parse(),
        };
        match parsed {
            Ok(name) => name,
            Err(error) => panic!("{error}"),
        }
    }

    /// Starts a node with one scheduler, and otherwise the default settings.
    ///
    /// # Panics
    ///
    /// If a running node has the name, or its host and port.
    #[track_caller]
    pub fn start(&self, node: impl AsRef<str>) -> Node {
        self.start_with(node, NodeBuilder::new())
    }

    /// Starts a node with these settings, and one scheduler unless they say otherwise.
    ///
    /// Those that concern the real machine have no effect: `name`, `listen`, `address`, `metrics`,
    /// `cookie_file`, `store`, `runtime`, `busy_wait`, `hog_warning` and `max_atoms`. Nor have those for
    /// bytecode and for Erlang's protocol, since a test node has neither. So a production config can
    /// be used as it is, though its TLS files are read. [Seeds](NodeBuilder::seeds) are looked for in
    /// this cluster, and may have short names.
    ///
    /// # Panics
    ///
    /// As [`start`](Self::start) does, or if a setting has a value that can't work.
    #[track_caller]
    pub fn start_with(&self, node: impl AsRef<str>, settings: NodeBuilder) -> Node {
        let name = self.name(node);
        match self.try_start(name, settings) {
            Ok(node) => node,
            Err(error) => panic!("cannot start {name}: {error}"),
        }
    }

    fn try_start(&self, name: NodeName, mut builder: NodeBuilder) -> Result<Node, StartError> {
        // The usual default depends on the machine, and the order of events depends on that.
        builder.schedulers.get_or_insert(1);
        let interposer = self.force_wire.then_some(&ForcedWire as _);
        let settings = Settings { interposer, ..builder.checked_settings()? };
        let mut config = builder.network_config(match &builder.cookie {
            cookie::Source::Given(cookie) => cookie.clone(),
            _ => Cookie::new("test"),
        })?;
        config.addresses.clear();
        let seeds = builder.seeds.iter().map(|seed| match Seed::is_dns(seed) {
            true => seed.parse(),
            false => Ok(Seed::Node(self.name(seed))),
        });
        let seeds = seeds.collect::<Result<_, _>>()?;
        let address = address_in(name);
        let joined = self.network.join(&address);
        let (listener, dialler) = joined.map_err(|cause| StartError::Listen { address, cause })?;

        let mut started = self.started.lock();
        let creation = NonZeroU32::MIN.saturating_add(started.len() as u32);
        let (machine, tokio) = (self.machine(name), self.tokio.clone());
        machine.set_paused(false);
        let node = internal::start_simulated(name, creation, settings, tokio, &|task| {
            Arc::clone(&machine).run(task)
        });
        entity::configure(&node, self.entity_settings(name, &builder));
        trapline_builtins::functions::start(&node);
        builder.describe(&node);
        let endpoint = trapline_dist::start_with(&node, listener, dialler, config);
        seeds::join(&node, seeds, Discovery::new(endpoint));
        started.push((node.clone(), builder));
        Ok(node)
    }

    /// Has the [seed](NodeBuilder::seeds) `dns:host` give the addresses of these nodes from now on,
    /// whether or not they run. With none, as at first, looking it up fails.
    #[track_caller]
    pub fn set_dns(&self, host: &str, nodes: impl IntoIterator<Item: AsRef<str>>) {
        self.network.set_dns(host, self.addresses(nodes));
    }

    fn entity_settings(&self, name: NodeName, builder: &NodeBuilder) -> EntitySettings {
        let (machine, made, leases) = (self.machine(name), self.made, Arc::clone(&self.leases));
        let (there, back) = (
            self.network.link(&address_in(name), STORE),
            self.network.link(STORE, &address_in(name)),
        );
        EntitySettings {
            store: Ok(Arc::new(Distant { store: self.store.lock().clone(), there, back })),
            lease: builder.entities.lease(),
            draw: Arc::new(move || leases.fetch_add(1, Relaxed) + 1),
            clock: Arc::new(move || machine.now(made)),
        }
    }

    #[track_caller]
    fn machine(&self, node: impl AsRef<str>) -> Arc<Machine> {
        let name = self.name(node);
        Arc::clone(self.machines.lock().entry(name).or_default())
    }

    /// Ends a node as `kill -9` would. Its processes get no signal and never run again, though their
    /// state is dropped. What it had not sent is lost, and its peers see its connections close.
    ///
    /// For a machine that loses power, [partition it silently](Self::partition_silently) first.
    ///
    /// # Panics
    ///
    /// If no node with the name has been started.
    #[track_caller]
    pub fn crash(&self, node: impl AsRef<str>) {
        internal::core(&self.latest(node).0).halt();
    }

    /// Starts a node again with the same name and settings, after [crashing](Self::crash) it if it
    /// is still running. The old one's handles stay stopped, and its pids reach nobody.
    ///
    /// # Panics
    ///
    /// If no node with the name has been started.
    #[track_caller]
    pub fn restart(&self, node: impl AsRef<str>) -> Node {
        let (old, settings) = self.latest(node);
        internal::core(&old).halt();
        self.start_with(old.name(), settings)
    }

    #[track_caller]
    fn latest(&self, node: impl AsRef<str>) -> (Node, NodeBuilder) {
        let name = self.name(node);
        match self.started.lock().iter().rfind(|(node, _)| node.name() == name) {
            Some(found) => found.clone(),
            None => panic!("this cluster has never had a node called {name}"),
        }
    }

    /// Separates each node on one side from each on the other, until [`heal`](Self::heal). Their
    /// connections are reset, and attempts to connect fail at once.
    ///
    /// A partition holds for names, so also for nodes that are started or restarted later. A
    /// direction has one fault at a time, so another partition or a refusal takes its place.
    #[track_caller]
    pub fn partition(
        &self,
        one_side: impl IntoIterator<Item: AsRef<str>>,
        other_side: impl IntoIterator<Item: AsRef<str>>,
    ) {
        self.separate(&self.addresses(one_side), &self.addresses(other_side), Condition::Cut);
    }

    /// Like [`partition`](Self::partition), but as if a cable were pulled: nothing passes, and
    /// nobody is told. Connections end after `silence_timeout`, and attempts after
    /// `connect_timeout`. If it heals before that, they go on and nothing is lost.
    #[track_caller]
    pub fn partition_silently(
        &self,
        one_side: impl IntoIterator<Item: AsRef<str>>,
        other_side: impl IntoIterator<Item: AsRef<str>>,
    ) {
        self.separate(&self.addresses(one_side), &self.addresses(other_side), Condition::Silent);
    }

    /// Like [`partition_silently`](Self::partition_silently), but only for what goes from the first
    /// nodes to the second. So one side goes on hearing the other, and is the last to find out.
    #[track_caller]
    pub fn partition_one_way(
        &self,
        from: impl IntoIterator<Item: AsRef<str>>,
        to: impl IntoIterator<Item: AsRef<str>>,
    ) {
        let links = self.links(&self.addresses(from), &self.addresses(to));
        links.iter().for_each(|link| link.set(Condition::Silent));
    }

    /// Refuses the first nodes' attempts to connect to the second until [`heal`](Self::heal), as a
    /// firewall would. Open connections go on, and so do attempts in the other direction.
    #[track_caller]
    pub fn refuse_dials(
        &self,
        from: impl IntoIterator<Item: AsRef<str>>,
        to: impl IntoIterator<Item: AsRef<str>>,
    ) {
        let links = self.links(&self.addresses(from), &self.addresses(to));
        links.iter().for_each(|link| link.set(Condition::NoDials));
    }

    /// Has what the first nodes send to the second take this long, from now on. By default it takes
    /// no time.
    ///
    /// Most packets take little more than the range's start, and a few nearly its end. A connection
    /// keeps its order, and the times are the same in every run.
    #[track_caller]
    pub fn delay(
        &self,
        from: impl IntoIterator<Item: AsRef<str>>,
        to: impl IntoIterator<Item: AsRef<str>>,
        latency: RangeInclusive<Duration>,
    ) {
        let links = self.links(&self.addresses(from), &self.addresses(to));
        links.iter().for_each(|link| link.set_latency(latency.clone()));
    }

    /// Cuts these nodes off from the cluster's store until [`heal`](Self::heal). Their requests fail.
    #[track_caller]
    pub fn cut_store(&self, nodes: impl IntoIterator<Item: AsRef<str>>) {
        self.separate(&self.addresses(nodes), &[STORE.into()], Condition::Cut);
    }

    /// Like [`cut_store`](Self::cut_store), but their requests wait, and are carried out when it heals.
    #[track_caller]
    pub fn cut_store_silently(&self, nodes: impl IntoIterator<Item: AsRef<str>>) {
        self.separate(&self.addresses(nodes), &[STORE.into()], Condition::Silent);
    }

    /// Like [`cut_store`](Self::cut_store), but each request is carried out before it fails.
    #[track_caller]
    pub fn lose_store_answers(&self, nodes: impl IntoIterator<Item: AsRef<str>>) {
        let links = self.links(&[STORE.into()], &self.addresses(nodes));
        links.iter().for_each(|link| link.set(Condition::Cut));
    }

    /// Has these nodes' requests to the store take this long each way, as [`delay`](Self::delay) does.
    #[track_caller]
    pub fn delay_store(
        &self,
        nodes: impl IntoIterator<Item: AsRef<str>>,
        latency: RangeInclusive<Duration>,
    ) {
        let (nodes, store) = (self.addresses(nodes), [STORE.into()]);
        let links = [self.links(&nodes, &store), self.links(&store, &nodes)];
        links.iter().flatten().for_each(|link| link.set_latency(latency.clone()));
    }

    /// Gives the nodes that start from now on another store.
    #[doc(hidden)]
    pub fn use_store(&self, store: impl Store) {
        *self.store.lock() = Arc::new(store);
    }

    /// Has a node's processes and timers stand still until [`resume`](Self::resume) or a restart. Its
    /// connections go on, so for `SIGSTOP` [partition it silently](Self::partition_silently) too.
    #[track_caller]
    pub fn pause(&self, node: impl AsRef<str>) {
        self.machine(node).set_paused(true);
    }

    /// Undoes [`pause`](Self::pause).
    #[track_caller]
    pub fn resume(&self, node: impl AsRef<str>) {
        self.machine(node).set_paused(false);
    }

    /// Steps the time of day on a node, by which its reminders are due, forward or back.
    #[track_caller]
    pub fn step_clock(&self, node: impl AsRef<str>, milliseconds: i64) {
        self.machine(node).step_clock(milliseconds);
    }

    #[track_caller]
    fn addresses(&self, nodes: impl IntoIterator<Item: AsRef<str>>) -> Vec<String> {
        let mut addresses = Vec::new();
        // A closure would hide the caller's line from a panic.
        for node in nodes {
            addresses.push(address_in(self.name(node)));
        }
        addresses
    }

    fn links(&self, from: &[String], to: &[String]) -> Vec<Arc<Link>> {
        from.iter().flat_map(|from| to.iter().map(|to| self.network.link(from, to))).collect()
    }

    fn separate(&self, one_side: &[String], other_side: &[String], condition: Condition) {
        let links = [self.links(one_side, other_side), self.links(other_side, one_side)];
        links.iter().flatten().for_each(|link| link.set(condition));
    }

    /// Ends every partition and cut, but no [delay](Self::delay). Nodes connect again as they usually do,
    /// when they next need to.
    pub fn heal(&self) {
        self.network.heal();
    }

    /// Waits until all that is under way has gone as far as it can without time passing: every
    /// process and task waits, and every signal that can arrive has.
    ///
    /// That takes one millisecond on the paused clock, which moves only when nothing can run. So
    /// this never returns while a process spins.
    ///
    /// # Panics
    ///
    /// If the clock is not paused.
    pub async fn idle(&self) {
        assert!(is_paused(), "idle needs a paused clock: use #[tokio::test(start_paused = true)]");
        sleep(Duration::from_millis(1)).await;
    }
}

/// Whether tokio's clock stands still while the real one moves. tokio has no way to ask.
fn is_paused() -> bool {
    let (before, real) = (Instant::now(), std::time::Instant::now());
    while real.elapsed().is_zero() {}
    Instant::now() == before
}

impl fmt::Debug for TestCluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TestCluster").field(&self.machines.lock().keys()).finish()
    }
}

impl Drop for TestCluster {
    fn drop(&mut self) {
        self.started.get_mut().iter().for_each(|(node, _)| internal::core(node).halt());
    }
}
