//! The runtime's rules, each tested through the public API under its own name.
//!
//! Scheduling is judged by reductions and run order, never by elapsed time. On a node with one
//! scheduler, both are the same on every run.

#[path = "../common/mod.rs"]
mod common;

#[macro_use]
mod support;
#[macro_use]
mod paused;

mod bounds;
mod calls;
mod connecting;
mod connections;
mod deferred_wakes;
mod embedding;
mod exits;
mod futures;
mod links;
mod macros;
mod mailboxes;
mod monitors;
mod names;
mod overflow;
mod preemption;
mod scheduling;
mod slices;
mod spawning;
mod stress;
mod timers;
mod traps;
mod types;
mod windows;
