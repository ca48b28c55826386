//! Groups across partitions, restarts and stops.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use trapline::GroupEvent::{Joined, Left};
use trapline::testing::TestCluster;
use trapline::{Binary, Dest, NodeBuilder};

use crate::support::{drain, events, member, open, pair, pids};

const MINUTE: Duration = Duration::from_secs(60);

#[tokio::test(start_paused = true)]
async fn a_partition_hides_members_and_the_next_connection_brings_what_changed() {
    let cluster = TestCluster::new();
    let (a, b) = pair(&cluster).await;
    let on_b = open(&b).await;
    let (stays, goes) = (member(&b, &on_b), member(&b, &on_b));
    let on_a = open(&a).await;
    let heard = events(&a, &on_a);
    drain(&heard);

    cluster.partition(["a"], ["b"]);
    cluster.idle().await;
    assert_eq!(drain(&heard), [Left(stays.clone()), Left(goes.clone())]);
    on_b.leave(&goes);
    let (new_on_a, new_on_b) = (member(&a, &on_a), member(&b, &on_b));
    cluster.heal();
    sleep(MINUTE).await;
    assert_eq!((a.peers(), on_a.len(), on_b.len()), (vec![], 1, 2));

    b.connect(a.name()).await.unwrap();
    cluster.idle().await;
    assert_eq!(pids(&on_b.members()), pids([&new_on_a, &stays, &new_on_b]));
    assert_eq!(drain(&heard), [new_on_a, stays, new_on_b].map(Joined));
}

#[tokio::test(start_paused = true)]
async fn nodes_with_seeds_heal_by_themselves() {
    let cluster = TestCluster::new();
    let seeded = |name| cluster.start_with(name, NodeBuilder::new().seeds([cluster.name("a")]));
    let nodes = ["a", "b", "c"].map(seeded);
    let groups = [open(&nodes[0]).await, open(&nodes[1]).await, open(&nodes[2]).await];
    nodes.iter().zip(&groups).for_each(|(node, group)| _ = member(node, group));
    let sizes_later = async || {
        sleep(2 * MINUTE).await;
        groups.each_ref().map(|group| group.len())
    };
    assert_eq!(sizes_later().await, [3, 3, 3]);
    cluster.partition_silently(["a", "b"], ["c"]);
    assert_eq!(sizes_later().await, [2, 2, 1]);
    cluster.heal();
    assert_eq!(sizes_later().await, [3, 3, 3]);
}

#[tokio::test(start_paused = true)]
async fn a_restarted_node_replaces_its_old_members_before_anyone_saw_it_go() {
    let cluster = TestCluster::new();
    let (a, b) = pair(&cluster).await;
    let old = member(&b, &open(&b).await);
    let on_a = open(&a).await;
    let (heard, own) = (events(&a, &on_a), member(&a, &on_a));
    drain(&heard);

    cluster.partition_silently(["a"], ["b"]);
    let b = cluster.restart("b");
    let on_b = open(&b).await;
    let new = member(&b, &on_b);
    cluster.heal();
    b.connect(a.name()).await.unwrap();
    cluster.idle().await;
    assert_eq!(on_b.members(), [new.clone(), own]);
    assert_eq!(drain(&heard), [Left(old), Joined(new)]);
}

#[tokio::test(start_paused = true)]
async fn nothing_dials_a_node_whose_loss_the_groups_have_yet_to_hear_of() {
    let cluster = TestCluster::new();
    let (a, b) = pair(&cluster).await;
    member(&b, &open(&b).await);
    let on_a = open(&a).await;
    member(&a, &on_a);
    a.disconnect(b.name());
    assert_eq!(on_a.len(), 2);
    on_a.broadcast(1).await;
    sleep(MINUTE).await;
    assert_eq!((a.status().connections, a.peers(), on_a.len()), (1, vec![], 1));
}

/// The clock is paused, so these are the timers that ran and not how fast the machine is.
#[tokio::test(start_paused = true)]
async fn a_silent_peer_holds_up_one_open_and_no_other_peer() {
    let cluster = TestCluster::new();
    let ((a, b), c) = (pair(&cluster).await, cluster.start("c"));
    a.connect(c.name()).await.unwrap();
    let (on_b, on_c, on_a) = (open(&b).await, open(&c).await, open(&a).await);
    cluster.partition_silently(["a"], ["b"]);
    let (far, bulk) = (b.mailbox::<Binary>(), Binary::from(vec![0; 1 << 15]));
    let far_addr = a.addr(&far);
    while far_addr.try_send(bulk.clone()).is_ok() {
        cluster.idle().await;
    }

    let start = Instant::now();
    member(&a, &on_a);
    for _ in 0..5 {
        open(&a).await;
    }
    assert_eq!((start.elapsed().as_secs(), on_b.len(), on_c.len()), (3, 0, 1));
    cluster.heal();
    sleep(MINUTE).await;
    assert_eq!((on_b.len(), a.status().connections), (1, 2));
}

#[tokio::test(start_paused = true)]
async fn groups_outlive_a_kill_of_their_service() {
    let cluster = TestCluster::new();
    let (a, b) = pair(&cluster).await;
    let (on_a, on_b) = (open(&a).await, open(&b).await);
    let mut all = vec![member(&a, &on_a), member(&b, &on_b)];
    cluster.idle().await;
    a.kill(Dest::name("trapline_groups").unwrap()).await;
    all.push(member(&a, &on_a));
    cluster.idle().await;
    assert_eq!((pids(&on_a.members()), pids(&on_b.members())), (pids(&all), pids(&all)));
}

#[tokio::test(start_paused = true)]
async fn a_stopped_node_has_no_members_anywhere() {
    let cluster = TestCluster::new();
    let (a, b) = pair(&cluster).await;
    let (on_a, on_b) = (open(&a).await, open(&b).await);
    let (_, survivor) = (member(&a, &on_a), member(&b, &on_b));
    cluster.idle().await;
    a.stop().await;
    cluster.idle().await;
    assert_eq!((on_a.len(), open(&a).await.len()), (0, 0));
    assert_eq!(on_b.members(), [survivor]);
}
