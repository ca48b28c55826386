//! A bound on how often one kind of line is logged.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// Lets one line a second into the log.
#[derive(Debug, Default)]
pub struct LogThrottle(Mutex<(Option<Instant>, u64)>);

impl LogThrottle {
    /// If a line may be logged now, how many were held back since the last.
    pub fn allow(&self) -> Option<u64> {
        let (last, held_back) = &mut *self.0.lock();
        if last.is_some_and(|last| last.elapsed() < Duration::from_secs(1)) {
            *held_back += 1;
            return None;
        }
        *last = Some(Instant::now());
        Some(std::mem::take(held_back))
    }
}
