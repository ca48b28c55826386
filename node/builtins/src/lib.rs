//! Trapline's trapping built-in functions.
//!
//! Each one's cost grows with its input, so it works in slices and is charged for the work done.
//! Other processes run in between, and killing the caller frees what it had saved.

pub mod bif;
mod checksum;
mod error;
pub mod ets;
mod external;
pub mod guards;
pub mod iodata;
pub mod lists;
pub mod ports;
#[cfg(feature = "regex")]
pub mod re;
pub mod slices;
pub mod tcp;
pub mod unicode;

pub use self::checksum::{adler32, crc32, md5};
pub use self::error::Error;
pub use self::external::{binary_to_term, term_to_binary};
