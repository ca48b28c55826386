//! The test cluster, and what is best tested on it.

#[path = "../common/mod.rs"]
mod common;

mod clock;
mod determinism;
mod faults;
mod nodes;
mod seeds;
mod support;
mod values;
mod wire;
