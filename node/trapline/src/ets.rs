//! Tables in memory that processes share: Erlang's ETS.
//!
//! A [`Table`] belongs to a process, and holds tuples with a key. A [`MatchSpec`] finds rows by more
//! than their key. Work on a whole table goes in slices, so it starves no one.
//!
//! ```
//! use trapline::Process;
//! use trapline::ets::{Kind, Table, TableError};
//!
//! async fn stocktake(p: &Process<()>) -> Result<(), TableError> {
//!     let stock: Table<String, (String, u32)> = Table::builder().kind(Kind::OrderedSet).create(p)?;
//!     stock.insert_all([("pear".into(), 3), ("fig".into(), 0)]).await?;
//!     assert_eq!(stock.update_counter("pear", -1).await?, 2);
//!
//!     let sold_out = "[{{'$1', 0}, [], ['$1']}]".parse()?;
//!     assert_eq!(stock.select::<String>(&sold_out).await?, ["fig"]);
//!     Ok(())
//! }
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let node = trapline::NodeBuilder::new().start().await?;
//! # Ok(stocktake(&node.mailbox()).await?) }
//! ```

pub use trapline_builtins::ets::{
    Access, AsKey, Counter, Kind, MatchSpec, Pages, SpecError, Table, TableBuilder, TableError,
    TableInfo,
};
