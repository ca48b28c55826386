//! The admin commands: what a node serves to the command line, and the [`Client`] for it.
//!
//! A client proves that it knows the cookie as a node does, but it has no name and is never a peer.
//! Terms travel as text, in Erlang's syntax.
//!
//! ```no_run
//! use trapline_dist::Config;
//! use trapline_dist::admin::{Client, Error};
//!
//! async fn name_of(address: &str, config: &Config) -> Result<String, Error> {
//!     Client::connect(address, config).await?.call("erlang", "node", &[]).await
//! }
//! ```

mod client;
mod commands;
mod counters;
mod discovery;
mod error;
mod heartbeats;
mod login;
mod ranking;
mod service;
mod sessions;
mod via;

use std::time::Duration;

pub use client::{Client, Processes, Surveys};
pub use discovery::Discovery;
pub use error::Error;
pub use via::Via;

pub(crate) use service::AdminService;
pub(crate) use sessions::Sessions;

use heartbeats::keep_alive;

/// How long a node keeps a client that sends nothing, not even heartbeats.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(15);
/// The largest step of a login.
const LOGIN_SIZE: usize = 4096;

pub use self::counters::{Counters, SchedulerCounters};
pub use self::ranking::Measure;
