//! What a node answers to another that keeps a list of members.

use crate::{Member, Pid, Process, process};

// Not in the module `trapline`, where an older release would crash on it and not just refuse.
#[process(name = "trapline_membership:describe")]
async fn describe(p: Process<()>, watcher: Pid) -> Member {
    trapline_behaviours::introduce_member(p.node(), watcher)
}
