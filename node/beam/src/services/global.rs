//! Bringing a `global` that has just started up to date.
//!
//! On OTP it runs before any connection, and so has long known the names on the connected nodes. Here
//! its first caller would find them all free, and take one that another node has.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use tokio::time::timeout;
use trapline_builtins::ping;
use trapline_runtime::internal::beam::{STALL_TIMEOUT, core};
use trapline_runtime::{Dest, Node, NodeName};
use trapline_term::{Term, atom};

use super::Applier;

/// Waits until names have been exchanged with every visible peer.
pub(super) async fn synchronise(applier: &Applier) {
    let exchange = async {
        let peers = peers_with_global(&applier.node).await;
        if !peers.is_empty() {
            let args = Term::list([Term::list(peers.into_iter().map(Term::from))]);
            let _ = applier.call(atom!("global"), atom!("sync"), args).await;
        }
    };
    if timeout(STALL_TIMEOUT, exchange).await.is_err() {
        tracing::warn!("a connected node's global does not answer, so its names are not known yet");
    }
}

/// The peers that run `global`. One without OTP would never answer a sync, and shows itself by a
/// monitor that fires before a ping comes back.
async fn peers_with_global(node: &Node) -> BTreeSet<NodeName> {
    let visible = core(node).peers().all().into_iter().filter(|it| it.is_up() && !it.is_hidden());
    let mut peers: BTreeSet<_> = visible.map(|peer| peer.name()).collect();
    let absent = node.local_mailbox();
    for &peer in &peers {
        absent.monitor(Dest::NameOn(atom!("global_name_server"), peer), move |_| peer).await;
    }
    join_all(peers.iter().map(|&peer| ping(node, peer))).await;
    while let Some(peer) = absent.try_receive() {
        peers.remove(&peer);
    }
    peers
}
