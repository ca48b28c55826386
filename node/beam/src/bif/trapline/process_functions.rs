//! Calling the functions that have the `process` attribute.
//!
//! Such a function runs in the process that calls it, as one in bytecode would. So whatever starts a
//! process for a module and a function works on it, from `spawn` to `proc_lib` and `timer`.

use crate::vm::ProcessContext;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use trapline_builtins::functions::StartWatcher;
use trapline_runtime::Dest;
use trapline_runtime::internal::beam::{Encoded, Origin};

use crate::vm::process_function;
use futures_util::FutureExt;
use trapline_runtime::Reason;
use trapline_runtime::internal::beam::{self as internal};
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
    let function = process_function(module, function, arity).ok_or(Fault::Badarg)?;
    let is_whole_process = match calling_module(cx).await.map(|module| module.as_str()) {
        Some("supervisor" | "Elixir.DynamicSupervisor") => {
            return Ok(start_child(cx, name, args).await);
        }
        Some(caller) => caller == "proc_lib",
        None => {
            matches!(cx.process.pcb.origin, Origin::Interpreted(module, function, arity) if name == Mfa { module, function, arity })
        }
    };
    let fault =
        match function.start(cx.process.node(), Encoded::of_term(args.rest()), !is_whole_process) {
            Err(_) => Fault::Badarg,
            Ok(start) => match AssertUnwindSafe((start.run)(Arc::clone(&cx.process.pcb)))
                .catch_unwind()
                .await
            {
                Ok(Ok(result)) => return Ok(cx.make(result)),
                Ok(Err(reason)) if reason.is_normal() => return Ok(atoms::OK.into()),
                Ok(Err(reason)) => {
                    Exception::new(Class::Exit, cx.make(reason.term().clone())).into()
                }
                Err(panic) => Fault::Error(cx.make(internal::panic_reason(&*panic).term().clone())),
            },
        };
    Err(exception_for(cx, name.module, name.function, &args.collect::<Vec<_>>(), fault).into())
}

/// The module that the call will return to.
async fn calling_module(cx: &mut Context<'_>) -> Option<Atom> {
    let address =
        system_task(cx.process.node(), cx.process.pid(), |process| process.stack.returns().next());
    Some(locate(address.await??.offset(-1))?.function.module)
}

/// A supervisor applies a child's `start` to have a process started, and never to become that.
async fn start_child<'h>(cx: &mut Context<'h>, name: Mfa, args: List<'h>) -> TermRef<'h> {
    let args: Vec<_> = args.map(Term::from).collect();
    let function = trapline_runtime::Mfa::new(name.module.as_str(), name.function.as_str(), args);
    let starts = watch_start(cx, name).await;
    let spawned = cx.process.spawner().link().spawn_on(cx.process.node().name(), function).await;
    match spawned.map(|child| child.pid().expect("a spawn gives a pid")) {
        Ok(child) => started(cx, starts, child).await,
        Err(error) => cx.make(Reason::error(error).term().clone()),
    }
}

/// Prepares to wait for a child's `init`, if a call of `name` runs a Rust server.
pub(super) async fn watch_start(cx: &mut Context<'_>, name: Mfa) -> Option<Starts> {
    process_function(name.module, name.function, name.arity).filter(|it| (it.is_server)())?;
    // A module's own function of that name would run instead.
    let _ = cx.loader().ensure_loaded(name.module).await;
    cx.state.beam.code.exports.code(name).is_none().then(|| Starts::watch(cx.process))
}

/// What a `start_link` function returns for `child`.
pub(super) async fn started<'h>(
    cx: &mut Context<'h>,
    starts: Option<Starts>,
    child: Pid,
) -> TermRef<'h> {
    if let Some(starts) = starts
        && let Err(reason) = starts.wait(cx.process, child).await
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

/// Hears when the servers that a bytecode process spawns with a link have finished their `init`.
pub(super) struct Starts(UnboundedReceiver<Pid>);

impl Starts {
    /// This must come before the spawn, since a server may start and end before that has returned.
    fn watch(parent: &ProcessContext) -> Self {
        let (sender, receiver) = unbounded_channel();
        parent.pcb.update(|relations| relations.local_mut::<StartWatcher>().0 = Some(sender));
        Self(receiver)
    }

    /// Waits for `child` to start. If it exits first, this takes the link's message, as
    /// `proc_lib:start_link` does, and gives the reason.
    async fn wait(
        mut self,
        parent: &ProcessContext,
        child: Pid,
    ) -> std::result::Result<(), Reason> {
        let gone = parent.make_ref();
        let monitor = parent.monitor(Dest::Pid(child), move |_| Term::from(gone)).await;
        let has_started = loop {
            tokio::select! {
                biased;
                Some(started) = self.0.recv() => if started == child { break true },
                _ = parent.receive_if(|message: &Term| message.as_reference() == Some(gone)) => {
                    break std::iter::from_fn(|| self.0.try_recv().ok()).any(|pid| pid == child);
                }
            }
        };
        parent.demonitor(monitor);
        parent.pcb.update(|relations| relations.local_mut::<StartWatcher>().0.take());
        if has_started {
            return Ok(());
        }
        let reason_in = |message: &Term| match message.as_tuple()? {
            &[tag, from, reason] if tag == atoms::EXIT && from.as_pid() == Some(child) => {
                Some(Reason::from(reason.to_term()))
            }
            _ => None,
        };
        // A monitor fires at once for a child that has yet to tell its links, so this may have to wait.
        let is_due = parent.pcb.read(|relations| relations.links.contains_key(&child));
        let time = if is_due && parent.pcb.traps_exits() { Duration::MAX } else { Duration::ZERO };
        let exit = parent.receive_if(|message: &Term| reason_in(message).is_some());
        Err(exit.timeout(time).await.ok().as_ref().and_then(reason_in).unwrap_or(Reason::NORMAL))
    }
}
