//! The server `net_kernel`, which is how one Erlang node pings another. It starts on first use.

use serde::{Deserialize, Serialize};
use trapline_term::{Atom, Term, atom, atoms};

use crate::{Dest, Node, NodeName, Process, Reply};

#[derive(Serialize, Deserialize)]
enum Message {
    #[serde(rename = "$gen_call")]
    Call(Reply<Term>, Term),
}

pub(crate) fn name() -> Atom {
    atom!("net_kernel")
}

/// Does nothing on a node without a name, or if the name is taken.
pub(crate) fn start(node: &Node) {
    if node.name() != NodeName::NONE {
        let _ = node.spawner().register(name().as_str()).spawn(net_kernel);
    }
}

/// Whoever can ask has passed the handshake. The other requests would change a node's settings.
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

/// Whether `other` answers. A connection can outlive its node for a while, so it is no proof.
pub async fn ping(node: &Node, other: NodeName) -> bool {
    let request = Term::tuple([atom!("is_auth").into(), node.name().atom().into()]);
    let server = node.addr(Dest::NameOn(name(), other));
    let answer = server.call(|reply| Message::Call(reply, request)).await;
    answer.is_ok_and(|answer| answer.as_atom() == Some(atom!("yes")))
}
