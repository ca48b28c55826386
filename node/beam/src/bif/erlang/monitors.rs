//! Monitors, aliases and the references that name them.

use trapline_runtime::internal::MonitorOptions;
use trapline_runtime::{Dest, NodeName, Reason};
use trapline_term::{Atom, Port, Ref, Term, TermRef, atom};

use super::send::Receiver;
use super::{ports, time_offset};
use crate::vm::{Context, Fault, FromTerm, Result, options};

bifs! { "erlang":
    "alias" / 0 => plain alias,
    "alias" / 1 => plain alias_with,
    "demonitor" / 1 => plain demonitor(.., TermRef::nil()),
    "demonitor" / 2 => plain demonitor,
    "make_ref" / 0 => plain make_ref,
    "monitor" / 2 => plain monitor(.., MonitorOptions::default())
        | traps monitor_remote(.., MonitorOptions::default()),
    "monitor" / 3 => plain monitor | traps monitor_remote,
    "unalias" / 1 => plain unalias,
}

fn make_ref(cx: &mut Context<'_>) -> Ref {
    cx.guest.make_ref()
}

#[inline]
fn monitor<'h>(
    cx: &mut Context<'h>,
    kind: Atom,
    target: TermRef<'h>,
    options: MonitorOptions,
) -> Result<'h, Ref> {
    if kind == atom!("process")
        && let Some(Receiver::Process(dest)) = Receiver::from_term(target)
    {
        return match dest {
            Dest::Alias(_) => Err(Fault::Badarg),
            Dest::NameOn(_, node) if !cx.is_distributed() && node != NodeName::NONE => {
                Err(Fault::Badarg)
            }
            _ => cx.guest.monitor_here(&mut cx.state.contact, dest, options).ok_or(Fault::Trap),
        };
    }
    if kind == atom!("port")
        && let Some(port) =
            Port::from_term(target).filter(|port| port.node() == cx.guest.pid().node())
    {
        return Ok(ports::monitor_port(cx, port, options));
    }
    if kind == atom!("time_offset") && target == atom!("clock_service") {
        return Ok(time_offset::monitor(cx, options));
    }
    let (source, reason) = nobody(cx, kind, target).ok_or(Fault::Badarg)?;
    Ok(cx.guest.monitor_nobody((kind, source), reason, options))
}

/// The source and the reason for a monitor on what is no process. No port has a name.
#[cold]
fn nobody(cx: &Context<'_>, kind: Atom, target: TermRef<'_>) -> Option<(Term, Option<Reason>)> {
    let here = cx.guest.pid().node();
    let node = <(Atom, Atom)>::from_term(target).map(|(_, node)| node);
    let reason = match kind.as_str() {
        "process" if node.is_some() && cx.is_distributed() => Some(Reason::NOCONNECTION),
        "port" if target.as_atom().is_some() => {
            return Some((Term::tuple([target.to_term(), here.into()]), Some(Reason::NOPROC)));
        }
        "port" if node == Some(here) => Some(Reason::NOPROC),
        _ => return None,
    };
    Some((target.to_term(), reason))
}

async fn monitor_remote(
    cx: &mut Context<'_>,
    _: Atom,
    target: Receiver,
    options: MonitorOptions,
) -> Option<Ref> {
    let Receiver::Process(target) = target else { return None };
    Some(cx.guest.monitor_anywhere(target, options).await)
}

#[inline]
fn demonitor(cx: &mut Context<'_>, monitor: Ref, list: TermRef<'_>) -> Option<bool> {
    let (mut flush, mut info) = (false, false);
    options::each(list, |option| {
        match option {
            ("flush", None) => flush = true,
            ("info", None) => info = true,
            _ => return None,
        }
        Some(())
    })?;
    (monitor.node() == cx.guest.pid().node())
        .then(|| cx.guest.remove_monitor(monitor, flush) || !info)
}

fn alias(cx: &mut Context<'_>) -> Ref {
    cx.guest.make_alias(false, false)
}

fn alias_with(cx: &mut Context<'_>, list: TermRef<'_>) -> Option<Ref> {
    let (mut for_one_reply, mut takes_priority) = (false, false);
    options::each(list, |option| {
        match option {
            ("explicit_unalias", None) => for_one_reply = false,
            ("reply", None) => for_one_reply = true,
            ("priority", None) => takes_priority = true,
            _ => return None,
        }
        Some(())
    })?;
    Some(cx.guest.make_alias(for_one_reply, takes_priority))
}

fn unalias(cx: &mut Context<'_>, alias: Ref) -> bool {
    cx.guest.remove_alias(alias)
}
