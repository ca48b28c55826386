//! What a node answers to another that keeps a list of members.

use crate::{Member, Pid, Process, process};

#[process(name = "trapline:member")]
async fn member(p: Process<()>, watcher: Pid) -> Member {
    trapline_behaviours::introduce_member(p.node(), watcher)
}
