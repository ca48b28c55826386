//! Trapline's kernel: processes, the scheduler, mailboxes, signals and traps.
//!
//! Programs use this crate through `trapline`. A layer imports only those before it in this table,
//! and reaches a later one only through a small trait that it declares.
//!
//! | Layer | Holds |
//! |---|---|
//! | `base` | The lock, and other plain helpers |
//! | `scheduler` | Run queues, reductions, traps, timers and the watchdog, for any kind of task |
//! | `mailbox` | The two queues, the receive cursor and bounds |
//! | `process` | The control block, with its links, monitors, aliases and exit |
//! | `signal` | Signals, and their delivery to a process or a connection |
//! | `remote` | A peer's epoch, buffer and credit, and the connect trap |
//! | `node` | Starting and stopping |
//! | `api` | `Addr`, `Call`, `Reply`, `Spawner` and `Process` |
//! | `internal` | What each of the other crates may use |

// Users see only the types that this file exports. `api/rust.txt` lists their traits, and `api`
// must document its items. Elsewhere an item has no comment that would repeat its name.
#![allow(missing_debug_implementations, missing_docs)]

#[warn(missing_docs)]
mod api;
mod base;
pub mod internal;
mod mailbox;
mod node;
mod process;
mod remote;
mod scheduler;
mod signal;

pub use trapline_types::{
    Arguments, Bound, CallError, Cause, ConnectError, Dest, LinkError, LoadError, LowPriority, Mfa,
    NameError, NodeDown, NodeEvent, NodeName, NodeUp, NotProvided, Overflow, Priority,
    ProcessStatus, Reason, ReceiveError, SendFailure, SpawnError, Timeout,
};

pub use api::{
    Addr, ByName, Call, CheckedSend, Down, Function, Local, Mailbox, MailboxReceive, Mark, Monitor,
    Never, Process, Receive, Reply, SendError, Sending, ServerMessage, Spawnable, Spawner,
    Spawning, TimedReceive, Timer, local,
};
pub use node::Status;
pub use process::{Exit, Node, ProcessInfo};
pub use scheduler::{bump_reductions, yield_now};
