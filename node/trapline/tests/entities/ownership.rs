//! One owner at a time, and none without a lease.

use tokio::time::{Instant, sleep};
use trapline::testing::TestCluster;
use trapline::{CallError, Entity};
use trapline_store::Memory;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn e1_every_node_reaches_the_same_entity() {
    let cluster = TestCluster::new();
    let nodes = hosts(&cluster, ["a", "b", "c"]).await;
    for key in keys().take(50) {
        for (length, node) in (1..).zip(&nodes) {
            assert_eq!(push(node, &key, 7).await, Ok(length));
        }
    }
    assert!(nodes.iter().all(|node| counted(node).active > 0));
    assert_eq!(nodes.iter().map(|node| counted(node).activations).sum::<u64>(), 50);
}

#[tokio::test(start_paused = true)]
async fn e1_a_write_that_arrives_after_a_takeover_is_refused_and_the_epoch_has_risen() {
    let cluster = TestCluster::new();
    let [a, b] = hosts(&cluster, ["a", "b"]).await;
    let key = key_on(&a).await;
    let (_, old) = owner(&a, &key).await;
    cluster.cut_store_silently(["a"]);
    let stale = push(&a, &key, 1).await.unwrap_err();
    assert!(
        matches!(&stale, CallError::Interrupted(why) if why.contains("is unreachable")),
        "{stale}"
    );

    assert_eq!(push(&b, &key, 2).await, Ok(1));
    assert!(matches!(owner(&b, &key).await, (node, new) if node == b.name() && new > old));
    cluster.heal();
    sleep(10 * SECOND).await;
    assert_eq!(owner(&b, &key).await.0, a.name());
    assert_eq!(get(&b, &key).await, [2]);
}

#[tokio::test(start_paused = true)]
async fn e1_a_step_of_the_clock_moves_nothing() {
    let cluster = TestCluster::new();
    let [a, b] = hosts(&cluster, ["a", "b"]).await;
    let key = key_on(&a).await;
    let before = owner(&b, &key).await;
    cluster.step_clock("a", -86_400_000);
    cluster.step_clock("b", 86_400_000);
    sleep(20 * SECOND).await;
    assert_eq!(owner(&b, &key).await, before);
}

#[tokio::test(start_paused = true)]
async fn e3_a_node_that_was_paused_past_its_lease_answers_no_stale_read() {
    let cluster = TestCluster::new();
    let [a, b] = hosts(&cluster, ["a", "b"]).await;
    let key = key_on(&a).await;
    push(&b, &key, 1).await.unwrap();
    cluster.pause("a");
    let held_up = push(&b, &key, 9).await.unwrap_err();
    assert_eq!(held_up, CallError::Interrupted("its node has lost its lease".into()));
    assert_eq!(push(&b, &key, 2).await, Ok(2));

    let addr = List::addr(&a, &key);
    let (read, ()) = tokio::join!(addr.ask(Ask::Get), async { cluster.resume("a") });
    assert_eq!(unavailable(read), "the lease of a@a.test has lapsed");
    assert_eq!(get(&a, &key).await, [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn e3_without_the_store_entities_stop_calls_say_why_and_all_resumes() {
    let cluster = TestCluster::new();
    let [a, b] = hosts(&cluster, ["a", "b"]).await;
    let key = key_on(&a).await;
    push(&b, &key, 1).await.unwrap();
    cluster.cut_store(["a", "b"]);
    sleep(5 * SECOND).await;
    assert_eq!((counted(&a).active, counted(&a).shards), (0, 0));
    for node in [&a, &b] {
        let why = unavailable(List::addr(node, &key).ask(Ask::Get).await);
        assert!(why.starts_with("the store ") && why.contains("is unreachable"), "{why}");
        assert!(List::addr(node, &key).cast(5).await.is_err());
    }
    cluster.heal();
    sleep(SECOND).await;
    assert_eq!(push(&b, &key, 2).await, Ok(2));
}

#[tokio::test(start_paused = true)]
async fn e3_an_outage_that_is_shorter_than_the_lease_fails_no_call() {
    let cluster = TestCluster::new();
    let [a] = hosts(&cluster, ["a"]).await;
    cluster.cut_store(["a"]);
    let healing = async {
        sleep(2 * SECOND).await;
        cluster.heal();
    };
    assert_eq!(tokio::join!(push(&a, "k", 1), healing).0, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn the_entities_of_a_node_that_is_lost_answer_again_within_7_s() {
    for is_silent in [false, true] {
        let cluster = TestCluster::new();
        let [a, b, _] = hosts(&cluster, ["a", "b", "c"]).await;
        let key = key_on(&a).await;
        push(&b, &key, 1).await.unwrap();
        is_silent.then(|| cluster.partition_silently(["a"], ["b", "c"]));
        cluster.crash("a");
        let (start, addr) = (Instant::now(), List::addr(&b, &key));
        assert_eq!(addr.ask_once("second", |reply| Ask::Push(2, reply)).await, Ok(2));
        assert!(start.elapsed() < 7 * SECOND, "{:?}", start.elapsed());
    }
}

#[tokio::test(start_paused = true)]
async fn connected_nodes_with_different_stores_refuse_to_host_and_say_why() {
    let cluster = TestCluster::new();
    let a = join(&cluster, "a").await;
    push(&a, "k", 1).await.unwrap();
    cluster.use_store(Memory::default());
    let b = join(&cluster, "b").await;
    a.connect(b.name()).await.unwrap();
    sleep(SECOND).await;
    for node in [&a, &b] {
        assert!(unavailable(push(node, "k", 2).await).contains("in another store"));
        assert_eq!(counted(node).shards, 0);
    }
    b.stop().await;
    sleep(SECOND).await;
    assert_eq!(get(&a, "k").await, [1]);
}

#[tokio::test(start_paused = true)]
async fn of_two_nodes_with_one_name_and_one_store_the_later_refuses_to_host() {
    let (store, clusters) = (Memory::default(), [TestCluster::new(), TestCluster::new()]);
    // Each cluster numbers its leases from 1.
    for _ in 0..10 {
        join(&clusters[1], "a").await.stop().await;
    }
    clusters.iter().for_each(|cluster| cluster.use_store(store.clone()));
    let [first] = hosts(&clusters[0], ["a"]).await;
    push(&first, "k", 1).await.unwrap();
    let [second] = hosts(&clusters[1], ["a"]).await;
    assert!(unavailable(push(&second, "k", 2).await).contains("give each its own name"));
    let epoch = owner(&first, "k").await.1;
    sleep(60 * SECOND).await;
    assert_eq!(owner(&first, "k").await.1, epoch);

    clusters[0].crash("a");
    sleep(15 * SECOND).await;
    assert_eq!(push(&second, "k", 2).await, Ok(2));
}
