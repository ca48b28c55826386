//! The workloads as Rust processes, each following its namesake in `workloads.erl`.

use std::time::Instant;

use serde::{Deserialize, Serialize};
use trapline::{Addr, Binary, Process, receive};

use crate::workload::Workload;

#[derive(Serialize, Deserialize)]
enum Echo {
    Ping(Addr<Driver>, u64),
}

#[derive(Serialize, Deserialize)]
enum Sink {
    Item(u64, Binary),
    Flush(Addr<Driver>),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Driver {
    Pong(u64),
    Flushed(u64),
    Sent(u64),
    Sum(u64),
    Up,
}

/// Runs a workload, and returns its nanoseconds per operation if it is a timed one. Like its
/// Erlang twin, it crashes if a result is wrong.
#[trapline::process]
pub(crate) async fn run(
    p: Process<Driver>,
    workload: Workload,
    peer: Option<String>,
) -> Option<f64> {
    let peer = || peer.as_deref().expect("a remote workload is given a peer");
    Some(match workload {
        Workload::PingPong => {
            let echo = p.spawn(echo());
            per_op(1_000_000, round_trips(&p, &echo, 1_000_000)).await
        }
        Workload::FanIn => per_op(2_000_000, fan_in(&p, &p.spawn(sink()), 100, 20_000)).await,
        Workload::SpawnTree => {
            let tree = async { assert_eq!(subtrees(&p, 0, 1_000_000).await, 499_999_500_000) };
            per_op(1_111_111, tree).await
        }
        Workload::IdleProcess => {
            for _ in 0..Workload::IDLE_PROCESSES {
                p.spawn(idle(p.addr()));
                receive!(p, { Driver::Up => {} });
            }
            return None;
        }
        Workload::RemoteRoundTrip => {
            let echo = p.spawn_on(peer(), echo()).await.expect("the peer is up");
            round_trips(&p, &echo, 1000).await;
            per_op(30_000, round_trips(&p, &echo, 30_000)).await
        }
        Workload::RemoteStream => {
            let sink = p.spawn_on(peer(), sink()).await.expect("the peer is up");
            per_op(1_000_000, fan_in(&p, &sink, 10, 100_000)).await
        }
    })
}

async fn per_op(operations: u32, work: impl Future<Output = ()>) -> f64 {
    let start = Instant::now();
    work.await;
    start.elapsed().as_secs_f64() * 1e9 / f64::from(operations)
}

#[trapline::process]
async fn echo(p: Process<Echo>) {
    loop {
        let Echo::Ping(from, n) = p.receive().await;
        from.send(Driver::Pong(n)).await;
    }
}

#[trapline::preemptible]
async fn round_trips(p: &Process<Driver>, echo: &Addr<Echo>, count: u64) {
    for n in (1..=count).rev() {
        echo.send(Echo::Ping(p.addr(), n)).await;
        receive!(p, { Driver::Pong(answer) if answer == n => {} });
    }
}

#[trapline::process]
async fn sink(p: Process<Sink>) {
    let mut count = 0;
    loop {
        match p.receive().await {
            Sink::Item(..) => count += 1,
            Sink::Flush(from) => from.send(Driver::Flushed(count)).await,
        }
    }
}

#[trapline::process]
async fn source(p: Process<Driver>, sink: Addr<Sink>, items: u64, parent: Addr<Driver>) {
    for _ in 0..items {
        sink.send(Sink::Item(items, Binary::from_static(b"sixteen bytes ok"))).await;
    }
    sink.send(Sink::Flush(p.addr())).await;
    let count = receive!(p, { Driver::Flushed(count) => count });
    parent.send(Driver::Sent(count)).await;
}

#[trapline::preemptible]
async fn fan_in(p: &Process<Driver>, sink: &Addr<Sink>, senders: u64, each: u64) {
    for _ in 0..senders {
        p.spawn(source(sink.clone(), each, p.addr()));
    }
    let mut most = 0;
    for _ in 0..senders {
        most = most.max(receive!(p, { Driver::Sent(count) => count }));
    }
    assert_eq!(most, senders * each);
}

#[trapline::process]
async fn tree(p: Process<Driver>, parent: Addr<Driver>, number: u64, size: u64) {
    let sum = if size == 1 { number } else { subtrees(&p, number, size).await };
    parent.send(Driver::Sum(sum)).await;
}

#[trapline::preemptible]
async fn subtrees(p: &Process<Driver>, number: u64, size: u64) -> u64 {
    let part = size / 10;
    for slot in 0..10 {
        p.spawn(tree(p.addr(), number + slot * part, part));
    }
    let mut total = 0;
    for _ in 0..10 {
        total += receive!(p, { Driver::Sum(sum) => sum });
    }
    total
}

#[trapline::process]
async fn idle(p: Process<()>, parent: Addr<Driver>) {
    parent.send(Driver::Up).await;
    p.receive().await;
}
