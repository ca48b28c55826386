//! What the tests share.

use std::collections::BTreeSet;

use trapline::testing::TestCluster;
use trapline::{Addr, Group, GroupEvent, Mailbox, Node, Pid, Process};

pub(crate) use crate::common::drain;

/// A process that never receives.
#[trapline::process]
pub(crate) async fn idler(_: Process<u32>) {
    std::future::pending::<()>().await;
}

/// A new member of the group.
pub(crate) fn member(node: &Node, group: &Group<u32>) -> Addr<u32> {
    let member = node.spawn(idler());
    group.join(&member).unwrap();
    member
}

pub(crate) async fn open(node: &Node) -> Group<u32> {
    Group::open(node, "crew").await
}

/// Two nodes, `a` and `b`, that are connected.
pub(crate) async fn pair(cluster: &TestCluster) -> (Node, Node) {
    let (a, b) = (cluster.start("a"), cluster.start("b"));
    a.connect(b.name()).await.unwrap();
    (a, b)
}

pub(crate) fn pids<'a>(members: impl IntoIterator<Item = &'a Addr<u32>>) -> BTreeSet<Pid> {
    members.into_iter().map(|member| member.pid().unwrap()).collect()
}

pub(crate) fn events(node: &Node, group: &Group<u32>) -> Mailbox<GroupEvent<u32>> {
    let events = node.mailbox();
    group.subscribe(&events, |event| event);
    events
}

/// Waits until a process's monitors hear of its exit.
pub(crate) async fn kill<M: Send + 'static>(node: &Node, process: &Addr<M>) {
    let watcher = node.mailbox();
    watcher.monitor(process, drop).await;
    node.kill(process).await;
    watcher.receive().await.unwrap();
}
