//! The functions that can be spawned by name. The `process` attribute enters each at link time.

use std::any::TypeId;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use trapline_term::Term;

use super::probe::{Failure, ToTerm};
use crate::mailbox::form::{Decoder, Encoded};
use crate::mailbox::reader::Codec;
use crate::process::{Origin, Pcb};
use crate::{Node, Process, Reason};

/// `module:function/arity`.
#[derive(Debug)]
pub struct FunctionName {
    /// A Rust module path, whose last part is the module.
    pub path: &'static str,
    /// The function's own name.
    pub function: &'static str,
    /// How many arguments it takes, not counting its `Process`.
    pub arity: u32,
}

impl FunctionName {
    pub(crate) fn module(&self) -> &'static str {
        self.path.rsplit("::").next().unwrap_or(self.path)
    }
}

impl fmt::Display for FunctionName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}/{}", self.module(), self.function, self.arity)
    }
}

/// An entry in the registry.
#[derive(Debug)]
pub struct Export {
    /// The function's name.
    pub name: &'static FunctionName,
    /// Whether it takes a server's messages, and so has an `init` to wait for.
    pub is_server: fn() -> bool,
    /// Calls [`Launch::with`] for the function's types.
    pub prepare: fn(Launch<'_>) -> Result<Start, String>,
}

inventory::collect!(Export);

/// By module, then by function.
static EXPORTS: LazyLock<HashMap<&str, HashMap<&str, Vec<&Export>>>> = LazyLock::new(|| {
    let mut modules = HashMap::<_, HashMap<_, Vec<_>>>::default();
    for export in inventory::iter::<Export> {
        let functions = modules.entry(export.name.module()).or_default();
        functions.entry(export.name.function).or_default().push(export);
    }
    modules
});

/// Every function in this binary that can be spawned by name, as `module:function/arity`.
pub fn list_functions() -> Vec<String> {
    let mut names: Vec<_> = inventory::iter::<Export>().map(|e| e.name.to_string()).collect();
    names.sort_unstable();
    names
}

pub(super) fn find(module: &str, function: &str, arity: u32) -> Result<&'static Export, String> {
    let named = EXPORTS.get(module).and_then(|functions| functions.get(function));
    let named = named.map_or(&[][..], Vec::as_slice);
    let mut matching = named.iter().filter(|export| export.name.arity == arity);
    let wanted = || format!("{module:.255}:{function:.255}/{arity}");
    match (matching.next(), matching.next(), named.first()) {
        (Some(export), None, _) => Ok(export),
        (Some(one), Some(other), _) => Err(format!(
            "{}: both {} and {} define it; give one a name with #[process(name = \"..\")]",
            wanted(),
            one.name.path,
            other.name.path
        )),
        (None, _, Some(similar)) => Err(format!("{}, but there is {}", wanted(), similar.name)),
        (None, _, None) => Err(wanted()),
    }
}

/// Ends in the function's result, or else in the process's exit reason.
type Running = BoxFuture<'static, Result<Term, Reason>>;

/// A function with its arguments decoded.
pub struct Start {
    pub(super) origin: Origin,
    pub(super) takes: fn() -> TypeId,
    pub(super) run: Box<dyn FnOnce(Arc<Pcb>) -> Running + Send>,
}

impl Start {
    /// Has the process run what `wrap` makes of the function.
    pub(super) fn around<F>(
        self,
        wrap: impl FnOnce(Arc<Pcb>, Running) -> F + Send + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Term, Reason>> + Send + 'static,
    {
        let run = move |pcb| wrap(Arc::clone(&pcb), (self.run)(pcb)).boxed();
        Self { run: Box::new(run), ..self }
    }
}

impl Export {
    /// Decodes the arguments, or says why they don't fit.
    pub(super) fn start(
        &self,
        node: &Node,
        args: Encoded,
        wants_result: bool,
    ) -> Result<Start, String> {
        let launch = Launch { node, name: self.name, args, wants_result };
        // This runs users' `Deserialize`, and for a remote spawn it runs on the connection's task.
        catch_unwind(AssertUnwindSafe(|| (self.prepare)(launch)))
            .unwrap_or_else(|panic| Err(Reason::from_panic(&*panic).to_string()))
    }
}

/// A request for one function, before its types are known.
pub struct Launch<'a> {
    node: &'a Node,
    name: &'static FunctionName,
    args: Encoded,
    wants_result: bool,
}

/// What a function's types can do. See the module `probe`.
#[derive(Debug)]
pub struct Codecs<M, A, R> {
    /// Reads a message.
    pub message: Option<Codec<M>>,
    /// Reads the arguments.
    pub args: Option<Decoder<A>>,
    /// Writes the result.
    pub result: ToTerm<R>,
    /// Finds the exit reason in the result.
    pub failure: Failure<R>,
}

impl Launch<'_> {
    /// Prepares to run `code`.
    pub fn with<M, A, R, Fut>(
        self,
        codecs: Codecs<M, A, R>,
        code: fn(Process<M>, A) -> Fut,
    ) -> Result<Start, String>
    where
        M: Send + 'static,
        A: Send + 'static,
        R: 'static,
        Fut: Future<Output = R> + Send + 'static,
    {
        let Codecs { message: codec, args, result, failure } = codecs;
        let args = args.ok_or("its arguments don't use serde, so it can't be spawned by name")?;
        let args = self.args.decode(self.node, Some(args))?;
        let (wants_result, limits) = (self.wants_result, self.node.core.limits());
        let finish = move |value: R| match wants_result {
            true => result(&value, limits).map_err(Reason::error),
            false => Err(failure(&value)),
        };
        let run = move |pcb: Arc<Pcb>| {
            // Bytecode that waits for the result goes on with the same mailbox afterwards.
            let process = match wants_result && pcb.is_bytecode() {
                true => Process::visiting(pcb, codec),
                false => Process::new(pcb, codec),
            };
            code(process, args).map(finish).boxed()
        };
        let origin = Origin::Function(self.name);
        Ok(Start { origin, takes: TypeId::of::<M>, run: Box::new(run) })
    }
}

impl fmt::Debug for Launch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Launch({})", self.name)
    }
}

impl fmt::Debug for Start {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Start({})", self.origin)
    }
}
