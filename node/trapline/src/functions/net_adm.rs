//! The module `net_adm`.

use crate::{Atom, NodeName, Process, atom, process};

#[process(name = "net_adm:ping")]
async fn ping(p: Process<()>, other: Atom) -> Atom {
    let alive = match NodeName::try_from(other) {
        Ok(other) => trapline_builtins::ping(p.node(), other).await,
        Err(_) => false,
    };
    if alive { atom!("pong") } else { atom!("pang") }
}
