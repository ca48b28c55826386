//! Two nodes in one program, and a counter that one spawns on the other.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use trapline::{Cookie, NodeBuilder, Process, Reply};

#[derive(Serialize, Deserialize)]
enum Counter {
    Add(u64),
    Get(Reply<u64>),
}

#[trapline::process] // preemptible, and spawnable by name from any node
async fn counter(p: Process<Counter>, mut total: u64) {
    loop {
        match p.receive().await {
            Counter::Add(n) => total += n,
            Counter::Get(reply) => reply.send(total).await,
        }
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let cluster = NodeBuilder::new().cookie(Cookie::generate());
    let a = cluster.clone().name("a@127.0.0.1:0").start().await?;
    let b = cluster.name("b@127.0.0.1:0").start().await?;

    let addr = a.spawn_on(b.name(), counter(40)).await?; // connects by itself
    addr.send(Counter::Add(2)).await; // a wrong message type doesn't compile
    let total = addr.call(Counter::Get).timeout(Duration::from_secs(5)).await?;
    println!("{addr} counted {total}");

    a.stop().await;
    b.stop().await;
    Ok(())
}
