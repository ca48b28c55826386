//! `port_info`.

use std::sync::atomic::Ordering::Relaxed;

use trapline_term::{Atom, TermRef, atom, atom_from_literal, atoms};

use super::identify;
use super::port::{Driver, OpenPort};
use crate::bif::prim_inet::Inet;
use crate::vm::{Chars, Context, Items};

bifs! { "erlang":
    "port_info" / 1 => plain summary,
    "port_info" / 2 => plain info,
}

/// What `port_info/1` gives.
const SUMMARY: [&str; 8] =
    ["registered_name", "name", "links", "id", "connected", "input", "output", "os_pid"];

/// `None` unless the term is a port of this node, or a name.
fn find(cx: &Context<'_>, term: TermRef<'_>) -> Option<Option<OpenPort>> {
    let is_local = term.as_port().is_some_and(|port| port.node() == cx.process.pid().node());
    (is_local || term.as_atom().is_some()).then(|| OpenPort::find(cx, identify(cx, term)?))
}

fn summary<'h>(cx: &mut Context<'h>, port: TermRef<'h>) -> Option<TermRef<'h>> {
    let Some(open) = find(cx, port)? else { return Some(atoms::UNDEFINED.into()) };
    let items = SUMMARY.map(|name| item(cx, &open, atom_from_literal(name)));
    let items: Vec<_> = items.into_iter().flatten().filter(|item| !item.is_nil()).collect();
    let is_closed = items.iter().any(|&item| item == atoms::UNDEFINED);
    Some(if is_closed { atoms::UNDEFINED.into() } else { cx.make(&items[..]) })
}

fn info<'h>(cx: &mut Context<'h>, port: TermRef<'h>, name: Atom) -> Option<TermRef<'h>> {
    find(cx, port)?.map_or(Some(atoms::UNDEFINED.into()), |open| item(cx, &open, name))
}

fn item<'h>(cx: &mut Context<'h>, open: &OpenPort, name: Atom) -> Option<TermRef<'h>> {
    let Some(owner) = open.ownership.owner() else { return Some(atoms::UNDEFINED.into()) };
    let value = match (name.as_str(), open.driver()) {
        ("name", Driver::Pipe(pipe)) => cx.make(Items(pipe.name.iter().copied())),
        ("name", Driver::Inet(inet)) => cx.make(Chars(inet.driver_name())),
        ("id", _) => cx.make(open.id().id()),
        ("connected", _) => cx.make(owner.pid()),
        ("links", _) => cx.make(Items(open.signals().links.linked(&owner))),
        ("monitors", _) => TermRef::nil(),
        ("monitored_by", _) => cx.make(Items(open.signals().links.monitored_by())),
        ("input", _) => cx.make(open.bytes().input.load(Relaxed)),
        ("output", _) => cx.make(open.bytes().output.load(Relaxed)),
        ("queue_size" | "memory", Driver::Pipe(pipe)) => cx.make(pipe.queued()),
        ("queue_size" | "memory", Driver::Inet(_)) => cx.make(Inet::queued(open)),
        ("os_pid", Driver::Pipe(pipe)) if let Some(pid) = pipe.os_pid => pid.into(),
        ("os_pid", _) => atoms::UNDEFINED.into(),
        ("locking", _) => atom!("port_level").into(),
        ("parallelism", Driver::Pipe(pipe)) => cx.make(pipe.options.parallelism),
        ("parallelism", _) => atoms::FALSE.into(),
        ("registered_name", _) => match open.signals().name {
            Some(name) => name.into(),
            None => return Some(TermRef::nil()),
        },
        _ => return None,
    };
    Some(cx.make((name, value)))
}
