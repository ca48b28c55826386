//! The module `erlang`: nodes and processes.

use super::badarg;
use crate::term::View;
use crate::{
    Atom, Binary, Dest, NodeName, Pid, Process, Term, atom, builtins, preemptible, process,
};

#[process(name = "erlang:node")]
pub(super) async fn node(p: Process<()>) -> NodeName {
    p.node().name()
}

#[process(name = "erlang:nodes")]
async fn nodes(p: Process<()>) -> Vec<NodeName> {
    p.node().peers()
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

#[process(name = "erlang:md5")]
async fn md5(p: Process<()>, iodata: Term) -> Binary {
    let Some(bytes) = flatten(&iodata).await else { return badarg(&p).await };
    Binary::copy_from_slice(&builtins::md5(bytes).await)
}

/// The bytes of a binary, or of a list of bytes, binaries and such lists.
#[preemptible]
async fn flatten(iodata: &Term) -> Option<Binary> {
    const BYTES_PER_STEP: usize = 256;

    if let Some(binary) = iodata.to_binary() {
        return Some(binary);
    }
    let mut bytes = Vec::new();
    let mut rest = vec![iodata.as_ref()];
    while let Some(part) = rest.pop() {
        match part.view() {
            View::Binary(binary) => {
                for piece in binary.chunks(BYTES_PER_STEP) {
                    bytes.extend_from_slice(piece);
                }
            }
            View::List(mut list) => {
                let Some(head) = list.next() else { continue };
                rest.push(list.rest());
                match head.as_int() {
                    Some(byte) => bytes.push(byte.try_into().ok()?),
                    None => rest.push(head),
                }
            }
            _ => return None,
        }
    }
    Some(bytes.into())
}
