//! Other nodes, as the runtime sees them.
//!
//! The runtime keeps a [`Peer`] for each connection: what waits to be sent, who is trapped on it,
//! and who must hear when it ends. How bytes get to the other side is the [`Network`]'s business.
//!
//! | Module | What it does |
//! |---|---|
//! | [`connect`] | The trap of a send to a node that is not connected. Start here |
//! | [`peer`], [`table`] | One connection from its attempt to its end, and the current one for each node |
//! | [`signal`] | What nodes say to each other |
//! | [`outbox`], [`lane`] | The way out, and the order that it keeps |
//! | [`inbound`] | The way in |
//! | [`loss`] | What follows when a connection ends |
//! | [`window`], [`credit`] | A bounded mailbox across nodes: the senders' side, and the receiver's |
//! | [`tally`] | The first messages to an address, before its window is known |
//! | [`forwarding`] | Failing a call whose `Reply` was passed to a node that is lost |
//! | [`spawn`], [`requests`] | Starting a process on another node |

mod cause;
pub(crate) mod connect;
pub(crate) mod credit;
pub(crate) mod forwarding;
mod inbound;
pub(crate) mod lane;
pub(crate) mod leader;
mod loss;
pub(crate) mod net_kernel;
mod outbox;
mod peer;
pub(crate) mod requests;
pub(crate) mod signal;
pub(crate) mod spawn;
pub(crate) mod table;
mod tally;
mod traffic;
pub(crate) mod watching;
pub(crate) mod window;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::cause::Loss;
pub use self::cause::{Cause, NodeDown, NodeEvent, NodeUp};
pub use self::outbox::Flow;
pub(crate) use self::peer::Admission;
pub use self::peer::Peer;
pub use self::traffic::{PeerVitals, Traffic};

/// What connects a node to others.
pub trait Network: Send + Sync + 'static {
    /// Starts connecting to `peer`, without blocking. The attempt ends in [`Peer::up`] or
    /// [`Peer::down`]. This is called at most once for an epoch, and an inbound connection may have
    /// taken the peer by then.
    fn dial(&self, peer: Arc<Peer>);

    /// Aborts the listener and every socket.
    fn close(&self);

    /// The secret that peers must know, for `erlang:get_cookie`.
    fn cookie(&self) -> Option<String> {
        None
    }

    /// How long a peer may be silent before it is down: Erlang's `net_ticktime`.
    fn silence_limit(&self) -> Option<Duration> {
        None
    }
}
