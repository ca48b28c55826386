//! Servers and supervisors, through the public API and on the paused clock.

#[path = "../common/mod.rs"]
mod common;

#[macro_use]
mod support;

mod backlog;
mod cancelling;
mod children;
mod forwarding;
mod gen_server_terms;
mod handlers;
mod priority;
mod remote;
mod restarts;
mod stopping;
mod strategies;
mod streams;
mod system;
mod test_server;
mod timers;
mod workers;
