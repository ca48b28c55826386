//! Groups on nodes that stay connected.

use serde::{Deserialize, Serialize};
use trapline::GroupEvent::{Joined, Left};
use trapline::testing::TestCluster;
use trapline::{Binary, Down, Group, GroupEvent, JoinError, NodeBuilder, Process, Term};

use crate::support::{drain, events, idler, kill, member, open, pair, pids};

#[tokio::test(start_paused = true)]
async fn a_join_and_a_leave_show_on_their_own_node_at_once() {
    let cluster = TestCluster::new();
    let node = cluster.start("a");
    let (group, other) = (open(&node).await, Group::open(&node, 7).await);
    let one = member(&node, &group);
    group.join(&one).unwrap();
    other.join(&one).unwrap();
    assert_eq!((group.members(), group.len()), (vec![one.clone()], 1));
    assert!(group.contains(one.pid().unwrap()));

    assert!(group.leave(&one));
    assert!(!group.leave(&one));
    assert_eq!((group.is_empty(), other.len()), (true, 1));
    kill(&node, &one).await;
    assert!(other.is_empty());
}

#[tokio::test(start_paused = true)]
async fn only_a_members_own_node_can_join_it_or_take_it_out() {
    let cluster = TestCluster::new();
    let (a, b) = pair(&cluster).await;
    let remote = member(&b, &open(&b).await);
    let (group, dead) = (open(&a).await, a.spawn(idler()));
    a.kill(&dead).await;
    assert_eq!(group.join(&dead), Err(JoinError::NoProcess));
    assert_eq!(group.join(&remote), Err(JoinError::NoProcess));
    assert!(!group.leave(&remote));
    assert_eq!((group.members(), group.local_members()), (vec![remote], vec![]));
}

#[tokio::test(start_paused = true)]
async fn every_open_gives_the_peers_current_members() {
    let cluster = TestCluster::new();
    let (a, b) = pair(&cluster).await;
    let (on_b, mut all) = (open(&b).await, Vec::new());
    for _ in 0..3 {
        all.push(member(&b, &on_b));
        assert_eq!(open(&a).await.members(), all);
    }
    on_b.leave(all.remove(0));
    assert_eq!(open(&a).await.members(), all);
}

#[tokio::test(start_paused = true)]
async fn a_node_that_starts_its_groups_late_gets_and_gives_members() {
    let cluster = TestCluster::new();
    let (a, b) = pair(&cluster).await;
    let on_a = open(&a).await;
    let (early, heard) = (member(&a, &on_a), events(&a, &on_a));
    cluster.idle().await;
    assert_eq!((b.status().processes, b.registered()), (0, vec![]));

    let on_b = open(&b).await;
    assert_eq!(pids(&on_b.members()), pids([&early]));
    let late = member(&b, &on_b);
    cluster.idle().await;
    assert_eq!(drain(&heard), [Joined(early), Joined(late)]);
}

#[tokio::test(start_paused = true)]
async fn members_are_known_to_direct_peers_only_and_nobody_connects_for_them() {
    let cluster = TestCluster::new();
    let ((a, b), c) = (pair(&cluster).await, cluster.start("c"));
    c.connect(b.name()).await.unwrap();
    let (on_a, on_b, on_c) = tokio::join!(open(&a), open(&b), open(&c));
    let all = [member(&a, &on_a), member(&b, &on_b), member(&c, &on_c)];
    cluster.idle().await;
    on_a.broadcast(1).await;
    assert_eq!(pids(&on_a.members()), pids(&all[..2]));
    assert_eq!(pids(&on_b.members()), pids(&all));
    assert_eq!(a.peers(), [b.name()]);
}

#[tokio::test(start_paused = true)]
async fn a_broadcast_reaches_each_member_once() {
    let cluster = TestCluster::new();
    let (a, b) = pair(&cluster).await;
    let (near, far, untyped) = (a.mailbox::<u32>(), b.mailbox::<u32>(), b.mailbox::<Term>());
    open(&b).await.join(&far.addr()).unwrap();
    Group::open(&b, "crew").await.join(&untyped.addr()).unwrap();
    let group = open(&a).await;
    group.join(&near.addr()).unwrap();
    group.broadcast(1).await;
    group.broadcast(2).await;
    cluster.idle().await;
    assert_eq!((drain(&near), drain(&far)), (vec![1, 2], vec![1, 2]));
    assert_eq!(drain(&untyped), [1, 2].map(Term::from));
}

#[tokio::test(start_paused = true)]
async fn a_broadcast_past_the_size_limit_ends_its_sender_as_a_send_does() {
    let cluster = TestCluster::new();
    let a = cluster.start_with("a", NodeBuilder::new().max_message_size(1 << 16));
    let b = cluster.start("b");
    a.connect(b.name()).await.unwrap();
    member(&b, &open(&b).await);
    let me = a.mailbox::<Down>();
    let sender = |p: Process<()>| async move {
        Group::open(p.node(), "crew").await.broadcast(Binary::from(vec![0; 1 << 17])).await;
    };
    me.spawn_monitor(sender, |down| down);
    assert!(me.receive().await.unwrap().reason.to_string().starts_with("{system_limit,"));
}

#[tokio::test(start_paused = true)]
async fn r3_joins_and_leaves_arrive_as_the_subscribers_own_type() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Own {
        Crew(GroupEvent<u32>),
    }

    let cluster = TestCluster::new();
    let (a, b) = pair(&cluster).await;
    let (on_a, on_b, me) = (open(&a).await, open(&b).await, a.mailbox());
    let before = member(&a, &on_a);
    let subscription = on_a.subscribe(&me, Own::Crew);
    let brief = member(&b, &on_b);
    kill(&b, &brief).await;
    cluster.idle().await;
    on_a.leave(&before);
    let expected = [Joined(before.clone()), Joined(brief.clone()), Left(brief), Left(before)];
    assert_eq!(drain(&me), expected.map(Own::Crew));

    assert!(subscription.cancel());
    member(&a, &on_a);
    assert_eq!((drain(&me), subscription.cancel()), (vec![], false));
}

#[tokio::test(start_paused = true)]
async fn a_subscription_ends_with_its_process() {
    let cluster = TestCluster::new();
    let node = cluster.start("a");
    let (group, me, held) = (open(&node).await, node.mailbox(), std::sync::Arc::new(()));
    let captured = held.clone();
    let subscription = group.subscribe(&me, move |_| *captured);
    drop(me);
    assert_eq!((std::sync::Arc::strong_count(&held), subscription.cancel()), (1, false));
}

#[tokio::test(start_paused = true)]
async fn the_largest_keys_cross_the_narrowest_connection_and_larger_ones_are_refused() {
    let cluster = TestCluster::new();
    let narrow = || NodeBuilder::new().max_message_size(1 << 16);
    let (a, b) = (cluster.start_with("a", narrow()), cluster.start_with("b", narrow()));
    let key = |encoded_size: usize| Term::binary(vec![7; encoded_size - 6]);
    let largest = Group::open(&b, key(16 * 1024)).await;
    let all: Vec<_> = (0..20).map(|_| member(&b, &largest)).collect();
    a.connect(b.name()).await.unwrap();
    assert_eq!(Group::open(&a, key(16 * 1024)).await.members(), all);

    let error = Group::open(&b, key(16 * 1024 + 1)).await.join(&all[0]).unwrap_err();
    let expected = "can't join: the group's key takes 16385 bytes, and the limit is 16384";
    assert_eq!(error.to_string(), expected);
}

/// Anything quadratic would take hours here.
#[tokio::test(start_paused = true)]
async fn a_hundred_thousand_members_and_as_many_groups_come_and_go() {
    const MANY: usize = 100_000;
    let cluster = TestCluster::new();
    let (a, b) = (cluster.start("a"), cluster.start("b"));
    let (crowd, joiner) = (open(&b).await, b.spawn(idler()));
    for key in 0..MANY {
        member(&b, &crowd);
        Group::open(&b, key).await.join(&joiner).unwrap();
    }
    a.connect(b.name()).await.unwrap();
    let (crowd, last) = (open(&a).await, Group::<u32>::open(&a, MANY - 1).await);
    assert_eq!((crowd.members().len(), last.len()), (MANY, 1));

    kill(&b, &joiner).await;
    cluster.idle().await;
    assert_eq!((crowd.len(), last.len()), (MANY, 0));
    cluster.crash("b");
    cluster.idle().await;
    assert!(crowd.is_empty());
}
