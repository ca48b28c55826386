//! How long a stop may wait, and for what.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

/// As good as never, and safe to add to any instant.
const LONGEST: Duration = Duration::from_hours(365 * 24);
/// The most of a timeout that is kept back for the phases after the first.
const LONGEST_RESERVE: Duration = Duration::from_secs(1);
/// A wait looks at its condition less often as it grows long.
const SHORTEST_POLL: Duration = Duration::from_millis(1);
const LONGEST_POLL: Duration = Duration::from_millis(50);

/// A part of a stop. Its number is how many quarters of the reserve it leaves for later ones.
#[derive(Clone, Copy)]
pub(super) enum Phase {
    /// Supervisors stop their children in order.
    Trees = 4,
    /// All processes have been told to stop.
    Processes = 2,
    /// Those that were left have been killed.
    Exits = 1,
    Flush = 0,
}

/// A stop's deadline, if it has one. A later call may bring that forward.
#[derive(Default)]
pub(super) struct Timetable(Mutex<Option<Deadline>>);

#[derive(Clone, Copy)]
struct Deadline {
    at: Instant,
    timeout: Duration,
}

impl Timetable {
    /// Has the stop end within `timeout` from now, unless it must end sooner.
    pub(super) fn limit(&self, timeout: Option<Duration>) {
        let Some(timeout) = timeout.map(|timeout| timeout.min(LONGEST)) else { return };
        let (at, mut deadline) = (Instant::now() + timeout, self.0.lock());
        if deadline.is_none_or(|deadline| at < deadline.at) {
            *deadline = Some(Deadline { at, timeout });
        }
    }

    pub(super) fn timeout(&self) -> Option<Duration> {
        self.0.lock().map(|deadline| deadline.timeout)
    }

    /// The time that `phase` has left.
    pub(super) fn left(&self, phase: Phase) -> Duration {
        self.0.lock().map_or(Duration::MAX, |Deadline { at, timeout }| {
            let reserve = (timeout / 5).min(LONGEST_RESERVE) * phase as u32 / 4;
            at.saturating_duration_since(Instant::now() + reserve)
        })
    }

    /// Waits until `done` or until the end of `phase`, and returns whether it was in time.
    pub(super) async fn wait_until(&self, phase: Phase, mut done: impl FnMut() -> bool) -> bool {
        let start = Instant::now();
        while !done() {
            let left = self.left(phase);
            if left.is_zero() {
                return false;
            }
            sleep((start.elapsed() / 16).clamp(SHORTEST_POLL, LONGEST_POLL).min(left)).await;
        }
        true
    }
}

/// Tells work that is slow from work that has stalled, by a count that changes as it goes on.
#[derive(Debug)]
pub struct Progress {
    timeout: Duration,
    last: Option<(u64, Instant)>,
}

impl Progress {
    /// Work has stalled once its count has stayed the same for `timeout`.
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, last: None }
    }

    /// Takes the count as it is now.
    pub fn has_stalled(&mut self, count: u64) -> bool {
        self.last.take_if(|(last, _)| *last != count);
        self.last.get_or_insert_with(|| (count, Instant::now())).1.elapsed() >= self.timeout
    }
}
