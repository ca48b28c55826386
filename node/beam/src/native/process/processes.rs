//! Starting processes, and sending to them.

use std::sync::Arc;

use trapline_runtime::{Dest, SendFailure};
use trapline_term::heap::{Kind, Raw};
use trapline_term::view::List;
use trapline_term::{Atom, Pid, Ref, Term, TermRef};

use crate::native::{Context, Fault, FromTerm, Result};
use crate::process::{self, Entry, Traits};

natives! { "erlang":
    "!" / 2 => plain send_here | traps send,
    "make_ref" / 0 => plain make_ref,
    "node" / 0 => plain node,
    "self" / 0 => plain Context::own_pid,
    "send" / 2 => plain send_here | traps send,
    "spawn" / 1 => plain spawn_fun,
    "spawn" / 3 => plain spawn_function,
    "yield" / 0 => sliced give_way,
}

fn make_ref(cx: &mut Context<'_>) -> Ref {
    cx.guest.node().make_ref()
}

fn node(cx: &mut Context<'_>) -> Atom {
    cx.guest.pid().node()
}

async fn give_way() -> bool {
    trapline_runtime::yield_now().await;
    true
}

fn spawn_fun<'h>(cx: &mut Context<'h>, fun: TermRef<'h>) -> Option<Pid> {
    matches!(fun.kind()?, Kind::Fun | Kind::Export).then_some(())?;
    spawn(cx, Entry::Fun(Term::from_term(fun)?))
}

fn spawn_function<'h>(
    cx: &mut Context<'h>,
    module: Atom,
    function: Atom,
    args: List<'h>,
) -> Option<Pid> {
    spawn(cx, Entry::Function(module, function, Term::from_term(args.rest())?))
}

fn spawn(cx: &mut Context<'_>, entry: Entry) -> Option<Pid> {
    let traits = Traits { group_leader: cx.state.traits.group_leader, ..Traits::default() };
    cx.guest.spawn(process::spawnable(Arc::clone(&cx.state.beam), traits, entry)).pid()
}

/// A send to a pid on this node needs no trap, unless the mailbox is full.
fn send_here<'h>(cx: &mut Context<'h>, to: TermRef<'h>, message: TermRef<'h>) -> Result<'h> {
    let to = to.as_pid().filter(|to| to.node() == node(cx)).ok_or(Fault::Trap)?;
    let copy = Term::from_term(message).ok_or(Fault::Badarg)?;
    match cx.guest.node().addr(to).try_send(copy).map_err(|error| error.failure) {
        Ok(()) | Err(SendFailure::NoProcess) => Ok(message),
        Err(_) => Err(Fault::Trap),
    }
}

async fn send<'h>(cx: &mut Context<'h>, to: TermRef<'h>, message: TermRef<'h>) -> Result<'h> {
    let to: Dest = to.to().or(Err(Fault::Badarg))?;
    let copy = trapline_builtins::bif::detach(message.into()).await;
    match cx.guest.node().addr(to).send(copy).checked().await.map_err(|error| error.failure) {
        Err(SendFailure::NoProcess) if matches!(to, Dest::Name(_)) => Err(Fault::Badarg),
        Err(SendFailure::Unsendable(_)) => Err(Fault::SYSTEM_LIMIT),
        _ => Ok(message),
    }
}
