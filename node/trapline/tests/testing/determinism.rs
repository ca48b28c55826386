//! The same test gives the same run.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{Instant, sleep};
use trapline::testing::TestCluster;
use trapline::{NodeBuilder, Process, bump_reductions, local};

use crate::support::{SECOND, Store, store};

/// Callers on three nodes race for one store, through faults. Returns all that each of them saw.
#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn race() -> Vec<String> {
    let (cluster, start) = (TestCluster::new(), Instant::now());
    let settings = NodeBuilder::new().schedulers(2).reductions(100);
    let nodes = ["a", "b", "c"].map(|name| cluster.start_with(name, settings.clone()));
    let (store, trace) = (nodes[0].spawn(store()), Arc::new(Mutex::new(Vec::new())));
    for (id, node) in (0..12).zip(nodes.iter().cycle()) {
        let (store, trace) = (node.addr(&store), trace.clone());
        node.spawn(local(move |p: Process<()>| async move {
            for round in 0..20 {
                bump_reductions((id * round * 7) as usize).await;
                store.send(Store::Put(id)).await;
                let seen = store.call(Store::All).timeout(2 * SECOND).await.map(|all| all.len());
                trace.lock().unwrap().push(format!("{:?} {} {seen:?}", start.elapsed(), p.pid()));
                sleep(SECOND).await;
            }
        }));
    }
    sleep(Duration::from_millis(2500)).await;
    cluster.partition(["a"], ["b"]);
    cluster.partition_silently(["a"], ["c"]);
    sleep(20 * SECOND).await;
    cluster.heal();
    sleep(60 * SECOND).await;
    let mut trace = trace.lock().unwrap().clone();
    trace.extend(nodes.iter().map(|node| format!("{:?}", node.status())));
    trace
}

#[test]
fn a_race_through_faults_repeats_exactly() {
    let first = race();
    assert_eq!(first.len(), 12 * 20 + 3);
    assert!(
        ["Ok", "Timeout", "Unreachable"].iter().all(|outcome| first.concat().contains(outcome))
    );
    for _ in 0..10 {
        first.iter().zip(race()).for_each(|(first, again)| assert_eq!(*first, again));
    }
}
