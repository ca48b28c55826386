//! How often, and how soon, a supervisor restarts.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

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
        previous.map_or(self.first, |previous| previous.saturating_mul(2).min(self.longest))
    }
}
