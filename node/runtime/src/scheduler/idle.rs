//! What a scheduler does when it has nothing to run.
//!
//! A thread that sleeps takes tens of microseconds to wake, which is longer than a round trip to a
//! nearby node. So a scheduler that has just sent something keeps polling the sockets for a moment
//! before it sleeps. It does that less and less often while no answer comes in time.

use std::future::poll_fn;
use std::task::Poll;
use std::time::{Duration, Instant};

use super::Scheduler;
use super::station::Parking;

/// After this many misses in a row, one wait in 64 is a busy one.
const MOST_MISSES: u32 = 6;

#[derive(Default)]
pub(super) struct Idler {
    misses: u32,
    /// Chances to wait busily that are to be passed up.
    skip: u32,
}

impl Idler {
    /// Waits for work, busily for up to `patience`.
    pub(super) async fn wait(&mut self, scheduler: &Scheduler, patience: Duration) {
        let station = &scheduler.station;
        if poll_fn(|cx| Poll::Ready(station.park(cx.waker()))).await == Parking::HasWork {
            return;
        }
        if !patience.is_zero() && self.should_try() {
            let start = Instant::now();
            while station.is_parked() && start.elapsed() < patience {
                tokio::task::yield_now().await;
            }
            self.misses = if station.is_parked() { MOST_MISSES.min(self.misses + 1) } else { 0 };
            self.skip = (1 << self.misses) - 1;
        }
        // Whoever takes the waker clears the flag before waking it.
        poll_fn(|_| if station.is_parked() { Poll::Pending } else { Poll::Ready(()) }).await;
    }

    fn should_try(&mut self) -> bool {
        let due = self.skip == 0;
        self.skip = self.skip.saturating_sub(1);
        due
    }
}
