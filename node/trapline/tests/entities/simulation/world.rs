//! One run: three hosts and a router, their clients, a singleton, and the faults.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use trapline::testing::TestCluster;
use trapline::{
    CallError, Child, Entities, Entity, Fence, Node, NodeBuilder, Process, Supervisor, local,
};
use trapline_store::Store;

use super::journal::{Digest, Journal, Request};
use crate::support::{MILLI, SECOND};

const NODES: [&str; 4] = ["a", "b", "c", "router"];
const ROUTER: usize = 3;
pub(super) const KEYS: usize = 4;
const LEASE: Duration = SECOND;
const WORK: Duration = Duration::from_secs(5);

/// The first is the only one under which nothing may fail.
pub(super) const FAULTS: [&str; 13] = [
    "orderly stop",
    "crash",
    "loss of power",
    "pause",
    "pause of the processes",
    "partition",
    "silent partition",
    "one-way partition",
    "slow network",
    "store cut off",
    "store silent",
    "store's answers lost",
    "clock step",
];
pub(super) const OUTCOMES: [&str; 5] =
    ["answered", "cast", "certainly not handled", "maybe handled", "singleton moved"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Append,
    AppendOnce,
    Read,
    Cast,
    Later,
    Fail,
}

#[derive(Debug)]
pub(super) struct Operation {
    pub(super) client: usize,
    pub(super) key: usize,
    pub(super) kind: Kind,
    pub(super) value: u64,
    /// When it began and ended, by a count of all such moments.
    pub(super) span: (u64, u64),
    /// A cast has no answer.
    pub(super) outcome: Result<Option<Digest>, CallError>,
    #[expect(dead_code, reason = "it is for whoever reads a history")]
    ended: Duration,
}

#[derive(Debug, Default)]
pub(super) struct History {
    /// Whether its only faults were orderly stops.
    pub(super) is_gentle: bool,
    faults: Vec<(Duration, &'static str, &'static str)>,
    pub(super) operations: Vec<Operation>,
    /// The epoch of each of the singleton's ticks while its fence held.
    pub(super) ticks: Vec<i64>,
    pub(super) ticks_at_the_end: usize,
    /// Each key's last list, as each node got it.
    pub(super) lists: Vec<Vec<Result<Items, CallError>>>,
    moments: u64,
}

/// Each value, with the epoch that it was written in.
type Items = Vec<(u64, i64)>;

impl History {
    pub(super) fn events(&self) -> impl Iterator<Item = &'static str> {
        let outcomes = self.operations.iter().map(|operation| match &operation.outcome {
            Ok(answer) => OUTCOMES[usize::from(answer.is_none())],
            Err(error) => OUTCOMES[2 + usize::from(error.may_have_been_handled())],
        });
        let moves = self.ticks.windows(2).filter(|pair| pair[0] != pair[1]).map(|_| OUTCOMES[4]);
        self.faults.iter().map(|fault| fault.1).chain(outcomes).chain(moves)
    }

    fn moment(&mut self) -> u64 {
        self.moments += 1;
        self.moments
    }
}

struct World {
    cluster: TestCluster,
    nodes: Mutex<Vec<Node>>,
    history: Arc<Mutex<History>>,
    start: Instant,
    passivate_after: Duration,
}

pub(super) fn run(seed: u64, store: impl Store) -> History {
    let tokio =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    tokio.unwrap().block_on(async {
        let mut rng = Rng::with_seed(seed);
        let (cluster, passivate_after) =
            (TestCluster::new(), [100 * MILLI, 100 * SECOND][rng.usize(..2)]);
        cluster.use_store(store);
        let world = World {
            cluster,
            nodes: Mutex::default(),
            history: Arc::default(),
            start: Instant::now(),
            passivate_after,
        };
        world.cluster.delay(NODES, NODES, Duration::ZERO..=rng.u32(..20) * MILLI);
        world.cluster.delay_store(NODES, Duration::ZERO..=rng.u32(..40) * MILLI);
        for index in 0..NODES.len() {
            let node = world.boot(index).await;
            world.nodes.lock().push(node);
        }
        let is_gentle = rng.u8(..6) == 0;
        world.history.lock().is_gentle = is_gentle;
        let kinds: Vec<_> =
            FAULTS.into_iter().filter(|&it| it == FAULTS[0] || !is_gentle && rng.bool()).collect();
        let clients = join_all((0..6).map(|client| world.client(client, is_gentle, rng.fork())));
        let faults = join_all((0..ROUTER).map(|target| world.strike(target, &kinds, rng.fork())));
        tokio::join!(biased; clients, faults);
        world.finish().await;
        std::mem::take(&mut *world.history.lock())
    })
}

/// Up to `longest`, and often far less: races need things to happen close together.
fn duration(rng: &mut Rng, longest: Duration) -> Duration {
    let longest = longest.as_millis() as u64 >> rng.u8(..4);
    Duration::from_millis(rng.u64(..=longest))
}

impl World {
    async fn boot(&self, index: usize) -> Node {
        let settings =
            NodeBuilder::new().lease(LEASE).silence_timeout(2 * SECOND).connect_timeout(SECOND);
        let (node, history) =
            (self.cluster.start_with(NODES[index], settings), Arc::clone(&self.history));
        let ticker = move |fence: Fence| {
            let history = Arc::clone(&history);
            local(move |p: Process<()>| async move {
                while p.receive().timeout(100 * MILLI).await.is_err() {
                    history.lock().ticks.extend(fence.is_held().then_some(fence.epoch()));
                }
            })
        };
        if index != ROUTER {
            let journals = Child::entities(
                Entities::<Journal>::durable().passivate_after(self.passivate_after),
            );
            Supervisor::one_for_one()
                .child(journals)
                .child(Child::singleton("ticker", ticker))
                .start(&node)
                .await
                .unwrap();
        }
        node
    }

    async fn client(&self, client: usize, is_gentle: bool, mut rng: Rng) {
        // A call fails if its own node stops, and a gentle run is to have none that does.
        let home = if is_gentle { [0, ROUTER][client % 2] } else { client % NODES.len() };
        while self.start.elapsed() < WORK {
            let node = self.nodes.lock()[home].clone();
            let (key, value) = (rng.usize(..KEYS), self.history.lock().moment());
            let addr = Journal::addr(&node, key.to_string());
            let kind = match rng.u8(..20) {
                0..6 => Kind::Append,
                6..10 => Kind::AppendOnce,
                10..15 => Kind::Read,
                15..18 => Kind::Cast,
                18 => Kind::Later,
                _ => Kind::Fail,
            };
            let time =
                if rng.u8(..8) == 0 { duration(&mut rng, 300 * MILLI) } else { Duration::ZERO };
            let delay = duration(&mut rng, 2 * SECOND);
            let limit = if is_gentle { 30 * SECOND } else { 3 * SECOND };
            let ask =
                match kind {
                    Kind::Append => Some(addr.ask(|reply| Request::Append(value, time, reply))),
                    Kind::AppendOnce => Some(addr.ask_once(value.to_string(), move |reply| {
                        Request::Append(value, time, reply)
                    })),
                    Kind::Read => Some(addr.ask(Request::Read)),
                    Kind::Later => Some(addr.ask(|reply| Request::Later(value, delay, reply))),
                    Kind::Fail => Some(addr.ask(|reply| Request::Fail(value, reply))),
                    Kind::Cast => None,
                };
            let outcome = match ask {
                Some(ask) => ask.timeout(limit).await.map(Some),
                None => addr.cast(value).await.map(|()| None).map_err(CallError::NotDelivered),
            };
            {
                let mut history = self.history.lock();
                let (span, ended) = ((value, history.moment()), self.start.elapsed());
                history.operations.push(Operation {
                    client,
                    key,
                    kind,
                    value,
                    span,
                    outcome,
                    ended,
                });
            }
            sleep(MILLI + duration(&mut rng, 400 * MILLI)).await;
        }
    }

    /// Strikes one host again and again. Whichever strike ends first heals the network for all.
    async fn strike(&self, target: usize, kinds: &[&'static str], mut rng: Rng) {
        let (cluster, name) = (&self.cluster, NODES[target]);
        let others: Vec<_> = NODES.into_iter().filter(|&other| other != name).collect();
        loop {
            sleep(rng.u32(..2500) * MILLI).await;
            if self.start.elapsed() >= WORK || target == 0 && self.history.lock().is_gentle {
                return;
            }
            let (fault, node) =
                (kinds[rng.usize(..kinds.len())], self.nodes.lock()[target].clone());
            self.history.lock().faults.push((self.start.elapsed(), fault, name));
            let some: Vec<_> = others.iter().filter(|_| rng.u8(..3) > 0).collect();
            let step = rng.i64(-3_600_000..3_600_000) >> rng.u8(..12);
            match fault {
                "orderly stop" => node.stop().await,
                "crash" => cluster.crash(name),
                "loss of power" => {
                    cluster.partition_silently([name], &others);
                    cluster.cut_store_silently([name]);
                    cluster.crash(name);
                }
                "pause" => {
                    cluster.partition_silently([name], &others);
                    cluster.cut_store_silently([name]);
                    cluster.pause(name);
                }
                "pause of the processes" => cluster.pause(name),
                "partition" => cluster.partition([name], some),
                "silent partition" => cluster.partition_silently([name], some),
                "one-way partition" if rng.bool() => cluster.partition_one_way([name], some),
                "one-way partition" => cluster.partition_one_way(some, [name]),
                "slow network" => {
                    cluster.delay([name], some, Duration::ZERO..=duration(&mut rng, 3 * SECOND));
                    cluster.delay_store([name], Duration::ZERO..=duration(&mut rng, 3 * SECOND));
                }
                "store cut off" if rng.u8(..4) == 0 => cluster.cut_store(NODES),
                "store cut off" => cluster.cut_store([name]),
                "store silent" => cluster.cut_store_silently([name]),
                "store's answers lost" => cluster.lose_store_answers([name]),
                _ => cluster.step_clock(name, step),
            }
            sleep(rng.u32(..3000) * MILLI).await;
            match fault {
                "clock step" => cluster.step_clock(name, -step),
                "slow network" => {
                    cluster.delay([name], &others, Duration::ZERO..=MILLI);
                    cluster.delay_store([name], Duration::ZERO..=MILLI);
                }
                _ => cluster.heal(),
            }
            cluster.resume(name);
            if node.is_stopping() {
                let node = self.boot(target).await;
                self.nodes.lock()[target] = node;
            }
        }
    }

    /// Lets every reminder fall due, and reads each key from each node.
    async fn finish(&self) {
        self.cluster.heal();
        NODES.iter().for_each(|name| self.cluster.step_clock(name, 7_200_000));
        sleep(4 * SECOND).await;
        let (nodes, ticks) = (self.nodes.lock().clone(), self.history.lock().ticks.len());
        for key in 0..KEYS {
            let mut lists = Vec::new();
            for node in &nodes {
                lists.push(
                    Journal::addr(node, key.to_string())
                        .ask(Request::All)
                        .timeout(5 * SECOND)
                        .await,
                );
            }
            self.history.lock().lists.push(lists);
        }
        sleep(300 * MILLI).await;
        let mut history = self.history.lock();
        history.ticks_at_the_end = history.ticks.len() - ticks;
    }
}
