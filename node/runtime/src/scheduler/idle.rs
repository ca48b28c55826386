//! What a scheduler does when it has nothing to run.
//!
//! A thread that sleeps takes tens of microseconds to wake, which is longer than a round trip to a
//! nearby node. So a scheduler that has just run errands, such as sending something, keeps polling
//! for a moment before it sleeps. It does that less and less often while no answer comes in time.

use std::future::poll_fn;
use std::task::Poll;
use std::time::{Duration, Instant};

use tokio::task::yield_now;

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
    ///
    /// This steps aside at least once, even if work is there. A task that an errand has woken is in
    /// this thread's LIFO slot, where it would be stranded if the next process hogged the thread.
    pub(super) async fn wait(&mut self, scheduler: &Scheduler, patience: Duration) {
        let station = &scheduler.station;
        if poll_fn(|cx| Poll::Ready(station.park(cx.waker()))).await == Parking::HasWork {
            return yield_now().await;
        }
        if patience.is_zero() || !self.should_try() {
            woken().await;
        } else {
            let start = Instant::now();
            yield_now().await;
            while station.is_parked() && start.elapsed() < patience {
                yield_now().await;
            }
            self.misses = if station.is_parked() { MOST_MISSES.min(self.misses + 1) } else { 0 };
            self.skip = (1 << self.misses) - 1;
        }
        // Whoever takes the waker clears the flag, and then wakes it.
        while station.is_parked() {
            woken().await;
        }
    }

    fn should_try(&mut self) -> bool {
        let due = self.skip == 0;
        self.skip = self.skip.saturating_sub(1);
        due
    }
}

/// Waits for the waker that is already in the station.
async fn woken() {
    let mut waited = false;
    poll_fn(|_| if std::mem::replace(&mut waited, true) { Poll::Ready(()) } else { Poll::Pending })
        .await;
}
