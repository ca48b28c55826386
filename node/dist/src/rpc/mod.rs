//! What other nodes ask of this one besides delivering signals: spawns, `erpc` and `net_kernel`.

mod erpc;
mod net_kernel;

use std::any::TypeId;
use std::future::ready;
use std::sync::Arc;

use futures_util::FutureExt;
use trapline_builtins::functions::{self, Application, Interpreter, ProcessFunction, interpreter};
use trapline_runtime::internal::dist::{
    ByNameHooks, Encoded, SpawnOptions, SpawnRefusal, SpawnRequest, Start, core,
};
use trapline_runtime::{Node, Priority, Reason};
use trapline_term::{Term, TermRef, atom, atoms, etf};

/// These tune what only a bytecode process has.
const FOR_BYTECODE: [&str; 6] = [
    "async_dist",
    "fullsweep_after",
    "max_heap_size",
    "message_queue_data",
    "min_bin_vheap_size",
    "min_heap_size",
];

/// Registers these services with a node.
pub(crate) fn start(node: &Node) {
    // A carrier passes on only the names that are atoms already.
    net_kernel::name();
    core(node).processes.start_on_lookup(net_kernel::start);
    let _ = core(node)
        .extension::<ByNameHooks>()
        .apply_on_erlang
        .set(|node, peer, call| erpc::call(node, peer, call).boxed());
}

/// Finds the function that another node asks for, and decodes its arguments.
pub(crate) fn prepare(
    node: &Node,
    mut request: SpawnRequest,
) -> Result<(Start, SpawnOptions), SpawnRefusal> {
    let options = read_options(node, &request.erlang_options, &mut request.options.priority)?;
    if !request.unchecked {
        return functions::prepare(node, request);
    }
    let (name, args) = (
        (&*request.module, &*request.function, request.arity),
        Encoded::new(node, request.args, None),
    );
    let call = Application { options, ..Application::decode(node, name, args)? };
    Ok((erpc::serve(node, &call).unwrap_or_else(|| apply(node, call, false)), request.options))
}

/// Checks Erlang's spawn options, and gives their list. `priority` is set if it is among them.
fn read_options(node: &Node, bytes: &[u8], priority: &mut Priority) -> Result<Term, SpawnRefusal> {
    if bytes.is_empty() {
        return Ok(Term::nil());
    }
    let limits = etf::Limits { max_size: SpawnRequest::LONGEST_OPTIONS, ..core(node).limits() };
    let options = etf::decode(bytes, limits).or(Err(SpawnRefusal::BadOption))?;
    let are_known =
        options.as_list().is_some_and(|mut all| all.all(|it| take_option(it, priority)));
    let fit = interpreter(node).is_none_or(|it| it.takes_options(options.as_ref()));
    if are_known && fit { Ok(options) } else { Err(SpawnRefusal::BadOption) }
}

fn take_option(option: TermRef<'_>, priority: &mut Priority) -> bool {
    let text = |term: TermRef<'_>| term.as_atom().map_or("", |atom| atom.as_str());
    let Some(&[name, value]) = option.as_tuple() else { return false };
    *priority = match (text(name), text(value)) {
        ("priority", "low") => Priority::Low,
        ("priority", "normal") => Priority::Normal,
        ("priority", "high") => Priority::High,
        ("priority", "max") => Priority::Max,
        (name, _) => return FOR_BYTECODE.contains(&name),
    };
    true
}

/// Starts a call as Erlang does: whatever is wrong with the function or its arguments ends the process.
fn apply(node: &Node, call: Application, wants_result: bool) -> Start {
    if let Some(function) = in_rust(node, &call) {
        return function
            .start(node, Encoded::of_term(call.args.as_ref()), wants_result)
            .unwrap_or_else(|why| {
                let info = Term::map([(atom!("cause").into(), why.into())]);
                failing(
                    call,
                    atoms::BADARG.into(),
                    Term::list([Term::tuple([atom!("error_info").into(), info])]),
                )
            });
    }
    match interpreter_of(node, call.function.0.as_str()) {
        Some(interpreter) => call.start(interpreter, wants_result),
        None => failing(call, atoms::UNDEF.into(), Term::nil()),
    }
}

/// Some of the functions in Rust stand in for built-ins, and Erlang gets the real ones.
fn in_rust(node: &Node, call: &Application) -> Option<&'static ProcessFunction> {
    let (module, function, arity) = call.function;
    let found = ProcessFunction::find(module.as_str(), function.as_str(), arity.into()).ok()?;
    interpreter(node).is_none_or(|it| !it.is_bif(module, function, arity)).then_some(found)
}

fn interpreter_of(node: &Node, module: &str) -> Option<Arc<dyn Interpreter>> {
    interpreter(node).filter(|it| it.has_module(module))
}

/// A process that ends at once, as one does that has not caught `error`.
fn failing(call: Application, error: Term, location: Term) -> Start {
    let origin = call.origin();
    let reason = Reason::from(Term::tuple([error, trace(&call, call.args.clone(), location)]));
    Start { origin, takes: TypeId::of::<Term>, run: Box::new(|_| ready(Err(reason)).boxed()) }
}

/// A stack trace with just `call`. `args` is its arguments or its arity.
fn trace(call: &Application, args: Term, location: Term) -> Term {
    Term::list([Term::tuple([call.function.0.into(), call.function.1.into(), args, location])])
}
