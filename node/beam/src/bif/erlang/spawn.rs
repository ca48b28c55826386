//! Starting processes on this node.

use super::links;
use super::monitors::Down;
use std::any::TypeId;
use std::sync::Arc;
use trapline_runtime::Spawnable;
use trapline_runtime::internal::beam::{Pcb, launch};

use crate::vm::options::MonitorOptions;
use trapline_term::heap::{Kind, Raw};
use trapline_term::view::List;
use trapline_term::{Atom, Pid, Ref, Term, TermRef, View, atom, atoms};

use crate::process::{self, Entry};
use crate::vm::{Attributes, BadOptions, Context, Fault, Result, SpawnOptions};

bifs! { "erlang":
    "spawn" / 1 => plain spawn_fun,
    "spawn" / 3 => plain spawn(.., false),
    "spawn_link" / 1 => plain spawn_link_fun,
    "spawn_link" / 3 => plain spawn(.., true),
    "spawn_monitor" / 1 => plain spawn_monitor_fun,
    "spawn_monitor" / 3 => plain spawn_monitor,
    "spawn_opt" / 2 => plain spawn_opt_fun,
    "spawn_opt" / 4 => plain spawn_opt,
}

bifs! { "erts_internal":
    "spawn_request" / 4 => plain spawn_request,
}

/// A fun of the wrong arity crashes the child.
fn any_fun(fun: TermRef<'_>) -> Result<'_, Entry<'_>> {
    match fun.kind() {
        Some(Kind::Fun | Kind::Export) => Ok(Entry::Fun(fun)),
        _ => Err(Fault::Badarg),
    }
}

fn nullary_fun(fun: TermRef<'_>) -> Result<'_, Entry<'_>> {
    match fun.view() {
        View::Fun(closure) if closure.arity() == 0 => any_fun(fun),
        View::Export(export) if export.arity() == 0 => any_fun(fun),
        _ => Err(Fault::Badarg),
    }
}

fn call<'h>(module: Atom, function: Atom, args: &List<'h>) -> Entry<'h> {
    Entry::Function(module, function, args.rest())
}

fn spawn_fun<'h>(cx: &mut Context<'h>, fun: TermRef<'h>) -> Result<'h, Pid> {
    start_plain(cx, any_fun(fun)?, false)
}

fn spawn_link_fun<'h>(cx: &mut Context<'h>, fun: TermRef<'h>) -> Result<'h, Pid> {
    start_plain(cx, nullary_fun(fun)?, true)
}

pub(crate) fn spawn<'h>(
    cx: &mut Context<'h>,
    module: Atom,
    function: Atom,
    args: List<'h>,
    link: bool,
) -> Result<'h, Pid> {
    start_plain(cx, call(module, function, &args), link)
}

fn spawn_monitor_fun<'h>(cx: &mut Context<'h>, fun: TermRef<'h>) -> Result<'h> {
    start_with(cx, nullary_fun(fun)?, monitored(cx))
}

fn spawn_monitor<'h>(
    cx: &mut Context<'h>,
    module: Atom,
    function: Atom,
    args: List<'h>,
) -> Result<'h> {
    start_with(cx, call(module, function, &args), monitored(cx))
}

fn spawn_opt_fun<'h>(cx: &mut Context<'h>, fun: TermRef<'h>, options: TermRef<'h>) -> Result<'h> {
    start_with(cx, any_fun(fun)?, parse(cx, options)?)
}

fn spawn_opt<'h>(
    cx: &mut Context<'h>,
    module: Atom,
    function: Atom,
    args: List<'h>,
    options: TermRef<'h>,
) -> Result<'h> {
    start_with(cx, call(module, function, &args), parse(cx, options)?)
}

/// The reply is in the mailbox before anything from the child. What is wrong with the arguments is
/// returned, for `erlang` to raise.
fn spawn_request<'h>(
    cx: &mut Context<'h>,
    module: TermRef<'h>,
    function: TermRef<'h>,
    args: TermRef<'h>,
    options: TermRef<'h>,
) -> TermRef<'h> {
    let (Some(module), Some(function), Some(args)) =
        (module.as_atom(), function.as_atom(), args.as_list())
    else {
        return atoms::BADARG.into();
    };
    let (mut options, are_good) =
        match SpawnOptions::parse(options, true, cx.state.beam.default_flags.get()) {
            Ok(options) => (options, true),
            Err(BadOptions::Badopt(options)) => (*options, false),
            Err(BadOptions::NotAList) => return atom!("badopt").into(),
        };
    let SpawnOptions { reply_ok, reply_error, .. } = options;
    let (process, request) = (cx.process, cx.process.make_ref());
    let tag = options.reply_tag.take().unwrap_or_else(|| atom!("spawn_reply").into());
    let reply = |is_wanted: bool, outcome: Atom, value: Term| {
        if is_wanted {
            process.tell_self(Term::tuple([tag.clone(), request.into(), outcome.into(), value]));
        }
    };

    let announce = |child: Pid| reply(reply_ok, atoms::OK, child.into());
    if !are_good {
        reply(reply_error, atoms::ERROR, atom!("badopt").into());
    } else if start(cx, call(module, function, &args), options, Some(request), announce).is_err() {
        reply(reply_error, atoms::ERROR, atoms::SYSTEM_LIMIT.into());
    }
    cx.make(request)
}

fn monitored(cx: &Context<'_>) -> SpawnOptions {
    let (monitor, flags) = (Some(MonitorOptions::default()), cx.state.beam.default_flags.get());
    SpawnOptions { monitor, flags, ..SpawnOptions::default() }
}

fn parse<'h>(cx: &Context<'h>, options: TermRef<'h>) -> Result<'h, SpawnOptions> {
    SpawnOptions::parse(options, false, cx.state.beam.default_flags.get()).or(Err(Fault::Badarg))
}

#[inline]
fn start_plain<'h>(cx: &Context<'h>, entry: Entry<'h>, link: bool) -> Result<'h, Pid> {
    let attributes = Attributes::child_of(cx.process.pid(), &cx.state.beam.default_flags);
    let code = process::spawnable(Arc::clone(&cx.state.beam), attributes, entry);
    spawn_child(&cx.process.pcb, code, |child| _ = link.then(|| cx.process.pcb.link_child(child)))
}

/// Starts a process with its parent's group leader. `prepare` runs before the child can.
#[inline]
fn spawn_child<'h>(
    parent: &Pcb,
    code: impl Spawnable<Term>,
    prepare: impl FnOnce(&Arc<Pcb>),
) -> Result<'h, Pid> {
    let child = Pcb::create(parent.node(), code.origin(), TypeId::of::<Term>);
    if child.is_exiting() {
        return Err(Fault::SYSTEM_LIMIT);
    }
    if let leader @ Some(_) = parent.group_leader() {
        child.set_group_leader(leader);
    }
    prepare(&child);
    let pid = child.pid();
    launch(child, code);
    Ok(pid)
}

/// Gives the pid, and beside it the monitor if there is one.
fn start_with<'h>(cx: &mut Context<'h>, entry: Entry<'h>, options: SpawnOptions) -> Result<'h> {
    let monitor = options.monitor.is_some().then(|| cx.process.make_ref());
    let child = start(cx, entry, options, monitor, drop)?;
    Ok(match monitor {
        Some(monitor) => cx.make((child, monitor)),
        None => cx.make(child),
    })
}

/// `reference` names the monitor, if the options ask for one.
#[inline]
fn start<'h>(
    cx: &Context<'h>,
    entry: Entry<'h>,
    options: SpawnOptions,
    reference: Option<Ref>,
    announce: impl FnOnce(Pid),
) -> Result<'h, Pid> {
    let SpawnOptions { link, link_has_priority, monitor, priority, flags, .. } = options;

    let mut attributes = Attributes::child_of(cx.process.pid(), &cx.state.beam.default_flags);
    attributes.set_flags(flags);
    let code = process::spawnable(Arc::clone(&cx.state.beam), attributes, entry);
    let parent = &cx.process.pcb;
    spawn_child(parent, code, |child| {
        child.header.set_priority(priority);
        announce(child.pid());
        if link {
            parent.link_child(child);
            link_has_priority.then(|| links::set_priority(parent, child.pid(), true));
        }
        if let Some((serial, options)) = reference.and_then(|it| parent.serial_of(it)).zip(monitor)
        {
            parent.monitor_child(
                serial,
                child,
                Down::on_process(child.pid().into()).entry(parent, serial, options),
            );
        }
    })
}
