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
