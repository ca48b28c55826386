//! Reminders.

use tokio::time::sleep;
use trapline::testing::TestCluster;
use trapline::{CallError, Entities, Entity, Node};

use crate::support::*;

async fn later(
    node: &Node,
    key: &str,
    name: &str,
    seconds: u32,
    value: u64,
) -> Result<(), CallError> {
    List::addr(node, key).ask(|reply| Ask::Later(name.into(), seconds * SECOND, value, reply)).await
}

#[tokio::test(start_paused = true)]
async fn e6_a_reminder_activates_its_entity_after_every_node_has_crashed() {
    let cluster = TestCluster::new();
    let [a] = hosts(&cluster, ["a"]).await;
    later(&a, "k", "expiry", 600, 1).await.unwrap();
    cluster.crash("a");
    let b = join(&cluster, "b").await;
    sleep(590 * SECOND).await;
    assert_eq!(counted(&b).activations, 0);
    sleep(11 * SECOND).await;
    assert_eq!(counted(&b).activations, 1);
    cluster.crash("b");
    assert_eq!(get(&join(&cluster, "c").await, "k").await, [1]);
}

#[tokio::test(start_paused = true)]
async fn e6_a_reminder_whose_commit_is_lost_fires_again() {
    let cluster = TestCluster::new();
    let [a, b] = hosts(&cluster, ["a", "b"]).await;
    let key = key_on(&a).await;
    later(&a, &key, "soon", 1, 1).await.unwrap();
    cluster.cut_store(["a"]);
    sleep(10 * SECOND).await;
    assert_eq!(get(&b, &key).await, [1]);
}

#[tokio::test(start_paused = true)]
async fn a_reminder_is_on_time_and_is_replaced_or_cancelled_by_its_name() {
    let cluster = TestCluster::new();
    let [a] = hosts(&cluster, ["a"]).await;
    for (name, seconds, value) in [("x", 1, 1), ("x", 3, 2), ("y", 2, 3), ("z", 1, 4)] {
        later(&a, "k", name, seconds, value).await.unwrap();
    }
    let addr = List::addr(&a, "k");
    for was_set in [true, false] {
        assert_eq!(addr.ask(|reply| Ask::Cancel("z".into(), reply)).await, Ok(was_set));
    }
    sleep(3 * SECOND - 5 * MILLI).await;
    assert_eq!(get(&a, "k").await, [3]);
    sleep(10 * MILLI).await;
    assert_eq!(get(&a, "k").await, [3, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_periodic_reminder_keeps_its_time_and_those_that_are_missed_count_as_one() {
    let cluster = TestCluster::new();
    let [a] = hosts(&cluster, ["a"]).await;
    for _ in 0..5 {
        List::addr(&a, "k").ask(|reply| Ask::Every(10 * SECOND, 1, reply)).await.unwrap();
        sleep(7 * SECOND).await;
    }
    assert_eq!(get(&a, "k").await.len(), 3);
    cluster.step_clock("a", 3_600_000);
    sleep(SECOND).await;
    assert_eq!(get(&a, "k").await.len(), 4);
}

#[tokio::test(start_paused = true)]
async fn thousands_that_are_due_together_all_fire() {
    let cluster = TestCluster::new();
    let [a] = hosts(&cluster, ["a"]).await;
    for key in keys().take(3000) {
        later(&a, &key, "x", 1000, 1).await.unwrap();
    }
    sleep(200 * SECOND).await;
    assert_eq!(counted(&a).active, 0);
    sleep(803 * SECOND).await;
    assert_eq!(counted(&a).active, 3000);
    assert_eq!(get(&a, "k2999").await, [1]);
}

#[tokio::test(start_paused = true)]
async fn an_entity_in_memory_has_no_reminders_or_call_ids() {
    let cluster = TestCluster::new();
    let a = cluster.start("a");
    host(&a, Entities::<List>::in_memory()).await;
    let error = later(&a, "k", "x", 1, 1).await.unwrap_err().to_string();
    assert!(
        error.contains("lists/k is kept in memory, and only a durable entity has reminders"),
        "{error}"
    );
    let error = List::addr(&a, "k").ask_once("x", Ask::Get).await.unwrap_err();
    assert!(!error.may_have_been_handled() && error.to_string().contains("call ids"), "{error}");
}
