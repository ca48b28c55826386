//! Signals to frames and back.
//!
//! A body is moved and never looked at. Pids and references of the two connected nodes go without
//! the node's name, which both ends know from the hellos.

mod decode;
mod encode;

use trapline_term::Atom;

/// One run of a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Incarnation {
    /// The node's name.
    pub name: Atom,
    /// What tells this run from others.
    pub creation: u32,
}

/// Translates for one end of a connection.
#[derive(Debug, Clone, Copy)]
pub struct Codec {
    /// This node.
    pub local: Incarnation,
    /// The node at the other end.
    pub remote: Incarnation,
}
