//! Other nodes, as the runtime sees them.
//!
//! The runtime keeps a [`Peer`] for each connection: what waits to be sent, who is trapped on it,
//! and who must hear when it ends. How bytes get to the other side is the [`Network`]'s business.
//! Start with [`table`], which has the trap of a send to a node that is not connected.

pub(crate) mod credit;
mod forwarding;
mod inbound;
mod outbox;
mod peer;
mod relations;
mod spawn;
mod table;
mod window;

pub use self::table::OnBusy;
pub use self::{credit::*, outbox::*, peer::*, relations::*, spawn::*};
pub(crate) use self::{table::*, window::*};

use std::sync::Arc;

use futures_util::future::BoxFuture;
use trapline_term::Atom;
use trapline_types::{Dest, NodeName, SpawnOptions, SpawnRefusal};

use crate::process::{Node, Start};
use crate::signal::SpawnRequest;

/// The lane of the signals that pace senders, which wait behind no large message.
const CONTROL: u64 = u64::MAX;

/// What connects a node to others.
pub trait Network: Send + Sync + 'static {
    /// Starts connecting to `peer`, without blocking. The attempt ends in [`Peer::up`] or
    /// [`Peer::down`]. This is called at most once for an epoch, and an inbound connection may have
    /// taken the peer by then.
    fn dial(&self, peer: Arc<Peer>);

    /// Finds the function that another node asks for, and decodes its arguments.
    fn prepare(
        &self,
        node: &Node,
        request: SpawnRequest,
    ) -> Result<(Start, SpawnOptions), SpawnRefusal>;

    /// Where an exit signal for a name must go, since Erlang's protocol takes only a pid.
    fn exit_target(&self, name: Atom, node: NodeName) -> BoxFuture<'_, Option<Dest>>;
}
