//! Seeds that are DNS names.

use std::time::Duration;

use tokio::time::sleep;
use trapline::testing::TestCluster;
use trapline::{Cookie, Node, NodeBuilder, StartError};

use crate::common::log;

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

fn peers(node: &Node) -> Vec<&'static str> {
    node.peers().iter().map(|peer| peer.alive()).collect()
}

fn replica() -> NodeBuilder {
    NodeBuilder::new().seeds(["dns:shop"])
}

fn attempts(node: &Node) -> (u64, u64) {
    (node.status().connections, node.status().connect_failures)
}

#[tokio::test(start_paused = true)]
async fn replicas_find_each_other_by_address_with_one_connection_a_pair() {
    let cluster = TestCluster::new();
    cluster.set_dns("shop", ["a", "b", "c"]);
    let nodes = ["a", "b", "c"].map(|name| cluster.start_with(name, replica()));
    cluster.idle().await;
    assert_eq!(nodes.each_ref().map(peers), [["b", "c"], ["a", "c"], ["a", "b"]]);
    sleep(10 * MINUTE).await;
    assert_eq!(nodes.each_ref().map(attempts), [(2, 0); 3]);
}

#[tokio::test(start_paused = true)]
async fn a_name_is_looked_up_until_it_has_addresses_and_then_for_new_ones() {
    log::record();
    let cluster = TestCluster::new();
    let a = cluster.start_with("a", NodeBuilder::new().seeds(["dns:late:7400"]));
    let _others = ["b", "c"].map(|name| cluster.start(name));
    sleep(30 * SECOND).await;
    assert_eq!((peers(&a).len(), log::logged("late:7400", "cannot look up")), (0, 1));
    for listed in [&["b"][..], &["b", "c"]] {
        cluster.set_dns("late", listed);
        sleep(6 * SECOND).await;
        assert_eq!(peers(&a), listed);
    }
}

#[tokio::test(start_paused = true)]
async fn an_address_that_goes_keeps_its_connection_but_is_not_dialled_again() {
    let cluster = TestCluster::new();
    cluster.set_dns("shop", ["a", "b"]);
    let (_b, a) = (cluster.start("b"), cluster.start_with("a", replica()));
    cluster.idle().await;
    cluster.set_dns("shop", ["a"]);
    sleep(MINUTE).await;
    assert_eq!(peers(&a), ["b"]);
    cluster.restart("b");
    sleep(10 * MINUTE).await;
    assert_eq!((peers(&a).len(), attempts(&a)), (0, (1, 0)));
}

#[tokio::test(start_paused = true)]
async fn n4_an_address_may_pass_to_a_node_with_another_name() {
    let cluster = TestCluster::new();
    cluster.set_dns("shop", ["old@pod.test"]);
    let (_old, a) = (cluster.start("old@pod.test"), cluster.start_with("a", replica()));
    cluster.idle().await;
    assert_eq!(peers(&a), ["old"]);
    cluster.crash("old@pod.test");
    sleep(MINUTE).await;
    cluster.start("new@pod.test");
    sleep(6 * SECOND).await;
    assert_eq!((peers(&a), attempts(&a)), (vec!["new"], (2, 0)));
}

#[tokio::test(start_paused = true)]
async fn the_mesh_heals_while_dns_is_down() {
    let cluster = TestCluster::new();
    cluster.set_dns("shop", ["a", "b"]);
    let [a, _b] = ["a", "b"].map(|name| cluster.start_with(name, replica()));
    cluster.idle().await;
    cluster.set_dns("shop", [""; 0]);
    cluster.partition(["a"], ["b"]);
    sleep(MINUTE).await;
    assert_eq!(peers(&a).len(), 0);
    cluster.heal();
    sleep(6 * SECOND).await;
    assert_eq!(peers(&a), ["b"]);
}

#[tokio::test(start_paused = true)]
async fn an_answer_with_only_some_of_the_nodes_still_makes_a_full_mesh() {
    let cluster = TestCluster::new();
    cluster.set_dns("shop", ["a"]);
    let nodes = ["a", "b", "c"].map(|name| cluster.start_with(name, replica()));
    cluster.idle().await;
    assert_eq!(nodes.each_ref().map(peers), [["b", "c"], ["a", "c"], ["a", "b"]]);
}

#[tokio::test(start_paused = true)]
async fn a_stranger_or_a_silent_address_holds_up_no_other_and_is_logged() {
    log::record();
    let cluster = TestCluster::new();
    cluster.set_dns("shop", ["mute", "stranger", "b"]);
    cluster.partition_silently(["a"], ["mute"]);
    cluster.start_with("stranger", NodeBuilder::new().cookie(Cookie::new("other")));
    let (_b, a) = (cluster.start("b"), cluster.start_with("a", replica()));
    cluster.idle().await;
    assert_eq!(peers(&a), ["b"]);
    sleep(30 * SECOND).await;
    assert_eq!(peers(&a), ["b"]);
    assert_eq!(log::logged("node=stranger.test:7373", "cookie"), 1);
    assert_eq!(log::logged("node=mute.test:7373", "no answer within 3s"), 1);
}

#[tokio::test]
async fn a_name_is_filled_in_with_the_host_or_the_address_that_reaches_the_seeds() {
    let builder = NodeBuilder::new().cookie(Cookie::generate()).schedulers(1);
    let a = builder.clone().name("a@127.0.0.1:0").start().await.unwrap();
    let seeded = builder.seeds([format!("dns:127.0.0.1:{}", a.name().port())]);
    let b = seeded.name("b.{host}@{ip}:0").start().await.unwrap();
    let host = rustix::system::uname().nodename().to_str().unwrap().to_owned();
    assert_eq!((b.name().alive(), b.name().host()), (&*format!("b.{host}"), "127.0.0.1"));
    crate::common::until(|| a.peers() == [b.name()]).await;
    tokio::join!(a.stop(), b.stop());
}

#[tokio::test]
async fn a_malformed_dns_seed_stops_the_start() {
    for seed in ["dns:", "dns:a@shop", "dns:shop:0", "dns:shop:http", "dns://shop"] {
        let started = NodeBuilder::new().name("a@127.0.0.1:0").seeds([seed]).start().await;
        assert!(matches!(started, Err(StartError::Setting { setting: "seeds", .. })), "{seed}");
    }
}
