//! Servers that finish before the node begins to stop.

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};
use trapline::testing::TestCluster;
use trapline::{
    Child, Draining, MemberEvent, Membership, Node, NodeBuilder, Process, Reply, Supervisor, atom,
};

use crate::common::{drain, log, soon};

const SECOND: Duration = Duration::from_secs(1);

#[trapline::process]
async fn till(p: Process<Reply<u32>>) {
    loop {
        p.receive().await.send(7).await;
    }
}

/// A server that never returns. The count of the result tells whether it is still there.
fn stubborn(node: &Node) -> Arc<()> {
    let alive = Arc::new(());
    let held = alive.clone();
    trapline::serve(node, |_| async move {
        let _held = held;
        pending::<Result<(), Infallible>>().await
    });
    alive
}

#[tokio::test(start_paused = true)]
async fn during_a_drain_the_node_works_and_its_supervisors_restart() {
    let cluster = TestCluster::new();
    let (node, other) = (cluster.start("a"), cluster.start("b"));
    let tree = Supervisor::one_for_one().child(Child::process(till).register("till"));
    let _tree = tree.start(&node).await.unwrap();
    let ((sender, seen), served) = (oneshot::channel(), node.clone());
    trapline::serve(&node, |draining| async move {
        draining.await;
        served.kill(atom!("till")).await;
        sleep(20 * SECOND).await;
        let answer = served.addr(atom!("till")).call(|reply: Reply<u32>| reply).await.ok();
        let connects = served.connect(other.name()).await.is_ok();
        sender.send((answer, connects, served.is_stopping())).map_err(|_| "nobody waits")
    });
    let start = Instant::now();
    tokio::join!(node.stop(), node.stop());
    assert_eq!(seen.await, Ok((Some(7), true, false)));
    assert_eq!((start.elapsed().as_secs(), node.stop_was_cut_short()), (20, false));
}

#[tokio::test(start_paused = true)]
async fn peers_hear_that_a_node_is_leaving_only_after_its_drain() {
    let cluster = TestCluster::new();
    let (node, other) = (cluster.start("a"), cluster.start("b"));
    other.connect(node.name()).await.unwrap();
    let events = other.local_mailbox();
    let _subscription = Membership::open(&other).await.subscribe(&events, |event| event);
    let has_heard = async |after: u32| {
        sleep(after * SECOND).await;
        drain(&events).iter().any(|event| matches!(event, MemberEvent::Leaving(_)))
    };
    stubborn(&node);
    let ((), heard) =
        tokio::join!(node.stop(), async { [has_heard(29).await, has_heard(2).await] });
    assert_eq!(heard, [false, true]);
}

#[tokio::test(start_paused = true)]
async fn a_drain_has_half_of_the_stop_timeout_or_thirty_seconds() {
    let cluster = TestCluster::new();
    let limited = |seconds: u32| NodeBuilder::new().stop_timeout(seconds * SECOND);
    for (builder, seconds) in [(NodeBuilder::new(), 30), (limited(10), 5), (limited(600), 300)] {
        let node = cluster.start_with("a", builder);
        let (alive, start) = (stubborn(&node), Instant::now());
        node.stop().await;
        assert_eq!((start.elapsed().as_secs(), node.stop_was_cut_short()), (seconds, true));
        cluster.idle().await;
        assert_eq!(Arc::strong_count(&alive), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_deadline_hurries_a_drain_that_is_under_way() {
    let cluster = TestCluster::new();
    let (node, start) = (cluster.start("a"), Instant::now());
    stubborn(&node);
    let hurry = async {
        sleep(3 * SECOND).await;
        node.stop_within(SECOND / 10).await;
    };
    tokio::join!(node.stop(), hurry);
    assert!(start.elapsed() <= 3 * SECOND + SECOND / 10, "{:?}", start.elapsed());
}

#[tokio::test(start_paused = true)]
async fn a_crash_ends_a_server_and_draining_needs_none() {
    let cluster = TestCluster::new();
    let (a, b) = (cluster.start("a"), cluster.start("b"));
    let (alive, draining) = (stubborn(&a), Draining::of(&b));
    cluster.crash("a");
    b.stop().await;
    soon(async { tokio::join!(draining, Draining::of(&a), Draining::of(&b)) }).await;
    cluster.idle().await;
    assert_eq!(Arc::strong_count(&alive), 1);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_fails_stops_its_node_and_one_that_returns_does_not() {
    log::record();
    let cluster = TestCluster::new();
    let [fails, panics, returns] = ["a", "b", "c"].map(|name| cluster.start(name));
    trapline::serve(&fails, |_| async { Err("no more sockets") });
    trapline::serve(&panics, |_| async {
        "as told".parse::<u8>().map(|_| Ok::<_, &str>(())).unwrap()
    });
    trapline::serve(&returns, |_| async { Ok::<_, &str>(()) });
    soon(async { tokio::join!(fails.stopped(), panics.stopped()) }).await;
    assert!(!returns.is_stopping() && !fails.stop_was_cut_short());
    assert_eq!(log::logged("server failed", "no more sockets"), 1);
    assert_eq!(log::logged("server failed", "it panicked"), 1);
}
