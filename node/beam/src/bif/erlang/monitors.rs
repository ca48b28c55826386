//! Monitors, aliases and the references that name them.

use crate::vm::ProcessContext;
use crate::vm::options::MonitorOptions;
use crate::vm::options::Unalias;
use std::sync::Arc;
use trapline_runtime::internal::beam::{
    self as runtime, Alias, DownHandler, Ending, Location, Message, MonitorAlias, MonitorEntry, Pcb,
};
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
    cx.process.make_ref()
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
            _ => monitor_here(cx, dest, options).ok_or(Fault::Trap),
        };
    }
    if kind == atom!("port")
        && let Some((port, source)) = local_port(cx, target)
    {
        return Ok(ports::monitor(cx, port, source, options));
    }
    if kind == atom!("time_offset") && target == atom!("clock_service") {
        return Ok(time_offset::monitor(cx, options));
    }
    let (source, reason) = nobody(cx, kind, target).ok_or(Fault::Badarg)?;
    Ok(monitor_other(&cx.process.pcb, (kind, source), reason, options))
}

/// The port that `target` is or names, and what a monitor's message calls it.
fn local_port(cx: &Context<'_>, target: TermRef<'_>) -> Option<(Port, Term)> {
    let here = cx.process.pid().node();
    if let Some(port) = target.as_port() {
        return (port.node() == here).then(|| (port, port.into()));
    }
    let (name, node) = FromTerm::from_term(target).or_else(|| Some((target.as_atom()?, here)))?;
    let port = ports::names::whereis(cx, name).filter(|_| node == here)?;
    Some((port, (name, here).into()))
}

/// The source and the reason for a monitor on what is neither a process nor a port.
#[cold]
fn nobody(cx: &Context<'_>, kind: Atom, target: TermRef<'_>) -> Option<(Term, Option<Reason>)> {
    let here = cx.process.pid().node();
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
    let (pcb, serial) = (&cx.process.pcb, cx.process.pcb.next_serial());
    let entry = Down::on_process(target).entry(pcb, serial, options);
    Some(runtime::monitor(pcb, serial, target, entry).await)
}

#[inline]
fn monitor_here(cx: &mut Context<'_>, target: Dest, options: MonitorOptions) -> Option<Ref> {
    let (pcb, core) = (&cx.process.pcb, cx.process.core());
    let Location::Here(here) = core.locate(target) else { return None };
    let source = core.qualify(target);
    let (serial, target) = (pcb.next_serial(), cx.state.receivers.find(core, here));
    let down =
        Down { is_late: target.is_some_and(|it| it.is_exiting()), ..Down::on_process(source) };
    pcb.monitor_local(serial, target, down.entry(pcb, serial, options));
    Some(pcb.reference(serial))
}

/// Monitors what is no process that could be reached. The monitor fires at once if it is given a
/// reason, and otherwise only by its reference.
pub(super) fn monitor_other(
    holder: &Arc<Pcb>,
    (kind, source): (Atom, Term),
    reason: Option<Reason>,
    options: MonitorOptions,
) -> Ref {
    let serial = holder.next_serial();
    let _ = holder.add_monitor(
        serial,
        Down { kind, source, tag: None, is_late: false }.entry(holder, serial, options),
    );
    reason.into_iter().for_each(|reason| holder.fire(serial, Ending::Exited(reason)));
    holder.reference(serial)
}

/// The parts of `{Tag, Ref, Kind, Source, Reason}` that are known from the start.
pub(super) struct Down {
    tag: Option<Term>,
    pub(super) kind: Atom,
    pub(super) source: Term,
    /// The target was exiting already. The message waits until it has let go of all that it holds.
    is_late: bool,
}

impl Down {
    #[inline]
    pub(super) fn on_process(source: Dest) -> Self {
        Self { tag: None, kind: atom!("process"), source: source.into(), is_late: false }
    }

    /// The monitor `serial` of `holder`, with Erlang's options.
    #[inline(always)]
    pub(super) fn entry(self, holder: &Pcb, serial: u64, options: MonitorOptions) -> MonitorEntry {
        let mut entry = MonitorEntry::new(Self { tag: options.tag, ..self });
        entry.has_priority = options.has_priority;
        match options.alias {
            Some(Unalias::Explicit) => {
                _ = holder.update(|it| it.aliases.insert(serial, Alias::default()));
            }
            Some(Unalias::Demonitor) => entry.alias = Some(MonitorAlias::UntilDemonitor),
            Some(Unalias::ReplyDemonitor) => entry.alias = Some(MonitorAlias::UntilReply),
            None => {}
        }
        entry
    }
}

impl DownHandler for Down {
    fn fire(self: Box<Self>, monitor: Ref, ending: Ending) -> Option<Message> {
        let Self { tag, kind, source, is_late } = *self;
        let tag = tag.unwrap_or_else(|| atom!("DOWN").into());
        let reason = if is_late { Reason::NOPROC } else { ending.reason() };
        Some(Message::lazy(move || {
            Term::tuple([tag, monitor.into(), kind.into(), source, reason.into()])
        }))
    }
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
    (monitor.node() == cx.process.pid().node())
        .then(|| remove_monitor(cx.process, monitor, flush) || !info)
}

/// Returns whether the monitor was active. If not, `flush` removes the first message of the form
/// `{_, Monitor, _, _, _}`. A spawn that waits for its reply has no monitor yet.
#[inline]
fn remove_monitor(holder: &ProcessContext, monitor: Ref, flush: bool) -> bool {
    let remove =
        |serial| runtime::demonitor(&holder.pcb, serial, |it| it.handler::<Down>().is_some());
    let was_active = holder.pcb.serial_of(monitor).and_then(remove).is_some();
    if flush && !was_active {
        holder.remove_first(|it| matches!(it.as_tuple(), Some([_, it, _, _, _]) if it.as_reference() == Some(monitor)));
    }
    was_active
}

fn alias(cx: &mut Context<'_>) -> Ref {
    cx.process.pcb.alias(Alias::default())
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
    Some(cx.process.pcb.alias(Alias { is_once: for_one_reply, has_priority: takes_priority }))
}

fn unalias(cx: &mut Context<'_>, alias: Ref) -> bool {
    cx.process.pcb.unalias(alias)
}
