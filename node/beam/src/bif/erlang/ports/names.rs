//! The registered names of ports. Only bytecode sees them, and looks here when no process has a name.

use std::sync::Arc;

use dashmap::Entry;
use trapline_runtime::Dest;
use trapline_runtime::internal::beam::core;
use trapline_term::{Atom, Port, atoms};

use super::port::{OpenPort, Registry};
use crate::vm::Context;

fn registry(cx: &Context<'_>) -> Arc<Registry> {
    core(cx.process.node()).extension()
}

pub(crate) fn whereis(cx: &Context<'_>, name: Atom) -> Option<Port> {
    registry(cx).names.get(&name).map(|port| *port)
}

pub(crate) fn registered(cx: &Context<'_>) -> Vec<Atom> {
    registry(cx).names.iter().map(|entry| *entry.key()).collect()
}

pub(crate) fn register(cx: &Context<'_>, name: Atom, port: Port) -> Option<()> {
    let is_free = name != atoms::UNDEFINED && cx.process.find(Dest::Name(name)).is_none();
    let (open, registry) = (OpenPort::find(cx, port).filter(|_| is_free)?, registry(cx));
    // A close frees the name under this lock, after the port has lost its owner.
    let mut signals = open.signals();
    let Entry::Vacant(entry) = registry.names.entry(name) else { return None };
    (signals.name.is_none() && open.ownership.is_owned()).then(|| {
        signals.name = Some(name);
        entry.insert(port);
    })
}

pub(crate) fn unregister(cx: &Context<'_>, name: Atom) -> Option<()> {
    let open = OpenPort::find(cx, whereis(cx, name)?)?;
    let mut signals = open.signals();
    signals.name.take_if(|own| *own == name)?;
    registry(cx).names.remove(&name).map(drop)
}
