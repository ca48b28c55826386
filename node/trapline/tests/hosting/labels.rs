//! Labels, as listings and logs show them.

use std::fmt::{self, Display};
use std::sync::Arc;

use trapline::testing::TestCluster;
use trapline::{Process, Reason};

use crate::common::{info, log, run};

#[tokio::test(start_paused = true)]
async fn a_label_shows_until_it_is_replaced_and_is_freed_with_its_process() {
    let cluster = TestCluster::new();
    let (node, key) = (cluster.start("a"), Arc::<str>::from("carts/k42"));
    let shared = key.clone();
    let addr = node.spawn(|p: Process<()>| async move {
        p.receive().await;
        p.set_label(7);
        p.receive().await;
        p.set_label(shared);
        p.receive().await;
    });
    for expected in [None, Some("7"), Some("carts/k42")] {
        cluster.idle().await;
        assert_eq!(info(&node, &addr).label.as_deref(), expected);
        addr.send(()).await;
    }
    cluster.idle().await;
    assert_eq!(Arc::strong_count(&key), 1);
}

struct Shown(fn(&mut fmt::Formatter<'_>) -> fmt::Result);

impl Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0(f)
    }
}

#[tokio::test(start_paused = true)]
async fn a_label_that_is_endless_or_broken_is_cut_short() {
    let cluster = TestCluster::new();
    let node = cluster.start("a");
    let text_of = |label: Shown| {
        run(&node, |p: Process<()>| async move {
            p.set_label(label);
            p.info().label.unwrap()
        })
    };
    let endless = Shown(|f| {
        loop {
            f.write_str("€")?;
        }
    });
    assert_eq!(text_of(endless).await, "€".repeat(85) + "…");
    assert_eq!(text_of(Shown(|f| f.write_str("half").and(Err(fmt::Error)))).await, "half…");
    assert_eq!(text_of(Shown(|_| panic!("as told"))).await, "…");
}

#[tokio::test(start_paused = true)]
async fn a_crash_report_has_the_label() {
    log::record();
    let cluster = TestCluster::new();
    cluster.start("a").spawn(|p: Process<()>| async move {
        p.set_label("carts/doomed");
        Err(Reason::error("as told"))
    });
    cluster.idle().await;
    assert_eq!(log::logged("carts/doomed", "a process crashed"), 1);
}
