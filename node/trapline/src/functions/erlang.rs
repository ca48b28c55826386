//! The module `erlang`: nodes and processes.

use trapline_runtime::internal::trapline::core;

use super::badarg;
use crate::{Atom, Dest, NodeName, Pid, Process, Term, atom, process};

#[process(name = "erlang:node")]
async fn node(p: Process<()>) -> NodeName {
    p.node().name()
}

#[process(name = "erlang:nodes")]
async fn nodes(p: Process<()>) -> Vec<NodeName> {
    let peers = core(p.node()).peers().all().into_iter();
    peers.filter(|peer| peer.is_up() && !peer.is_hidden()).map(|peer| peer.name()).collect()
}

#[process(name = "erlang:whereis")]
async fn whereis(p: Process<()>, name: Atom) -> Option<Pid> {
    p.node().whereis(name.as_str())
}

#[process(name = "erlang:registered")]
async fn registered(p: Process<()>) -> Vec<Atom> {
    p.node().registered()
}

#[process(name = "erlang:is_process_alive")]
async fn is_process_alive(p: Process<()>, pid: Pid) -> bool {
    if pid.node() != p.node().name().atom() {
        return badarg(&p).await;
    }
    p.node().is_alive(pid)
}

#[process(name = "erlang:exit")]
async fn exit(p: Process<()>, to: Dest, reason: Term) -> bool {
    if !matches!(to, Dest::Pid(_) | Dest::Alias(_)) {
        return badarg(&p).await;
    }
    p.send_exit(to, reason).await;
    true
}

#[process(name = "erlang:disconnect_node")]
async fn disconnect_node(p: Process<()>, node: Atom) -> Atom {
    match p.node().name() {
        NodeName::NONE => atom!("ignored"),
        _ => p.node().disconnect(node.as_str()).into(),
    }
}
