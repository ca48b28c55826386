//! Servers and supervisors, through the public API and on the paused clock.

#[path = "../common/mod.rs"]
mod common;

#[macro_use]
mod support;

mod backlog;
mod children;
mod clerk;
mod handlers;
mod order;
mod pacing;
mod remote;
mod shapes;
mod stopping;
mod strategies;
mod system;
mod tree;
mod withdrawing;
