//! The record of a run, which the checks read once it is over.
//!
//! A run keeps to one thread, so the record is that thread's, and a process that is spawned by name
//! finds it too.

use std::cell::RefCell;
use std::fmt;
use std::time::Duration;

use tokio::time::Instant;
use trapline::{CallError, Cause, NodeName, Pid, Reason};

use crate::faults::Fault;

thread_local! {
    static HISTORY: RefCell<Vec<(Instant, Option<Pid>, Event)>> = RefCell::default();
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Entry {
    pub(crate) time: Duration,
    /// The process that it happened to, unless it is the simulation's own doing.
    pub(crate) who: Option<Pid>,
    pub(crate) event: Event,
}

/// Each process records what it does and what is in its mailbox, in the order of both.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Event {
    Fault(Fault),
    /// The process has sent its `number`th signal, which may be a call or its own exit.
    Sent {
        to: Receiver,
        number: u32,
        fate: Fate,
        is_large: bool,
    },
    Received {
        from: Pid,
        number: u32,
    },
    /// The process has had an answer or an exit signal, which `from` sent as its `number`th signal.
    Learned {
        from: Pid,
        number: u32,
    },
    CallFailed(CallError),
    Up(NodeName),
    Down(NodeName, Cause),
    /// The process has a link or a monitor that has yet to fire.
    Activated(LinkOrMonitor, NodeName),
    Removed(LinkOrMonitor, NodeName),
    Fired(LinkOrMonitor, NodeName, Reason),
    /// The process is about to exit. Its mailbox has held this much more than its bound and window.
    Ended {
        excess: usize,
    },
    /// How often a node's processes have trapped, at the end.
    Trapped {
        connect: u64,
        busy: u64,
        mailbox: u64,
    },
    /// Something that no fault excuses.
    Wrong(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Receiver {
    Pid(Pid),
    Name(&'static str, NodeName),
}

/// What a sender knows of a signal.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Fate {
    /// The signal has just entered a connection's buffer.
    Committed,
    /// The signal has been received.
    Answered,
    /// The signal will never be received.
    Refused,
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LinkOrMonitor {
    Link(Pid),
    Monitor(u32),
    MonitorNode(u32),
}

impl Receiver {
    pub(crate) fn node(self) -> NodeName {
        match self {
            Self::Pid(pid) => node_of(pid),
            Self::Name(_, node) => node,
        }
    }
}

pub(crate) fn node_of(pid: Pid) -> NodeName {
    pid.node().try_into().unwrap()
}

pub(crate) fn record(who: Option<Pid>, event: Event) {
    HISTORY.with_borrow_mut(|history| history.push((Instant::now(), who, event)));
}

/// Ends the record, and gives its entries with their times since `start`.
pub(crate) fn take(start: Instant) -> Vec<Entry> {
    let entry = |(at, who, event)| Entry { time: at - start, who, event };
    HISTORY.take().into_iter().map(entry).collect()
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let who = self.who.map(|pid| pid.to_string()).unwrap_or_default();
        write!(f, "{:8.3} {who:20} {:?}", self.time.as_secs_f64(), self.event)
    }
}
