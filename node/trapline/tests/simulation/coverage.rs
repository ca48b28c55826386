//! How often each kind of event occurred in the runs. A simulation that never gets anywhere passes
//! every check.

use std::fmt;

use trapline::{Cause, Reason};

use crate::history::{Entry, Event, Fate};

type Count = fn(&Event) -> u64;

macro_rules! count {
    ($pattern:pat $(if $guard:expr)? => $count:expr) => {
        |event| match event {
            $pattern $(if $guard)? => $count,
            _ => 0,
        }
    };
}

const COUNTS: [(&str, Count); 13] = [
    ("faults", count!(Event::Fault(_) => 1)),
    ("messages received", count!(Event::Received { .. } => 1)),
    ("messages in chunks", count!(Event::Sent { is_large: true, .. } => 1)),
    ("messages refused", count!(Event::Sent { fate: Fate::Refused, .. } => 1)),
    ("calls answered", count!(Event::Sent { fate: Fate::Answered, .. } => 1)),
    ("children ended", count!(Event::Ended { .. } => 1)),
    ("noconnections", count!(Event::Fired(.., why) if *why == Reason::NOCONNECTION => 1)),
    ("nodedowns for a close", count!(Event::Down(_, Cause::Closed(_)) => 1)),
    ("nodedowns for silence", count!(Event::Down(_, Cause::Silent(_)) => 1)),
    ("nodedowns for a newer connection", count!(Event::Down(_, Cause::Replaced) => 1)),
    ("waits for a connection", count!(Event::Trapped { connect, .. } => *connect)),
    ("waits for a buffer", count!(Event::Trapped { busy, .. } => *busy)),
    ("waits for a window", count!(Event::Trapped { mailbox, .. } => *mailbox)),
];

#[derive(Default)]
pub(crate) struct Coverage([u64; COUNTS.len()]);

impl Coverage {
    pub(crate) fn add(&mut self, history: &[Entry]) {
        for (total, (_, count)) in self.0.iter_mut().zip(COUNTS) {
            *total += history.iter().map(|entry| count(&entry.event)).sum::<u64>();
        }
    }

    pub(crate) fn has_everything(&self) -> bool {
        !self.0.contains(&0)
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .zip(COUNTS)
            .try_for_each(|(total, (what, _))| writeln!(f, "{total:10} {what}"))
    }
}
