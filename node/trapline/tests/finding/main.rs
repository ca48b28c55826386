//! Registries and process groups.

#[path = "../common/mod.rs"]
mod common;

mod feeds;
mod groups;
mod healing;
mod races;
mod registry;
mod support;
