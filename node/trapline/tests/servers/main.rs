//! Servers and supervisors, through the public API and on the paused clock.

#[macro_use]
mod support;
#[path = "../rules/support/log.rs"]
mod log;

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
