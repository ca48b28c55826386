//! The module `erlang`, by topic. Its guard functions are in `trapline_builtins::guards`.
//!
//! A signal to a process on this node needs no trap. A BIF that may have ended its own process returns
//! [`Fault::Trap`](crate::vm::Fault::Trap), since an exiting process never enters one.

mod atoms;
mod binaries;
pub(super) mod calendar;
mod dictionary;
mod display;
mod error_info;
mod exceptions;
pub(super) mod floats;
mod funs;
mod group_leader;
mod halt;
pub(super) mod hash;
mod identifiers;
pub(super) mod integers;
pub(super) mod iodata;
mod links;
pub(super) mod load;
mod memory;
pub(super) mod module_info;
pub(super) mod monitors;
pub(super) mod nodes;
pub(super) mod packet;
pub(super) mod ports;
mod process_flag;
mod process_info;
mod processes;
mod purge;
mod register;
mod remote_spawn;
mod schedulers;
mod send;
mod sliced;
pub(super) mod spawn;
mod statistics;
mod suspend;
pub(super) mod system_info;
mod system_monitor;
pub(super) mod time;
mod time_offset;
mod timers;
mod tuples;
