//! The server `net_kernel`, which is how one Erlang node pings another. It starts on first use.

use serde::Deserialize;
use trapline_runtime::{Node, NodeName, Process, Reply};
use trapline_term::{Atom, Pid, Term, atom, atoms};

#[derive(serde::Serialize, Deserialize)]
enum Message {
    #[serde(rename = "$gen_call")]
    Call(Reply<Term>, Term),
}

pub(super) fn name() -> Atom {
    atom!("net_kernel")
}

/// Starts the server if `wanted` is its name. It registers that at once, so nobody stands in for it.
pub(super) fn start(node: &Node, wanted: Atom) -> Option<Pid> {
    if wanted == name() && node.name() != NodeName::NONE {
        let _ = node.spawner().register(name().as_str()).spawn(net_kernel);
    }
    None
}

/// Whoever can ask has passed the handshake. The other requests that are supported are BIFs.
async fn net_kernel(p: Process<Message>) {
    loop {
        let Message::Call(reply, request) = p.receive().await;
        let answer = match request.as_tuple() {
            Some(&[tag, _]) if tag == atom!("is_auth") => atom!("yes").into(),
            _ => Term::tuple([atoms::ERROR.into(), atom!("notsup").into()]),
        };
        reply.send(answer).await;
    }
}
