//! Tables in memory that processes share: Erlang's ETS.
//!
//! | Module | What it does |
//! |---|---|
//! | `store` | The rows of one table, with no locks and no processes |
//! | `spec` | Match specs |
//! | [`raw`] | A table of terms: its lock, its owner, and the operations that trap |
//! | `typed` | [`Table`], which converts keys and rows through serde |
//!
//! Bytecode uses [`raw`], so both languages see the same tables.

mod error;
mod options;
pub mod raw;
mod spec;
mod steps;
mod store;
mod typed;

pub use self::error::{SpecError, TableError};
pub use self::options::{Access, Kind, TableInfo};
pub use self::spec::MatchSpec;
pub use self::store::Counter;
pub use self::typed::{AsKey, Pages, Table, TableBuilder};

type Result<T, E = TableError> = std::result::Result<T, E>;
