//! How the time offset follows the operating system's clock, as in OTP's `multi_time_warp` mode.
//!
//! The kernel slews its monotonic clock along with its wall clock, so their difference changes only
//! when the wall clock is stepped or the machine has slept. That change is the warp. It is measured on
//! the real clocks, so a node whose uptime is simulated sees none.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

/// The least time between two measurements, in nanoseconds.
const PERIOD: i64 = 1_000_000;
/// A smaller step, in nanoseconds, can't be told from the error of a measurement.
const TOLERANCE: i64 = 1_000_000;

pub(crate) fn os_time() -> i64 {
    since_epoch(SystemTime::now())
}

pub(crate) fn since_epoch(time: SystemTime) -> i64 {
    match time.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_nanos() as i64,
        Err(before) => -(before.duration().as_nanos() as i64),
    }
}

pub(crate) struct TimeWarp {
    wall_clock: fn() -> i64,
    origin: Instant,
    /// What the wall clock showed at `origin`.
    wall_origin: i64,
    nanoseconds: AtomicI64,
    /// The monotonic time from which to measure again.
    due: AtomicI64,
}

impl Default for TimeWarp {
    fn default() -> Self {
        Self::new(os_time)
    }
}

impl TimeWarp {
    fn new(wall_clock: fn() -> i64) -> Self {
        let origin = Instant::now();
        let (wall_origin, _) = wall_time_at(origin, wall_clock);
        let (nanoseconds, due) = Default::default();
        Self { wall_clock, origin, wall_origin, nanoseconds, due }
    }

    /// How far the wall clock has been stepped since the node started.
    #[inline]
    pub(crate) fn at(&self, monotonic_time: i64) -> i64 {
        if monotonic_time < self.due.load(Relaxed) {
            return self.nanoseconds.load(Relaxed);
        }
        self.due.store(monotonic_time + PERIOD, Relaxed);
        self.measure()
    }

    #[cold]
    pub(crate) fn measure(&self) -> i64 {
        let (wall_origin, error) = wall_time_at(self.origin, self.wall_clock);
        let warp = wall_origin - self.wall_origin;
        let follow = |old: i64| ((warp - old).abs() > TOLERANCE + error).then_some(warp);
        self.nanoseconds.fetch_update(Relaxed, Relaxed, follow).map_or_else(|old| old, |_| warp)
    }
}

/// What the wall clock would have shown at `origin` if it had never been stepped since, and how far
/// off that can be. The thread may be preempted between readings, so the best of a few counts.
fn wall_time_at(origin: Instant, wall_clock: fn() -> i64) -> (i64, i64) {
    let elapsed = || origin.elapsed().as_nanos() as i64;
    let read = || {
        let (before, wall, after) = (elapsed(), wall_clock(), elapsed());
        (wall - before, after - before)
    };
    [read(), read()]
        .into_iter()
        .fold(read(), |best, next| if next.1 < best.1 { next } else { best })
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: i64 = 3_600_000_000_000;

    #[test]
    fn the_offset_follows_steps_of_the_wall_clock_and_is_constant_between_them() {
        static STEP: AtomicI64 = AtomicI64::new(0);
        let warp = TimeWarp::new(|| os_time() + STEP.load(Relaxed));
        let mut times = (0..).map(|count| count * PERIOD);
        assert!(times.by_ref().take(1000).all(|time| warp.at(time) == 0));
        for step in [HOUR, -HOUR, 0] {
            STEP.store(step, Relaxed);
            let followed = warp.at(times.next().unwrap());
            assert!((followed - step).abs() < HOUR / 3600, "{followed} for {step}");
            assert!(times.by_ref().take(1000).all(|time| warp.at(time) == followed));
        }
    }
}
