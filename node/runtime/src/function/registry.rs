//! The functions that can be spawned by name. The `process` attribute enters each at link time.

use std::any::TypeId;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use futures_util::FutureExt;
use trapline_term::{Pid, Ref, Term, atom_from_peer};

use super::probe::{Failure, ToTerm};
use crate::address::reply::tag_for;
use crate::guest::{self, Application, Guest, Interpreter};
use crate::mailbox::form::{Decoder, Encoded};
use crate::mailbox::reader::Codec;
use crate::process::{Body, Origin, Pcb};
use crate::remote::signal::{SpawnRefusal, SpawnRequest};
use crate::{Node, Process, Reason, Reply};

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

fn find(module: &str, function: &str, arity: u32) -> Result<&'static Export, String> {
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

/// A function with its arguments decoded, ready for a process to be created for it.
pub struct Start {
    pub(crate) origin: Origin,
    pub(crate) takes: fn() -> TypeId,
    pub(crate) body: Box<dyn FnOnce(Arc<Pcb>) -> Body + Send>,
}

/// Finds the function that `request` names, and decodes its arguments.
pub(crate) fn prepare(node: &Node, request: SpawnRequest) -> Result<Start, SpawnRefusal> {
    let args = Encoded::new(node, request.args, None);
    let answer = request.answer.then_some((request.from, request.request));
    let export = match find(&request.module, &request.function, request.arity) {
        Ok(export) => export,
        Err(missing) => {
            let interpreter = guest::interpreter(node).filter(|it| it.has_module(&request.module));
            let name = (&*request.module, &*request.function, request.arity);
            return interpret(
                node,
                interpreter.ok_or(SpawnRefusal::Undefined(missing))?,
                name,
                args,
                answer,
            );
        }
    };
    let launch = Launch { node, name: export.name, args, answer };
    // This runs users' `Deserialize`, and for a remote spawn it runs on the connection's task.
    catch_unwind(AssertUnwindSafe(|| (export.prepare)(launch)))
        .unwrap_or_else(|panic| Err(Reason::from_panic(&*panic).to_string()))
        .map_err(|why| SpawnRefusal::BadArguments(format!("{}: {why}", export.name)))
}

/// Prepares a function in bytecode. If its module doesn't have it, the process exits with `undef`.
fn interpret(
    node: &Node,
    interpreter: Arc<dyn Interpreter>,
    (module, function, arity): (&str, &str, u32),
    args: Encoded,
    answer: Option<(Pid, Ref)>,
) -> Result<Start, SpawnRefusal> {
    let bad = |why: &dyn fmt::Display| {
        SpawnRefusal::BadArguments(format!("{module:.255}:{function:.255}/{arity}: {why}"))
    };
    let [module, function] = [module, function].map(atom_from_peer);
    let (module, function) = (module.map_err(|why| bad(&why))?, function.map_err(|why| bad(&why))?);
    let origin =
        Origin::Bytecode(module, function, arity.try_into().map_err(|_| bad(&"too many"))?);
    let args = args.decode(node, Some(Codec::reading().decoder)).map_err(|why| bad(&why))?;
    let application =
        Application { module, function, args, group_leader: None, wants_result: answer.is_some() };
    let body = move |pcb: Arc<Pcb>| -> Body {
        let reply = answer.map(|(caller, alias)| (pcb.node.clone(), caller, alias));
        let guest = Guest(Process::new(pcb, Some(Codec::both_ways())));
        Box::pin(interpreter.apply(guest, application).map(|result| match (result, reply) {
            (Err(reason), _) => reason,
            (Ok(_), None) => Reason::NORMAL,
            (Ok(term), Some((node, caller, alias))) => {
                Reply::far(&node, caller, tag_for(alias)).force_send(term);
                Reason::NORMAL
            }
        }))
    };
    Ok(Start { origin, takes: TypeId::of::<Term>, body: Box::new(body) })
}

/// A request for one function, before its types are known.
pub struct Launch<'a> {
    node: &'a Node,
    name: &'static FunctionName,
    args: Encoded,
    /// The caller and the alias that want the result.
    answer: Option<(Pid, Ref)>,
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
        let answer = self.answer;
        let body = move |pcb: Arc<Pcb>| -> Body {
            let reply = answer.map(|(caller, alias)| (pcb.node.clone(), caller, alias));
            let finish = move |value: R| {
                let Some((node, caller, alias)) = reply else { return failure(&value) };
                match result(&value, node.core.limits()) {
                    Ok(term) => Reply::<Term>::far(&node, caller, tag_for(alias)).force_send(term),
                    Err(error) => return Reason::error(error),
                }
                Reason::NORMAL
            };
            Box::pin(code(Process::new(pcb, codec), args).map(finish))
        };
        let origin = Origin::Function(self.name);
        Ok(Start { origin, takes: TypeId::of::<M>, body: Box::new(body) })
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
