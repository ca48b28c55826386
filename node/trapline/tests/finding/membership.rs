//! The nodes of a cluster, as each sees them.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use trapline::testing::TestCluster;
use trapline::{
    Child, Mailbox, Member, MemberEvent, Membership, Node, NodeBuilder, Process, StartError,
    Supervisor,
};

use crate::support::{drain, idler, pair};

const SECOND: Duration = Duration::from_secs(1);

fn shop(cluster: &TestCluster, name: &str, version: &str) -> Node {
    cluster.start_with(name, NodeBuilder::new().roles(["web", "carts"]).version(version))
}

async fn watch(node: &Node) -> Mailbox<MemberEvent> {
    let events = node.mailbox();
    Membership::open(node).await.subscribe(&events, |event| event);
    events
}

/// The new events, each as its kind, the node's short name and its version.
async fn news(cluster: &TestCluster, events: &Mailbox<MemberEvent>) -> Vec<String> {
    cluster.idle().await;
    let line = |event| {
        let (kind, member) = match event {
            MemberEvent::Up(member) => ("up", member),
            MemberEvent::Leaving(member) => ("leaving", member),
            MemberEvent::Down(member) if member.is_leaving => ("left", member),
            MemberEvent::Down(member) => ("down", member),
            other => panic!("unexpected {other:?}"),
        };
        format!("{kind} {:.1}{}", member.name.to_string(), member.version.unwrap_or_default())
    };
    drain(events).into_iter().map(line).collect()
}

/// Takes three seconds to obey `shutdown`.
#[trapline::process]
async fn dawdler(p: Process<()>) {
    p.trap_exit(drop);
    p.receive().await;
    sleep(3 * SECOND).await;
}

#[tokio::test(start_paused = true)]
async fn open_lists_the_connected_nodes_which_run_nothing_for_it() {
    let cluster = TestCluster::new();
    let (a, b, _apart) = (cluster.start("a"), shop(&cluster, "b", "2"), cluster.start("c"));
    a.connect(b.name()).await.unwrap();
    let members = Membership::open(&a).await.list();
    assert_eq!(members, [Member::local(&a), Member::local(&b)]);
    assert!(members[0].roles.is_empty() && members[0].version.is_none());
    assert!(members[1].has_role("carts") && !members[1].has_role("cart"));
    assert_eq!(members[1].version.as_deref(), Some("2"));

    cluster.idle().await;
    let work = || (a.status().reductions, b.status().reductions, a.status().timers);
    let before = work();
    sleep(3600 * SECOND).await;
    assert_eq!((work(), b.status().processes), (before, 0));
}

#[tokio::test(start_paused = true)]
async fn the_present_members_come_first_and_then_each_change() {
    let cluster = TestCluster::new();
    let (a, b) = (cluster.start("a"), shop(&cluster, "b", "1"));
    a.connect(b.name()).await.unwrap();
    let events = watch(&a).await;
    assert_eq!(news(&cluster, &events).await, ["up a", "up b1"]);

    cluster.crash("b");
    assert_eq!(news(&cluster, &events).await, ["down b1"]);
    shop(&cluster, "b", "2").connect(a.name()).await.unwrap();
    assert_eq!(news(&cluster, &events).await, ["up b2"]);

    a.disconnect(b.name());
    a.connect(b.name()).await.unwrap();
    assert_eq!(news(&cluster, &events).await, ["down b2", "up b2"]);
    a.disconnect(b.name());
    sleep(60 * SECOND).await;
    assert_eq!((news(&cluster, &events).await, a.peers()), (vec!["down b2".to_owned()], vec![]));
}

#[tokio::test(start_paused = true)]
async fn leaving_goes_out_before_the_tree_stops_and_a_node_that_is_met_after_that_is_no_member() {
    let cluster = TestCluster::new();
    let ((a, b), c) = (pair(&cluster).await, cluster.start("c"));
    let child = Child::process(dawdler);
    Supervisor::one_for_one().child(child).start(&b).await.unwrap();
    let (on_a, on_b) = (watch(&a).await, watch(&b).await);
    news(&cluster, &on_a).await;
    news(&cluster, &on_b).await;

    let meanwhile = async {
        assert_eq!(news(&cluster, &on_a).await, ["leaving b"]);
        assert_eq!(news(&cluster, &on_b).await, ["leaving b"]);
        assert_eq!(news(&cluster, &watch(&a).await).await, ["up a", "up b", "leaving b"]);
        c.connect(b.name()).await.unwrap();
        assert_eq!(news(&cluster, &watch(&c).await).await, ["up c"]);
        assert_eq!(c.peers(), [b.name()]);
    };
    tokio::join!(biased; b.stop(), meanwhile);
    assert_eq!(news(&cluster, &on_a).await, ["left b"]);
}

#[tokio::test(start_paused = true)]
async fn a_node_with_nothing_to_stop_still_says_that_it_leaves() {
    let cluster = TestCluster::new();
    let (a, b) = pair(&cluster).await;
    let events = watch(&a).await;
    b.stop().await;
    assert_eq!(news(&cluster, &events).await, ["up a", "up b", "leaving b", "left b"]);
}

#[tokio::test(start_paused = true)]
async fn a_silent_peer_holds_open_only_for_the_timeout_and_is_up_when_it_answers() {
    let cluster = TestCluster::new();
    let (a, _b) = pair(&cluster).await;
    cluster.partition_silently(["a"], ["b"]);
    let start = Instant::now();
    let events = watch(&a).await;
    assert_eq!(start.elapsed(), 3 * SECOND);
    assert_eq!(news(&cluster, &events).await, ["up a"]);
    cluster.heal();
    assert_eq!(news(&cluster, &events).await, ["up b"]);
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_is_full_is_asked_again() {
    let cluster = TestCluster::new();
    let a = cluster.start("a");
    let b = cluster.start_with("b", NodeBuilder::new().max_processes(100));
    let crowd: Vec<_> = (0..100).map(|_| b.spawn(idler())).collect();
    a.connect(b.name()).await.unwrap();
    let events = watch(&a).await;
    assert_eq!(news(&cluster, &events).await, ["up a"]);
    b.kill(&crowd[0]).await;
    sleep(2 * SECOND).await;
    assert_eq!(news(&cluster, &events).await, ["up b"]);
}

#[tokio::test(start_paused = true)]
async fn a_subscription_ends_on_request_and_outlives_the_service() {
    let cluster = TestCluster::new();
    let (a, b) = pair(&cluster).await;
    let members = Membership::open(&a).await;
    let service = a.processes()[0].pid;
    let (kept, cancelled) = (watch(&a).await, a.mailbox());
    let subscription = members.subscribe(&cancelled, |event| event);
    assert!(subscription.cancel() && !subscription.cancel());
    news(&cluster, &kept).await;

    a.kill(service).await;
    assert_eq!(news(&cluster, &kept).await, ["down b", "up b"]);
    b.stop().await;
    assert_eq!(news(&cluster, &kept).await, ["leaving b", "left b"]);
    assert_eq!(news(&cluster, &cancelled).await, ["up a", "up b"]);
}

#[tokio::test]
async fn an_empty_role_is_refused() {
    let error = NodeBuilder::new().roles(["web", ""]).start().await.unwrap_err();
    assert!(matches!(error, StartError::Setting { setting: "roles", .. }), "{error}");
}
