//! Dials that no signal waits for, made by code that keeps a connection standing.

use std::sync::Arc;

use dashmap::DashSet;

use super::{Core, NodeName};
use crate::Cause;
use crate::remote::Peer;

/// The nodes that [`Core::dial_quietly`] is dialling at the moment.
#[derive(Default)]
pub(super) struct QuietDials(DashSet<NodeName>);

impl QuietDials {
    pub(super) fn include(&self, node: NodeName) -> bool {
        self.0.contains(&node)
    }
}

/// A place among the quiet dials, which ends on drop.
struct Quiet<'a>(&'a QuietDials, NodeName);

impl Drop for Quiet<'_> {
    fn drop(&mut self) {
        self.0.0.remove(&self.1);
    }
}

impl Core {
    /// The connection to `node`, made if need be. If this starts an attempt, its failure is counted
    /// but not logged: a caller that tries again and again must report that at a pace of its own.
    pub async fn dial_quietly(&self, node: NodeName) -> Result<Arc<Peer>, Cause> {
        let is_first = self.peers.get(node.atom()).is_none() && self.quiet_dials.0.insert(node);
        let _quiet = is_first.then(|| Quiet(&self.quiet_dials, node));
        let peer = self.route(node.atom()).map_err(|loss| loss.cause)?;
        peer.settled().await.map(|()| peer)
    }
}
