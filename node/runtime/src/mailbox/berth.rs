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
//! runs on one thread at a time. A wake that finds the berth empty is [remembered](Woken). The next
//! slice to begin answers it, or else the one that is ending sends the process back to a queue.
//!
//! The berth is under the inbox's lock, which a sender holds already. A message therefore wakes its
//! receiver with no atomic operation of its own.

use crate::process::{Runnable, Wait};
use crate::sync::{AtomicBool, Ordering::Relaxed};

#[derive(Default)]
pub(super) struct Berth {
    parked: Option<Runnable>,
    /// Why the process gave up its last slice.
    wait: Wait,
    /// Whether the next message wakes it.
    pub(super) wants_mail: bool,
}

/// Whether a wake has found the berth empty. It changes only under the inbox's lock, and lies
/// outside that so that a slice can see without the lock that there is nothing to answer.
#[derive(Default)]
pub(super) struct Woken(AtomicBool);

impl Woken {
    #[inline]
    pub(super) fn is_set(&self) -> bool {
        self.0.load(Relaxed)
    }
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
    pub(super) fn wake(&mut self, woken: &Woken) -> Option<Runnable> {
        if self.parked.is_none() {
            woken.0.store(true, Relaxed);
        }
        self.parked.take()
    }

    /// The same for a message, which not every process is waiting for.
    #[must_use]
    #[inline]
    pub(super) fn wake_for_mail(&mut self, woken: &Woken) -> Option<Runnable> {
        if std::mem::take(&mut self.wants_mail) { self.wake(woken) } else { None }
    }

    /// Forgets any wake so far, and returns whether there was one.
    #[inline]
    pub(super) fn answer(&mut self, woken: &Woken) -> bool {
        let was_woken = woken.is_set();
        woken.0.store(false, Relaxed);
        was_woken
    }

    /// Ends a slice. Gives the process back if it has been woken meanwhile.
    #[must_use]
    #[inline]
    pub(super) fn park(
        &mut self,
        process: Runnable,
        wait: Wait,
        woken: &Woken,
    ) -> Option<Runnable> {
        self.wait = wait;
        if self.answer(woken) {
            return Some(process);
        }
        self.parked.replace(process)
    }

    pub(super) fn resting(&self) -> Resting {
        Resting { is_parked: self.parked.is_some(), wait: self.wait }
    }
}
