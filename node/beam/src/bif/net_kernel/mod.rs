//! Making and dropping connections, and what `net_kernel` says of the node. On a node without a
//! name most of this is `ignored`.

mod monitor_nodes;

use trapline_term::{Atom, Pid, TermRef, atom, atoms};

use crate::vm::{Context, Entries, IntoTerm, Result};

bifs! { "net_kernel":
    "async_disconnect" / 1 => plain async_disconnect,
    "connect_node" / 1 => traps connect,
    "dflag_unicode_io" / 1 => pure takes_unicode,
    "disconnect" / 1 => plain disconnect,
    "get_net_ticktime" / 0 => plain ticktime,
    "get_state" / 0 => plain state,
    "hidden_connect_node" / 1 => traps connect,
    "longnames" / 0 => plain longnames,
    "nodename" / 0 => plain nodename,
    "passive_cnct" / 1 => traps connect,
    "start" / 1 => plain start,
    "start" / 2 => plain start_with,
    "stop" / 0 => plain stop,
}

fn unless_ignored<'h>(cx: &mut Context<'h>, value: impl IntoTerm<'h>) -> TermRef<'h> {
    if cx.is_distributed() { cx.make(value) } else { atom!("ignored").into() }
}

async fn connect<'h>(cx: &mut Context<'h>, node: TermRef<'h>) -> Result<'h> {
    let node = node.as_atom().ok_or(atom!("function_clause"))?;
    let is_up = cx.is_distributed() && cx.process.node().connect(node.as_str()).await.is_ok();
    Ok(unless_ignored(cx, is_up))
}

fn disconnect<'h>(cx: &mut Context<'h>, node: TermRef<'h>) -> TermRef<'h> {
    let was_up = node.as_atom().is_some_and(|node| cx.process.node().disconnect(node.as_str()));
    unless_ignored(cx, was_up)
}

fn async_disconnect<'h>(cx: &mut Context<'h>, node: TermRef<'h>) {
    disconnect(cx, node);
}

fn ticktime<'h>(cx: &mut Context<'h>) -> TermRef<'h> {
    let limit =
        cx.process.core().peers().network().map(|it| it.silence_limit()).unwrap_or_default();
    unless_ignored(cx, limit.as_secs())
}

fn nodename<'h>(cx: &mut Context<'h>) -> TermRef<'h> {
    let name = cx.process.pid().node();
    unless_ignored(cx, name)
}

fn has_long_name(cx: &Context<'_>) -> bool {
    cx.process.node().name().host().contains(['.', ':'])
}

fn longnames<'h>(cx: &mut Context<'h>) -> TermRef<'h> {
    let is_long = has_long_name(cx);
    unless_ignored(cx, is_long)
}

fn state<'h>(cx: &mut Context<'h>) -> TermRef<'h> {
    if !cx.is_distributed() {
        return cx.make(Entries([(atom!("started"), atom!("no"))]));
    }
    let domain = if has_long_name(cx) { atom!("longnames") } else { atom!("shortnames") };
    let name = cx.process.pid().node();
    cx.make(Entries([
        (atom!("started"), atom!("static")),
        (atom!("name"), name),
        (atom!("name_type"), atom!("static")),
        (atom!("name_domain"), domain),
    ]))
}

/// A node keeps the name that it started with, or the lack of one.
fn start<'h>(cx: &mut Context<'h>, _options: TermRef<'h>) -> TermRef<'h> {
    match cx.process.node().whereis("net_kernel") {
        Some(server) => cx.make((atoms::ERROR, (atom!("already_started"), server))),
        None => cx.make((atoms::ERROR, atom!("notsup"))),
    }
}

fn start_with<'h>(cx: &mut Context<'h>, _name: Atom, options: TermRef<'h>) -> TermRef<'h> {
    start(cx, options)
}

fn stop(cx: &mut Context<'_>) -> (Atom, Atom) {
    (atoms::ERROR, if cx.is_distributed() { atom!("not_allowed") } else { atom!("not_found") })
}

/// Every node that can connect to this one names the encoding in its requests.
fn takes_unicode(_server: Pid) -> bool {
    true
}
