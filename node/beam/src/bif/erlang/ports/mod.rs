//! Ports, and the signals that they take.
//!
//! [`port`] has what all ports share: an owner, links, monitors and a name. Behind each is one of two
//! drivers: a [`pipe`] to a program or to descriptors, or a socket of `prim_inet`.

mod descriptor;
mod frames;
mod info;
mod links;
pub(super) mod names;
mod open;
mod pipe;
pub(crate) mod port;
mod program;

use std::sync::Arc;

use trapline_builtins::iodata;
use trapline_builtins::ports::Ownership;
use trapline_runtime::Reason;
use trapline_term::{Atom, Binary, Pid, Port, Term, TermRef, atom, atoms};

pub(super) use self::links::monitor;
use self::port::{Driver, OpenPort, tell};
use crate::vm::{Context, Fault, FromTerm, Items, Result, options};

bifs! { "erlang":
    "port_call" / 2 => plain call(.., TermRef::nil()),
    "port_call" / 3 => plain call,
    "port_close" / 1 => plain close,
    "port_command" / 2 => traps command(.., TermRef::nil()),
    "port_command" / 3 => traps command,
    "port_connect" / 2 => plain connect,
    "port_control" / 3 => plain call,
    "port_get_data" / 1 => plain get_data,
    "port_set_data" / 2 => plain set_data,
    "ports" / 0 => plain ports,
}

/// The port that a term is or names.
fn identify(cx: &Context<'_>, term: TermRef<'_>) -> Option<Port> {
    term.as_port().or_else(|| names::whereis(cx, term.as_atom()?))
}

fn find<'h>(cx: &Context<'h>, term: TermRef<'_>) -> Result<'h, OpenPort> {
    identify(cx, term).and_then(|port| OpenPort::find(cx, port)).ok_or(Fault::Badarg)
}

fn ports(cx: &mut Context<'_>) -> Items<Vec<Port>> {
    Items(Ownership::ports(cx.process.node()))
}

fn close<'h>(cx: &mut Context<'h>, port: TermRef<'h>) -> Result<'h, bool> {
    find(cx, port)?.exit(Reason::NORMAL);
    Ok(true)
}

fn connect<'h>(cx: &mut Context<'h>, port: TermRef<'h>, to: Pid) -> Result<'h, bool> {
    let open = find(cx, port)?;
    open.connect(to).ok_or(Fault::Badarg).map(|()| true)
}

/// Neither a call nor a control means anything to a pipe, as in OTP. A socket's are the protocol
/// between OTP's `prim_inet` and its driver, which are both replaced here.
fn call<'h>(
    cx: &mut Context<'h>,
    port: TermRef<'h>,
    _operation: TermRef<'h>,
    _data: TermRef<'h>,
) -> Result<'h> {
    Err(match find(cx, port)?.driver() {
        Driver::Pipe(_) => Fault::Badarg,
        Driver::Inet(_) => Fault::unsupported(cx, atom!("socket_control")),
    })
}

fn get_data<'h>(cx: &mut Context<'h>, port: TermRef<'h>) -> Result<'h, Term> {
    Ok(find(cx, port)?.signals().data.clone())
}

fn set_data<'h>(cx: &mut Context<'h>, port: TermRef<'h>, data: Term) -> Result<'h, bool> {
    find(cx, port)?.signals().data = data;
    Ok(true)
}

async fn command<'h>(
    cx: &mut Context<'h>,
    port: TermRef<'h>,
    data: TermRef<'h>,
    list: TermRef<'h>,
) -> Result<'h, bool> {
    let (mut may_wait, mut is_forced) = (true, false);
    let read = options::each(list, |option| {
        match option {
            ("nosuspend", None) => may_wait = false,
            ("force", None) => is_forced = true,
            _ => return None,
        }
        Some(())
    });
    read.ok_or(Fault::Cause(atom!("badopt")))?;
    let (open, bytes) = (find(cx, port)?, iodata::to_binary(data).await?);
    match open.driver() {
        Driver::Inet(_) => Err(Fault::unsupported(cx, atom!("socket_command"))),
        Driver::Pipe(_) if is_forced => Err(atom!("notsup").into()),
        Driver::Pipe(pipe) if !may_wait && pipe.is_busy() => Ok(false),
        Driver::Pipe(pipe) => pipe.write(&open, bytes).await.map(|()| true).ok_or(Fault::Badarg),
    }
}

/// What a port takes as a message, after its owner's pid.
enum Request {
    Close,
    Command(Binary),
    Connect(Pid),
}

impl Request {
    async fn read(message: TermRef<'_>, owner: Pid) -> Option<Self> {
        let (_, request) = <(Pid, TermRef<'_>)>::from_term(message).filter(|it| it.0 == owner)?;
        match <(Atom, TermRef<'_>)>::from_term(request).map(|(tag, body)| (tag.as_str(), body)) {
            Some(("command", data)) => iodata::to_binary(data).await.ok().map(Self::Command),
            Some(("connect", pid)) => pid.as_pid().map(Self::Connect),
            _ => (request == atom!("close")).then_some(Self::Close),
        }
    }
}

/// `Port ! Message`. It gives `ok`, or `nosuspend` if the port is busy and the sender may not wait.
pub(super) async fn send(
    cx: &mut Context<'_>,
    port: Port,
    message: TermRef<'_>,
    may_wait: bool,
) -> Atom {
    let found = OpenPort::find(cx, port).and_then(|open| Some((open.ownership.owner()?, open)));
    let Some((owner, open)) = found else { return atoms::OK };
    match (Request::read(message, owner.pid()).await, open.driver()) {
        (Some(Request::Close), _) => {
            open.exit(Reason::NORMAL);
            let _ = tell(&owner, (port, atom!("closed")).into());
        }
        (Some(Request::Command(_)), Driver::Pipe(pipe)) if !may_wait && pipe.is_busy() => {
            return atom!("nosuspend");
        }
        (Some(Request::Command(bytes)), Driver::Pipe(pipe)) => _ = pipe.write(&open, bytes).await,
        (Some(Request::Connect(to)), _) if open.connect(to).is_some() => {
            // Unlike `port_connect`, the message doesn't link the new owner.
            if let Some(new) = cx.process.find(to).filter(|new| !Arc::ptr_eq(new, &owner)) {
                open.unlink(&new);
            }
            let _ = tell(&owner, (port, atom!("connected")).into());
        }
        _ => links::signal(&owner, port, &Term::from(atom!("badsig")).into()),
    }
    atoms::OK
}

/// `exit/2` closes a port whatever the reason, and whoever calls it.
pub(super) fn exit(cx: &Context<'_>, port: Port, reason: TermRef<'_>) {
    if let Some(open) = OpenPort::find(cx, port) {
        open.exit(reason.to_term().into());
    }
}

/// Returns whether the process is linked, or has been told that there is no such port.
pub(super) fn link(cx: &Context<'_>, port: Port) -> bool {
    let process = &cx.process.pcb;
    let is_linked = OpenPort::find(cx, port).is_some_and(|open| open.link(process));
    if !is_linked && process.traps_exits() {
        links::signal(process, port, &Reason::NOPROC);
        return true;
    }
    is_linked
}

pub(super) fn unlink(cx: &Context<'_>, port: Port) {
    if let Some(open) = OpenPort::find_even_if_closing(cx.process.node(), port) {
        open.unlink(&cx.process.pcb);
    }
}
