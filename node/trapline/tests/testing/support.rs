//! Processes and helpers that the tests share.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use trapline::{Mailbox, Node, NodeEvent, Process, Reply};

pub(crate) use crate::common::{HOUR, drain};

pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const MINUTE: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
pub(crate) enum Store {
    Put(u32),
    All(Reply<Vec<u32>>),
}

#[trapline::process]
pub(crate) async fn store(p: Process<Store>) {
    let mut all = Vec::new();
    loop {
        match p.receive().await {
            Store::Put(n) => all.push(n),
            Store::All(reply) => reply.send(all.clone()).await,
        }
    }
}

/// The short names of a node's peers.
pub(crate) fn peers(node: &Node) -> Vec<&'static str> {
    node.peers().iter().map(|peer| peer.alive()).collect()
}

pub(crate) fn node_events(node: &Node) -> Mailbox<NodeEvent> {
    let events = node.mailbox();
    events.monitor_nodes(|event| event);
    events
}
