//! Sending messages.

use trapline_runtime::internal::beam::reductions;
use trapline_runtime::internal::beam::{self as runtime, Class, Message, overflow, send_as};
use trapline_runtime::{Dest, SendError, SendFailure};
use trapline_term::{Atom, Port, Term, TermRef, atom, atoms, heap};

use super::ports;
use crate::vm::{Context, Fault, FromTerm, Result, options};

/// A message that takes more fuel than this to copy is copied in slices.
const QUICK_COPY: usize = 1 << 13;
const FUEL_PER_REDUCTION: usize = 16;

bifs! { "erlang":
    "!" / 2 => plain send_now | traps send,
    "send" / 2 => plain send_now | traps send,
    "send" / 3 => plain send_now_with | traps send_with,
}

/// What `!` takes.
pub(super) enum Receiver {
    Process(Dest),
    Port(Port),
    /// A name on what can't be a node.
    Nobody,
}

/// No signal can go to another node's port.
pub(super) fn own_port<'h>(cx: &Context<'h>, port: Port) -> Result<'h, Port> {
    if port.node() == cx.process.pid().node() { Ok(port) } else { Err(Fault::Badarg) }
}

fn named_port(cx: &Context<'_>, to: Dest) -> Option<Port> {
    let (Dest::Name(name) | Dest::NameOn(name, _)) = to else { return None };
    cx.process.is_here(to).then(|| ports::names::whereis(cx, name))?
}

#[derive(Default)]
pub(super) struct SendOptions {
    no_connect: bool,
    no_suspend: bool,
    asks_priority: bool,
}

#[inline]
fn copy_within(term: TermRef<'_>, allowance: usize) -> Option<Term> {
    let mut fuel = allowance;
    let copy = heap::copy_within(term, &mut fuel);
    reductions::spend((allowance - fuel) / FUEL_PER_REDUCTION);
    copy
}

/// A copy for another process, which is charged for.
#[inline]
pub(super) fn copy(term: TermRef<'_>) -> Term {
    copy_within(term, usize::MAX).unwrap_or_else(|| term.to_term())
}

/// A pid has a copy of the send to itself. Where it meets the other kinds of `Dest` it goes through
/// memory, and the processor stalls on reading it back.
#[inline(always)]
fn send_now<'h>(cx: &mut Context<'h>, to: TermRef<'h>, message: TermRef<'h>) -> Result<'h> {
    match to.as_pid() {
        Some(pid) => send_to(cx, Dest::Pid(pid), message),
        None if let Some(Receiver::Process(to)) = Receiver::from_term(to) => {
            send_to(cx, to, message)
        }
        None => Err(Fault::Trap),
    }
}

/// Whatever would wait, and every failure that the sender hears of, is left to the trap.
#[inline(always)]
fn send_to<'h>(cx: &mut Context<'h>, to: Dest, message: TermRef<'h>) -> Result<'h> {
    let copy = copy_within(message, QUICK_COPY).ok_or(Fault::Trap)?;
    match runtime::send_now(cx.process.node(), &mut cx.state.receivers, to, copy)
        .map_err(|failure| *failure)
    {
        Ok(()) => Ok(message),
        Err(SendFailure::NoProcess) if matches!(to, Dest::Pid(_) | Dest::Alias(_)) => Ok(message),
        Err(_) => Err(Fault::Trap),
    }
}

fn send_now_with<'h>(
    cx: &mut Context<'h>,
    to: Receiver,
    message: TermRef<'h>,
    options: SendOptions,
) -> Result<'h, Atom> {
    match to {
        Receiver::Process(Dest::Alias(_)) if options.asks_priority => Err(Fault::Trap),
        Receiver::Process(to) => send_to(cx, to, message).map(|_| atoms::OK),
        _ => Err(Fault::Trap),
    }
}

async fn send<'h>(cx: &mut Context<'h>, to: Receiver, message: TermRef<'h>) -> Result<'h> {
    send_with(cx, to, message, SendOptions::default()).await.map(|_| message)
}

async fn send_with<'h>(
    cx: &mut Context<'h>,
    to: Receiver,
    message: TermRef<'h>,
    SendOptions { no_connect, no_suspend, asks_priority }: SendOptions,
) -> Result<'h, Atom> {
    let to = match to {
        Receiver::Process(to) if let Some(port) = named_port(cx, to) => {
            return Ok(ports::send(cx, port, message, !no_suspend).await);
        }
        Receiver::Process(to) => to,
        Receiver::Port(port) => {
            let port = own_port(cx, port)?;
            return Ok(ports::send(cx, port, message, !no_suspend).await);
        }
        Receiver::Nobody => return Ok(if no_connect { atom!("noconnect") } else { atoms::OK }),
    };
    let copy = trapline_builtins::bif::detach(message.into()).await;
    let asks_priority = asks_priority && matches!(to, Dest::Alias(_));

    let addr = cx.process.node().addr(to);
    let sending = if no_connect { addr.send(copy).no_connect() } else { addr.send(copy).checked() };
    let sending = if asks_priority { send_as(Class::Priority, sending) } else { sending };
    let sent = if no_suspend { sending.now() } else { sending.await };
    let sent = sent.map_err(|SendError { message, failure, .. }| {
        if failure == SendFailure::Full && !no_suspend {
            overflow(cx.process.node(), Message::moved(message));
        }
        failure
    });
    match sent {
        Err(SendFailure::NoProcess) if matches!(to, Dest::Name(_)) => Err(Fault::Badarg),
        Err(SendFailure::Unsendable(_)) => Err(Fault::SYSTEM_LIMIT),
        Err(SendFailure::NotConnected) if no_connect => Ok(atom!("noconnect")),
        Err(SendFailure::Full) if no_suspend => Ok(atom!("nosuspend")),
        _ => Ok(atoms::OK),
    }
}

impl<'h> FromTerm<'h> for Receiver {
    #[inline(always)]
    fn from_term(term: TermRef<'h>) -> Option<Self> {
        let simple = (term.as_pid().map(Dest::Pid))
            .or_else(|| term.as_reference().map(Dest::Alias))
            .or_else(|| term.as_atom().map(Dest::Name));
        if let Some(dest) = simple {
            return Some(Self::Process(dest));
        }
        let Some((name, node)) = <(Atom, Atom)>::from_term(term) else {
            return Port::from_term(term).map(Self::Port);
        };
        Some(node.try_into().map_or(Self::Nobody, |node| Self::Process(Dest::NameOn(name, node))))
    }
}

impl<'h> FromTerm<'h> for SendOptions {
    fn from_term(list: TermRef<'h>) -> Option<Self> {
        let mut options = Self::default();
        options::each(list, |option| {
            match option {
                ("noconnect", None) => options.no_connect = true,
                ("nosuspend", None) => options.no_suspend = true,
                ("priority", None) => options.asks_priority = true,
                _ => return None,
            }
            Some(())
        })?;
        Some(options)
    }
}
