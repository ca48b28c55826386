//! Limits how much failed handshakes and failed dials may log.

use std::mem;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

const INTERVAL: Duration = Duration::from_secs(1);

/// Lets one line a second into the log.
#[derive(Default)]
pub(super) struct LogThrottle(Mutex<Lines>);

#[derive(Default)]
struct Lines {
    last: Option<Instant>,
    held_back: u64,
}

impl LogThrottle {
    /// If a line may be logged now, how many were held back since the last.
    pub(super) fn allow(&self) -> Option<u64> {
        self.allow_at(Instant::now())
    }

    fn allow_at(&self, now: Instant) -> Option<u64> {
        let Lines { last, held_back } = &mut *self.0.lock();
        if last.is_some_and(|last| now < last + INTERVAL) {
            *held_back += 1;
            return None;
        }
        *last = Some(now);
        Some(mem::take(held_back))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_past_the_limit_are_counted_in_the_next() {
        let (limit, start) = (LogThrottle::default(), Instant::now());
        let at = |millis| limit.allow_at(start + Duration::from_millis(millis));
        assert_eq!([0, 1, 999, 1000, 5000].map(at), [Some(0), None, None, Some(2), Some(0)]);
    }
}
