//! The functions that are found by name: those with the `process` or the `export` attribute, which
//! are entered at link time, and an [interpreter]'s.

mod borrowed;
mod exported;
mod interpreter;

use std::any::TypeId;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use futures_util::FutureExt;
use trapline_runtime::internal::builtins::{
    ByNameHooks, Codec, Decoder, Encoded, FunctionName, Origin, Pcb, Running, SpawnOptions,
    SpawnRefusal, SpawnRequest, Start, core, handle, panic_reason, reply_to,
};
use trapline_runtime::{Node, Process, Reason};
use trapline_term::{EncodeError, Term, etf};

pub use self::exported::{
    Exported, ExportedCode, ExportedFault, exported_argument, exported_result,
};
pub use self::interpreter::{
    Application, Interpreter, ModuleFile, Role, StartWatcher, expect_function, interpreter,
    load_modules, plug_in,
};

/// Lets `node` spawn these functions by name, and load modules.
pub fn start(node: &Node) {
    let hooks = core(node).extension::<ByNameHooks>();
    let _ = hooks.prepare.set(prepare);
    let _ = hooks.load_module.set(|node, bytes| {
        let files = vec![ModuleFile { name: String::new(), bytes }];
        async move { Ok(load_modules(&node, files, false).await?[0]) }.boxed()
    });
}

/// A function with the `process` attribute.
#[derive(Debug)]
pub struct ProcessFunction {
    /// The function's name.
    pub name: &'static FunctionName,
    /// Whether it takes a server's messages, and so has an `init` to wait for.
    pub is_server: fn() -> bool,
    /// Calls [`Launch::with`] for the function's types.
    pub prepare: fn(Launch<'_>) -> Result<Start, String>,
}

inventory::collect!(ProcessFunction);

impl ProcessFunction {
    /// All those in this binary.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        inventory::iter::<Self>.into_iter()
    }

    /// The one function of this name, or else a text that names it and says what there is.
    pub fn find(module: &str, function: &str, arity: u32) -> Result<&'static Self, String> {
        static BY_NAME: LazyLock<HashMap<&str, HashMap<&str, Vec<&ProcessFunction>>>> =
            LazyLock::new(|| {
                let mut modules = HashMap::<_, HashMap<_, Vec<_>>>::default();
                for it in ProcessFunction::all() {
                    modules
                        .entry(it.name.module())
                        .or_default()
                        .entry(it.name.function)
                        .or_default()
                        .push(it);
                }
                modules
            });
        let named = BY_NAME.get(module).and_then(|functions| functions.get(function));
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

    /// Decodes the arguments, or says why they don't fit. Unless the caller `wants_result`, the
    /// outcome is always an exit reason.
    pub fn start(&self, node: &Node, args: Encoded, wants_result: bool) -> Result<Start, String> {
        let launch = Launch { node, name: self.name, args, wants_result };
        // This runs users' `Deserialize`, and for a remote spawn it runs on the connection's task.
        catch_unwind(AssertUnwindSafe(|| (self.prepare)(launch)))
            .unwrap_or_else(|panic| Err(panic_reason(&*panic).to_string()))
    }
}

/// A request for one function, before its types are known.
#[derive(Debug)]
pub struct Launch<'a> {
    node: &'a Node,
    name: &'static FunctionName,
    args: Encoded,
    wants_result: bool,
}

/// What a function's types can do.
#[derive(Debug)]
pub struct Codecs<M, A, R> {
    /// Reads a message.
    pub message: Option<Codec<M>>,
    /// Reads the arguments.
    pub args: Option<Decoder<A>>,
    /// Writes the result for a caller.
    pub result: fn(&R, etf::Limits) -> Result<Term, EncodeError>,
    /// Finds the exit reason in the result.
    pub failure: fn(&R) -> Reason,
}

impl Launch<'_> {
    /// Prepares to run `code`.
    pub fn with<
        M: Send + 'static,
        A: Send + 'static,
        R: 'static,
        Fut: Future<Output = R> + Send + 'static,
    >(
        self,
        codecs: Codecs<M, A, R>,
        code: fn(Process<M>, A) -> Fut,
    ) -> Result<Start, String> {
        let Codecs { message: codec, args, result, failure } = codecs;
        let args = args.ok_or("its arguments don't use serde, so it can't be spawned by name")?;
        let args = self.args.decode(self.node, Some(args))?;
        let (wants_result, limits) = (self.wants_result, core(self.node).limits());
        let finish = move |value: R| match wants_result {
            true => result(&value, limits).map_err(Reason::error),
            false => Err(failure(&value)),
        };
        let run = move |pcb: Arc<Pcb>| {
            // Interpreted code that waits for the result goes on with the same mailbox afterwards.
            let process = match wants_result && pcb.is_interpreted() {
                true => borrowed::borrow(pcb, codec),
                false => handle(pcb, codec),
            };
            code(process, args).map(finish).boxed()
        };
        Ok(Start {
            origin: Origin::Function(self.name),
            takes: TypeId::of::<M>,
            run: Box::new(run),
        })
    }
}

/// Finds the function that `request` names, and decodes its arguments.
pub fn prepare(node: &Node, request: SpawnRequest) -> Result<(Start, SpawnOptions), SpawnRefusal> {
    let SpawnRequest {
        from, request: alias, module, function, arity, args, answer, options, ..
    } = request;
    let (args, name) = (Encoded::new(node, args, None), (&*module, &*function, arity));
    let start = match ProcessFunction::find(&module, &function, arity) {
        Ok(found) => found.start(node, args, answer).map_err(|why| unfit(name, why))?,
        Err(missing) => {
            let interpreter = interpreter(node)
                .filter(|it| it.has_module(&module))
                .ok_or(SpawnRefusal::Undefined(missing))?;
            Application::decode(node, name, args)?.start(interpreter, answer)
        }
    };
    // A reply that was made and dropped would hide the exit reason from the caller.
    let answering = move |pcb: Arc<Pcb>, running: Running| async move {
        let result = running.await?;
        reply_to(pcb.node(), from, alias).force_send(result);
        Ok(Term::nil())
    };
    Ok((if answer { start.around(answering) } else { start }, options))
}

fn unfit((module, function, arity): (&str, &str, u32), why: impl fmt::Display) -> SpawnRefusal {
    SpawnRefusal::BadArguments(format!("{module:.255}:{function:.255}/{arity}: {why}"))
}
