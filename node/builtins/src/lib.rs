//! Trapline's trapping built-in functions.
//!
//! Each one's cost grows with its input, so it works in slices and is charged for the work done.
//! Other processes run in between, and killing the caller frees what it had saved.

pub mod ets;
mod md5;
pub mod tcp;

pub use self::md5::md5;
