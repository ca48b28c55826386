//! What a slice does to the thread that it runs on.

use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::block_in_place;
use tracing::{Span, info_span};
use trapline::testing::TestCluster;
use trapline::{Process, Reply};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_span_stays_with_the_process_that_entered_it() {
    let _subscriber = tracing::subscriber::set_default(tracing_subscriber::registry());
    let name = || Span::current().metadata().map_or("none", |span| span.name());
    let (cluster, seen) = (TestCluster::new(), Trace::new());
    let node = cluster.start("a");
    let (its_own, others) = (seen.clone(), seen.clone());
    let holder = node.spawn(move |p: Process<()>| async move {
        let (outer, inner) = (info_span!("outer"), info_span!("inner"));
        let (_outer, inner) = (outer.enter(), inner.enter());
        p.receive().await;
        its_own.push(name());
        drop(inner);
        loop {
            p.receive().await;
            its_own.push(name());
        }
    });
    let bystander = node.spawn(move |p: Process<()>| async move {
        loop {
            p.receive().await;
            others.push(name());
        }
    });
    for process in [&bystander, &holder, &bystander, &holder] {
        process.send(()).await;
        cluster.idle().await;
    }
    node.kill(&holder).await;
    bystander.send(()).await;
    cluster.idle().await;
    assert_eq!(seen.events(), ["none", "inner", "none", "outer", "none"]);
}

#[tokio::test]
async fn block_in_place_can_wait_for_a_process_on_the_same_scheduler() {
    let node = solo().await;
    let inner = node.spawn(|p: Process<Reply<u32>>| async move {
        loop {
            let reply = p.receive().await;
            tokio::time::sleep(Duration::from_millis(1)).await;
            reply.send(1).await;
        }
    });
    // `outer` blocks its thread too, while the scheduler is already blocked.
    let outer = node.spawn(|p: Process<Reply<u32>>| async move {
        loop {
            let reply = p.receive().await;
            reply.send(block_on(async { inner.call(|reply| reply).await }).unwrap() + 1).await;
        }
    });
    let calls = move |_| async move {
        [(); 3].map(|()| block_on(async { outer.call(|reply| reply).await }))
    };
    assert_eq!(run(&node, calls).await, [Ok(2), Ok(2), Ok(2)]);
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    block_in_place(|| Handle::current().block_on(soon(future)))
}
