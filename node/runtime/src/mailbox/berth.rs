//! Where a process lies while it waits.
//!
//! ```text
//!          wake                next
//! berth ─────────▶ run queue ────────▶ slice
//!   ▲                  ▲                 │
//!   └──────────────────┴───── park ──────┘
//! ```
//!
//! A process has one [`Runnable`], which moves round this loop. So it is in at most one queue, and
//! runs on one thread at a time. A wake that finds the berth empty is remembered, and sends the
//! process back to a queue at the end of its slice, so none is missed.
//!
//! The berth is under the inbox's lock, which a sender holds already. A message therefore wakes its
//! receiver with no atomic operation of its own.

use crate::process::{Runnable, Wait};

#[derive(Default)]
pub(super) struct Berth {
    parked: Option<Runnable>,
    /// Why the process gave up its last slice.
    wait: Wait,
    woken: bool,
    /// Whether the next message wakes it.
    pub(super) wants_mail: bool,
}

/// What is known of a process from outside its slice.
pub(crate) struct Resting {
    pub(crate) is_parked: bool,
    pub(crate) wait: Wait,
}

impl Berth {
    /// Returns the process if it is for the caller to queue.
    #[must_use]
    #[inline]
    pub(super) fn wake(&mut self) -> Option<Runnable> {
        let parked = self.parked.take();
        self.woken = parked.is_none();
        parked
    }

    /// The same for a message, which not every process is waiting for.
    #[must_use]
    #[inline]
    pub(super) fn wake_for_mail(&mut self) -> Option<Runnable> {
        if std::mem::take(&mut self.wants_mail) { self.wake() } else { None }
    }

    /// Ends a slice. Gives the process back if it has been woken meanwhile.
    #[must_use]
    #[inline]
    pub(super) fn park(&mut self, process: Runnable, wait: Wait) -> Option<Runnable> {
        self.wait = wait;
        if std::mem::take(&mut self.woken) {
            return Some(process);
        }
        self.parked.replace(process)
    }

    pub(super) fn resting(&self) -> Resting {
        Resting { is_parked: self.parked.is_some(), wait: self.wait }
    }
}
