//! A daemon with the processes that the cluster tests need. They report by printing lines.

mod load;

use std::future::pending;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use trapline::{
    Addr, Bound, Dest, Down, Exit, Mfa, NodeDown, NodeName, Process, Reply, SpawnError, Term,
    process, receive,
};

/// Starts `count` processes that each send `{Number, 1}`, `{Number, 2}` and `{Number, 3}`.
#[process(name = "test:race")]
async fn race(p: Process<()>, to: Addr<(u32, u32)>, count: u32) {
    for number in 0..count {
        p.spawn(racer(to.clone(), number));
    }
}

#[process(name = "test:racer")]
async fn racer(to: Addr<(u32, u32)>, number: u32) {
    for turn in 1..=3 {
        to.send((number, turn)).await;
    }
}

#[process(name = "test:spawn_printer")]
async fn spawn_printer(p: Process<()>, node: NodeName) -> Addr<Term> {
    let print = Mfa::new("demo", "print", Vec::<Term>::new());
    p.spawn_on(node, print).await.expect("a node that can be reached")
}

#[process(name = "test:spin")]
async fn spin() {
    loop {
        std::hint::spin_loop();
    }
}

/// Holds its scheduler, with no preemption point.
#[process(name = "test:hog")]
async fn hog(millis: u64) {
    std::thread::sleep(Duration::from_millis(millis));
}

#[derive(Serialize, Deserialize)]
enum Idle {
    Hold(Reply<()>),
}

/// Takes calls, and never answers them.
#[process(name = "test:idle")]
async fn idle(p: Process<Idle>) {
    let mut held = Vec::new();
    loop {
        let Idle::Hold(reply) = p.receive().await;
        held.push(reply);
    }
}

/// Starts a process with a small mailbox that it never reads.
#[process(name = "test:bounded")]
async fn bounded(p: Process<()>, hard_cap: u32) -> Result<Addr<Term>, SpawnError> {
    let deaf = |_: Process<Term>| pending::<()>();
    p.spawner().bound(Bound::wait(4).with_hard_cap(hard_cap)).spawn(deaf)
}

/// Takes calls, and drops them.
#[process(name = "test:careless")]
async fn careless(p: Process<(Term, Reply<()>, Term)>) {
    loop {
        p.receive().await;
    }
}

#[derive(Serialize, Deserialize)]
enum News {
    Exit(Exit),
    Down(Down),
    NodeDown(NodeDown),
    /// Asks for a line that shows that all earlier news has been printed.
    Flush,
}

/// Links to and monitors `count` processes on `node`, and prints each piece of news about them.
#[process(name = "test:watch")]
async fn watch(p: Process<News>, node: NodeName, count: u32) -> Result<(), SpawnError> {
    p.trap_exit(News::Exit);
    p.monitor_node(node, News::NodeDown).await?;
    for number in 0..count {
        // Half get their ties with the spawn, and half afterwards.
        if number % 2 == 0 {
            p.spawner().link().spawn_monitor_on(node, idle(), News::Down).await?;
        } else {
            let child = p.spawn_on(node, idle()).await?;
            p.link(&child).await.expect("a link to a pid on another node");
            p.monitor(&child, News::Down).await;
        }
    }
    let server = p.spawn_on(node, idle()).await?;
    p.spawn(caller(server));
    println!("watching");
    loop {
        match p.receive().await {
            News::Exit(exit) => println!("exit {} {}", exit.reason, exit.from),
            News::Down(down) => println!("down {} {}", down.reason, down.source),
            News::NodeDown(down) => println!("nodedown {} {}", down.node, down.cause),
            News::Flush => println!("flushed"),
        }
    }
}

#[process(name = "test:caller")]
async fn caller(server: Addr<Idle>) {
    if let Err(error) = server.call(Idle::Hold).await {
        println!("call {error}");
    }
}

/// Sends to `to` and monitors it. Returns when the send and the monitor were over, in milliseconds,
/// with the monitor's reason and whether the attempt to connect outlasted the send.
#[process(name = "test:probe")]
async fn probe(p: Process<Down>, to: Dest) -> (u64, bool, u64, String) {
    let start = Instant::now();
    let millis = || start.elapsed().as_millis() as u64;
    p.node().addr(to).send("hello").await;
    let (sent, connecting) = (millis(), !p.node().status().connecting.is_empty());
    p.monitor(to, |down| down).await;
    let down = p.receive().await;
    (sent, connecting, millis(), down.reason.to_string())
}

/// Says goodbye to `to` when its node stops.
#[process(name = "test:polite")]
async fn polite(p: Process<Exit>, to: Addr<String>) {
    p.trap_exit(|exit| exit);
    println!("trapping");
    let reason = receive!(p, { Exit { reason, .. } => reason });
    to.send(format!("goodbye: {reason}")).await;
}

#[process(name = "test:stubborn")]
async fn stubborn(p: Process<Exit>) {
    p.trap_exit(|exit| exit);
    println!("trapping");
    pending::<()>().await;
}

#[process(name = "test:say")]
async fn say(text: String, to: Option<Addr<String>>) {
    println!("{text}");
    if let Some(to) = to {
        to.send(text).await;
    }
}

#[process(name = "test:panic")]
async fn panics(text: String) {
    panic!("{text}");
}

fn main() -> ExitCode {
    trapline::main()
}
