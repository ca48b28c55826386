//! Servers and supervisors, through the public API and on the paused clock.

#[path = "../common/mod.rs"]
mod common;

#[macro_use]
mod support;

mod backlog;
mod cancelling;
mod children;
mod gen_server_terms;
mod handlers;
mod priority;
mod remote;
mod restarts;
mod stopping;
mod strategies;
mod system;
mod test_server;
mod workers;
