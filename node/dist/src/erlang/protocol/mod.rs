//! Erlang's distribution protocol, without I/O.
//!
//! | Part | Decides |
//! |---|---|
//! | [`ErlangHandshake`] | what one socket says next, until it is the connection or is given up |
//! | [`Flags`] | what the two nodes may send each other |
//! | [`Connection`] | which signals the bytes after that stand for, and the other way round |

mod connection;
mod control;
mod flags;
mod fragments;
mod frame;
mod handshake;
mod monitors;
mod output;
mod step;

pub use connection::{Bounds, Connection};
pub use flags::Flags;
pub use handshake::{ErlangHandshake, Identity};
pub use output::Output;
pub use step::{Hello, LONGEST_STEP};

/// What a term in the external format starts with.
const VERSION: u8 = 131;

/// Takes the first `N` bytes off `bytes`.
fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*first)
}
