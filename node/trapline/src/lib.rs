//! A distributed node runtime built on the ideas of Erlang's.

// The attributes expand to paths that start with `::trapline`, here too.
extern crate self as trapline;

mod app;
mod builder;
mod cli;
mod config;
mod cookie;
mod demo;
mod functions;
mod logging;
mod text;

pub use app::{App, main};
pub use builder::{NodeBuilder, StartError};
pub use config::ConfigError;
pub use cookie::CookieError;
pub use trapline_dist::Cookie;
pub use trapline_macros::{preemptible, process, receive};
#[doc(hidden)]
pub use trapline_runtime::expand as __private;
pub use trapline_runtime::{
    Addr, Arguments, ByName, Call, CallError, Cause, CheckedSend, ConnectError, Dest, Down, Exit,
    Function, LinkError, Local, LowPriority, Mailbox, MailboxReceive, Mark, Mfa, Monitor,
    NameError, Node, NodeDown, NodeEvent, NodeName, Priority, Process, ProcessInfo, ProcessStatus,
    Reason, Receive, ReceiveError, Reply, SendError, SendFailure, Sending, SpawnError, Spawnable,
    Spawner, Status, TimedReceive, Timeout, Timer, blocking, bump_reductions, local, yield_now,
};
pub use trapline_term::{Atom, Binary, Pid, Ref, Term, atom};

/// Looking inside terms, and what can go wrong in converting them.
pub mod term {
    pub use trapline_term::view::*;
    pub use trapline_term::{AtomError, DecodeError, EncodeError, ParseError, Port, TermRef};
}

/// Built-in functions that work in slices, so that a large input starves no one.
pub mod builtins {
    pub use trapline_builtins::md5;
}
