//! How the time offset follows the operating system's clock, as in OTP's `multi_time_warp` mode.
//!
//! The kernel slews its monotonic clock along with its wall clock, so their difference changes only
//! when the wall clock is stepped or the machine has slept. That change is the warp. It is measured on
//! the real clocks, so a node whose uptime is simulated sees none.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use trapline_runtime::internal::{MonitorOptions, Owner, core, defer};
use trapline_term::{Ref, Term, atom};

use super::time::{os_time, since_epoch};
use crate::Beam;
use crate::native::Context;

/// The least time between two measurements, in nanoseconds.
const PERIOD: i64 = 1_000_000;
/// A smaller step, in nanoseconds, can't be told from the error of a measurement.
const TOLERANCE: i64 = 1_000_000;
/// How often a node measures for its monitors, while it has any.
const POLL: Duration = Duration::from_secs(1);

pub(crate) struct TimeWarp {
    wall_clock: fn() -> i64,
    origin: Instant,
    /// What the wall clock showed at `origin`.
    wall_origin: i64,
    nanoseconds: AtomicI64,
    /// The monotonic time from which to measure again.
    due: AtomicI64,
    /// A task polls for as long as there are any.
    monitors: Mutex<Vec<Monitor>>,
}

struct Monitor {
    watcher: Owner,
    reference: Ref,
    tag: Term,
    /// The warp that the watcher knows of.
    known: i64,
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
        let (nanoseconds, due, monitors) = Default::default();
        Self { wall_clock, origin, wall_origin, nanoseconds, due, monitors }
    }

    /// How far the wall clock has been stepped since the node started.
    #[inline]
    pub(super) fn at(&self, monotonic_time: i64) -> i64 {
        if monotonic_time < self.due.load(Relaxed) {
            return self.nanoseconds.load(Relaxed);
        }
        self.due.store(monotonic_time + PERIOD, Relaxed);
        self.measure()
    }

    #[cold]
    fn measure(&self) -> i64 {
        let (wall_origin, error) = wall_time_at(self.origin, self.wall_clock);
        let warp = wall_origin - self.wall_origin;
        let follow = |old: i64| ((warp - old).abs() > TOLERANCE + error).then_some(warp);
        self.nanoseconds.fetch_update(Relaxed, Relaxed, follow).map_or_else(|old| old, |_| warp)
    }
}

/// What the wall clock would have shown at `origin` if it had never been stepped since, and how far off
/// that can be. The thread may be preempted between readings, so the best of a few counts.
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

/// `monitor(time_offset, clock_service)`, which gives a message for every change until it is removed.
pub(super) fn monitor(cx: &Context<'_>, options: MonitorOptions) -> Ref {
    let tag = options.tag.clone().unwrap_or_else(|| atom!("CHANGE").into());
    let source = (atom!("time_offset"), atom!("clock_service").into());
    let reference = cx.guest.monitor_nobody(source, None, options);
    let warp = &cx.state.beam.warp;
    let mut monitors = warp.monitors.lock();
    if monitors.is_empty() {
        let polling = poll(Arc::downgrade(&cx.state.beam), since_epoch(cx.guest.started_at()));
        let tokio = core(cx.guest.node()).tokio().clone();
        defer(move || drop(tokio.spawn(polling)));
    }
    monitors.push(Monitor { watcher: Owner::of(cx.guest), reference, tag, known: warp.measure() });
    reference
}

async fn poll(beam: Weak<Beam>, first_offset: i64) {
    loop {
        tokio::time::sleep(POLL).await;
        let Some(beam) = beam.upgrade() else { return };
        let mut monitors = beam.warp.monitors.lock();
        monitors.retain(|monitor| monitor.watcher.has_monitor(monitor.reference));
        if monitors.is_empty() {
            return;
        }
        let warp = beam.warp.measure();
        for monitor in monitors.iter_mut().filter(|monitor| monitor.known != warp) {
            monitor.known = warp;
            monitor.tell(first_offset.saturating_add(warp));
        }
    }
}

impl Monitor {
    fn tell(&self, offset: i64) {
        let [kind, source] = [atom!("time_offset"), atom!("clock_service")].map(Term::from);
        let change =
            Term::tuple([self.tag.clone(), self.reference.into(), kind, source, offset.into()]);
        let _ = self.watcher.node().addr(self.watcher.pid()).force_send(change);
    }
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
