//! How long a scheduler has been busy. It reads the clock only when it runs out of work and when it
//! gets more, so a slice pays nothing.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

const BUSY: u64 = 1 << 63;

pub(super) struct Load {
    origin: Instant,
    /// While idle, the busy nanoseconds so far. While busy, the idle ones and [`BUSY`]. Only the
    /// scheduler writes it, and one word gives a reader both the state and the time.
    frozen: AtomicU64,
    /// A reader may take the time just after the scheduler has stopped its clock. The next reader
    /// must not get less, or Prometheus would take it for a restart.
    reported: AtomicU64,
}

impl Load {
    pub(super) fn new() -> Self {
        Self { origin: Instant::now(), frozen: AtomicU64::new(0), reported: AtomicU64::new(0) }
    }

    pub(super) fn begin_work(&self) {
        self.frozen.store(self.rest_of_time(self.frozen.load(Relaxed)) | BUSY, Relaxed);
    }

    pub(super) fn end_work(&self) {
        self.frozen.store(self.rest_of_time(self.frozen.load(Relaxed)), Relaxed);
    }

    pub(super) fn busy_time(&self) -> Duration {
        let frozen = self.frozen.load(Relaxed);
        let busy = if frozen & BUSY == 0 { frozen } else { self.rest_of_time(frozen) };
        Duration::from_nanos(self.reported.fetch_max(busy, Relaxed).max(busy))
    }

    fn rest_of_time(&self, frozen: u64) -> u64 {
        (self.origin.elapsed().as_nanos() as u64).saturating_sub(frozen & !BUSY)
    }
}

#[cfg(test)]
mod tests {
    use std::thread::sleep;

    use super::*;

    #[test]
    fn busy_time_grows_during_work_and_only_then() {
        const NAP: Duration = Duration::from_millis(2);
        let load = Load::new();
        sleep(NAP);
        assert_eq!(load.busy_time(), Duration::ZERO);
        load.begin_work();
        sleep(NAP);
        assert!(load.busy_time() >= NAP);
        load.end_work();
        let first = load.busy_time();
        sleep(NAP);
        assert_eq!(load.busy_time(), first);
        load.begin_work();
        sleep(NAP);
        load.end_work();
        assert!((first + NAP..=load.origin.elapsed() - 2 * NAP).contains(&load.busy_time()));
    }
}
