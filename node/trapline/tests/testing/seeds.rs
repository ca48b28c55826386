//! Seed nodes, and the mesh that forms around them.

use std::sync::Mutex;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::time::{Instant, sleep};
use trapline::testing::TestCluster;
use trapline::{Node, NodeBuilder, Process, StartError, local};

use crate::support::{HOUR, MINUTE, SECOND, peers};

const TICK: Duration = Duration::from_millis(1);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

fn seeded<const N: usize>(seeds: [&str; N]) -> NodeBuilder {
    NodeBuilder::new().seeds(seeds)
}

/// Nodes that all have `a` as their seed, `a` included.
async fn mesh<const N: usize>(cluster: &TestCluster, names: [&str; N]) -> [Node; N] {
    let nodes = names.map(|name| cluster.start_with(name, seeded(["a"])));
    cluster.idle().await;
    assert_full(&nodes);
    nodes
}

#[track_caller]
fn assert_full(nodes: &[Node]) {
    for node in nodes {
        let others = nodes.iter().filter(|other| *other != node).map(Node::name);
        assert_eq!(node.peers(), Vec::from_iter(others), "at {node:?}");
    }
}

/// The time until each of a node's next failed attempts, from the one before.
async fn pauses(node: &Node, count: usize) -> Vec<Duration> {
    let mut pauses = Vec::new();
    for _ in 0..count {
        let (start, failures) = (Instant::now(), node.status().connect_failures);
        while node.status().connect_failures == failures {
            assert!(start.elapsed() < MINUTE, "{node:?} has stopped dialling");
            sleep(TICK).await;
        }
        pauses.push(start.elapsed());
    }
    pauses
}

#[track_caller]
fn assert_in_upper_half(pause: Duration, ceiling: Duration) {
    let allowed = ceiling / 2 - TICK..=ceiling + 2 * TICK;
    assert!(allowed.contains(&pause), "{pause:?} is not in {allowed:?}");
}

#[tokio::test(start_paused = true)]
async fn nodes_that_share_a_seed_form_a_full_mesh_with_one_connection_a_pair() {
    let cluster = TestCluster::new();
    let mut nodes = mesh(&cluster, ["a", "b", "c", "d", "e"]).await.to_vec();
    nodes.push(cluster.start_with("f", seeded(["a", "a@a.test:7373"])));
    cluster.idle().await;
    assert_full(&nodes);
    sleep(10 * MINUTE).await;
    for status in nodes.iter().map(Node::status) {
        assert_eq!((status.connections, status.connect_failures), (5, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn nodes_that_are_all_seeds_skip_themselves() {
    let cluster = TestCluster::new();
    let nodes = ["a", "b", "c"].map(|name| cluster.start_with(name, seeded(["a", "b", "c"])));
    sleep(MINUTE).await;
    assert_full(&nodes);
    for status in nodes.iter().map(Node::status) {
        assert_eq!((status.connections, status.connect_failures), (2, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_node_without_seeds_dials_nobody() {
    let cluster = TestCluster::new();
    let [a, b, c] = ["a", "b", "c"].map(|name| cluster.start(name));
    b.connect(a.name()).await.unwrap();
    c.connect(a.name()).await.unwrap();
    sleep(2 * MINUTE).await;
    assert_eq!([&b, &c].map(peers), [["a"], ["a"]]);
    cluster.restart("a");
    sleep(2 * MINUTE).await;
    assert!(b.peers().is_empty() && c.peers().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_later_peer_of_the_seed_is_found_even_if_it_has_no_seeds() {
    let cluster = TestCluster::new();
    let [a, b] = mesh(&cluster, ["a", "b"]).await;
    cluster.start("c").connect(a.name()).await.unwrap();
    sleep(30 * SECOND).await;
    assert_eq!(peers(&b), ["a", "c"]);
}

#[tokio::test(start_paused = true)]
async fn pauses_double_up_to_a_cap_and_differ_between_nodes() {
    let cluster = TestCluster::new();
    let [b, c] = ["b", "c"].map(|name| cluster.start_with(name, seeded(["a"])));
    cluster.idle().await;
    assert_eq!(b.status().connect_failures, 1);
    let (at_b, at_c) = tokio::join!(pauses(&b, 10), pauses(&c, 10));
    for (n, &pause) in at_b.iter().enumerate().chain(at_c.iter().enumerate()) {
        assert_in_upper_half(pause, LONGEST_PAUSE.min(FIRST_PAUSE * (1 << n)));
    }
    assert_ne!(at_b, at_c);

    sleep(HOUR).await;
    let a = cluster.start("a");
    sleep(LONGEST_PAUSE + TICK).await;
    assert_full(&[a, b, c]);
}

#[tokio::test(start_paused = true)]
async fn only_a_connection_that_lasted_resets_the_pauses() {
    let cluster = TestCluster::new();
    let b = cluster.start_with("b", seeded(["a"]));
    sleep(MINUTE).await;
    for (lasts, ceiling) in [(SECOND, LONGEST_PAUSE), (MINUTE, FIRST_PAUSE)] {
        cluster.start("a");
        while b.peers().is_empty() {
            sleep(FIRST_PAUSE).await;
        }
        sleep(lasts).await;
        cluster.crash("a");
        assert_in_upper_half(pauses(&b, 1).await[0], ceiling);
    }
}

#[tokio::test(start_paused = true)]
async fn the_mesh_heals_after_every_partition() {
    let cluster = TestCluster::new();
    let nodes = mesh(&cluster, ["a", "b", "c", "d"]).await;
    let splits: [(&[&str], &[&str]); 4] = [
        (&["a", "b"], &["c", "d"]),
        (&["a"], &["b", "c", "d"]),
        (&["d"], &["a", "b", "c"]),
        (&["b"], &["c"]),
    ];
    for (one_side, other_side) in splits {
        for partition in [TestCluster::partition, TestCluster::partition_silently] {
            partition(&cluster, one_side, other_side);
            sleep(2 * MINUTE).await;
            let lost = |node: &&Node| node.peers().len() < 3;
            assert_eq!(nodes.iter().filter(lost).count(), one_side.len() + other_side.len());
            cluster.heal();
            sleep(LONGEST_PAUSE + TICK).await;
            assert_full(&nodes);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_mesh_heals_while_its_seed_is_down_and_takes_it_back() {
    let cluster = TestCluster::new();
    let [_, b, c] = mesh(&cluster, ["a", "b", "c"]).await;
    cluster.crash("a");
    cluster.partition(["b"], ["c"]);
    sleep(10 * MINUTE).await;
    assert!(b.peers().is_empty());
    cluster.heal();
    sleep(LONGEST_PAUSE + TICK).await;
    assert_eq!(peers(&b), ["c"]);

    let a = cluster.restart("a");
    sleep(LONGEST_PAUSE + TICK).await;
    assert_full(&[a, b, c]);
}

#[tokio::test(start_paused = true)]
async fn one_live_seed_is_enough() {
    let cluster = TestCluster::new();
    cluster.partition_silently(["a"], ["b", "c", "d"]);
    let nodes = ["b", "c", "d"].map(|name| cluster.start_with(name, seeded(["a", "b"])));
    cluster.idle().await;
    assert_full(&nodes);
}

#[tokio::test(start_paused = true)]
async fn a_node_that_has_left_is_forgotten_until_it_returns() {
    let cluster = TestCluster::new();
    let [a, b] = mesh(&cluster, ["a", "b"]).await;
    let tasks = || Handle::current().metrics().num_alive_tasks();
    sleep(10 * SECOND).await;
    let without_c = tasks();
    let c = cluster.start_with("c", seeded(["a"]));
    sleep(MINUTE).await;
    c.stop().await;
    sleep(30 * SECOND).await;
    let failures = b.status().connect_failures;
    assert!(failures > 0);
    sleep(10 * MINUTE).await;
    assert_eq!((b.status().connect_failures, tasks()), (failures, without_c));

    let c = cluster.restart("c");
    cluster.idle().await;
    assert_full(&[a, b, c]);
}

#[tokio::test(start_paused = true)]
async fn a_stopping_node_dials_no_more() {
    let cluster = TestCluster::new();
    let b = cluster.start_with("b", seeded(["a"]).stop_timeout(MINUTE));
    b.spawn(local(|p: Process<()>| async move {
        p.trap_exit(drop);
        std::future::pending::<()>().await;
    }));
    cluster.idle().await;
    let a = cluster.start("a");
    b.stop().await;
    assert_eq!(a.status().connections, 0);
}

#[tokio::test(start_paused = true)]
async fn an_absent_seed_is_logged_once_a_minute_and_a_dropped_send_as_ever() {
    // A logger for one thread would miss an event that another test's thread had reached first.
    let log = tempfile::NamedTempFile::new().unwrap();
    let writer = Mutex::new(log.reopen().unwrap());
    tracing_subscriber::fmt().with_ansi(false).with_writer(writer).init();
    let count = |text| std::fs::read_to_string(log.path()).unwrap().matches(text).count();

    let cluster = TestCluster::new();
    let b = cluster.start_with("b", seeded(["absent"]));
    sleep(5 * MINUTE).await;
    assert!(b.status().connect_failures > 60);
    assert_eq!(count("node=absent@"), 5);
    assert_eq!(count("will try again node=absent@absent.test cause=absent.test:7373: "), 5);

    assert!(b.connect(cluster.name("absent")).await.is_err());
    assert_eq!(count("what was sent is dropped node=absent@"), 1);
}

#[tokio::test]
async fn seeds_must_be_names_and_need_a_name() {
    let error = seeded(["127.0.0.1:1"]).name("b@127.0.0.1:0").start().await.unwrap_err();
    assert!(matches!(error, StartError::Name(_)), "{error}");
    let error = seeded(["a@127.0.0.1:1"]).start().await.unwrap_err();
    assert_eq!(error.to_string(), "seeds must be left out unless the node has a name");
}
