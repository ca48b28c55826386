//! Starting processes on this node.

use std::sync::Arc;

use trapline_runtime::internal::{Birth, MonitorOptions};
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
    let (guest, request) = (cx.guest, cx.guest.make_ref());
    let tag = options.reply_tag.take().unwrap_or_else(|| atom!("spawn_reply").into());
    let reply = |is_wanted: bool, outcome: Atom, value: Term| {
        if is_wanted {
            guest.tell_self(Term::tuple([tag.clone(), request.into(), outcome.into(), value]));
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
    let attributes = Attributes::child_of(cx.guest.pid(), &cx.state.beam.default_flags);
    let code = process::spawnable(Arc::clone(&cx.state.beam), attributes, entry);
    cx.guest.spawn_child(code, Birth { link, ..Birth::default() }, drop).ok_or(Fault::SYSTEM_LIMIT)
}

/// Gives the pid, and beside it the monitor if there is one.
fn start_with<'h>(cx: &mut Context<'h>, entry: Entry<'h>, options: SpawnOptions) -> Result<'h> {
    let monitor = options.monitor.is_some().then(|| cx.guest.make_ref());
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
    let birth = Birth { link, link_has_priority, monitor: reference.zip(monitor), priority };
    let mut attributes = Attributes::child_of(cx.guest.pid(), &cx.state.beam.default_flags);
    attributes.set_flags(flags);
    let code = process::spawnable(Arc::clone(&cx.state.beam), attributes, entry);
    cx.guest.spawn_child(code, birth, announce).ok_or(Fault::SYSTEM_LIMIT)
}
