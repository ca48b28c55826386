//! Processes that only pass messages.

use serde::{Deserialize, Serialize};
use trapline::{Addr, Binary, Process, receive};

use super::Driver;

#[derive(Serialize, Deserialize)]
pub(super) enum Echo {
    Ping(Addr<Driver>, u64),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Sink {
    Item(u64, Binary),
    Flush(Addr<Driver>),
}

#[trapline::process]
pub(super) async fn echo(p: Process<Echo>) {
    loop {
        let Echo::Ping(from, n) = p.receive().await;
        from.send(Driver::Pong(n)).await;
    }
}

#[trapline::preemptible]
pub(super) async fn round_trips(p: &Process<Driver>, echo: &Addr<Echo>, count: u64) {
    for n in (1..=count).rev() {
        echo.send(Echo::Ping(p.addr(), n)).await;
        receive!(p, { Driver::Pong(answer) if answer == n => {} });
    }
}

#[trapline::process]
pub(super) async fn relay(p: Process<Driver>, next: Addr<Driver>) {
    loop {
        next.send(p.receive().await).await;
    }
}

#[trapline::preemptible]
pub(super) async fn laps(p: &Process<Driver>, head: &Addr<Driver>, count: u64) {
    for n in (1..=count).rev() {
        head.send(Driver::Token(n)).await;
        receive!(p, { Driver::Token(token) if token == n => {} });
    }
}

#[trapline::process]
pub(super) async fn sink(p: Process<Sink>) {
    let mut count = 0;
    loop {
        match p.receive().await {
            Sink::Item(..) => count += 1,
            Sink::Flush(from) => from.send(Driver::Flushed(count)).await,
        }
    }
}

#[trapline::preemptible]
pub(super) async fn items(sink: &Addr<Sink>, content: &Binary, count: u64) {
    for _ in 0..count {
        sink.send(Sink::Item(count, content.clone())).await;
    }
}

/// How many items the sink has had.
pub(super) async fn flush(p: &Process<Driver>, sink: &Addr<Sink>) -> u64 {
    sink.send(Sink::Flush(p.addr())).await;
    receive!(p, { Driver::Flushed(count) => count })
}

#[trapline::process]
async fn source(p: Process<Driver>, sink: Addr<Sink>, count: u64, parent: Addr<Driver>) {
    items(&sink, &Binary::from_static(b"sixteen bytes ok"), count).await;
    parent.send(Driver::Sent(flush(&p, &sink).await)).await;
}

#[trapline::preemptible]
pub(super) async fn fan_in(p: &Process<Driver>, sink: &Addr<Sink>, senders: u64, each: u64) {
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
pub(super) async fn flood(p: Process<Driver>, sink: Addr<Sink>, chunk: Binary) {
    loop {
        items(&sink, &chunk, 1).await;
        flush(&p, &sink).await;
    }
}
