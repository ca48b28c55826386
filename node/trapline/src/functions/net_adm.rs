//! The module `net_adm`.

use super::erlang::node;
use crate::{Atom, NodeName, Process, atom, process};

#[process(name = "net_adm:ping")]
async fn ping(p: Process<()>, other: Atom) -> Atom {
    let here = p.node();
    // A connection can outlive its node for a while, so only an answer is proof of life.
    let alive = here.name() != NodeName::NONE && here.apply(other.as_str(), node()).await.is_ok();
    if alive { atom!("pong") } else { atom!("pang") }
}
