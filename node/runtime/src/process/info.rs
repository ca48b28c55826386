//! What can be seen of a process from outside.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use trapline_term::{Atom, Pid};
use trapline_types::{Priority, ProcessStatus};

use super::Pcb;
use crate::scheduler::Wait;

/// A snapshot of one process.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProcessInfo {
    /// The process.
    pub pid: Pid,
    /// Its registered name.
    pub name: Option<Atom>,
    /// Its [label](crate::Process::set_label), cut short after 256 bytes.
    pub label: Option<String>,
    /// What it was started with. For a process of `proc_lib`'s, that is the call that it records.
    pub function: String,
    /// What it is doing.
    pub status: ProcessStatus,
    /// The trap's name if it is trapped, such as `connect` or `md5`. If it is waiting: `message`,
    /// `reply`, or `future` for anything that isn't the runtime's.
    pub waiting_for: Option<String>,
    /// Its priority.
    pub priority: Priority,
    /// The work that it has done.
    pub reductions: u64,
    /// Messages in its mailbox, and in its own queue if it is a priority server.
    pub queue_len: usize,
    /// Bytes in its mailbox, which is what the limit counts.
    pub memory: usize,
    /// Its memory limit in bytes.
    pub memory_limit: Option<u64>,
    /// The limit of its mailbox's [`Bound`](crate::Bound).
    pub bound: Option<u32>,
    /// Messages that the bound has dropped.
    pub dropped: u64,
    /// Messages that its receives have tried, each time they were tried.
    pub scanned: u64,
    /// Whether it traps exits.
    pub trap_exit: bool,
    /// The processes that it is linked to.
    pub links: Vec<Pid>,
    /// How many monitors it holds, counting calls in progress.
    pub monitors: usize,
    /// The holder of each monitor on it.
    pub monitored_by: Vec<Pid>,
    /// How many aliases it has active, apart from calls'.
    pub aliases: usize,
}

impl Pcb {
    /// A snapshot, unless the process has exited.
    pub fn info(self: &Arc<Self>) -> Option<ProcessInfo> {
        Some(self.snapshot()).filter(|_| self.core().processes.get(self.header.id).is_some())
    }

    pub(crate) fn snapshot(self: &Arc<Self>) -> ProcessInfo {
        let ((status, waiting_for), (queue_len, memory)) = (self.status(), self.mailbox().size());
        let (name, trap_exit) = self.read(|it| (it.name, it.traps_exits()));
        let (links, monitored_by) = self.read(|it| (it.linked(), it.monitored_by()));
        let (monitors, aliases) = self.read(|it| (it.monitors.len(), it.aliases.len()));
        ProcessInfo {
            pid: self.pid(),
            name,
            label: self.label(),
            function: self.function().to_string(),
            status,
            waiting_for: waiting_for.map(str::to_owned),
            priority: self.header.priority(),
            reductions: self.header.reductions(),
            queue_len,
            memory,
            memory_limit: self.mailbox().memory_limit(),
            bound: self.mailbox().bound().map(|bound| bound.limit()),
            dropped: self.inbox.look(|extras| extras.dropped),
            scanned: self.counts.scanned(),
            trap_exit,
            links,
            monitors,
            monitored_by,
            aliases,
        }
    }

    /// What it is doing, whether or not that is in a trap, and what it last waited for.
    pub fn scheduling_status(&self) -> (ProcessStatus, Wait) {
        let (is_parked, wait) = self.inbox.lock().resting();
        let status = match () {
            () if self.is_exiting() => ProcessStatus::Exiting,
            () if is_parked || self.is_mailbox() => ProcessStatus::Waiting,
            () if self.core().schedulers.are_running(self.header.id) => ProcessStatus::Running,
            () => ProcessStatus::Runnable,
        };
        (status, wait)
    }

    /// What it is doing and what it waits for, as a [`ProcessInfo`] says them.
    pub fn status(&self) -> (ProcessStatus, Option<&'static str>) {
        use ProcessStatus::{Runnable, Trapped, Waiting};
        match self.scheduling_status() {
            (Waiting | Runnable, wait) if wait.is_trap() => (Trapped, Some(wait.name())),
            (Waiting, wait) if wait.is(Wait::SCHEDULER) => (Waiting, Some(Wait::MESSAGE.name())),
            (Waiting, wait) => (Waiting, Some(wait.name())),
            (status, _) => (status, None),
        }
    }
}
