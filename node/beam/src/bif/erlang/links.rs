//! Links and exit signals.

use crate::vm::outlive;
use trapline_runtime::internal::beam::{Pcb, exit_here, send_exit};
use trapline_runtime::{Dest, Reason};
use trapline_term::{Pid, Port, TermRef, atoms};

use super::ports;
use super::processes::find_now;
use super::send::{Receiver, copy, own_port};
use crate::vm::{Context, Fault, FromTerm, HasPriority, Result};

const NO_PRIORITY: HasPriority = HasPriority(false);

bifs! { "erlang":
    "exit" / 2 => plain exit(.., NO_PRIORITY) | traps exit_remote(.., NO_PRIORITY),
    "exit" / 3 => plain exit | traps exit_remote,
    "exit_signal" / 2 => plain exit_signal(.., NO_PRIORITY) | traps exit_remote(.., NO_PRIORITY),
    "exit_signal" / 3 => plain exit_signal | traps exit_remote,
    "link" / 1 => plain link(.., NO_PRIORITY) | traps link_remote(.., NO_PRIORITY),
    "link" / 2 => plain link | traps link_remote,
    "unlink" / 1 => plain unlink,
}

/// `true`, unless the signal has ended the calling process, which then traps and never returns.
fn unless_exiting<'h>(cx: &Context<'h>) -> Result<'h, bool> {
    if cx.process.pcb.is_exiting() { Err(Fault::Trap) } else { Ok(true) }
}

fn link<'h>(
    cx: &mut Context<'h>,
    other: TermRef<'h>,
    HasPriority(has_priority): HasPriority,
) -> Result<'h, bool> {
    match other.as_pid() {
        Some(other) if !cx.process.is_here(other) => Err(Fault::Trap),
        Some(other) => {
            let alive = find_now(cx, other.into())?;
            cx.process.pcb.link_local(alive.as_deref(), Some(other)).or(Err(atoms::NOPROC))?;
            Ok(set_priority(&cx.process.pcb, other, has_priority))
        }
        None if let Some(port) = Port::from_term(other) => {
            ports::link(cx, own_port(cx, port)?).then_some(true).ok_or(atoms::NOPROC.into())
        }
        None => Err(Fault::Badarg),
    }
}

async fn link_remote<'h>(
    cx: &mut Context<'h>,
    other: Pid,
    HasPriority(has_priority): HasPriority,
) -> Result<'h, bool> {
    outlive(cx.process.core(), other.into()).await;
    cx.process.link(other).await.or(Err(atoms::NOPROC))?;
    Ok(set_priority(&cx.process.pcb, other, has_priority))
}

/// Says whether the exit of `other` comes as a priority message, and gives what `link` returns.
pub(super) fn set_priority(process: &Pcb, other: Pid, has_priority: bool) -> bool {
    process.update(|relations| {
        relations.links.get_mut(&other).map(|link| link.has_priority = has_priority)
    });
    true
}

fn unlink(cx: &mut Context<'_>, other: TermRef<'_>) -> Option<bool> {
    match other.as_pid() {
        Some(other) => cx.process.unlink(other),
        None => ports::unlink(cx, own_port(cx, Port::from_term(other)?).ok()?),
    }
    Some(true)
}

fn exit<'h>(
    cx: &mut Context<'h>,
    to: TermRef<'h>,
    reason: TermRef<'h>,
    options: HasPriority,
) -> Result<'h, bool> {
    match Receiver::from_term(to).filter(|_| to.as_tuple().is_none()) {
        None | Some(Receiver::Process(Dest::Name(_))) => return Err(Fault::Badarg),
        Some(Receiver::Process(to)) if !cx.process.is_here(to) => return Err(Fault::Trap),
        Some(Receiver::Process(to)) => {
            exit_here(cx.process.core(), cx.process.pid(), to, copy(reason).into(), options.0);
        }
        Some(Receiver::Port(port)) => {
            ports::exit(cx, own_port(cx, port)?, reason);
        }
        Some(Receiver::Nobody) => {}
    }
    unless_exiting(cx)
}

/// Unlike with `exit/2`, a process that doesn't trap exits ignores `normal` from itself too.
fn exit_signal<'h>(
    cx: &mut Context<'h>,
    to: TermRef<'h>,
    reason: TermRef<'h>,
    options: HasPriority,
) -> Result<'h, bool> {
    let dest = to.as_pid().map(Dest::Pid).or_else(|| to.as_reference().map(Dest::Alias));
    let receiver = dest.filter(|_| reason == atoms::NORMAL).and_then(|to| cx.process.find(to));
    if receiver.is_some_and(|it| it.pid() == cx.process.pid() && !it.traps_exits()) {
        return Ok(true);
    }
    exit(cx, to, reason, options)
}

async fn exit_remote<'h>(
    cx: &mut Context<'h>,
    to: Receiver,
    reason: TermRef<'h>,
    HasPriority(asks_priority): HasPriority,
) -> bool {
    if let Receiver::Process(to) = to {
        send_exit(
            cx.process.core(),
            cx.process.pid(),
            to,
            Reason::from(copy(reason)),
            asks_priority,
        )
        .await;
    }
    true
}
