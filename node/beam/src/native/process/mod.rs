//! Built-ins of processes and of the system that they run in.
//!
//! A signal to a process on this node needs no trap. A native that may have ended its own process
//! returns [`Fault::Trap`](super::Fault::Trap), since an exiting process never enters one.

pub(super) mod calendar;
mod causes;
mod control;
mod dictionary;
mod exceptions;
mod flags;
mod halt;
mod insides;
mod inspection;
mod leaders;
mod links;
mod memory;
mod monitors;
mod names;
mod options;
mod schedulers;
mod sending;
mod spawning;
mod statistics;
mod system;
mod time;
mod time_offset;
mod timers;

pub(super) use self::causes::cause_of;
pub(crate) use self::options::{BadOptions, SpawnOptions};
pub(crate) use self::time_offset::TimeWarp;
