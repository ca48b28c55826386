//! Erlang terms for Trapline: heaps, atoms, formats and serde.
//!
//! A [`Term`] owns any Erlang value, a [`TermRef`] borrows one, and a [`View`] opens one for
//! matching. Terms print and parse in Erlang's syntax, travel in the [external format](etf), and
//! convert to and from Rust types through serde. No operation on a term recurses, so no depth
//! overflows the stack.
//!
//! ```
//! use trapline_term::{Term, etf};
//!
//! #[derive(serde::Serialize, serde::Deserialize, PartialEq, Debug)]
//! enum Counter { Add(u64), Stop }
//!
//! let limits = etf::Limits::default();
//! let bytes = etf::to_vec(&Counter::Add(2), limits)?;
//! assert_eq!(etf::decode(&bytes, limits)?.to_string(), "{add,2}");
//! assert_eq!("stop".parse::<Term>()?.to::<Counter>()?, Counter::Stop);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod access;
mod atom;
pub mod atoms;
mod binary;
mod construct;
mod error;
pub mod etf;
pub mod heap;
mod id;
mod map;
mod mapping;
mod order;
mod renaming;
mod text;
pub mod view;

pub use atom::{
    Atom, AtomLiteral, atom_count, atom_from_literal, atom_from_peer, atom_hash, atom_limit,
    set_atom_limit,
};
pub use binary::Binary;
pub use error::{AtomError, DecodeError, EncodeError, ParseError};
pub use heap::{Term, TermRef, register_local_node};
pub use id::{Pid, Port, Ref};
pub use mapping::Nilable;
pub use order::{Equality, Hashing, metering_comparisons};
pub use renaming::{current_name, rename_node};
pub use view::View;
