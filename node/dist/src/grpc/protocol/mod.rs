//! The protocol between Trapline nodes, without I/O.
//!
//! | Type | Decides |
//! |---|---|
//! | [`Greeting`], [`Challenge`] | whether the other end knows the cookie |
//! | [`GrpcHandshake`] | what one socket sends next, until it is the connection or is given up |
//! | [`Codec`] | how signals look in a frame |
//! | [`Reassembly`] | when a large signal is whole |

mod auth;
mod decode;
mod encode;
mod handshake;
mod reassembly;

pub(crate) use self::auth::rejection;
pub use self::auth::{Challenge, Greeting, Role, Service};
pub use self::decode::{PendingCalls, signals_in};
pub use self::encode::split_calls;
pub(crate) use self::handshake::step_of;
pub use self::handshake::{GrpcHandshake, probe, step_in};
pub use self::reassembly::Reassembly;
use crate::protocol::Incarnation;

/// Turns signals into frames and back, for one end of a connection.
///
/// A body is moved and never looked at. Pids and references of the two connected nodes go without
/// the node's name, which both ends know from the hellos.
#[derive(Debug, Clone, Copy)]
pub struct Codec {
    /// This node.
    pub local: Incarnation,
    /// The node at the other end.
    pub remote: Incarnation,
}
