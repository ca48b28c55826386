//! The backlog experiment: what a request to the memcached example's client costs, when many others
//! are queued behind it.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use trapline::{Addr, Binary, Node, NodeBuilder, Process, ProcessInfo, Server, To, tcp};

use crate::cache::{Cache, Error};
use crate::client::Client;
use crate::daemon::Memcached;
use crate::report::Runs;

const BACKLOGS: [usize; 3] = [0, 2_000, 20_000];
/// How many requests are made one after the other, where there is no backlog.
const IN_TURN: usize = 2_000;
const KEYS: usize = BACKLOGS[2];

#[derive(Clone, Copy)]
enum Kind {
    Plain,
    Priority,
}

/// One cell of the experiment. Both figures are for one request.
struct Case {
    kind: Kind,
    backlog: usize,
    nanos: Runs,
    scanned: Runs,
}

type Answer = (usize, Result<Option<Binary>, Error>);

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn compare(runs: NonZeroU32) -> Result<()> {
    let memcached = Memcached::start(None).context("can't start `memcached`; is it on PATH?")?;
    let node = NodeBuilder::new().start().await?;
    let (address, (done, cases)) = (memcached.address(), tokio::sync::oneshot::channel());
    node.spawn(trapline::local(async move |p| {
        let _ = done.send(experiment(&p, &address, runs).await);
    }));
    let cases = cases.await??;
    node.stop().await;

    println!("{:>7} {:8} {:>28} {:>24}", "backlog", "server", "ns/request", "scanned/request");
    for Case { kind, backlog, nanos, scanned } in cases {
        let kind = match kind {
            Kind::Plain => "plain",
            Kind::Priority => "priority",
        };
        println!("{backlog:7} {kind:8} {nanos:>28} {scanned:>24}");
    }
    Ok(())
}

async fn experiment(p: &Process<Answer>, address: &str, runs: NonZeroU32) -> Result<Vec<Case>> {
    let connect = |kind| Cache(p.spawn(connection(address.to_owned(), kind)));
    let loader = connect(Kind::Plain);
    for n in 0..KEYS {
        loader.set(&key(n), value(n)).await?;
    }

    let case =
        |backlog, kind| Case { kind, backlog, nanos: Runs::default(), scanned: Runs::default() };
    let pairs = BACKLOGS.map(|backlog| [case(backlog, Kind::Plain), case(backlog, Kind::Priority)]);
    let mut cases: Vec<_> = pairs.into_iter().flatten().collect();
    for _ in 0..runs.get() {
        for case in &mut cases {
            let cache = connect(case.kind);
            case.measure(p, &cache).await?;
            cache.0.stop().await?;
        }
    }
    ensure!(loader.delete(&key(0)).await?, "memcached has lost a key");
    Ok(cases)
}

impl Case {
    async fn measure(&mut self, p: &Process<Answer>, cache: &Cache) -> Result<()> {
        // The server is held until every request is queued, each from a process of its own.
        cache.0.suspend().await?;
        for n in 0..self.backlog {
            p.spawn(caller(cache.clone(), n, p.addr()));
        }
        while info(p.node(), cache)?.queue_len < self.backlog {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }

        let (scanned, began) = (info(p.node(), cache)?.scanned, Instant::now());
        cache.0.resume().await?;
        let requests = if self.backlog == 0 { IN_TURN } else { self.backlog };
        for n in 0..requests {
            let (n, answer) = match self.backlog {
                0 => (n, cache.get(&key(n)).await),
                _ => p.receive().await,
            };
            ensure!(answer? == Some(value(n)), "a wrong value for {}", key(n));
        }
        self.nanos.add(began.elapsed().as_nanos() as f64 / requests as f64);
        self.scanned.add((info(p.node(), cache)?.scanned - scanned) as f64 / requests as f64);
        Ok(())
    }
}

#[trapline::process]
async fn connection(p: Process<To<Client>>, address: String, kind: Kind) -> Result<(), tcp::Error> {
    let client = Client::connect(&p, &address).await?;
    match kind {
        Kind::Plain => client.serve(p).await,
        Kind::Priority => client.serve_by_priority(p).await,
    }
    Ok(())
}

#[trapline::process]
async fn caller(cache: Cache, n: usize, driver: Addr<Answer>) {
    driver.send((n, cache.get(&key(n)).await)).await;
}

fn info(node: &Node, cache: &Cache) -> Result<ProcessInfo> {
    node.process_info(&cache.0).context("the client has exited")
}

fn key(n: usize) -> String {
    format!("key:{n}")
}

fn value(n: usize) -> Binary {
    format!("{n:0100}").into()
}
