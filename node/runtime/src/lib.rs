//! Trapline's processes, scheduler, mailboxes, signals and traps.
//!
//! Programs use this crate through `trapline`. To read it, start with three files:
//!
//! - `scheduler/run.rs`, the loop that gives each process its slice;
//! - `mailbox/scan.rs`, selective receive with a save pointer;
//! - `remote/connect.rs`, the trap of a send to a node that is not connected.
//!
//! | Module | What it does |
//! |---|---|
//! | `scheduler` | Run queues, slices, reductions and the watchdog |
//! | `trap` | Operations that stop in the middle and go on later |
//! | `mailbox` | The two queues, selective receive, decoding on demand, and bounds |
//! | `process` | A process's state, its links and monitors, its birth and its exit |
//! | `address` | Sends, calls and replies |
//! | `node` | What processes share, and how a node starts and stops |
//! | `function` | What can be spawned, here or by name |
//! | `server` | What servers receive, and how their clients say it |
//! | `guest` | What bytecode needs beyond that, and the trait that an interpreter plugs in through |
//! | `remote` | Connections as processes see them, and the trait that a network plugs in through |

mod address;
mod deadline;
mod entrusted;
pub mod expand;
mod function;
mod guest;
pub mod internal;
mod mailbox;
mod node;
mod process;
mod remote;
mod scheduler;
mod server;
mod sync;
mod timer;
mod trap;

pub use address::{
    Addr, Call, CallError, CheckedSend, Dest, Reply, SendError, SendFailure, Sending,
};
pub use function::{Arguments, ByName, Function, Local, Mfa, Spawnable, local};
pub use guest::LoadError;
pub use mailbox::bound::{Bound, Overflow};
pub use mailbox::receive::{MailboxReceive, Mark, Receive, ReceiveError, TimedReceive, Timeout};
pub use node::{ConnectError, NameError, Node, NodeName, Status};
pub use process::{
    Down, Exit, LinkError, Mailbox, Monitor, Process, ProcessInfo, ProcessStatus, Reason,
    SpawnError, Spawner, Spawning,
};
pub use remote::{Cause, NodeDown, NodeEvent, NodeUp};
pub use scheduler::reductions::bump_reductions;
pub use scheduler::{LowPriority, Priority};
pub use server::{Never, ServerMessage};
pub use timer::Timer;
pub use trap::{blocking, yield_now};
