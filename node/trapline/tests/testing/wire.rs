//! Forcing local messages through the wire format.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trapline::testing::TestCluster;
use trapline::{Node, NodeBuilder, Process, Reply};

use crate::support::{Store, store};

/// A type with a mistake that only the wire shows.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Order {
    id: u32,
    #[serde(skip)]
    urgent: bool,
}

const SENT: Order = Order { id: 7, urgent: true };
const OFF_THE_WIRE: Order = Order { id: 7, urgent: false };

async fn send_locally(node: &Node) -> Order {
    let me = node.mailbox::<Order>();
    me.addr().send(SENT).await;
    me.receive().await.unwrap()
}

#[trapline::process]
async fn desk(p: Process<(Order, Reply<(bool, Order)>)>) {
    let (order, reply) = p.receive().await;
    reply.send((order.urgent, SENT)).await;
}

#[tokio::test(start_paused = true)]
async fn a_local_message_is_moved_unless_the_wire_is_forced() {
    let (plain, forced) = (TestCluster::new(), TestCluster::new().force_wire());
    assert_eq!(send_locally(&plain.start("a")).await, SENT);
    assert_eq!(send_locally(&forced.start("a")).await, OFF_THE_WIRE);
    assert_eq!(send_locally(&forced.restart("a")).await, OFF_THE_WIRE);
}

#[tokio::test(start_paused = true)]
async fn a_local_call_and_its_answer_read_as_remote_ones_do() {
    let cluster = TestCluster::new().force_wire();
    let (a, b) = (cluster.start("a"), cluster.start("b"));
    for desk in [a.spawn_on(b.name(), desk()).await.unwrap(), a.spawn(desk())] {
        assert_eq!(desk.call(|reply| (SENT, reply)).await, Ok((false, OFF_THE_WIRE)));
    }
}

#[tokio::test(start_paused = true)]
async fn m8_forced_messages_keep_their_order() {
    let cluster = TestCluster::new().force_wire();
    let store = cluster.start("a").spawn(store());
    for n in 0..1000 {
        store.send(Store::Put(n)).await;
    }
    assert_eq!(store.call(Store::All).await.unwrap(), Vec::from_iter(0..1000));
}

#[tokio::test(start_paused = true)]
async fn r2_a_message_too_large_for_the_wire_fails_at_its_sender() {
    let cluster = TestCluster::new().force_wire();
    let node = cluster.start_with("a", NodeBuilder::new().max_message_size(64 << 10));
    let me = node.mailbox::<String>();
    assert!(me.addr().send("x".repeat(65 << 10)).checked().await.is_err());
    assert_eq!(me.try_receive(), None);
}

#[tokio::test(start_paused = true)]
async fn r7_a_message_without_serde_is_still_moved() {
    let cluster = TestCluster::new().force_wire();
    let (me, shared) = (cluster.start("a").local_mailbox::<Arc<()>>(), Arc::new(()));
    me.addr().send(shared.clone()).await;
    assert!(Arc::ptr_eq(&me.receive().await.unwrap(), &shared));
}
