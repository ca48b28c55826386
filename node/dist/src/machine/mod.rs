//! The logic of a connection, without I/O.
//!
//! Nothing here touches a socket, a clock or a source of randomness: a carrier passes in what
//! arrived and what time it is, and sends what it is handed. So a test can run every order of
//! events in memory.
//!
//! | Part | Decides |
//! |---|---|
//! | [`Greeting`], [`Challenge`] | whether the other end knows the cookie |
//! | [`Roster`] | which of the sockets to one node is the connection |
//! | [`Opening`] | what one socket says next, until it is the connection or is given up |
//! | [`Pulse`], [`Watch`] | when to send a heartbeat, and when the other end is dead |
//! | [`Reassembly`] | when a large signal is whole |
//! | [`Codec`] | how signals look in a frame |

pub mod calls;
pub(crate) mod growth;

mod codec;
mod frame;
mod handshake;
mod liveness;
mod opening;
mod reassembly;
mod roster;

pub use crate::table::Table;
pub use codec::{Codec, Incarnation};
pub use frame::{probe, signals_in, step_in};
pub use handshake::{Challenge, Greeting, Profile, Role, Service};
pub use liveness::{Pulse, Verdict, Watch};
pub use opening::{Established, Opening};
pub use reassembly::Reassembly;
pub use roster::{Epoch, NodeTable, Roster, Ticket};

pub(crate) use handshake::rejection;

use trapline_runtime::Cause;

/// The other end has broken the protocol.
pub(crate) fn violation(what: impl Into<String>) -> Cause {
    Cause::Protocol(what.into())
}
