//! The limit on peers.

use std::sync::Arc;

use trapline_runtime::internal::{Peer, core};
use trapline_runtime::{Cause, Node};

use crate::machine::NodeTable;
use crate::table::Table;

/// A node table that takes no new peer once it has enough.
#[derive(Clone)]
pub(crate) struct Census {
    pub(crate) node: Node,
    pub(crate) max_peers: usize,
}

impl Census {
    /// A node that is a peer already may always come back, as after a restart.
    pub(crate) fn has_room_for(&self, name: &str) -> Result<(), Cause> {
        let peers = self.node.peers();
        if peers.len() >= self.max_peers && !peers.iter().any(|peer| peer.as_str() == name) {
            let (node, limit) = (self.node.name(), self.max_peers);
            return Err(Cause::Limit(format!("{node} has reached its max_peers of {limit}")));
        }
        Ok(())
    }

    fn table(&self) -> Table {
        Table(core(&self.node).clone())
    }
}

impl NodeTable for Census {
    type Epoch = Arc<Peer>;

    fn admit(&self, name: &str) -> Result<(), Cause> {
        self.has_room_for(name)?;
        self.table().admit(name)
    }

    fn current(&self, name: &str) -> Result<Arc<Peer>, Cause> {
        self.has_room_for(name)?;
        self.table().current(name)
    }
}
