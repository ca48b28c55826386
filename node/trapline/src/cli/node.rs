//! The commands that run a node: `start` and `run`.

use std::fmt::Display;
use std::{future, io};

use tokio::sync::oneshot;
use tracing::{Level, info};
use trapline_builtins::functions::expect_function;
use trapline_runtime::internal::trapline::core;

use super::args::{FunctionCall, NodeFlags};
use super::shutdown::Stopper;
use super::{Failure, orphans, systemd};
use crate::app::{Program, StartHook};
use crate::counter::Stock;
use crate::{
    Mfa, Node, NodeBuilder, NodeName, Process, Reason, SpawnError, Supervisor, Term, local, receive,
};

/// The name of a node that `start` was given none for. Only this machine can reach it.
pub(super) const DEFAULT_NAME: &str = "trapline@127.0.0.1";

/// Runs a node until it is stopped. `announce` is called once the node is ready.
pub(super) async fn start(
    flags: &NodeFlags,
    app: Program,
    announce: impl FnOnce(NodeName) -> io::Result<()>,
) -> Result<(), Failure> {
    let (mut builder, logger) = flags.load(&app)?.begin(Level::INFO)?;
    builder.name = Some(builder.name_or_default().unwrap_or(DEFAULT_NAME).to_owned());
    let builder = if app.is_stock { builder.provide(Stock::Daemon) } else { builder };
    let stopper = Stopper::new()?;
    stopper.finish(&logger, serve(&stopper, builder, app.on_start, announce).await).await
}

async fn serve(
    stopper: &Stopper,
    builder: NodeBuilder,
    startup: Vec<StartHook>,
    announce: impl FnOnce(NodeName) -> io::Result<()>,
) -> Result<(), Failure> {
    let node = builder.start().await?;
    orphans::reap()?;

    let ready = |name| {
        report_ready(&node);
        announce(name)
    };
    stopper.until_stopped(&node, run_program(&node, startup, ready)).await
}

/// Starts the program's own processes, and ends when one of its supervisors has.
pub(super) async fn run_program(
    node: &Node,
    startup: Vec<StartHook>,
    announce: impl FnOnce(NodeName) -> io::Result<()>,
) -> Result<(), Failure> {
    let mut trees = None;
    for hook in startup {
        if let Some(plan) = run_hook(node, hook).await? {
            let tree = plan.start(node).await.map_err(failed_to_start)?;
            let trees = trees.get_or_insert_with(|| node.local_mailbox());
            trees.monitor(&tree, |down| down.reason).await;
        }
    }
    announce(node.name())?;
    let Some(trees) = trees else { return future::pending().await };
    match trees.receive().await {
        Ok(reason) if !reason.is_normal() && !node.is_stopping() => {
            Err(Failure::new(format!("the program's supervisor exited: {reason:.1000}")))
        }
        _ => Ok(()),
    }
}

/// Runs a node until one function's process has ended.
pub(super) async fn run(
    flags: &NodeFlags,
    app: &Program,
    call: &FunctionCall,
) -> Result<(), Failure> {
    let (module, function, args) = call.parse()?;
    let (builder, logger) = flags.load(app)?.begin(Level::WARN)?;
    let builder = if app.is_stock { builder.provide(Stock::Job) } else { builder };
    let stopper = Stopper::new()?;
    let applied = apply(&stopper, builder, (module, function, args), &call.function);
    stopper.finish(&logger, applied.await).await
}

async fn apply(
    stopper: &Stopper,
    builder: NodeBuilder,
    (module, function, args): (&str, &str, Vec<Term>),
    name: &str,
) -> Result<(), Failure> {
    let node = builder.start().await?;
    orphans::reap()?;
    report_ready(&node);

    if let Err(undefined) = expect_function(&node, module, function, args.len()).await {
        node.stop().await;
        return Err(undefined.into());
    }
    let mfa = Mfa::new(module, function, args);
    let (sender, mut receiver) = oneshot::channel();
    let watcher = node.spawn(local(|p| watch(p, mfa, sender)));
    let ended = async {
        let mailbox = node.local_mailbox();
        mailbox.monitor(&watcher, drop).await;
        let _ = mailbox.receive().await;
        Ok(())
    };
    stopper.until_stopped(&node, ended).await?;

    match receiver.try_recv() {
        Ok(Ok(reason)) if reason.is_normal() => Ok(()),
        Ok(Ok(reason)) => Err(Failure::new(format!("{name} exited: {reason:.1000}"))),
        Ok(Err(not_started)) => Err(not_started.into()),
        Err(_) => Err(Failure::new(format!("the node stopped before {name} returned"))),
    }
}

/// Spawns `run`'s function, and sends its exit reason. This process traps exits, so that it outlives
/// the function when the node is stopped from outside.
async fn watch(
    p: Process<Option<Reason>>,
    function: Mfa,
    sender: oneshot::Sender<Result<Reason, SpawnError>>,
) {
    p.trap_exit(|_| None);
    let started = p.spawner().spawn_monitor_on(p.node().name(), function, |down| Some(down.reason));
    let outcome = match started.await {
        Ok(_) => receive!(p, { Some(reason) => Ok(reason) }),
        Err(error) => Err(error),
    };
    let _ = sender.send(outcome);
}

async fn run_hook(node: &Node, hook: StartHook) -> Result<Option<Supervisor>, Failure> {
    let for_hook = node.clone();
    let why = match core(node).tokio.spawn(async { hook(for_hook).await }).await {
        Ok(Ok(tree)) => return Ok(tree),
        Ok(Err(error)) => Failure::with_causes(&*error).message,
        Err(_) => "it panicked; the log says where".to_owned(),
    };
    Err(failed_to_start(why))
}

fn failed_to_start(why: impl Display) -> Failure {
    Failure::new(format!("the program failed to start: {why}"))
}

/// Scripts read the node's name from this line, so its message and its fields' names are fixed.
fn report_ready(node: &Node) {
    info!(target: "trapline", name = %node.name(), os_pid = std::process::id(), "ready");
    systemd::ready(node.name());
}
