//! Sockets that processes own. Every peer is on loopback, and the test holds both ends.

#[path = "../common/mod.rs"]
mod common;

mod active;
mod closing;
mod connecting;
mod fairness;
mod framing;
mod ownership;
mod sending;
mod stopping;
mod support;
