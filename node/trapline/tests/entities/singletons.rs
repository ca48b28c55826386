//! Singletons.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::sleep;
use trapline::testing::TestCluster;
use trapline::{
    Child, Entities, Entity, Fence, Node, NodeName, Process, Singleton, Supervisor, local,
};

use crate::support::*;

/// Where each tick was, and under which epoch.
type Ticks = Arc<Mutex<Vec<(NodeName, i64)>>>;

async fn run_ticker(cluster: &TestCluster, name: &str, ticks: &Ticks) -> Node {
    let (node, ticks) = (cluster.start(name), Arc::clone(ticks));
    let ticker = move |fence: Fence| {
        let ticks = Arc::clone(&ticks);
        local(move |p: Process<()>| async move {
            p.trap_exit(drop);
            while p.receive().timeout(100 * MILLI).await.is_err() {
                ticks.lock().push((p.node().name(), fence.epoch()));
            }
        })
    };
    Supervisor::one_for_one().child(Child::singleton("ticker", ticker)).start(&node).await.unwrap();
    node
}

/// The nodes that have ticked since the last call, in turn. Epochs must have risen with each.
fn runs(ticks: &Ticks) -> Vec<&'static str> {
    let mut ticks = std::mem::take(&mut *ticks.lock());
    ticks.dedup();
    assert!(ticks.is_sorted_by(|old, new| old.1 < new.1), "{ticks:?}");
    ticks.iter().map(|(node, _)| node.alive()).collect()
}

#[tokio::test(start_paused = true)]
async fn e7_a_singleton_runs_once_and_as_long_as_one_node_reaches_the_store() {
    let (cluster, ticks) = (TestCluster::new(), Ticks::default());
    run_ticker(&cluster, "a", &ticks).await;
    sleep(SECOND).await;
    let b = run_ticker(&cluster, "b", &ticks).await;
    let c = run_ticker(&cluster, "c", &ticks).await;
    cluster.partition(["a"], ["b", "c"]);
    sleep(20 * SECOND).await;
    assert_eq!(runs(&ticks), ["a"]);

    cluster.cut_store(["a", "c"]);
    sleep(7 * SECOND).await;
    assert_eq!(runs(&ticks), ["a", "b"]);
    cluster.heal();
    sleep(SECOND).await;
    let found = Singleton::whereis::<()>(&c, "ticker").await.unwrap();
    assert_eq!(found.pid().unwrap().node(), b.name().atom());

    cluster.crash("a");
    sleep(6 * SECOND).await;
    b.stop().await;
    sleep(SECOND).await;
    assert_eq!(runs(&ticks), ["b", "c"]);
}

#[tokio::test(start_paused = true)]
async fn e7_a_singleton_that_exits_is_started_again() {
    let (cluster, ticks) = (TestCluster::new(), Ticks::default());
    let a = run_ticker(&cluster, "a", &ticks).await;
    for is_killed in [false, true] {
        let running = Singleton::whereis::<()>(&a, "ticker").await.unwrap();
        match is_killed {
            true => a.kill(&running).await,
            false => a.send_exit(&running, trapline::Reason::SHUTDOWN).await,
        }
        cluster.idle().await;
        runs(&ticks);
        sleep(SECOND).await;
        assert_eq!(runs(&ticks), ["a"]);
        assert_ne!(Singleton::whereis::<()>(&a, "ticker").await.unwrap(), running);
    }
}

#[tokio::test(start_paused = true)]
async fn e7_a_durable_singleton_starts_at_once_and_keeps_its_state_and_reminders() {
    let cluster = TestCluster::new();
    let (a, b) = (cluster.start("a"), cluster.start("b"));
    host(&a, Entities::<List>::durable().singleton()).await;
    sleep(600 * SECOND).await;
    assert_eq!(counted(&a).active, 1);
    host(&b, Entities::<List>::durable().singleton()).await;
    let only = List::singleton(&b);
    only.ask(|reply| Ask::Every(10 * SECOND, 1, reply)).await.unwrap();
    sleep(15 * SECOND).await;
    cluster.crash("a");
    sleep(10 * SECOND).await;
    assert_eq!(only.ask(Ask::Get).await, Ok(vec![1, 1]));
    assert!(!push(&b, "another", 1).await.unwrap_err().may_have_been_handled());
}
