//! Ports. The only ones are sockets.

use crate::vm::options::MonitorOptions;
use std::sync::Arc;
use trapline_builtins::ports::TcpPort;
use trapline_runtime::Reason;
use trapline_runtime::internal::beam::Ending;
use trapline_term::{Atom, Pid, Port, Ref, TermRef, atom, atom_from_literal, atoms};

use crate::bif::inet::info::queued;
use crate::bif::inet::port::{OpenPort, is_owner};
use crate::vm::{Chars, Context, FromTerm, Items};

bifs! { "erlang":
    "port_close" / 1 => plain port_close,
    "port_connect" / 2 => plain port_connect,
    "port_info" / 1 => plain all_info,
    "port_info" / 2 => plain info,
    "ports" / 0 => plain ports,
}

fn port_close(cx: &mut Context<'_>, port: Port) -> Option<bool> {
    OpenPort::find(cx, port)?.exit(Reason::NORMAL);
    Some(true)
}

/// `exit/2` for a port, which ignores only `normal` from another process than its owner.
pub(super) fn exit_port(cx: &Context<'_>, port: Port, reason: TermRef<'_>) {
    let is_ignored = reason == atoms::NORMAL && is_owner(cx, port) != Some(true);
    if let Some(open) = OpenPort::find(cx, port).filter(|_| !is_ignored) {
        open.exit(if reason == atoms::KILL { Reason::KILLED } else { reason.to_term().into() });
    }
}

pub(super) fn monitor_port(cx: &Context<'_>, port: Port, options: MonitorOptions) -> Ref {
    let (open, watcher) = (OpenPort::find(cx, port), Arc::clone(&cx.process.pcb));
    let monitor = super::monitors::monitor_other(
        &cx.process.pcb,
        (atom!("port"), port.into()),
        None,
        options,
    );
    if let Some(open) = &open {
        let monitors = &mut open.state().monitors;
        if monitors.len() == monitors.capacity() {
            monitors.retain(|(watcher, monitor)| watcher.has_monitor(*monitor));
        }
        monitors.push((watcher.clone(), monitor));
    }
    // It may have closed since it was found.
    if open.is_none_or(|open| open.endpoint.owner().is_none()) {
        watcher
            .serial_of(monitor)
            .inspect(|&serial| watcher.fire(serial, Ending::Exited(Reason::NOPROC)));
    }
    monitor
}

/// The old owner keeps its link.
fn port_connect(cx: &mut Context<'_>, port: Port, to: Pid) -> Option<bool> {
    let open = OpenPort::find(cx, port)?;
    let owner = open.endpoint.owner()?;
    let was_linked = open.state().links.has_owner(&owner);
    open.endpoint.give(&owner, to).ok()?;
    open.link_new_owner(to);
    if was_linked {
        open.link(&owner);
    }
    Some(true)
}

fn ports(cx: &mut Context<'_>) -> Items<Vec<Port>> {
    Items(TcpPort::ports(cx.process.node()))
}

/// A port of this node, or a name, which no port has.
fn find(cx: &Context<'_>, port: TermRef<'_>) -> Option<Option<OpenPort>> {
    match Port::from_term(port) {
        Some(port) => (port.node() == cx.process.pid().node()).then(|| OpenPort::find(cx, port)),
        None => port.as_atom().map(|_| None),
    }
}

fn all_info<'h>(cx: &mut Context<'h>, port: TermRef<'h>) -> Option<TermRef<'h>> {
    const ITEMS: [&str; 7] = ["name", "links", "id", "connected", "input", "output", "os_pid"];

    let Some(open) = find(cx, port)? else { return Some(atoms::UNDEFINED.into()) };
    let items = ITEMS.map(|name| item(cx, &open, atom_from_literal(name)));
    let items: Vec<_> = items.into_iter().collect::<Option<_>>()?;
    let is_closed = items.iter().any(|&item| item == atoms::UNDEFINED);
    Some(if is_closed { atoms::UNDEFINED.into() } else { cx.make(&items[..]) })
}

fn info<'h>(cx: &mut Context<'h>, port: TermRef<'h>, name: Atom) -> Option<TermRef<'h>> {
    find(cx, port)?.map_or(Some(atoms::UNDEFINED.into()), |open| item(cx, &open, name))
}

fn item<'h>(cx: &mut Context<'h>, open: &OpenPort, name: Atom) -> Option<TermRef<'h>> {
    let Some(owner) = open.endpoint.owner() else { return Some(atoms::UNDEFINED.into()) };
    let value = match name.as_str() {
        "name" => cx.make(Chars("tcp_inet")),
        "id" => cx.make(open.endpoint.port().id()),
        "connected" => cx.make(owner.pid()),
        "links" => cx.make(Items(open.state().links.pids(&owner))),
        "monitors" => TermRef::nil(),
        "monitored_by" => {
            let monitors = open.state().monitors.clone();
            let active = monitors.iter().filter(|(watcher, monitor)| watcher.has_monitor(*monitor));
            cx.make(Items(active.map(|(watcher, _)| watcher.pid())))
        }
        "input" => cx.make(open.state().received.bytes),
        "output" => cx.make(open.state().sent.bytes),
        "queue_size" | "memory" => cx.make(queued(open)),
        "os_pid" => atoms::UNDEFINED.into(),
        "locking" => atom!("port_level").into(),
        "parallelism" => atoms::FALSE.into(),
        "registered_name" => return Some(TermRef::nil()),
        _ => return None,
    };
    Some(cx.make((name, value)))
}

/// Returns whether the port is open.
pub(super) fn link_port(cx: &Context<'_>, port: Port) -> bool {
    OpenPort::find(cx, port).is_some_and(|open| open.link(&cx.process.pcb))
}

pub(super) fn unlink_port(cx: &Context<'_>, port: Port) {
    if let Some(open) = OpenPort::find_even_if_closing(cx, port) {
        open.unlink(&cx.process.pcb);
    }
}
