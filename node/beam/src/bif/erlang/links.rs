//! Links and exit signals.

use trapline_runtime::internal::is_here;
use trapline_runtime::{Dest, Reason};
use trapline_term::{Pid, Port, TermRef, atoms};

use super::ports;
use super::processes::resident_now;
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
    if cx.guest.is_exiting() { Err(Fault::Trap) } else { Ok(true) }
}

fn link<'h>(
    cx: &mut Context<'h>,
    other: TermRef<'h>,
    HasPriority(has_priority): HasPriority,
) -> Result<'h, bool> {
    match other.as_pid() {
        Some(other) if !is_here(cx.guest.node(), other.into()) => Err(Fault::Trap),
        Some(other) => {
            cx.guest.link_here(other, resident_now(cx, other.into())?).or(Err(atoms::NOPROC))?;
            cx.guest.set_link_priority(other, has_priority);
            Ok(true)
        }
        None if let Some(port) = Port::from_term(other) => {
            ports::link_port(cx, own_port(cx, port)?).then_some(true).ok_or(atoms::NOPROC.into())
        }
        None => Err(Fault::Badarg),
    }
}

async fn link_remote<'h>(
    cx: &mut Context<'h>,
    other: Pid,
    HasPriority(has_priority): HasPriority,
) -> Result<'h, bool> {
    let linked = match is_here(cx.guest.node(), other.into()) {
        true => cx.guest.link_here(other, cx.guest.outlive(other.into()).await),
        false => cx.guest.link(other).await,
    };
    linked.or(Err(atoms::NOPROC))?;
    cx.guest.set_link_priority(other, has_priority);
    Ok(true)
}

fn unlink(cx: &mut Context<'_>, other: TermRef<'_>) -> Option<bool> {
    match other.as_pid() {
        Some(other) => cx.guest.unlink(other),
        None => ports::unlink_port(cx, own_port(cx, Port::from_term(other)?).ok()?),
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
        Some(Receiver::Process(to)) if !is_here(cx.guest.node(), to) => return Err(Fault::Trap),
        Some(Receiver::Process(to)) => cx.guest.exit_here(to, copy(reason).into(), options.0),
        Some(Receiver::Port(port)) => {
            ports::exit_port(cx, own_port(cx, port)?, reason);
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
    let receiver = dest.filter(|_| reason == atoms::NORMAL).and_then(|to| cx.guest.resident(to));
    if receiver.is_some_and(|it| it.pid() == cx.guest.pid() && !it.traps_exits()) {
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
        cx.guest.exit_far(to, Reason::from(copy(reason)), asks_priority).await;
    }
    true
}
