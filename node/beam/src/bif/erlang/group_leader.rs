//! Group leaders.

use trapline_runtime::internal::{is_here, send_group_leader};
use trapline_term::Pid;

use crate::services;
use crate::vm::{Context, Fault, Result};

bifs! { "erlang":
    "group_leader" / 0 => plain group_leader,
    "group_leader" / 2 => plain set | traps set_remote,
}

impl Context<'_> {
    /// The process that this one's output goes to.
    pub(super) fn group_leader(&self) -> Pid {
        self.or_own_output(self.guest.group_leader())
    }

    pub(super) fn or_own_output(&self, leader: Option<Pid>) -> Pid {
        leader.unwrap_or_else(|| services::user(&self.state.beam, self.guest.node()))
    }
}

fn group_leader(cx: &mut Context<'_>) -> Pid {
    cx.group_leader()
}

fn set<'h>(cx: &mut Context<'h>, leader: Pid, of: Pid) -> Result<'h, bool> {
    if !is_here(cx.guest.node(), of.into()) {
        return Err(Fault::Trap);
    }
    cx.guest.resident(of).ok_or(Fault::Badarg)?.set_group_leader(Some(leader));
    Ok(true)
}

async fn set_remote(cx: &mut Context<'_>, leader: Pid, of: Pid) -> bool {
    send_group_leader(cx.guest, leader, of).await;
    true
}
