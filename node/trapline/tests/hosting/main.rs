//! What a node offers the application that it hosts.

#[path = "../common/mod.rs"]
mod common;

mod discovery;
mod draining;
mod labels;
#[cfg(feature = "metrics")]
mod metrics;
mod provided;
