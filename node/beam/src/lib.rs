//! Runs unmodified BEAM modules as processes of a Trapline node.
//!
//! | Module | What it does |
//! |---|---|
//! | `file` | Reads a `.beam` file into tables and generic operations |
//! | `translate` | Turns those into the instructions of `instruction` |
//! | `code` | The loaded modules, their versions, and the path that more come from |
//! | `interpreter` | Runs instructions until something needs the process as a whole |
//! | `process` | A process's heap, stack and life: collecting, raising, waiting and trapping |
//! | `native` | The functions that are written in Rust |
//!
//! Loaded code is trusted, as it is in OTP. The loader refuses a malformed file, but it doesn't check
//! that instructions make sense together, and the interpreter relies on that.

mod code;
mod error;
mod file;
mod instruction;
mod interpreter;
mod native;
mod process;
mod translate;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use futures_util::future::BoxFuture;
use trapline_runtime::internal::{Application, Guest, Interpreter, ModuleFile, plug_in};
use trapline_runtime::{Node, Reason};
use trapline_term::{Atom, Pid, Term};

pub use self::code::Listing;
use self::code::{Code, Loader, Purge};
pub use self::error::LoadError;
use self::native::services::Kernel;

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
struct Beam {
    code: Code,
    /// The most entries that a stack trace has.
    backtrace_depth: AtomicUsize,
    default_flags: process::DefaultFlags,
    kernel: Kernel,
    warp: native::TimeWarp,
}

/// Lets `node` run bytecode.
pub fn start(node: &Node, settings: Settings) {
    plug_in(
        node,
        Arc::new(Beam {
            backtrace_depth: process::trace::DEPTH.into(),
            code: Code::new(settings),
            default_flags: process::DefaultFlags::default(),
            kernel: Kernel::default(),
            warp: native::TimeWarp::default(),
        }),
    );
}

/// Translates a `.beam` file without loading it anywhere, and returns its module's MD5.
pub fn check(file: &[u8]) -> Result<[u8; 16], LoadError> {
    Ok(Code::new(Settings::default()).prepare(file)?.md5)
}

/// Translates a `.beam` file without loading it anywhere, to be printed.
pub fn disassemble(file: &[u8]) -> Result<Listing, LoadError> {
    Code::new(Settings::default()).prepare(file).map(Listing::new)
}

impl Interpreter for Beam {
    fn has_module(&self, module: &str) -> bool {
        self.code.has_module(module)
    }

    fn is_native(&self, module: Atom, function: Atom, arity: u8) -> bool {
        native::entry(code::Mfa { module, function, arity }).is_some()
    }

    fn takes_options(&self, options: trapline_term::TermRef<'_>) -> bool {
        process::Flags::at_spawn(options, self.default_flags.get()).is_some()
    }

    fn apply(
        self: Arc<Self>,
        guest: Guest,
        application: Application,
    ) -> BoxFuture<'static, Result<Term, Reason>> {
        native::services::user(&self, guest.node());
        Box::pin(process::apply(self, guest, application))
    }

    fn load(
        self: Arc<Self>,
        node: Node,
        files: Vec<ModuleFile>,
        purge: bool,
    ) -> BoxFuture<'static, Result<Vec<Atom>, trapline_runtime::LoadError>> {
        let purge = if purge { Purge::Hard } else { Purge::Soft };
        Box::pin(async move { Loader::new(self, node).load_files(files, purge).await })
    }

    fn lack(
        self: Arc<Self>,
        node: Node,
        module: String,
        function: String,
        arity: usize,
    ) -> BoxFuture<'static, Option<String>> {
        Box::pin(async move { Loader::new(self, node).lack(module, &function, arity).await })
    }

    fn start_named(self: Arc<Self>, node: &Node, name: Atom) -> Option<Pid> {
        native::services::start_named(&self, node, name)
    }

    fn stop(self: Arc<Self>, node: Node) -> BoxFuture<'static, ()> {
        Box::pin(native::services::stop(self, node))
    }
}
