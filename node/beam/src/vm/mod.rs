//! The data of the virtual machine: loaded code, what a process holds, and what a BIF is.
//!
//! These types refer to each other, which makes them one layer: an instruction names a BIF, a BIF takes
//! its process's [`Context`], and a context reaches the node's code. The layers above act on them, and
//! are reached from here only through [`Services`], [`CauseFinder`] and the [table of BIFs](bif_table).

#[macro_use]
pub(crate) mod bif;
pub(crate) mod bif_table;
mod code_path;
mod code_table;
mod context;
pub(crate) mod convert;
mod exception;
mod export;
mod exported;
mod fault;
mod flags;
mod instruction;
mod module;
mod module_lock;
mod nif;
pub(crate) mod options;
mod preloaded;
mod process_context;
mod receive;
mod stack;
pub(crate) mod stacktrace;
pub(crate) mod system_monitor;
mod system_task;
mod time_warp;

use std::any::Any;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use trapline_runtime::Node;
use trapline_runtime::internal::beam::{core, defer};

use trapline_term::Term;

pub(crate) use self::bif::{Bif, PlainFn, Result};
pub(crate) use self::code_path::{CodePath, HOW_TO_FIND_OTP};
pub(crate) use self::code_table::{CodeTable, Versions};
pub(crate) use self::context::{Context, State};
pub(crate) use self::convert::{Chars, Entries, FromTerm, IntoTerm, Items, Reply, Status};
pub(crate) use self::exception::{Class, Exception, Origin};
pub(crate) use self::export::{Export, Exports};
pub(crate) use self::exported::process_function;
pub(crate) use self::fault::{CauseFinder, Fault, exception_for};
pub(crate) use self::flags::{Attributes, DefaultFlags, Flags, HeapLimit, MOST_SAVED_CALLS};
pub(crate) use self::instruction::{
    CallKind, Choices, Instruction, Label, Layout, Operator, Reg, Segment, SegmentType, Src, Type,
};
pub(crate) use self::module::{Lambda, Location, Module, locate};
pub(crate) use self::module_lock::ModuleLock;
pub(crate) use self::nif::{NifLibrary, NifStep, Nifs, ResourceMonitor};
pub(crate) use self::options::{BadOptions, HasPriority, SpawnOptions};
pub(crate) use self::preloaded::{PRELOADED, is_preloaded};
pub(crate) use self::process_context::{Bytecode, ProcessContext};
pub(crate) use self::receive::Receive;
pub(crate) use self::stack::Stack;
pub(crate) use self::system_monitor::SystemMonitor;
pub(crate) use self::system_task::{
    Interrupts, ProcessView, Requests, interrupt, outlive, system_task,
};
pub(crate) use self::time_warp::{TimeWarp, os_time, since_epoch};

/// How a node runs bytecode.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// The folders that modules are looked for in, before OTP's.
    pub path: Vec<PathBuf>,
    /// The folder that holds OTP's `lib`. By default it is found through `erl` on `PATH`.
    pub otp_root: Option<PathBuf>,
    /// Whether to collect at every safe point, which shows the collector's faults at once.
    pub collect_always: bool,
}

/// What the bytecode processes of a node share.
pub(crate) struct Beam {
    pub(crate) code: CodeTable,
    /// The most entries that a stack trace has.
    pub(crate) backtrace_depth: AtomicUsize,
    pub(crate) default_flags: DefaultFlags,
    /// The time of day when the node's uptime was zero.
    pub(crate) started_at: std::time::SystemTime,
    pub(crate) system_monitor: Arc<SystemMonitor>,
    pub(crate) warp: TimeWarp,
    pub(crate) services: Box<dyn Services>,
}

/// What the layers below the kernel's services need of them.
pub(crate) trait Services: Any + Send + Sync {
    /// Offers an error about `process` to Erlang's logger. If that doesn't take it, this returns
    /// `false`, and the error is for the node's log.
    fn log_error(
        &self,
        beam: &Arc<Beam>,
        process: &ProcessContext,
        format: &str,
        args: Term,
    ) -> bool;
}

/// Runs `task` on the node's tokio runtime, from the end of the scheduler's turn on. A task that was
/// spawned inside a slice would wait in the thread's LIFO slot for as long as the process ran.
pub(crate) fn spawn_task(node: &Node, task: impl Future<Output = ()> + Send + 'static) {
    let tokio = core(node).tokio.clone();
    defer(move || drop(tokio.spawn(task)));
}
