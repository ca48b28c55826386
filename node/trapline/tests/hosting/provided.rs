//! Values that a node provides.

use std::sync::Arc;

use trapline::testing::TestCluster;
use trapline::{Node, NodeBuilder, Process};

#[derive(Debug, Clone, PartialEq)]
struct Region(&'static str);

#[trapline::process]
async fn region(p: Process<()>) -> String {
    p.node().provided::<Region>().unwrap().0.to_owned()
}

#[tokio::test(start_paused = true)]
async fn a_process_finds_the_value_of_the_node_that_it_runs_on() {
    let cluster = TestCluster::new();
    let [a, b, c] = ["a", "b", "c"].map(|name| cluster.start(name));
    a.provide(Region("north"));
    b.provide(Region("east"));
    b.provide(Region("south"));
    assert_eq!(a.provided(), Ok(Region("north")));
    assert_eq!(a.apply(b.name(), region()).await.unwrap(), "south");
    let missing = c.provided::<Region>().unwrap_err().to_string();
    assert!(missing.contains("provided::Region has been provided"), "{missing}");
}

#[tokio::test(start_paused = true)]
async fn a_builders_value_is_there_again_after_a_restart_and_stays_its_own() {
    let (cluster, plain) = (TestCluster::new(), NodeBuilder::new());
    let a = cluster.start_with("a", plain.clone().provide(Region("north")));
    a.provide(Region("changed"));
    assert_eq!(cluster.restart("a").provided(), Ok(Region("north")));
    assert!(cluster.start_with("b", plain).provided::<Region>().is_err());
}

/// It holds its node, uses it as it is dropped, and then panics.
struct Awkward(Node, #[expect(dead_code)] Arc<()>);

impl Drop for Awkward {
    fn drop(&mut self) {
        assert!(self.0.provided::<Region>().is_ok(), "as told");
    }
}

#[tokio::test]
async fn a_stop_drops_the_values_whatever_their_destructors_do() {
    let (node, held) = (NodeBuilder::new().provide(7_u8).start().await.unwrap(), Arc::new(()));
    assert_eq!(node.provided(), Ok(7_u8));
    node.provide(Arc::new(Awkward(node.clone(), held.clone())));
    crate::common::soon(node.stop()).await;
    assert_eq!(Arc::strong_count(&held), 1);
}
