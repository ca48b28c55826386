//! Calling the functions that have the `process` attribute.
//!
//! Such a function runs in the process that calls it, as one in bytecode would. So whatever starts a
//! process for a module and a function works on it, from `spawn` to `proc_lib` and `timer`.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use trapline_runtime::Reason;
use trapline_runtime::internal::{self, ProcessFunction, Starts};
use trapline_term::view::List;
use trapline_term::{Atom, Pid, Term, TermRef, atoms};

use crate::bif::erlang::spawn::spawn;
use crate::file::Mfa;
use crate::vm::{Class, Context, Exception, Fault, Result, exception_for, locate, system_task};

bifs! { "trapline":
    "apply_process_function" / 3 => traps call,
    "start_link" / 3 => traps start_link,
}

async fn call<'h>(
    cx: &mut Context<'h>,
    module: Atom,
    function: Atom,
    args: List<'h>,
) -> Result<'h> {
    let arity = args.clone().count().try_into().or(Err(Fault::Badarg))?;
    let name = Mfa { module, function, arity };
    let function = ProcessFunction::named(module, function, arity).ok_or(Fault::Badarg)?;
    let is_whole_process = match calling_module(cx).await.map(|module| module.as_str()) {
        Some("supervisor" | "Elixir.DynamicSupervisor") => {
            return Ok(start_child(cx, name, args).await);
        }
        Some(caller) => caller == "proc_lib",
        None => function.is_origin_of(cx.guest),
    };
    let fault = match function.run_in(cx.guest, args.rest(), !is_whole_process) {
        None => Fault::Badarg,
        Some(running) => match AssertUnwindSafe(running).catch_unwind().await {
            Ok(Ok(result)) => return Ok(cx.make(result)),
            Ok(Err(reason)) if reason.is_normal() => return Ok(atoms::OK.into()),
            Ok(Err(reason)) => Exception::new(Class::Exit, cx.make(reason.term().clone())).into(),
            Err(panic) => Fault::Error(cx.make(internal::panic_reason(&*panic).term().clone())),
        },
    };
    Err(exception_for(cx, name.module, name.function, &args.collect::<Vec<_>>(), fault).into())
}

/// The module that the call will return to.
async fn calling_module(cx: &mut Context<'_>) -> Option<Atom> {
    let address =
        system_task(cx.guest.node(), cx.guest.pid(), |process| process.stack.returns().next());
    Some(locate(address.await??.offset(-1))?.function.module)
}

/// A supervisor applies a child's `start` to have a process started, and never to become that.
async fn start_child<'h>(cx: &mut Context<'h>, name: Mfa, args: List<'h>) -> TermRef<'h> {
    let args: Vec<_> = args.map(Term::from).collect();
    let function = trapline_runtime::Mfa::new(name.module.as_str(), name.function.as_str(), args);
    let starts = watch_start(cx, name).await;
    let spawned = cx.guest.spawner().link().spawn_on(cx.guest.node().name(), function).await;
    match spawned.map(|child| child.pid().expect("a spawn gives a pid")) {
        Ok(child) => started(cx, starts, child).await,
        Err(error) => cx.make(Reason::error(error).term().clone()),
    }
}

/// Prepares to wait for a child's `init`, if a call of `name` runs a Rust server.
pub(super) async fn watch_start(cx: &mut Context<'_>, name: Mfa) -> Option<Starts> {
    ProcessFunction::named(name.module, name.function, name.arity).filter(|it| it.is_server())?;
    // A module's own function of that name would run instead.
    let _ = cx.loader().ensure_loaded(name.module).await;
    cx.state.beam.code.exports.code(name).is_none().then(|| Starts::watch(cx.guest))
}

/// What a `start_link` function returns for `child`.
pub(super) async fn started<'h>(
    cx: &mut Context<'h>,
    starts: Option<Starts>,
    child: Pid,
) -> TermRef<'h> {
    if let Some(starts) = starts
        && let Err(reason) = starts.wait(cx.guest, child).await
    {
        return cx.make((atoms::ERROR, reason.term().clone()));
    }
    cx.make((atoms::OK, child))
}

/// What a child specification starts a process with that has no `start_link`, such as one in Rust.
async fn start_link<'h>(
    cx: &mut Context<'h>,
    module: Atom,
    function: Atom,
    args: List<'h>,
) -> Result<'h> {
    let arity = args.clone().count().try_into().or(Err(Fault::Badarg))?;
    let starts = watch_start(cx, Mfa { module, function, arity }).await;
    let child = spawn(cx, module, function, args, true)?;
    Ok(started(cx, starts, child).await)
}
