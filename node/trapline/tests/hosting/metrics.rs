//! A program's own metrics, and those that count failures.

use std::sync::Arc;

use trapline::metrics::prometheus_client::metrics::counter::Counter;
use trapline::metrics::prometheus_client::metrics::family::Family;
use trapline::metrics::prometheus_client::metrics::gauge::ConstGauge;
use trapline::testing::TestCluster;
use trapline::{
    Child, Handled, Never, Node, Process, Reason, Server, Supervisor, To, atom, metrics,
};

use crate::common::log;

fn samples(node: &Node, prefix: &str) -> Vec<String> {
    metrics::text(node).lines().filter(|line| line.starts_with(prefix)).map(Into::into).collect()
}

#[tokio::test(start_paused = true)]
async fn each_node_serves_its_own_metrics_with_labels_as_text() {
    let cluster = TestCluster::new();
    let (a, b) = (cluster.start("a"), cluster.start("b"));
    let orders = Family::<[(&str, &str); 1], Counter>::default();
    let orders = metrics::register(&a, "shop_orders", "Orders", orders);
    orders.get_or_create(&[("sku", "a\"b\nc")]).inc_by(3);
    metrics::collect(&a, "shop", |node, registry| {
        registry.register("peers", "Peers", ConstGauge::new(node.peers().len() as i64));
    });
    assert_eq!(samples(&a, "shop"), ["shop_peers 0", r#"shop_orders_total{sku="a\"b\nc"} 3"#]);
    a.connect(b.name()).await.unwrap();
    assert_eq!(samples(&a, "shop_peers"), ["shop_peers 1"]);
    assert_eq!(samples(&b, "shop"), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_collector_is_dropped_when_it_is_replaced_or_its_node_stops() {
    let cluster = TestCluster::new();
    let (node, held) = (cluster.start("a"), Arc::new(()));
    for value in [1, 2] {
        let held = (held.clone(), node.clone());
        metrics::collect(&node, "shop", move |_, registry| {
            let _ = &held;
            registry.register("try", "Which try", ConstGauge::new(value));
        });
    }
    assert_eq!((samples(&node, "shop"), Arc::strong_count(&held)), (vec!["shop_try 2".into()], 2));
    node.stop().await;
    assert_eq!(Arc::strong_count(&held), 1);
}

#[tokio::test(start_paused = true)]
async fn a_collector_that_would_spoil_a_scrape_is_left_out() {
    log::record();
    let cluster = TestCluster::new();
    let node = cluster.start("a");
    for name in ["shop_good", "shop-dash", "shop gap", "9shop"] {
        metrics::register(&node, name, "Help", Counter::<u64>::default());
    }
    metrics::collect(&node, "shop_broken", |_, _| panic!("as told"));
    metrics::collect(&node, "trapline", |_, registry| {
        registry.register("processes", "Taken", ConstGauge::new(77));
    });
    let text = metrics::text(&node);
    let ours: Vec<_> = text.lines().filter(|line| line.contains("shop")).collect();
    assert_eq!((ours.len(), ours[2]), (3, "shop_good_total 0"));
    assert!(text.contains("trapline_processes 0.0\n") && !text.contains("Taken"), "{text}");
    for cause in ["shop-dash", "shop gap", "9shop", "it panicked", "called trapline_processes"] {
        assert_eq!(log::logged("left a collector out", cause), 1, "{cause}");
    }
}

struct Fragile;

impl Server for Fragile {
    type Call = Never;
    type Cast = Never;
    type Info = ();

    async fn handle_info(&mut self, (): (), _: &Process<()>) -> Handled {
        panic!("as told")
    }
}

#[tokio::test(start_paused = true)]
async fn crashes_and_restarts_are_counted_once_each() {
    let cluster = TestCluster::new();
    let node = cluster.start("a");
    let counts = async || {
        cluster.idle().await;
        ["trapline_process_crashes_total ", "trapline_supervisor_restarts_total "]
            .map(|name| samples(&node, name)[0][name.len()..].parse::<f64>().unwrap() as u32)
    };
    node.spawn(|_: Process<()>| async {});
    node.spawn(|_: Process<()>| async { Err(Reason::SHUTDOWN) });
    node.kill(node.spawn(|p: Process<()>| async move { p.receive().await })).await;
    assert_eq!(counts().await, [0, 0]);

    node.spawn(|_: Process<()>| async { Err("as told") });
    assert_eq!(counts().await, [1, 0]);

    let child = |name| Child::server(|| |p| Fragile.serve(p)).register(name);
    let tree = Supervisor::one_for_all().child(child("first")).child(child("second"));
    let _tree = tree.start(&node).await.unwrap();
    node.addr::<To<Fragile>>(atom!("first")).notify(()).await;
    assert_eq!(counts().await, [2, 1]);
}
