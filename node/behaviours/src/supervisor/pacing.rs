//! How often, and how soon, a supervisor restarts.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

/// The least that a back-off grows to, since zero would double to itself.
const AFTER_ZERO: Duration = Duration::from_millis(1);

/// The restarts that are allowed in a period, and the recent ones.
#[derive(Debug, Clone)]
pub(super) struct Intensity {
    pub(super) restarts: usize,
    pub(super) period: Duration,
    recent: VecDeque<Instant>,
}

impl Intensity {
    pub(super) fn new(restarts: usize, period: Duration) -> Self {
        Self { restarts, period, recent: VecDeque::new() }
    }

    /// Counts a restart, and returns whether it is allowed.
    pub(super) fn allows_another(&mut self) -> bool {
        while self.recent.front().is_some_and(|oldest| oldest.elapsed() > self.period) {
            self.recent.pop_front();
        }
        self.recent.push_back(Instant::now());
        self.recent.len() <= self.restarts
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Backoff {
    pub(super) first: Duration,
    pub(super) longest: Duration,
}

impl Backoff {
    /// The wait for a child that has `lasted` so long since its `previous` wait.
    pub(super) fn next(self, previous: Option<Duration>, lasted: Duration) -> Duration {
        let previous = previous.filter(|_| lasted < self.longest);
        let double = |previous: Duration| previous.saturating_mul(2).max(AFTER_ZERO);
        previous.map_or(self.first, |previous| double(previous).min(self.longest))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_back_off_that_starts_at_zero_grows() {
        let backoff = Backoff { first: Duration::ZERO, longest: Duration::from_millis(5) };
        let next = |previous| backoff.next(previous, Duration::ZERO);
        let waits = std::iter::successors(Some(next(None)), |&wait| Some(next(Some(wait))));
        assert_eq!(Vec::from_iter(waits.take(6).map(|wait| wait.as_millis())), [0, 1, 2, 4, 5, 5]);
    }
}
