//! Registries and process groups.

#[path = "../common/mod.rs"]
mod common;

mod groups;
mod idle;
mod membership;
mod partitions;
mod peer_messages;
mod races;
mod registry;
mod support;
mod topics;
