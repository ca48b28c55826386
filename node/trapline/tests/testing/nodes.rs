//! How test nodes start, find each other and end.

use trapline::testing::TestCluster;
use trapline::{Cause, ConnectError, Cookie, NodeBuilder};

use crate::support::{Store, peers, store};

#[tokio::test(start_paused = true)]
async fn t2_nodes_connect_on_first_use() {
    let cluster = TestCluster::new();
    let (a, b) = (cluster.start("a"), cluster.start("shop@[::1]:80"));
    assert_eq!((a.name().as_str(), cluster.name(b.name())), ("a@a.test", b.name()));
    let store = a.addr(b.spawn(store()));
    cluster.idle().await;
    assert!(a.peers().is_empty());
    store.send(Store::Put(1)).await;
    assert_eq!(store.call(Store::All).await.unwrap(), [1]);
    assert_eq!((peers(&a), a.status().connect_traps), (vec!["shop"], 1));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_cluster_also_works_on_the_real_clock() {
    let cluster = TestCluster::new();
    let (a, b) = (cluster.start("a"), cluster.start("b"));
    let store = a.spawn_on(b.name(), store()).await.unwrap();
    assert_eq!(store.call(Store::All).await.unwrap(), [0; 0]);
}

#[tokio::test(start_paused = true)]
async fn settings_for_the_real_machine_are_passed_over() {
    let (cluster, folder) = (TestCluster::new(), tempfile::tempdir().unwrap());
    let cookie = folder.path().join("cookie");
    let production = NodeBuilder::new()
        .name("shop@127.0.0.1:0")
        .listen("127.0.0.1:0")
        .cookie_file(&cookie)
        .address(cluster.name("b"), "127.0.0.1:0");
    let (a, b) = (cluster.start_with("a", production), cluster.start("b"));
    a.connect(b.name()).await.unwrap();
    assert!(!cookie.exists());
}

#[tokio::test(start_paused = true)]
async fn n4_the_handshake_is_the_real_one() {
    let cluster = TestCluster::new();
    let a = cluster.start("a");
    let b = cluster.start_with("b", NodeBuilder::new().cookie(Cookie::new("other")));
    let c = cluster.start("c");
    for (node, cause) in [
        (b.name(), Cause::WrongCookie),
        (cluster.name("x@c.test"), Cause::WrongName(c.name().to_string())),
    ] {
        assert_eq!(a.connect(node).await, Err(ConnectError::Unreachable { node, cause }));
    }
}

#[tokio::test(start_paused = true)]
async fn clusters_are_apart_and_take_their_nodes_with_them() {
    let (one, other) = (TestCluster::new(), TestCluster::new());
    let (a, b) = (one.start("a"), other.start("b"));
    assert!(a.connect(b.name()).await.is_err());
    let store = a.spawn(store());
    drop(one);
    assert!(a.is_stopping() && !a.is_alive(&store) && !b.is_stopping());
}

#[test]
fn nodes_end_with_the_runtime() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let cluster = runtime.block_on(async { TestCluster::new() });
    let node = cluster.start("a");
    let store = node.spawn(store());
    drop(runtime);
    assert!(node.is_stopping() && !node.is_alive(&store));
}

#[tokio::test(start_paused = true)]
async fn a_stopped_node_frees_its_name() {
    let cluster = TestCluster::new();
    let (a, b) = (cluster.start("a"), cluster.start("b"));
    a.connect(b.name()).await.unwrap();
    b.stop().await;
    a.connect(cluster.start("b").name()).await.unwrap();
    assert_eq!(a.status().connections, 2);
}

#[tokio::test(start_paused = true)]
#[should_panic(expected = "cannot start a@a.test: cannot listen on a.test:7373: address in use")]
async fn a_name_that_is_in_use_is_refused() {
    let cluster = TestCluster::new();
    cluster.start("a");
    cluster.start("a");
}

#[tokio::test(start_paused = true)]
#[should_panic(expected = "never had a node called b@b.test")]
async fn only_a_known_node_can_crash() {
    TestCluster::new().crash("b");
}
