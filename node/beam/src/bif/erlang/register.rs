//! Who a process is, and registered names.

use crate::vm::outlive;
use std::sync::Arc;
use trapline_runtime::Dest;
use trapline_runtime::internal::beam::Pcb;
use trapline_runtime::internal::beam::reductions;
use trapline_runtime::internal::beam::{self as runtime};
use trapline_term::{Atom, TermRef, atoms};

use super::ports::names;
use super::processes::find_now;
use crate::services::{await_service, is_part, service_named};
use crate::vm::{Context, Fault, Items, Result};

bifs! { "erlang":
    "node" / 0 => plain node,
    "register" / 2 => plain register,
    "registered" / 0 => plain registered,
    "self" / 0 => plain Context::own_pid,
    "unregister" / 1 => plain unregister,
    "whereis" / 1 => plain whereis_now | traps whereis,
}

fn node(cx: &mut Context<'_>) -> Atom {
    cx.process.pid().node()
}

fn register(cx: &mut Context<'_>, name: Atom, holder: TermRef<'_>) -> Option<bool> {
    if let Some(port) = holder.as_port() {
        return names::register(cx, name, port).map(|()| true);
    }
    let process =
        cx.process.find(holder.as_pid()?).filter(|_| names::whereis(cx, name).is_none())?;
    // A holder that is exiting counts as gone, and loses the name now.
    cx.process.core().local(name.into()).filter(|it| it.is_exiting()).map(|it| it.unregister(name));
    runtime::register(&process, name).ok().map(|()| true)
}

fn unregister(cx: &mut Context<'_>, name: Atom) -> Option<bool> {
    match cx.process.find(Dest::Name(name)) {
        Some(process) => process.unregister(name).then_some(true),
        None => names::unregister(cx, name).map(|()| true),
    }
}

fn whereis_now<'h>(cx: &mut Context<'h>, name: Atom) -> Result<'h> {
    if service_named(&cx.state.beam, name).is_some() {
        return Err(Fault::Trap);
    }
    let holder = find_now(cx, Dest::Name(name))?;
    Ok(holder_of(cx, name, holder))
}

async fn whereis<'h>(cx: &mut Context<'h>, name: Atom) -> TermRef<'h> {
    if let Some(service) = service_named(&cx.state.beam, name).filter(|&it| !is_part(cx, it)) {
        await_service(cx, service).await;
    }
    let holder = outlive(cx.process.core(), Dest::Name(name)).await;
    holder_of(cx, name, holder)
}

/// The process that has been found, or else the port that has the name.
fn holder_of<'h>(cx: &mut Context<'h>, name: Atom, process: Option<Arc<Pcb>>) -> TermRef<'h> {
    match process {
        Some(process) => cx.make(process.pid()),
        None => names::whereis(cx, name).map_or(atoms::UNDEFINED.into(), |port| cx.make(port)),
    }
}

fn registered(cx: &mut Context<'_>) -> Items<Vec<Atom>> {
    let mut names = cx.process.node().registered();
    reductions::spend(names.len());
    names.retain(|name| cx.process.find(Dest::Name(*name)).is_some());
    names.extend(names::registered(cx));
    Items(names)
}
