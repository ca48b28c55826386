//! How long a scheduler has been busy. It reads the clock only when it runs out of work and when it
//! gets more, so a slice pays nothing.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

const BUSY: u64 = 1 << 63;

pub(super) struct Load {
    origin: Instant,
    /// While idle, the busy nanoseconds so far. While busy, the idle ones and [`BUSY`]. Only the
    /// scheduler writes it, and one word gives a reader both the state and the time.
    clock: AtomicU64,
    /// A reader may take the time just after the scheduler has stopped its clock. The next reader
    /// must not get less, or Prometheus would take it for a restart.
    reported: AtomicU64,
}

impl Load {
    pub(super) fn new() -> Self {
        Self { origin: Instant::now(), clock: AtomicU64::new(0), reported: AtomicU64::new(0) }
    }

    pub(super) fn begin_work(&self) {
        self.clock.store(self.rest_of_time(self.clock.load(Relaxed)) | BUSY, Relaxed);
    }

    pub(super) fn end_work(&self) {
        self.clock.store(self.rest_of_time(self.clock.load(Relaxed)), Relaxed);
    }

    pub(super) fn busy_time(&self) -> Duration {
        let clock = self.clock.load(Relaxed);
        let busy = if clock & BUSY == 0 { clock } else { self.rest_of_time(clock) };
        Duration::from_nanos(self.reported.fetch_max(busy, Relaxed).max(busy))
    }

    fn rest_of_time(&self, clock: u64) -> u64 {
        (self.origin.elapsed().as_nanos() as u64).saturating_sub(clock & !BUSY)
    }
}
