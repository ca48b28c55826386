//! The runtime's table of nodes, as the connection table uses it. Tests put their own in its place.

use std::sync::Arc;

use trapline_runtime::internal::dist::{Peer, core};
use trapline_runtime::{Cause, Node, NodeName};

use super::violation;
use crate::text::one_line;

/// One epoch of a connection, as the runtime keeps it: pending, then perhaps up, then down for
/// good.
pub trait Epoch: Clone {
    /// Greater than that of every earlier epoch of the same node.
    fn id(&self) -> u64;
    /// Whether it has gone up and not yet down.
    fn is_up(&self) -> bool;
    /// Why it has gone down, if it has.
    fn ended(&self) -> Option<Cause>;
    /// Notes, before it goes up, that Erlang's protocol will carry it.
    fn mark_erlang(&self, _is_hidden: bool) {}
    /// Lets signals flow. Fails if the epoch is already down.
    fn up(&self, max_message_size: usize) -> Result<(), Cause>;
    /// Ends the epoch, unless it has ended. Links and monitors have fired when this returns.
    fn down(&self, cause: Cause);
}

/// The runtime's table of nodes. It is given only the names of authenticated nodes.
pub trait NodeTable {
    /// What the table holds for a node.
    type Epoch: Epoch;
    /// Checks that a node of this name may connect.
    fn admit(&self, name: &str) -> Result<(), Cause>;
    /// The node's current epoch, or else a new pending one for which nobody dials.
    fn current(&self, name: &str) -> Result<Self::Epoch, Cause>;
}

/// The [`NodeTable`] of a running node.
#[derive(Debug)]
pub struct RuntimeNodes {
    /// The node that has the table.
    pub node: Node,
    /// The connection limit: how many nodes may be connected at once.
    pub max_peers: usize,
}

impl RuntimeNodes {
    /// A node that is connected already may always connect again, as it does after a restart.
    pub(crate) fn check_connection_limit(&self, name: &str) -> Result<(), Cause> {
        let peers = self.node.peers();
        if peers.len() >= self.max_peers && !peers.iter().any(|peer| peer.as_str() == name) {
            let (node, limit) = (self.node.name(), self.max_peers);
            return Err(Cause::Limit(format!("{node} has reached its max_peers of {limit}")));
        }
        Ok(())
    }
}

impl NodeTable for RuntimeNodes {
    type Epoch = Arc<Peer>;

    fn admit(&self, name: &str) -> Result<(), Cause> {
        self.check_connection_limit(name)?;
        // At the end of a stop, only an attempt that is under way can come up.
        let (core, name) = (core(&self.node), node_name(name)?);
        let is_awaited = || core.peers().get(name.atom()).is_some_and(|peer| !peer.is_up());
        if core.is_closed() && !is_awaited() { Err(Cause::Stopped) } else { Ok(()) }
    }

    fn current(&self, name: &str) -> Result<Arc<Peer>, Cause> {
        self.check_connection_limit(name)?;
        core(&self.node).peer(node_name(name)?)
    }
}

/// Parses the name of an authenticated node. A new name is charged to the peers' atom quota. A
/// known one costs nothing, so its node can connect even when that quota is spent.
fn node_name(text: &str) -> Result<NodeName, Cause> {
    match trapline_runtime::internal::dist::name_from_peer(text) {
        Ok(name) if name.as_str() == text => Ok(name),
        Ok(name) => Err(violation(format!("the name {name} is spelled in another way"))),
        Err(error) => Err(violation(one_line(&error.to_string()))),
    }
}

impl Epoch for Arc<Peer> {
    fn id(&self) -> u64 {
        self.epoch()
    }

    fn is_up(&self) -> bool {
        Peer::is_up(self)
    }

    fn ended(&self) -> Option<Cause> {
        Peer::ended(self)
    }

    fn mark_erlang(&self, is_hidden: bool) {
        Peer::mark_erlang(self, is_hidden);
    }

    fn up(&self, max_message_size: usize) -> Result<(), Cause> {
        Peer::up(self, max_message_size)
    }

    fn down(&self, cause: Cause) {
        Peer::down(self, cause);
    }
}
