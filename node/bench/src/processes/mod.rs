//! The workloads as Rust processes, each following its namesake in `workloads.erl`.

mod computing;
mod messages;
mod server;
mod spawning;

use serde::{Deserialize, Serialize};
use trapline::{Addr, Binary, ByName, Priority, Process};

use self::messages::{echo, fan_in, flood, flush, relay, round_trips, sink};
use crate::timing::{Samples, per_op};
use crate::workload::Workload;

#[derive(Serialize, Deserialize)]
pub(crate) enum Driver {
    Pong(u64),
    Token(u64),
    Flushed(u64),
    Sent(u64),
    Sum(u64),
    Up,
}

/// Runs a workload, and returns its cost. Like its Erlang twin, it crashes if a result is wrong.
///
/// `scale` multiplies the idle processes, the backlog or the size of a bulk message.
#[trapline::process]
pub(crate) async fn run(
    p: Process<Driver>,
    workload: Workload,
    peer: Option<String>,
    scale: f64,
) -> f64 {
    let (p, peer) = (&p, peer.as_deref());
    let scaled = |count: u64| (count as f64 * scale) as u64;
    match workload {
        Workload::PingPong => per_op(1_000_000, round_trips(p, &p.spawn(echo()), 1_000_000)).await,
        Workload::ServerCall => server::calls(p, 500_000).await,
        Workload::Ring => {
            let head = (1..1000).fold(p.addr(), |next, _| p.spawn(relay(next)));
            per_op(2_000_000, messages::laps(p, &head, 2000)).await
        }
        Workload::FanIn => per_op(2_000_000, fan_in(p, &p.spawn(sink()), 100, 20_000)).await,
        Workload::SpawnTree => per_op(1_111_111, spawning::whole_tree(p)).await,
        Workload::IdleProcess => {
            let count = scaled(Workload::IDLE_PROCESSES);
            per_op(count, spawning::idlers(p, count)).await
        }
        Workload::WakeUnderLoad => {
            (0..200).for_each(|_| drop(p.spawn(computing::spin())));
            p.set_priority(Priority::High);
            let echo = p.spawner().priority(Priority::High).spawn(echo());
            latency(p, &echo.expect("there is room for a process"), 1000).await
        }
        Workload::Backlog2k => server::backlog(p, scaled(2_000)).await,
        Workload::Backlog20k => server::backlog(p, scaled(20_000)).await,

        Workload::RemoteRoundTrip => {
            let echo = start(p, peer, echo()).await;
            round_trips(p, &echo, 1000).await;
            per_op(30_000, round_trips(p, &echo, 30_000)).await
        }
        Workload::RemoteStream => {
            per_op(1_000_000, fan_in(p, &start(p, peer, sink()).await, 10, 100_000)).await
        }
        Workload::RemoteBulk => {
            let (sink, chunk) = (start(p, peer, sink()).await, chunk(scaled(1 << 20)));
            let work = async {
                messages::items(&sink, &chunk, 1000).await;
                assert_eq!(flush(p, &sink).await, 1000);
            };
            per_op(1000, work).await
        }
        Workload::RemoteBesideBulk => {
            let (echo, sink) = (start(p, peer, echo()).await, start(p, peer, sink()).await);
            p.spawn(flood(sink, chunk(16 << 20)));
            latency(p, &echo, 500).await
        }

        Workload::Sort => computing::sort().await,
        Workload::MapUpdate => computing::map_update().await,
        Workload::Fib => computing::fib().await,
        Workload::BinaryScan => computing::binary_scan().await,
        Workload::Independent => computing::independent(p).await,
        Workload::TightLoop => computing::tight_loop().await,
        Workload::PreemptibleLoop => computing::preemptible_loop().await,
    }
}

async fn start<F: ByName>(p: &Process<Driver>, peer: Option<&str>, code: F) -> Addr<F::Message> {
    let peer = peer.expect("a remote workload is given a peer");
    p.spawn_on(peer, code).await.expect("the peer is up")
}

fn chunk(len: u64) -> Binary {
    vec![7; len as usize].into()
}

async fn latency(p: &Process<Driver>, echo: &Addr<messages::Echo>, count: usize) -> f64 {
    let mut samples = Samples::default();
    for _ in 0..count {
        samples.take(round_trips(p, echo, 1)).await;
    }
    samples.p99()
}
