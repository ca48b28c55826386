//! Partitions and crashes.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use trapline::testing::TestCluster;
use trapline::{CallError, Cause, ConnectError, Down, Node, NodeBuilder, NodeEvent, Process};
use trapline::{Reason, SendFailure, local};

use crate::support::{SECOND, Store, drain, node_events, peers, store};

async fn why_not(from: &Node, to: &Node) -> Cause {
    match from.connect(to.name()).await {
        Err(ConnectError::Unreachable { cause, .. }) => cause,
        other => panic!("{other:?}"),
    }
}

fn cause(event: NodeEvent) -> Cause {
    let NodeEvent::Down(down) = event else { panic!("{event:?}") };
    down.cause
}

#[tokio::test(start_paused = true)]
async fn a_partition_is_noticed_at_once_and_only_between_its_sides() {
    let cluster = TestCluster::new();
    let [a, b, c] = ["a", "b", "c"].map(|name| cluster.start(name));
    for (from, to) in [(&a, &b), (&b, &c), (&c, &a)] {
        from.connect(to.name()).await.unwrap();
    }
    cluster.partition(["a"], [b.name(), c.name()]);
    cluster.idle().await;
    assert_eq!([&a, &b, &c].map(peers), [vec![], vec!["c"], vec!["b"]]);
    assert!(matches!(why_not(&b, &a).await, Cause::Unreachable(_)));

    cluster.heal();
    cluster.idle().await;
    assert!(a.peers().is_empty());
    a.connect(b.name()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_partition_that_heals_at_once_still_resets_the_connection() {
    let cluster = TestCluster::new();
    let (a, b) = (cluster.start("a"), cluster.start("b"));
    a.connect(b.name()).await.unwrap();
    cluster.partition(["a"], ["b"]);
    cluster.heal();
    cluster.idle().await;
    assert!(a.peers().is_empty() && b.peers().is_empty());
}

#[tokio::test(start_paused = true)]
async fn n3_each_side_of_a_silent_partition_waits_out_its_own_timeout() {
    let cluster = TestCluster::new();
    let a = cluster.start("a");
    let b = cluster.start_with("b", NodeBuilder::new().silence_timeout(40 * SECOND));
    let start = Instant::now();
    a.connect(b.name()).await.unwrap();
    cluster.idle().await;
    let (at_a, at_b) = (node_events(&a), node_events(&b));
    cluster.partition_silently(["a"], ["b"]);
    for (events, timeout) in [(at_a, 15 * SECOND), (at_b, 40 * SECOND)] {
        assert_eq!(cause(events.receive().await.unwrap()), Cause::Silent(timeout));
        assert_eq!(start.elapsed(), timeout);
    }
    assert_eq!(why_not(&a, &b).await, Cause::Timeout(3 * SECOND));
    cluster.heal();
    a.connect(b.name()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn m8_a_short_silence_loses_nothing() {
    let cluster = TestCluster::new();
    let (a, b) = (cluster.start("a"), cluster.start("b"));
    let store = a.spawn_on(b.name(), store()).await.unwrap();
    cluster.partition_silently(["a"], ["b"]);
    for n in 0..10 {
        store.send(Store::Put(n)).await;
        sleep(SECOND).await;
    }
    assert_eq!(b.addr(&store).call(Store::All).await.unwrap(), [0; 0]);
    cluster.heal();
    assert_eq!(store.call(Store::All).await.unwrap(), Vec::from_iter(0..10));
    assert_eq!(a.status().connections, 1);
}

#[tokio::test(start_paused = true)]
async fn t3_a_dial_into_a_silence_goes_on_when_it_heals() {
    let cluster = TestCluster::new();
    cluster.partition_silently(["a"], ["b"]);
    let (a, b) = (cluster.start("a"), cluster.start("b"));
    let (there, start) = (b.mailbox::<u32>(), Instant::now());
    a.addr(&there).send(7).await;
    assert_eq!(start.elapsed(), Duration::from_millis(100));
    cluster.heal();
    assert_eq!(there.receive().await.unwrap(), 7);
}

#[tokio::test(start_paused = true)]
async fn a_crash_gives_processes_no_last_word_but_drops_their_state() {
    let cluster = TestCluster::new();
    let (a, b) = (cluster.start("a"), cluster.start("b"));
    let (me, state) = (a.mailbox::<Option<Down>>(), Arc::new(()));
    let (report, held) = (b.addr::<Option<Down>>(&me), state.clone());
    let victim = b.spawn(local(move |p: Process<()>| async move {
        let _held = held;
        p.trap_exit(drop);
        p.receive().await;
        report.send(None).await;
    }));
    me.monitor(&victim, Some).await;
    cluster.idle().await;

    cluster.crash("b");
    assert_eq!(Arc::strong_count(&state), 1);
    b.stopped().await;
    cluster.idle().await;
    let reasons: Vec<_> = drain(&me).into_iter().map(|down| down.map(|down| down.reason)).collect();
    assert_eq!(reasons, [Some(Reason::NOCONNECTION)]);
    assert!(matches!(why_not(&a, &b).await, Cause::Unreachable(_)));
}

#[tokio::test(start_paused = true)]
async fn n1_a_restarted_node_has_its_settings_and_none_of_its_pids() {
    let cluster = TestCluster::new();
    let (a, old) = (cluster.start("a"), cluster.start_with("b", NodeBuilder::new().schedulers(2)));
    let stale = a.spawn_on(old.name(), store()).await.unwrap();
    let new = cluster.restart("b");
    cluster.idle().await;
    let fresh = a.spawn_on(new.name(), store()).await.unwrap();
    assert_eq!((new.name(), new.status().schedulers), (old.name(), 2));
    assert_eq!(fresh.pid().unwrap().id(), stale.pid().unwrap().id());
    assert_eq!(stale.call(Store::All).await, Err(CallError::NotDelivered(SendFailure::NoProcess)));
    assert!(fresh.call(Store::All).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_crash_behind_a_silent_partition_is_not_noticed_until_it_heals() {
    let cluster = TestCluster::new();
    let (a, b) = (cluster.start("a"), cluster.start("b"));
    a.connect(b.name()).await.unwrap();
    cluster.partition_silently(["a"], ["b"]);
    cluster.crash("b");
    sleep(10 * SECOND).await;
    assert_eq!(peers(&a), ["b"]);
    cluster.heal();
    cluster.idle().await;
    assert!(a.peers().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_one_way_partition_is_noticed_first_by_the_node_that_hears_nothing() {
    let cluster = TestCluster::new();
    let [a, b] = ["a", "b"].map(|name| cluster.start(name));
    a.connect(b.name()).await.unwrap();
    cluster.idle().await;
    let (at_a, at_b) = (node_events(&a), node_events(&b));
    cluster.partition_one_way(["a"], ["b"]);
    assert_eq!(cause(at_b.receive().await.unwrap()), Cause::Silent(15 * SECOND));
    assert!(matches!(cause(at_a.receive().await.unwrap()), Cause::Closed(_)));
    assert_eq!(why_not(&b, &a).await, Cause::Timeout(3 * SECOND));
}

#[tokio::test(start_paused = true)]
async fn refused_dials_leave_the_other_direction_and_open_connections_alone() {
    let cluster = TestCluster::new();
    let [a, b] = ["a", "b"].map(|name| cluster.start(name));
    cluster.refuse_dials(["a"], ["b"]);
    assert!(matches!(why_not(&a, &b).await, Cause::Unreachable(_)));
    b.connect(a.name()).await.unwrap();
    cluster.refuse_dials(["b"], ["a"]);
    assert_eq!(a.addr(b.spawn(store())).call(Store::All).await, Ok(Vec::new()));
}

#[tokio::test(start_paused = true)]
async fn a_delay_holds_for_its_direction_and_keeps_the_order() {
    let cluster = TestCluster::new();
    let [a, b] = ["a", "b"].map(|name| cluster.start(name));
    let store = a.spawn_on(b.name(), store()).await.unwrap();
    cluster.delay(["a"], ["b"], SECOND..=SECOND);
    let start = Instant::now();
    store.call(Store::All).await.unwrap();
    assert_eq!(start.elapsed(), SECOND);

    cluster.delay(["a"], ["b"], Duration::ZERO..=SECOND);
    for number in 0..50 {
        store.send(Store::Put(number)).await;
        cluster.idle().await;
    }
    assert_eq!(store.call(Store::All).await, Ok(Vec::from_iter(0..50)));
}
