//! What an interpreter needs of the runtime, which itself knows nothing of bytecode.
//!
//! A bytecode process is a process whose messages are terms. Its [`Guest`] adds what Erlang can do
//! and the Rust API has no use for, such as looking at a message before deciding to take it.

mod children;
pub(crate) mod exported;
mod modules;
mod monitors;
mod questions;
mod receiving;
mod resident;
mod signals;
mod suspension;
mod system;
mod timers;

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use trapline_term::{Atom, Pid, Term, TermRef};

pub use self::children::Birth;
pub use self::modules::{LoadError, ModuleFile, expect_function, load_modules};
pub(crate) use self::monitors::DownNotice;
pub use self::monitors::{MonitorOptions, Unalias};
pub use self::questions::{Question, ask};
pub use self::receiving::{Peeked, SavePointer};
pub use self::resident::{Presence, Resident};
pub use self::signals::Contact;
pub(crate) use self::suspension::Suspension;
pub use self::system::set_schedulers_online;
use crate::mailbox::reader::Codec;
use crate::process::{Body, Origin};
use crate::{Node, Process, Reason, Spawnable};

/// Runs the functions that a node's binary doesn't have.
pub trait Interpreter: Send + Sync + 'static {
    /// Whether there is a module of this name, loaded or not.
    fn has_module(&self, module: &str) -> bool;

    /// Whether this function is one of its built-ins.
    fn is_native(&self, module: Atom, function: Atom, arity: u8) -> bool;

    /// Whether a process can be started with this list of Erlang's spawn options.
    fn takes_options(&self, options: TermRef<'_>) -> bool;

    /// Applies a function to the list `args`, in `process`. The result is a copy of the function's
    /// only if `wants_result`.
    fn apply(
        self: Arc<Self>,
        process: Guest,
        application: Application,
    ) -> BoxFuture<'static, Result<Term, Reason>>;

    /// Does the work of [`load_modules`].
    fn load(
        self: Arc<Self>,
        node: Node,
        files: Vec<ModuleFile>,
        purge: bool,
    ) -> BoxFuture<'static, Result<Vec<Atom>, LoadError>>;

    /// Loads a module if it is there. If it then has no such function, this names it and says why.
    fn lack(
        self: Arc<Self>,
        node: Node,
        module: String,
        function: String,
        arity: usize,
    ) -> BoxFuture<'static, Option<String>>;

    /// Spawns and registers the server of this name, if there is such a server. If it can't have
    /// the name at once, this gives a process that takes its messages meanwhile.
    fn start_named(self: Arc<Self>, node: &Node, name: Atom) -> Option<Pid>;

    /// Stops the applications and the servers that it has started, in their order.
    fn stop(self: Arc<Self>, node: Node) -> BoxFuture<'static, ()>;
}

/// What a process is started with, when that is by name.
#[derive(Debug)]
pub struct Application {
    /// The module.
    pub module: Atom,
    /// The function.
    pub function: Atom,
    /// The list of arguments.
    pub args: Term,
    /// Where its output goes, unless that is this node's own.
    pub group_leader: Option<Pid>,
    /// A list of Erlang's spawn options, which the interpreter [takes](Interpreter::takes_options).
    pub options: Term,
    /// Whether anybody will look at the result.
    pub wants_result: bool,
}

#[derive(Default)]
struct Plugged(OnceLock<Arc<dyn Interpreter>>);

/// Gives a node its interpreter, unless it has one.
pub fn plug_in(node: &Node, interpreter: Arc<dyn Interpreter>) {
    let _ = node.core.extension::<Plugged>().0.set(interpreter);
}

pub(crate) fn interpreter(node: &Node) -> Option<Arc<dyn Interpreter>> {
    node.core.extension::<Plugged>().0.get().cloned()
}

/// A bytecode process's handle on itself.
#[derive(Debug)]
pub struct Guest(pub(crate) Process<Term>);

impl Guest {
    /// Has the process exit at its next preemption point.
    pub fn kill(&self, reason: Reason) {
        self.pcb.kill(reason);
    }
}

impl Deref for Guest {
    type Target = Process<Term>;

    #[inline]
    fn deref(&self) -> &Process<Term> {
        &self.0
    }
}

/// A bytecode process to spawn.
#[derive(Debug)]
pub struct Bytecode<F> {
    /// What `ps` shows: a module, a function and an arity.
    pub initial_call: (Atom, Atom, u8),
    /// Makes its code. This runs in the parent.
    pub body: F,
}

impl<F: FnOnce(Guest) -> Body> Spawnable<Term> for Bytecode<F> {
    fn origin(&self) -> Origin {
        let (module, function, arity) = self.initial_call;
        Origin::Bytecode(module, function, arity)
    }

    fn codec(&self) -> Option<Codec<Term>> {
        Some(Codec::both_ways())
    }

    fn into_body(self, process: Process<Term>) -> Body {
        (self.body)(Guest(process))
    }
}
