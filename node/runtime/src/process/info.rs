//! What can be seen of a process from outside.

use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};
use trapline_term::{Atom, Pid};

use super::{Pcb, Wait};
use crate::Priority;
use crate::mailbox::berth::Resting;
use crate::scheduler::{reductions, slice};

/// A snapshot of one process.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProcessInfo {
    /// The process.
    pub pid: Pid,
    /// Its registered name.
    pub name: Option<Atom>,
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

/// What a process is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProcessStatus {
    /// It is in a slice.
    Running,
    /// It is in a run queue.
    Runnable,
    /// It is in no queue until something wakes it.
    Waiting,
    /// It is in the middle of an operation that goes on by itself.
    Trapped,
    /// It has an exit pending.
    Exiting,
}

impl Pcb {
    /// A snapshot, unless the process has exited.
    pub(crate) fn info(&self) -> Option<ProcessInfo> {
        let info = self.snapshot();
        self.ties().map(|_| info)
    }

    pub(super) fn snapshot(&self) -> ProcessInfo {
        let (status, waiting_for) = self.status();
        let (queue_len, memory) = self.inbox.size(&self.held);
        let mut info = ProcessInfo {
            pid: self.pid(),
            name: None,
            function: self.shown_origin().to_string(),
            status,
            waiting_for: waiting_for.map(str::to_owned),
            priority: self.priority(),
            reductions: self.reductions(),
            queue_len,
            memory,
            memory_limit: self.inbox.memory_limit(),
            bound: self.inbox.bound().map(|bound| bound.limit()),
            dropped: self.inbox.dropped(),
            scanned: self.held.scanned(),
            trap_exit: false,
            links: Vec::new(),
            monitors: 0,
            monitored_by: Vec::new(),
            aliases: 0,
        };
        if let Some(ties) = self.ties().as_ref().and_then(|ties| ties.peek()) {
            info.name = ties.name;
            info.trap_exit = ties.trap_exit.is_some();
            info.links.extend(ties.linked());
            info.monitors = ties.watches.len();
            info.monitored_by.extend(ties.monitored_by());
            info.aliases = ties.aliases.len();
        }
        info.links.sort_unstable();
        info.monitored_by.sort_unstable();
        info
    }

    pub(crate) fn reductions(&self) -> u64 {
        let this_slice = slice::with(|slice| match std::ptr::eq(&**slice.process, self) {
            true => reductions::spent_in(slice),
            false => 0,
        });
        self.reductions.load(Relaxed) + this_slice.unwrap_or(0)
    }

    /// The status, whether or not the process is in a trap.
    pub(crate) fn scheduling_status(&self) -> ProcessStatus {
        self.status_if(self.inbox.resting().is_parked)
    }

    fn status_if(&self, is_parked: bool) -> ProcessStatus {
        if self.is_exiting() {
            ProcessStatus::Exiting
        } else if is_parked || self.is_mailbox() {
            ProcessStatus::Waiting
        } else if self.core().schedulers.are_running(self.id) {
            ProcessStatus::Running
        } else {
            ProcessStatus::Runnable
        }
    }

    pub(super) fn status(&self) -> (ProcessStatus, Option<&'static str>) {
        let Resting { is_parked, wait } = self.inbox.resting();
        match self.status_if(is_parked) {
            ProcessStatus::Waiting | ProcessStatus::Runnable if wait.is_trap() => {
                (ProcessStatus::Trapped, Some(wait.name()))
            }
            ProcessStatus::Waiting => {
                let wait = if wait.is(Wait::SCHEDULER) { Wait::MESSAGE } else { wait };
                (ProcessStatus::Waiting, Some(wait.name()))
            }
            status => (status, None),
        }
    }
}
