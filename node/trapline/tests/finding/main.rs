//! Registries and process groups.

mod feeds;
mod groups;
mod healing;
mod races;
mod registry;
mod support;
