//! Making and dropping connections, and what `net_kernel` says of the node. On a node without a
//! name most of this is `ignored`.

mod monitor_nodes;
mod settings;
mod start;
mod tls;

use std::time::Duration;

use trapline_builtins::distribution::Distribution;
use trapline_runtime::internal::beam::Peer;
use trapline_term::view::List;
use trapline_term::{Atom, Pid, Term, TermRef, atom, atoms};

use self::start::Started;
use super::code::each;
use crate::vm::{Context, Entries, IntoTerm, Items, Reply, Result, spawn_task};

bifs! { "net_kernel":
    "allow" / 1 => plain allow,
    "allowed" / 0 => plain allowed,
    "async_disconnect" / 1 => plain async_disconnect,
    "connect_node" / 1 => traps connect,
    "dflag_unicode_io" / 1 => pure takes_unicode,
    "disconnect" / 1 => plain disconnect,
    "get_net_ticktime" / 0 => plain ticktime,
    "get_state" / 0 => plain state,
    "hidden_connect_node" / 1 => traps connect_hidden,
    "longnames" / 0 => plain longnames,
    "get_node_info" / 1 => plain node_info,
    "nodes_info" / 0 => plain nodes_info,
    "nodename" / 0 => plain nodename,
    "passive_cnct" / 1 => traps connect,
    "set_net_ticktime" / 2 => plain set_ticktime,
}

fn unless_ignored<'h>(cx: &mut Context<'h>, value: impl IntoTerm<'h>) -> TermRef<'h> {
    if cx.is_distributed() { cx.make(value) } else { atom!("ignored").into() }
}

async fn connect<'h>(cx: &mut Context<'h>, node: TermRef<'h>) -> Result<'h> {
    let node = node.as_atom().ok_or(atom!("function_clause"))?;
    let is_up = cx.is_distributed() && cx.process.node().connect(node.as_str()).await.is_ok();
    Ok(unless_ignored(cx, is_up))
}

async fn connect_hidden<'h>(cx: &mut Context<'h>, node: TermRef<'h>) -> Result<'h> {
    let (distribution, name) = (Distribution::of(cx.process.node()), node.as_atom());
    distribution.access.lock().hidden.extend(name);
    scopeguard::defer! { distribution.access.lock().hidden.retain(|&it| Some(it) != name) }
    connect(cx, node).await
}

fn disconnect<'h>(cx: &mut Context<'h>, node: TermRef<'h>) -> TermRef<'h> {
    let was_up = node.as_atom().is_some_and(|node| cx.process.node().disconnect(node.as_str()));
    unless_ignored(cx, was_up)
}

fn async_disconnect<'h>(cx: &mut Context<'h>, node: TermRef<'h>) {
    disconnect(cx, node);
}

fn ticktime<'h>(cx: &mut Context<'h>) -> TermRef<'h> {
    let answer = match Started::of(cx).next_ticktime.lock().map(|it| it.as_secs()) {
        Some(next) => cx.make((atom!("ongoing_change_to"), next)),
        None => cx.make(Distribution::of(cx.process.node()).ticktime.borrow().as_secs()),
    };
    unless_ignored(cx, answer)
}

/// The longer of the two times holds during the `transition`, in which the other nodes change theirs.
fn set_ticktime<'h>(cx: &mut Context<'h>, seconds: u32, transition: u32) -> Result<'h> {
    let [time, transition] = [seconds, transition].map(|it| Duration::from_secs(it.into()));
    let (distribution, started) = (Distribution::of(cx.process.node()), Started::of(cx));
    let (old, mut next) = (*distribution.ticktime.borrow(), started.next_ticktime.lock());
    let answer = match *next {
        _ if time.is_zero() => return Err(atom!("function_clause").into()),
        _ if !cx.is_distributed() => atom!("ignored").into(),
        Some(next) => cx.make((atom!("ongoing_change_to"), next.as_secs())),
        None if time == old => atom!("unchanged").into(),
        None => {
            *next = Some(time);
            distribution.ticktime.send_replace(time.max(old));
            let started = started.clone();
            spawn_task(cx.process.node(), async move {
                tokio::time::sleep(transition).await;
                distribution.ticktime.send_replace(time);
                *started.next_ticktime.lock() = None;
            });
            atom!("change_initiated").into()
        }
    };
    Ok(answer)
}

/// Only Erlang's protocol goes by the list, and only under `erl` is that the one that nodes speak.
fn allow<'h>(cx: &mut Context<'h>, nodes: List<'h>) -> Result<'h> {
    let Some(nodes) = each::<Atom>(nodes) else { return Ok(atoms::ERROR.into()) };
    if cx.is_distributed() {
        cx.emulator().ok_or(atom!("notsup"))?;
        let distribution = Distribution::of(cx.process.node());
        let allowed = &mut distribution.access.lock().allowed;
        allowed.retain(|node| !nodes.contains(node));
        allowed.extend(nodes);
    }
    Ok(unless_ignored(cx, ()))
}

fn allowed<'h>(cx: &mut Context<'h>) -> TermRef<'h> {
    let nodes = Distribution::of(cx.process.node()).access.lock().allowed.clone();
    unless_ignored(cx, (atoms::OK, Items(nodes)))
}

fn node_info(cx: &mut Context<'_>, node: Atom) -> Reply<Term> {
    let peer = cx.process.core().peers().get(node);
    Reply(peer.map(|peer| describe(cx, &peer)).ok_or(atom!("bad_node")))
}

fn nodes_info(cx: &mut Context<'_>) -> Reply<Items<Vec<(Atom, Term)>>> {
    let peers = cx.process.core().peers().all();
    Reply(Ok(Items(peers.iter().map(|peer| (peer.name().atom(), describe(cx, peer))).collect())))
}

/// A connection is no process and no port, so its owner is `net_kernel`, and it has no address.
fn describe(cx: &Context<'_>, peer: &Peer) -> Term {
    let (counters, none) = (peer.counters(), || Term::from(atoms::UNDEFINED));
    let owner = cx.process.node().whereis("net_kernel").map_or_else(none, Term::from);
    let host = Term::charlist(peer.name().host());
    let address =
        [atom!("net_address").into(), none(), host, atom!("tcp").into(), atom!("inet").into()];
    let info = [
        (atom!("owner"), owner),
        (atom!("state"), if counters.up { atom!("up") } else { atom!("pending") }.into()),
        (atom!("address"), Term::tuple(address)),
        (atom!("type"), if peer.is_hidden() { atom!("hidden") } else { atom!("normal") }.into()),
        (atom!("in"), counters.received.signals.into()),
        (atom!("out"), counters.sent.signals.into()),
    ];
    Term::list(info.map(|(key, value)| Term::tuple([key.into(), value])))
}

fn nodename<'h>(cx: &mut Context<'h>) -> TermRef<'h> {
    let name = cx.process.pid().node();
    unless_ignored(cx, name)
}

fn has_long_name(cx: &Context<'_>) -> bool {
    let chosen = Started::of(cx).how.lock().map(|how| how.has_long_name);
    chosen.unwrap_or_else(|| cx.process.node().name().host().contains(['.', ':']))
}

fn longnames<'h>(cx: &mut Context<'h>) -> TermRef<'h> {
    let is_long = has_long_name(cx);
    unless_ignored(cx, is_long)
}

fn state<'h>(cx: &mut Context<'h>) -> TermRef<'h> {
    if !cx.is_distributed() {
        return cx.make(Entries([(atom!("started"), atom!("no"))]));
    }
    let is_dynamic = Started::of(cx).how.lock().is_some_and(|how| how.is_dynamic);
    let domain = if has_long_name(cx) { atom!("longnames") } else { atom!("shortnames") };
    let name = cx.process.pid().node();
    cx.make(Entries([
        (atom!("started"), if is_dynamic { atom!("dynamic") } else { atom!("static") }),
        (atom!("name"), name),
        (atom!("name_type"), atom!("static")),
        (atom!("name_domain"), domain),
    ]))
}

/// Every node that can connect to this one names the encoding in its requests.
fn takes_unicode(_server: Pid) -> bool {
    true
}
