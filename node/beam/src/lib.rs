//! Runs unmodified BEAM modules as processes of a Trapline node.
//!
//! A module imports only those before it in this table.
//!
//! | Layer | Holds |
//! |---|---|
//! | `error` | Why a module was not loaded |
//! | `file` | The `.beam` format: its tables, and the compiler's generic operations |
//! | `vm` | The data that the rest acts on: instructions, loaded modules, stacks, and the table of BIFs |
//! | `translate` | From generic operations to instructions, and their listing |
//! | `interpreter` | The loop, which runs until something needs the process as a whole |
//! | `process` | What happens then: collecting, raising, waiting and trapping |
//! | `loader` | Making modules current, running their `on_load` functions, and purging them |
//! | `services` | Booting OTP's kernel, and what that needs of the OS process: signals and the terminal |
//! | `bif` | The built-ins, by Erlang module. `bif/index.txt` gives the file of each |
//! | `nif` | NIF libraries: loading and calling them, and the `erl_nif` interface |
//!
//! Loaded code is trusted, as it is in OTP. The loader refuses a malformed file, but it doesn't check
//! that instructions make sense together, and the interpreter relies on that.

// First, since the layers above use its macro.
#[macro_use]
mod vm;

mod bif;
mod error;
mod file;
mod interpreter;
mod loader;
mod nif;
mod process;
mod services;
mod translate;

use std::any::Any;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;
use trapline_builtins::functions::{Role, interpreter};
use trapline_runtime::internal::beam::{Origin, Pcb, core};

use crate::vm::ProcessContext;
use futures_util::future::BoxFuture;
use trapline_builtins::functions::Application;
use trapline_builtins::functions::Interpreter;
use trapline_builtins::functions::ModuleFile;
use trapline_builtins::functions::plug_in;
use trapline_runtime::{Node, Process, Reason};
use trapline_term::{Atom, Term};

pub use self::error::LoadError;
use self::file::Mfa;
use self::loader::{Loader, Purge};
pub use self::services::terminal::restore as restore_terminal;
pub use self::services::{Break, Connections, Emulator, Join, Membership};
use self::services::{Kernel, Service};
pub use self::translate::Listing;
pub use self::vm::Settings;
use self::vm::{
    Beam, CodePath, CodeTable, DefaultFlags, Exports, Flags, TimeWarp, bif_table, stacktrace,
};

/// Lets `node` run bytecode.
pub fn start(node: &Node, settings: Settings) {
    plug_in(
        node,
        Arc::new(Beam {
            backtrace_depth: stacktrace::DEPTH.into(),
            code: CodeTable::new(settings, |module| Service::of(module).map(|it| it as usize)),
            default_flags: DefaultFlags::default(),
            services: Box::<Kernel>::default(),
            started_at: SystemTime::now() - core(node).started.elapsed(),
            system_monitor: core(node).extension(),
            warp: TimeWarp::default(),
        }),
    );
    core(node).processes.start_on_lookup(|node, name| services::relay(&beam_of(node)?, node, name));
}

/// Runs a node as `erl`, and returns when its boot script has run. It has been [started](start), and
/// has run no bytecode yet.
pub async fn boot(node: &Node, emulator: Emulator) {
    if let Some(beam) = beam_of(node) {
        services::boot(beam, node.clone(), emulator).await;
    }
}

/// Boots the kernel and starts `global`, which Erlang nodes expect of a visible one. Returns whether
/// there is an OTP to do that with.
pub async fn start_global(node: &Node) -> bool {
    let Some(beam) = beam_of(node).filter(|beam| beam.code.path.has_otp()) else { return false };
    services::begin(&beam, node, Service::Global).wait().await;
    true
}

/// The root of an OTP installation, by default that of `erl` on `PATH`, and the `bin` of its ERTS.
pub fn installation(root: Option<PathBuf>) -> Option<(PathBuf, PathBuf)> {
    let path = CodePath::new(Vec::new(), root);
    Some((path.root()?.to_owned(), path.programs()?))
}

fn beam_of(node: &Node) -> Option<Arc<Beam>> {
    let beam: Arc<dyn Any + Send + Sync> = interpreter(node)?;
    beam.downcast().ok()
}

/// Translates a `.beam` file without loading it anywhere, and returns its module's MD5.
pub fn check(file: &[u8]) -> Result<[u8; 16], LoadError> {
    Ok(translate::module(file, &Exports::default(), false)?.md5)
}

/// Translates a `.beam` file without loading it anywhere, to be printed.
pub fn disassemble(file: &[u8]) -> Result<Listing, LoadError> {
    translate::module(file, &Exports::default(), false).map(Listing::new)
}

impl Interpreter for Beam {
    fn has_module(&self, module: &str) -> bool {
        self.code.may_have_module(module)
    }

    fn is_bif(&self, module: Atom, function: Atom, arity: u8) -> bool {
        bif_table::entry(Mfa { module, function, arity }).is_some()
    }

    fn takes_options(&self, options: trapline_term::TermRef<'_>) -> bool {
        Flags::at_spawn(options, self.default_flags.get()).is_some()
    }

    fn apply(
        self: Arc<Self>,
        process: Process<Term>,
        application: Application,
        wants_result: bool,
    ) -> BoxFuture<'static, Result<Term, Reason>> {
        services::user(&self, process.node());
        Box::pin(process::apply(self, ProcessContext(process), application, wants_result))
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

    fn role(&self, process: &Pcb) -> Role {
        let module_of = |origin| {
            if let Origin::Interpreted(module, ..) = origin { Atom::as_str(&module) } else { "" }
        };
        match (module_of(process.origin), module_of(process.function())) {
            // These buffer a file for its owner, and write out the rest when that has exited.
            (_, "raw_file_io_delayed" | "raw_file_io_deflate" | "raw_file_io_inflate") => {
                Role::Helper
            }
            ("socket_registry", _) => Role::System,
            ("proc_lib", "supervisor") => Role::Supervisor,
            ("proc_lib", _) => Role::Behaviour,
            _ => Role::Plain,
        }
    }

    fn stops_all_bytecode(&self) -> bool {
        self.kernel().emulator.get().is_some()
    }

    fn stop(self: Arc<Self>, node: Node) -> BoxFuture<'static, ()> {
        Box::pin(services::stop(self, node))
    }
}
