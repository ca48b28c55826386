//! A stopwatch that one thread works and any thread reads.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

const RUNNING: u64 = 1 << 63;

/// Adds up the time between starts and stops. It reads the clock only at those.
#[derive(Debug)]
pub struct Stopwatch {
    origin: Instant,
    /// While stopped, the nanoseconds that it has run. While running, the others and [`RUNNING`].
    /// One word gives a reader both the state and the time.
    clock: AtomicU64,
    /// A reader may take the time just after a stop. The next reader must not get less, or
    /// Prometheus would take it for a restart.
    reported: AtomicU64,
}

impl Default for Stopwatch {
    fn default() -> Self {
        Self { origin: Instant::now(), clock: AtomicU64::new(0), reported: AtomicU64::new(0) }
    }
}

impl Stopwatch {
    /// It must be stopped.
    pub fn start(&self) {
        self.clock.store(self.rest_of_time(self.clock.load(Relaxed)) | RUNNING, Relaxed);
    }

    /// It must be running.
    pub fn stop(&self) {
        self.clock.store(self.rest_of_time(self.clock.load(Relaxed)), Relaxed);
    }

    /// How long it has run in all.
    pub fn total(&self) -> Duration {
        let clock = self.clock.load(Relaxed);
        let total = if clock & RUNNING == 0 { clock } else { self.rest_of_time(clock) };
        Duration::from_nanos(self.reported.fetch_max(total, Relaxed).max(total))
    }

    fn rest_of_time(&self, clock: u64) -> u64 {
        (self.origin.elapsed().as_nanos() as u64).saturating_sub(clock & !RUNNING)
    }
}

#[cfg(test)]
mod tests {
    use std::thread::sleep;

    use super::*;

    #[test]
    fn the_total_grows_while_it_runs_and_only_then() {
        const NAP: Duration = Duration::from_millis(2);
        let (start, watch) = (Instant::now(), Stopwatch::default());
        sleep(NAP);
        assert_eq!(watch.total(), Duration::ZERO);
        watch.start();
        sleep(NAP);
        assert!(watch.total() >= NAP);
        watch.stop();
        let first = watch.total();
        sleep(NAP);
        assert_eq!(watch.total(), first);
        watch.start();
        sleep(NAP);
        watch.stop();
        assert!((first + NAP..=start.elapsed() - 2 * NAP).contains(&watch.total()));
    }
}
