//! The trait through which code that isn't Rust plugs into a node.

use std::any::{Any, TypeId};
use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use trapline_runtime::internal::builtins::{
    Codec, Encoded, Origin, Pcb, Running, SpawnRefusal, Start, core, handle,
};
use trapline_runtime::{LoadError, Node, Process, SpawnError};
use trapline_term::{Atom, Pid, Term, TermRef, atom_from_peer};

use super::{ProcessFunction, unfit};

/// Runs the functions that a node's binary doesn't have.
pub trait Interpreter: Any + Send + Sync {
    /// Whether there is a module of this name, loaded or not.
    fn has_module(&self, module: &str) -> bool;

    /// Whether this function is one of its built-ins.
    fn is_bif(&self, module: Atom, function: Atom, arity: u8) -> bool;

    /// Whether a process can be started with this list of Erlang's spawn options.
    fn takes_options(&self, options: TermRef<'_>) -> bool;

    /// Runs a function in `process`. The result is a copy of the function's only if `wants_result`.
    fn apply(
        self: Arc<Self>,
        process: Process<Term>,
        application: Application,
        wants_result: bool,
    ) -> Running;

    /// Loads modules together. With `purge` this kills the processes that are in the way.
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

    /// How one of its processes is to be stopped.
    fn role(&self, process: &Pcb) -> Role;

    /// Whether no bytecode process is to be told of a stop before [`stop`](Self::stop), as under `erl`.
    fn stops_all_bytecode(&self) -> bool;

    /// Stops the applications and the servers that it has started, in their order.
    fn stop(self: Arc<Self>, node: Node) -> BoxFuture<'static, ()>;
}

/// What an interpreted process is to a node's stop.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    /// It obeys anyone's `shutdown`.
    Plain,
    /// It obeys only its parent's.
    Behaviour,
    /// It does that too, and stops its children in order.
    Supervisor,
    /// It serves another process to the last, and then ends by itself.
    Helper,
    /// It obeys nobody, and is killed once the others have stopped.
    System,
}

/// Kept by an interpreted process that waits for a Rust server's `init`, and given the pid of each
/// of its children that has started. It could take a message for one of its own.
#[derive(Debug, Default)]
pub struct StartWatcher(pub Option<tokio::sync::mpsc::UnboundedSender<Pid>>);

#[derive(Default)]
struct Plugged(OnceLock<Arc<dyn Interpreter>>);

/// Gives a node its interpreter, unless it has one.
pub fn plug_in(node: &Node, interpreter: Arc<dyn Interpreter>) {
    super::start(node);
    let _ = core(node).extension::<Plugged>().0.set(interpreter);
}

/// The node's interpreter, if it has one.
pub fn interpreter(node: &Node) -> Option<Arc<dyn Interpreter>> {
    core(node).extension::<Plugged>().0.get().cloned()
}

/// A call by name, with its arguments as terms.
#[derive(Debug, Clone)]
pub struct Application {
    /// The module, the function and the arity.
    pub function: (Atom, Atom, u8),
    /// The list of arguments.
    pub args: Term,
    /// A list of Erlang's spawn options, which the interpreter [takes](Interpreter::takes_options).
    pub options: Term,
}

impl Application {
    /// `None` unless `args` is a list of at most 255.
    pub fn new(module: Atom, function: Atom, args: Term) -> Option<Self> {
        let arity = args.as_list()?.count().try_into().ok()?;
        Some(Self { function: (module, function, arity), args, options: Term::nil() })
    }

    /// Reads a request's. Its atoms count against the peers' quota.
    pub fn decode(
        node: &Node,
        name: (&str, &str, u32),
        args: Encoded,
    ) -> Result<Self, SpawnRefusal> {
        let atom = |text| atom_from_peer(text).map_err(|why| unfit(name, why));
        let (module, function) = (atom(name.0)?, atom(name.1)?);
        let args =
            args.decode(node, Some(Codec::reading().decoder)).map_err(|why| unfit(name, why))?;
        Self::new(module, function, args)
            .ok_or_else(|| unfit(name, "they are not a list of at most 255"))
    }

    /// What its process shows.
    pub fn origin(&self) -> Origin {
        Origin::Interpreted(self.function.0, self.function.1, self.function.2)
    }

    /// If the module doesn't have the function, the process exits with `undef`.
    pub fn start(self, interpreter: Arc<dyn Interpreter>, wants_result: bool) -> Start {
        let origin = self.origin();
        let run =
            move |pcb| interpreter.apply(handle(pcb, Some(Codec::both_ways())), self, wants_result);
        Start { origin, takes: TypeId::of::<Term>, run: Box::new(run) }
    }
}

/// The content of a `.beam` file.
#[derive(Debug)]
pub struct ModuleFile {
    /// What errors and `code:which` call it. It may be empty.
    pub name: String,
    /// Its bytes.
    pub bytes: Vec<u8>,
}

/// Has the node's interpreter [load](Interpreter::load) modules.
pub async fn load_modules(
    node: &Node,
    files: Vec<ModuleFile>,
    purge: bool,
) -> Result<Vec<Atom>, LoadError> {
    let none = "the node runs no bytecode: it was built without the feature `beam`";
    let interpreter = interpreter(node).ok_or_else(|| LoadError::new(none.into(), Vec::new()))?;
    interpreter.load(node.clone(), files, purge).await
}

/// Loads a function's module, and fails if a process that was started for it would only exit with
/// `undef`. A module that has only Rust functions is left for the spawn to refuse.
pub async fn expect_function(
    node: &Node,
    module: &str,
    function: &str,
    arity: usize,
) -> Result<(), SpawnError> {
    let mut names = ProcessFunction::all().map(|it| it.name);
    let is_rust =
        names.any(|it| (it.module(), it.function, it.arity as usize) == (module, function, arity));
    let Some(interpreter) = interpreter(node).filter(|_| !is_rust) else { return Ok(()) };
    let lack = interpreter.lack(node.clone(), module.into(), function.into(), arity).await;
    lack.map_or(Ok(()), |lack| Err(SpawnError::Undefined(lack)))
}
