//! One run: a cluster at work under faults, then healed, and then taken apart.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use fastrand::Rng;
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep, timeout};
use trapline::testing::TestCluster;
use trapline::{Dest, Node, NodeBuilder, NodeName, Status};
use trapline_runtime::internal::trapline::{Core, Piece, core};

use crate::actor::{Actor, CHUNK, SendMode};
use crate::client::{self, Brief};
use crate::faults::Fault;
use crate::history::{self, Entry, Event, Receiver, record};
use crate::random::{SECOND, duration, pick};
use crate::server::{self, NAMES};

/// How long faults go on.
const STORM: Duration = Duration::from_secs(6);
/// How long the work that the faults held up may then take. It is many times what any seed needs.
const RECOVERY: Duration = Duration::from_secs(600);
/// Longer than any timeout and any delay.
const CALM: Duration = Duration::from_secs(20);

struct World {
    cluster: TestCluster,
    rng: Rng,
    names: Vec<NodeName>,
    /// The latest run of each node.
    nodes: BTreeMap<NodeName, Node>,
    /// The nodes that are down or stopping, and when they are to start again.
    absent: BTreeMap<NodeName, Instant>,
    storm_ends: Instant,
    /// The least size of a large message.
    large: usize,
    /// One for every start of every node, to find those that leak.
    cores: Vec<Weak<Core>>,
}

/// Runs one seed, and returns all that happened.
#[tokio::main(flavor = "current_thread", start_paused = true)]
pub(crate) async fn run(seed: u64) -> Vec<Entry> {
    let start = Instant::now();
    let mut world = World::new(seed);
    let idle_tasks = tasks();
    world.storm().await;
    world.heal().await;
    let outcome = async {
        world.finishes_its_work().await?;
        world.connects_every_pair().await?;
        world.keeps_nothing(idle_tasks).await?;
        world.vanishes().await
    };
    if let Err(what) = outcome.await {
        record(None, Event::Wrong(what));
    }
    history::take(start)
}

impl World {
    fn new(seed: u64) -> Self {
        let (cluster, mut rng) = (TestCluster::new(), Rng::with_seed(seed));
        let count = pick(&mut rng, &[2, 2, 2, 3, 3, 4]);
        let names: Vec<_> = ["a", "b", "c", "d"].map(|name| cluster.name(name))[..count].into();
        let least = duration(&mut rng, SECOND / 20);
        cluster.delay(&names, &names, least..=least + duration(&mut rng, SECOND));
        let (nodes, absent, cores) = Default::default();
        let storm_ends = Instant::now() + STORM;
        // Huge messages have rules of their own, but take too long to be in every run.
        let large = if rng.u8(..50) == 0 { Piece::HUGE } else { CHUNK };
        let mut world = Self { cluster, rng, names, nodes, absent, storm_ends, large, cores };
        for name in world.names.clone() {
            let settings = world.any_settings();
            let node = world.cluster.start_with(name, settings);
            world.populate(node);
        }
        world
    }

    fn any_settings(&mut self) -> NodeBuilder {
        let rng = &mut self.rng;
        NodeBuilder::new()
            .schedulers(rng.usize(1..=2))
            .reductions(pick(rng, &[10, 200, 2000]))
            .outbound_buffer(pick(rng, &[1024, CHUNK, 1 << 20]))
            .max_message_size(self.large + 6 * CHUNK)
            .connect_trap(pick(rng, &[SECOND / 1000, SECOND / 10]))
            .connect_timeout(pick(rng, &[SECOND, 3 * SECOND]))
            .silence_timeout(pick(rng, &[3 * SECOND, 15 * SECOND]))
    }

    fn populate(&mut self, node: Node) {
        NAMES.into_iter().for_each(|name| server::start(&node, name, self.rng.u64(..)));
        for _ in 0..self.rng.u8(1..=2) {
            let (nodes, seed) = (self.others(node.name()), self.rng.u64(..));
            let brief = Brief { nodes, large: self.large, end: self.storm_ends, seed };
            node.spawn(move |p| client::run(p, brief));
        }
        self.cores.push(Arc::downgrade(core(&node)));
        self.nodes.insert(node.name(), node);
    }

    fn others(&self, name: NodeName) -> Vec<NodeName> {
        self.names.iter().copied().filter(|other| *other != name).collect()
    }

    async fn storm(&mut self) {
        // Each seed has only some kinds of fault, or the drastic ones would drown out the rest.
        let mut kinds: Vec<_> = (0..Fault::KINDS).filter(|_| self.rng.u8(..3) == 0).collect();
        kinds.push(Fault::KINDS - 1);
        while Instant::now() < self.storm_ends {
            let fault = Fault::of_kind(pick(&mut self.rng, &kinds), &self.names, &mut self.rng);
            record(None, Event::Fault(fault));
            self.inflict(fault).await;
            sleep(duration(&mut self.rng, 5 * SECOND)).await;
            self.revive(Instant::now());
        }
    }

    async fn inflict(&mut self, fault: Fault) {
        let cluster = &self.cluster;
        match fault {
            Fault::Delay(from, to, most) => cluster.delay([from], [to], Duration::ZERO..=most),
            Fault::Cut(one, other) => cluster.partition([one], [other]),
            Fault::Silence(one, other) => cluster.partition_silently([one], [other]),
            Fault::SilenceOneWay(from, to) => cluster.partition_one_way([from], [to]),
            Fault::RefuseDials(from, to) => cluster.refuse_dials([from], [to]),
            Fault::Disconnect(from, to) => _ = self.nodes[&from].disconnect(to),
            Fault::Forget(from, to) => {
                cluster.partition_one_way([from], [to]);
                self.flap(from, to, 1);
                cluster.idle().await;
                cluster.heal();
            }
            Fault::DialBoth(one, other) => {
                self.flap(one, other, 1);
                self.flap(other, one, 1);
            }
            Fault::Flap(from, to, times) => self.flap(from, to, times),
            Fault::Crash(name, pause) => {
                cluster.crash(name);
                self.absent.insert(name, Instant::now() + pause);
            }
            Fault::Stop(name, pause) => {
                let node = self.nodes[&name].clone();
                tokio::spawn(async move { node.stop().await });
                self.absent.insert(name, Instant::now() + pause);
            }
            Fault::LosePower(name) => {
                cluster.partition_silently([name], self.others(name));
                cluster.crash(name);
                cluster.idle().await;
                cluster.heal();
                self.absent.insert(name, Instant::now());
            }
            Fault::KillServer(_, name) if self.absent.contains_key(&name) => {}
            Fault::KillServer(server, name) => {
                self.nodes[&name].kill(Dest::name(server).unwrap()).await;
                cluster.idle().await;
                // What reaches the name until now is lost too.
                record(None, Event::Fault(fault));
                server::start(&self.nodes[&name], server, self.rng.u64(..));
            }
            Fault::KillWorker(name) => {
                let workers =
                    self.nodes[&name].processes().into_iter().filter(|p| p.name.is_none());
                if let Some(worker) = self.rng.choice(workers.collect::<Vec<_>>()) {
                    self.nodes[&name].kill(worker.pid).await;
                }
            }
            Fault::Heal => cluster.heal(),
        }
    }

    fn flap(&self, from: NodeName, to: NodeName, times: u8) {
        let node = self.nodes[&from].clone();
        tokio::spawn(async move {
            for _ in 0..times {
                node.disconnect(to);
                let _ = node.connect(to).await;
            }
        });
    }

    /// Restarts the nodes that are due by `now`, even if they are in the middle of a stop.
    fn revive(&mut self, now: Instant) {
        let due: Vec<_> = self.absent.extract_if(.., |_, due| *due <= now).collect();
        due.into_iter().for_each(|(name, _)| self.populate(self.cluster.restart(name)));
    }

    async fn heal(&mut self) {
        record(None, Event::Fault(Fault::Heal));
        self.cluster.heal();
        self.cluster.delay(&self.names, &self.names, Duration::ZERO..=SECOND / 50);
        self.revive(Instant::now() + RECOVERY);
        sleep(CALM).await;
    }

    /// No client or child is left waiting for what will never come.
    async fn finishes_its_work(&self) -> Result<(), String> {
        let unfinished = || {
            let processes = self.nodes.values().flat_map(Node::processes);
            processes.filter(|p| p.name.is_none() || p.queue_len > 0).collect::<Vec<_>>()
        };
        let finished = timeout(RECOVERY, async {
            while !unfinished().is_empty() {
                sleep(SECOND).await;
            }
        });
        finished.await.map_err(|_| format!("stuck after healing: {:#?}", unfinished()))
    }

    /// Every server answers every other node at the first try.
    async fn connects_every_pair(&self) -> Result<(), String> {
        for node in self.nodes.values() {
            let others = self.others(node.name());
            node.spawn(move |p| async move {
                let mut actor = Actor::new(p);
                for (name, other) in others.iter().flat_map(|other| NAMES.map(|n| (n, *other))) {
                    if actor.call(Receiver::Name(name, other), 0, SendMode::Wait).await.is_none() {
                        actor.record(Event::Wrong("that call failed after healing".to_owned()));
                    }
                }
            });
        }
        self.finishes_its_work().await
    }

    /// No link or monitor outlives its process, and no task its connection.
    async fn keeps_nothing(&self, idle_tasks: usize) -> Result<(), String> {
        sleep(SECOND).await;
        for node in self.nodes.values() {
            let (status, servers) = (node.status(), node.processes());
            let Status { connect_traps: connect, busy_traps: busy, mailbox_traps: mailbox, .. } =
                status;
            record(None, Event::Trapped { connect, busy, mailbox });
            let is_clean = status.peers == self.others(node.name())
                && (status.timers, status.corrupt_dropped, servers.len()) == (0, 0, NAMES.len())
                && servers.iter().all(|p| p.links.is_empty() && p.monitored_by.is_empty());
            if !is_clean {
                return Err(format!("not as it was at the start: {status:#?} {servers:#?}"));
            }
        }
        for node in self.nodes.values() {
            node.peers().into_iter().for_each(|peer| _ = node.disconnect(peer));
        }
        sleep(CALM).await;
        match tasks() {
            tasks if tasks == idle_tasks => Ok(()),
            tasks => Err(format!("{tasks} tasks without a connection, and {idle_tasks} at first")),
        }
    }

    /// A process or a connection that leaked would keep its node in memory.
    async fn vanishes(self) -> Result<(), String> {
        drop((self.cluster, self.nodes));
        sleep(CALM).await;
        let left: Vec<_> = self.cores.iter().filter_map(Weak::upgrade).collect();
        match (tasks(), &left[..]) {
            (0, []) => Ok(()),
            (tasks, _) => Err(format!("{tasks} tasks and {left:?} have outlived the cluster")),
        }
    }
}

fn tasks() -> usize {
    Handle::current().metrics().num_alive_tasks()
}
