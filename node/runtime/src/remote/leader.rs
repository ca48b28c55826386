//! Setting the group leader of a process on another node.

use trapline_term::Pid;

use super::signal::Signal;
use crate::guest::Guest;

/// Gives a process on another node a group leader. The signal is lost if that can't be reached.
pub async fn send_group_leader(from: &Guest, leader: Pid, to: Pid) {
    let lane = from.pcb.lane();
    if let Ok(peer) = from.pcb.core().room(to.node(), lane, 0).await {
        peer.post(lane, Signal::GroupLeader { leader, to });
    }
}
