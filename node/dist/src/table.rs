//! The runtime's node table, as the [roster](crate::machine::Roster) sees it.

use std::sync::Arc;

use trapline_runtime::internal::{Core, Peer};
use trapline_runtime::{Cause, NodeName};

use crate::machine::{Epoch, NodeTable, violation};
use crate::text::one_line;

/// The [`NodeTable`] of a running node.
#[derive(Debug)]
pub struct Table(pub Arc<Core>);

impl NodeTable for Table {
    type Epoch = Arc<Peer>;

    fn admit(&self, name: &str) -> Result<(), Cause> {
        self.0.admit(node_name(name)?)
    }

    fn current(&self, name: &str) -> Result<Arc<Peer>, Cause> {
        self.0.peer(node_name(name)?)
    }
}

/// The name of a node that has proved itself. A new one is charged to the peers' atom quota, and a
/// known one costs nothing, so it gets in even when that quota is spent.
fn node_name(text: &str) -> Result<NodeName, Cause> {
    match trapline_runtime::internal::name_from_peer(text) {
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

    fn mark_erlang(&self) {
        Peer::mark_erlang(self);
    }

    fn up(&self, max_message_size: usize) -> Result<(), Cause> {
        Peer::up(self, max_message_size)
    }

    fn down(&self, cause: Cause) {
        Peer::down(self, cause);
    }
}
