//! Trapline's trapping built-in functions.
//!
//! Each one's cost grows with its input, so it works in slices and is charged for the work done.
//! Other processes run in between, and killing the caller frees what it had saved.

pub mod bif;
mod blocking;
mod checksum;
pub mod distribution;
mod error;
pub mod ets;
mod external;
pub mod functions;
pub mod guards;
pub mod iodata;
pub mod lists;
mod memory;
mod notifier;
mod ping;
pub mod ports;
#[cfg(feature = "regex")]
pub mod re;
pub mod slices;
pub mod tcp;
pub mod unicode;

pub use self::blocking::blocking;
pub use self::checksum::{adler32, crc32, md5};
pub use self::error::Error;
pub use self::external::{binary_to_term, term_to_binary};
pub use self::memory::resident_memory;
pub use self::notifier::Notifier;
pub use self::ping::ping;
