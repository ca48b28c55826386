//! Nodes for your own tests, on tokio's paused clock and a network in memory.
//!
//! A [`TestCluster`] starts ordinary [`Node`](crate::Node)s, which connect through the usual
//! handshake but touch no socket or name server. Under `#[tokio::test(start_paused = true)]`
//! the clock jumps whenever nothing can run, so timers, timeouts and heartbeats take no real time.
//!
//! ```
//! use std::time::Duration;
//! use trapline::testing::TestCluster;
//! use trapline::{Down, Process, Reason};
//!
//! #[trapline::process]
//! async fn worker(p: Process<()>) {
//!     p.receive().await;
//! }
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let cluster = TestCluster::new();
//! let (a, b) = (cluster.start("a"), cluster.start("b"));
//! let worker = a.spawn_on(b.name(), worker()).await?;
//! let me = a.mailbox::<Down>();
//! me.monitor(&worker, |down| down).await;
//!
//! tokio::time::sleep(Duration::from_secs(3600)).await;
//! assert_eq!(a.peers(), [b.name()]);
//!
//! cluster.partition_silently(["a"], ["b"]);
//! assert_eq!(me.receive().await?.reason, Reason::NOCONNECTION);
//! # Ok(()) }
//! ```
//!
//! Pausing the clock needs tokio's feature `test-util`. Turn it on under `[dev-dependencies]`, so
//! that it stays out of the program that you ship.

mod cluster;
mod link;
mod machine;
mod network;
mod socket;
mod store;
mod wire;

pub use cluster::TestCluster;
