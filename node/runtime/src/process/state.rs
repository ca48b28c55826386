//! Whether a process is waiting, queued or running.
//!
//! ```text
//!            wake                 begin
//! waiting ─────────▶ WOKEN ─────────────────▶ RUNNING ──── end ───▶ waiting
//!                      ▲                         │ wake
//!                      └──── end ──── RUNNING | WOKEN
//! ```
//!
//! Every transition is one atomic operation, and exactly one caller is told to queue the process.
//! So it is in at most one queue, runs on one thread at a time, and misses no wake-up. A process
//! that has finished stays `RUNNING`, so nobody queues it again.

use crate::sync::{AtomicU8, Ordering};

const WOKEN: u8 = 1;
const RUNNING: u8 = 2;
const EXITING: u8 = 4;

pub(crate) struct State(AtomicU8);

#[must_use]
#[derive(Debug, PartialEq)]
pub(crate) enum AfterWake {
    Enqueue,
    /// It is queued already, or its scheduler will see to it.
    Nothing,
}

#[must_use]
#[derive(Debug, PartialEq)]
pub(crate) enum AfterSlice {
    Requeue,
    Leave,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Phase {
    Waiting,
    Queued,
    Running,
}

impl State {
    /// For a new process, which its spawner queues when it is ready.
    pub(crate) fn woken() -> Self {
        Self(AtomicU8::new(WOKEN))
    }

    pub(crate) fn waiting() -> Self {
        Self(AtomicU8::new(0))
    }

    #[inline]
    pub(crate) fn wake(&self) -> AfterWake {
        match self.0.fetch_or(WOKEN, Ordering::AcqRel) & (WOKEN | RUNNING) {
            0 => AfterWake::Enqueue,
            _ => AfterWake::Nothing,
        }
    }

    /// Called by the scheduler that took the process from a queue.
    #[inline]
    pub(crate) fn begin(&self) {
        self.0.fetch_xor(WOKEN | RUNNING, Ordering::AcqRel);
    }

    #[inline]
    pub(crate) fn end(&self) -> AfterSlice {
        match self.0.fetch_sub(RUNNING, Ordering::AcqRel) & WOKEN {
            0 => AfterSlice::Leave,
            _ => AfterSlice::Requeue,
        }
    }

    pub(crate) fn set_exiting(&self) {
        self.0.fetch_or(EXITING, Ordering::AcqRel);
    }

    #[inline]
    pub(crate) fn is_exiting(&self) -> bool {
        self.0.load(Ordering::Acquire) & EXITING != 0
    }

    pub(crate) fn phase(&self) -> Phase {
        match self.0.load(Ordering::Acquire) & (WOKEN | RUNNING) {
            0 => Phase::Waiting,
            WOKEN => Phase::Queued,
            _ => Phase::Running,
        }
    }
}
