//! Erlang's `net_adm:ping`.

use trapline_runtime::{Dest, Node, NodeName, Reply};
use trapline_term::{Term, atom};

/// Whether the server `net_kernel` on `other` answers. A connection can outlive its node for a
/// while, so it is no proof.
pub async fn ping(node: &Node, other: NodeName) -> bool {
    let server = node.addr(Dest::NameOn(atom!("net_kernel"), other));
    let request = (atom!("is_auth"), node.name());
    let answer = server.call(|reply: Reply<Term>| (atom!("$gen_call"), reply, request)).await;
    answer.is_ok_and(|answer| answer == atom!("yes"))
}
