//! Group leaders.

use trapline_runtime::internal::beam::{Signal, send_signal};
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
        self.or_own_output(self.process.group_leader())
    }

    pub(super) fn or_own_output(&self, leader: Option<Pid>) -> Pid {
        leader.unwrap_or_else(|| services::user(&self.state.beam, self.process.node()))
    }
}

fn group_leader(cx: &mut Context<'_>) -> Pid {
    cx.group_leader()
}

fn set<'h>(cx: &mut Context<'h>, leader: Pid, of: Pid) -> Result<'h, bool> {
    if !cx.process.is_here(of) {
        return Err(Fault::Trap);
    }
    cx.process.find(of).ok_or(Fault::Badarg)?.set_group_leader(Some(leader.into()));
    Ok(true)
}

async fn set_remote(cx: &mut Context<'_>, leader: Pid, of: Pid) -> bool {
    send_signal(cx.process.core(), of.into(), |_| Signal::GroupLeader { leader, to: of }).await;
    true
}
