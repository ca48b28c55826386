//! A steady load of numbered messages between nodes, which reports what happens to them.
//!
//! Both ends keep watch. A sink sees every duplicate, reordering and gap, and whether a `nodedown`
//! came with it. A source works in rounds, each under a monitor and closed by a call that asks how
//! many arrived. By N1 the answer comes after the news of any connection that was lost before it, so
//! a round that is short must have its `noconnection` by then.

mod footprint;
mod report;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use trapline::{
    Addr, Binary, Dest, Down, NameError, NodeEvent, NodeName, Pid, Process, Reply, process,
};

use self::report::{ROUND, Report};

const SOURCES_FOR_EACH_PEER: usize = 2;
const BURST: u64 = 10;
const PAUSE: Duration = Duration::from_millis(50);

#[derive(Serialize, Deserialize)]
enum Sink {
    Item(Pid, u64, Binary),
    /// Asks how many messages of a round have come from a source.
    Count(Pid, u64, Reply<u64>),
    Node(NodeEvent),
}

fn print(report: &Report) {
    println!("{}", serde_json::to_string(report).expect("plain data"));
}

/// One message in each round is large enough to go in chunks, which the next must not overtake.
fn filler(number: u64) -> Vec<u8> {
    number.to_be_bytes().repeat(if number % ROUND == ROUND / 2 { 12_000 } else { 1 })
}

/// Runs this node's share of the load until it gets an exit signal.
#[process(name = "load:run")]
async fn run(p: Process<()>, nodes: Vec<NodeName>) -> Result<(), NameError> {
    p.spawn_link(sink());
    for node in nodes.into_iter().filter(|node| *node != p.node().name()) {
        for _ in 0..SOURCES_FOR_EACH_PEER {
            p.spawn_link(source(node, p.node().addr(Dest::name_on("sink", node)?)));
        }
    }
    std::future::pending().await
}

#[process(name = "load:source")]
async fn source(p: Process<Down>, node: NodeName, sink: Addr<Sink>) {
    for round in 0.. {
        let monitor = p.monitor(&sink, |down| down).await;
        for number in round * ROUND..(round + 1) * ROUND {
            sink.send(Sink::Item(p.pid(), number, filler(number).into())).await;
            if number % BURST == 0 {
                tokio::time::sleep(PAUSE).await;
            }
        }
        let arrived = sink.call(|reply| Sink::Count(p.pid(), round, reply)).await.ok();
        let down = match arrived {
            Some(_) => p.try_receive(),
            // One loss ends both the call and the monitor, in either order.
            None => p.receive().timeout(Duration::from_secs(10)).await.ok(),
        };
        p.demonitor(monitor);
        let down = down.map(|down| down.reason.to_string());
        print(&Report::Round { to: node.to_string(), arrived, down });
    }
}

/// What a sink has had from one source.
#[derive(Clone, Copy)]
struct Stream {
    last: u64,
    /// How many of the round of `last` have come.
    in_round: u64,
    /// Whether the source's node has been down since `last`.
    nodedown: bool,
}

impl Stream {
    fn count(&self, round: u64) -> u64 {
        if self.last / ROUND == round { self.in_round } else { 0 }
    }
}

#[process(name = "load:sink")]
async fn sink(p: Process<Sink>) -> Result<(), NameError> {
    p.monitor_nodes(Sink::Node);
    p.register("sink")?;
    let mut streams = HashMap::<Pid, Stream>::new();
    let mut down = HashSet::new();
    loop {
        match p.receive().await {
            Sink::Item(from, next, bytes) => {
                if *bytes != filler(next) {
                    print(&Report::Garbled { number: next });
                }
                if down.contains(from.node().as_str()) {
                    print(&Report::Stray { number: next });
                }
                let before = streams.get(&from).copied();
                if let Some(Stream { last, nodedown, .. }) = before
                    && next != last + 1
                {
                    print(&Report::Jump { last, next, nodedown });
                }
                let in_round = 1 + before.map_or(0, |stream| stream.count(next / ROUND));
                streams.insert(from, Stream { last: next, in_round, nodedown: false });
            }
            Sink::Count(from, round, reply) => {
                reply.send(streams.get(&from).map_or(0, |stream| stream.count(round))).await;
            }
            Sink::Node(NodeEvent::Up(up)) => drop(down.remove(up.node.as_str())),
            Sink::Node(NodeEvent::Down(lost)) => {
                for (from, stream) in &mut streams {
                    stream.nodedown |= from.node().as_str() == lost.node.as_str();
                }
                down.insert(lost.node.to_string());
            }
            Sink::Node(_) => {}
        }
    }
}
