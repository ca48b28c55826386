//! Connections between nodes: the protocols in memory, and real nodes on loopback.

mod admin;
mod atoms;
mod busy_poll;
mod confirming;
mod connecting;
mod envelopes;
#[cfg(feature = "erlang")]
mod erlang;
mod failures;
mod gateways;
mod health;
mod limits;
mod protocol;
mod sockets;
mod support;
mod tls;
mod traffic;
mod unauthenticated;

// The `process` attribute expands to paths in `trapline`, which depends on this crate.
extern crate self as trapline;
use trapline_runtime::{Function, expand as __private};
