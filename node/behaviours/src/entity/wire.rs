//! What the coordinators of two nodes say to each other.
//!
//! A node sends to a shard only over a *route* that the shard's owner has granted. Before the owner
//! hands the shard over it recalls its routes, and waits for all that was sent over them. So a message
//! never reaches a node that has just given the shard up, and none has to be passed on, behind which
//! a later one could overtake it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trapline_runtime::internal::behaviours::core;
use trapline_runtime::{Addr, Dest, Node, NodeName};
use trapline_term::{Atom, Pid, Ref, atom};

/// The name that each node's coordinator has.
pub(super) fn coordinator_name() -> Atom {
    atom!("trapline_entities")
}

/// `M` is a message for an entity.
#[derive(Serialize, Deserialize)]
pub(super) enum Wire<M = ()> {
    Deliver(Header, M),
    Hello(NodeName, Hello),
    /// The coordinator `from` asks for a route. It asks again until it has one.
    Open {
        from: Pid,
        shard: ShardId,
    },
    Granted {
        shard: ShardId,
        route: Ref,
        epoch: i64,
    },
    Recall {
        shard: ShardId,
        route: Ref,
    },
    /// Nothing more will be sent over the route. A large message may still be on its way.
    Closed {
        shard: ShardId,
        route: Ref,
        sent: u64,
    },
}

/// A type's name, and a shard's number.
pub(super) type ShardId = (String, u16);

#[derive(Serialize, Deserialize)]
pub(super) struct Header(
    pub(super) ShardId,
    /// The route, and the epoch in which it was granted.
    pub(super) (Ref, i64),
    /// The key.
    pub(super) String,
    /// The alias of the call, if it is one.
    pub(super) Option<Ref>,
    /// The call's id.
    pub(super) Option<String>,
);

/// Which types a node means to host, and on which store.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Hello {
    pub(super) store: i64,
    pub(super) location: String,
    pub(super) kinds: Vec<String>,
}

impl Hello {
    pub(super) fn hosts(&self, kind: &str) -> bool {
        self.kinds.iter().any(|it| it == kind)
    }
}

pub(super) fn shard_id(kind: &Arc<str>, number: u16) -> ShardId {
    (kind.to_string(), number)
}

pub(super) fn coordinator_on<M: Serialize + Send + 'static>(
    node: &Node,
    peer: NodeName,
) -> Addr<Wire<M>> {
    node.addr(Dest::NameOn(coordinator_name(), peer))
}

/// Tells `peer` something that means nothing once their connection has ended.
pub(super) fn post(node: &Node, peer: NodeName, message: Wire) {
    if core(node).peers().get(peer.atom()).is_some_and(|it| it.is_up()) {
        let _ = coordinator_on(node, peer).force_send(message);
    }
}
