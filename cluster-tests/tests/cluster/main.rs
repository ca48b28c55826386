//! Tests over real daemons: OS processes on loopback, driven through their command line.

mod application;
mod command_line;
mod connecting;
mod demo;
mod entities;
mod failures;
mod harness;
mod messages;
mod seeds;
mod stopping;
mod watching;
