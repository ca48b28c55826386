//! Time on the paused clock. Every duration here is the test's own, and so exact.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use trapline::testing::TestCluster;
use trapline::{Addr, NodeBuilder, Process, blocking, local};

use crate::support::{HOUR, MINUTE, SECOND, drain, peers};

#[tokio::test(start_paused = true)]
async fn timers_and_receive_timeouts_fire_on_the_dot() {
    let cluster = TestCluster::new();
    let (node, start) = (cluster.start("a"), Instant::now());
    let me = node.local_mailbox();
    let report = me.addr();
    node.spawn(local(move |p: Process<()>| async move {
        p.send_after(HOUR, ());
        while p.receive().timeout(25 * MINUTE).await.is_err() {
            report.send(("timeout", start.elapsed())).await;
        }
        report.send(("timer", start.elapsed())).await;
    }));
    sleep(2 * HOUR).await;
    assert_eq!(drain(&me), [("timeout", 25 * MINUTE), ("timeout", 50 * MINUTE), ("timer", HOUR)]);
    assert_eq!(node.status().uptime_ms, 7_200_000);
}

#[tokio::test(start_paused = true)]
async fn n3_heartbeats_keep_an_idle_connection_for_an_hour() {
    let cluster = TestCluster::new();
    let (a, b) = (cluster.start("a"), cluster.start("b"));
    a.connect(b.name()).await.unwrap();
    sleep(HOUR).await;
    assert_eq!((peers(&a), peers(&b), a.status().connections), (vec!["b"], vec!["a"], 1));
}

#[trapline::process]
async fn count(to: u64) -> u64 {
    let mut total = 0;
    for n in 0..to {
        total += n;
    }
    total
}

#[tokio::test(start_paused = true)]
async fn the_clock_stands_still_while_processes_run_or_bytes_travel() {
    let cluster = TestCluster::new();
    let (a, b) = (cluster.start("a"), cluster.start_with("b", NodeBuilder::new().schedulers(3)));
    let start = Instant::now();
    let total = a.apply(b.name(), count(1_000_000)).timeout(SECOND).await;
    assert_eq!(total.unwrap(), 499_999_500_000);

    let (there, large) = (b.mailbox::<String>(), "x".repeat(8 << 20));
    a.addr(&there).send(large.clone()).await;
    assert!(there.receive().await.unwrap() == large);
    assert_eq!(start.elapsed(), Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn the_clock_waits_for_blocking_work_and_nobody_is_a_hog() {
    let cluster = TestCluster::new();
    let node = cluster.start_with("a", NodeBuilder::new().hog_warning(Duration::ZERO));
    let (me, start) = (node.local_mailbox(), Instant::now());
    let report = me.addr();
    node.spawn(local(move |_: Process<()>| async move {
        let work = || std::thread::sleep(Duration::from_millis(30));
        work();
        blocking(work).await;
        report.send(start.elapsed()).await;
    }));
    cluster.idle().await;
    assert_eq!((drain(&me), node.status().hogs), (vec![Duration::ZERO], 0));
}

#[trapline::process]
async fn relay(p: Process<u32>, next: Addr<u32>) {
    next.send(p.receive().await + 1).await;
}

#[tokio::test(start_paused = true)]
async fn idle_waits_for_a_chain_of_messages_but_not_for_a_timer() {
    let cluster = TestCluster::new();
    let nodes = ["a", "b", "c"].map(|name| cluster.start(name));
    let me = nodes[0].mailbox::<u32>();
    let mut first = me.addr();
    for node in nodes.iter().cycle().take(300) {
        first = node.spawn(relay(node.addr(first.dest())));
    }
    me.send_after(Duration::from_millis(5), 0);
    first.send(0).await;
    cluster.idle().await;
    assert_eq!(drain(&me), [300]);
}

#[tokio::test]
#[should_panic(expected = "idle needs a paused clock")]
async fn idle_refuses_a_running_clock() {
    TestCluster::new().idle().await;
}

#[tokio::test(start_paused = true)]
async fn r6_a_stop_keeps_its_deadline() {
    let cluster = TestCluster::new();
    let node = cluster.start("a");
    node.spawn(local(|p: Process<()>| async move {
        p.trap_exit(drop);
        std::future::pending::<()>().await;
    }));
    cluster.idle().await;
    let start = Instant::now();
    node.stop_within(Duration::from_secs(4)).await;
    assert_eq!(start.elapsed().as_secs(), 3);
    assert!(node.stop_was_cut_short());
}
