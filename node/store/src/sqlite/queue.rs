//! The order in which processes get the write lock.
//!
//! SQLite has no queue for its lock: those who wait poll, and a process that writes back to back
//! starves them. So the writer that has waited longest keeps a notice in a small file, and the
//! others stand back while that notice is fresh.
//!
//! The notice is only advice, and no lock. One that is torn, lost in a race or skewed by a clock
//! step costs somebody a turn, and that of a process which has stopped or died goes stale.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::{Duration, SystemTime};

/// How long a notice holds. Its writer renews it with each poll.
const FRESH: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
pub(super) enum Priority {
    Normal,
    /// Goes before all that are normal.
    High,
}

pub(super) struct Queue(pub(super) File);

/// A writer's place in the queue. The lowest goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket(u64);

impl Ticket {
    pub(super) fn new(priority: Priority) -> Self {
        match priority {
            Priority::High => Self(now()),
            Priority::Normal => Self(now() | 1 << 63),
        }
    }
}

impl Queue {
    pub(super) fn is_turn_of(&self, ticket: Ticket) -> bool {
        self.first().is_none_or(|first| ticket <= first)
    }

    /// Asks the others to let this writer go next.
    pub(super) fn wait(&self, ticket: Ticket) {
        self.post(ticket, now());
    }

    pub(super) fn leave(&self, ticket: Ticket) {
        if self.first() == Some(ticket) {
            self.post(ticket, 0);
        }
    }

    fn first(&self) -> Option<Ticket> {
        let mut notice = [[0; 8]; 2];
        self.0.read_exact_at(notice.as_flattened_mut(), 0).ok()?;
        let [ticket, posted] = notice.map(u64::from_le_bytes);
        (Duration::from_micros(now().abs_diff(posted)) < FRESH).then_some(Ticket(ticket))
    }

    fn post(&self, ticket: Ticket, at: u64) {
        // A disk that refuses this is the transaction's to report.
        _ = self.0.write_all_at([ticket.0, at].map(u64::to_le_bytes).as_flattened(), 0);
    }
}

/// Microseconds, by a clock that all processes share.
fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_micros() as u64)
}
