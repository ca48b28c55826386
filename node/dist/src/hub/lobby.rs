//! Bounds on strangers: how many may wait at once, and how much they may log.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::Instant;

const LOG_INTERVAL: Duration = Duration::from_secs(1);

/// The sockets that have yet to prove themselves.
///
/// When it is full the oldest must go, not the newest. A real peer needs its seat for two round
/// trips, so idle sockets can't keep it out by holding all the seats.
pub(crate) struct Lobby {
    capacity: usize,
    seats: Arc<Mutex<Seats>>,
}

#[derive(Default)]
struct Seats {
    last: u64,
    /// Dropping a sender evicts its socket.
    taken: BTreeMap<u64, oneshot::Sender<()>>,
}

/// A place in the lobby, given up on drop.
pub(crate) struct Seat {
    number: u64,
    seats: Arc<Mutex<Seats>>,
    eviction: oneshot::Receiver<()>,
}

impl Lobby {
    pub(crate) fn new(capacity: usize) -> Self {
        Self { capacity, seats: Arc::default() }
    }

    pub(crate) fn enter(&self) -> Seat {
        let seats = &mut *self.seats.lock();
        if seats.taken.len() >= self.capacity {
            seats.taken.pop_first();
        }
        let (sender, eviction) = oneshot::channel();
        seats.last += 1;
        seats.taken.insert(seats.last, sender);
        Seat { number: seats.last, seats: self.seats.clone(), eviction }
    }
}

impl Seat {
    /// Holds the seat until a newer socket needs it.
    pub(crate) async fn evicted(mut self) {
        let _ = (&mut self.eviction).await;
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.seats.lock().taken.remove(&self.number);
    }
}

/// Lets one line a second into the log.
#[derive(Default)]
pub(crate) struct LogLimit(Mutex<(Option<Instant>, u64)>);

impl LogLimit {
    /// If a line may be logged now, how many were held back since the last.
    pub(crate) fn allow(&self) -> Option<u64> {
        self.allow_at(Instant::now())
    }

    fn allow_at(&self, now: Instant) -> Option<u64> {
        let (last, held_back) = &mut *self.0.lock();
        if last.is_some_and(|last| now < last + LOG_INTERVAL) {
            *held_back += 1;
            return None;
        }
        *last = Some(now);
        Some(std::mem::take(held_back))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_past_the_limit_are_counted_in_the_next() {
        let (limit, start) = (LogLimit::default(), Instant::now());
        let at = |millis| limit.allow_at(start + Duration::from_millis(millis));
        assert_eq!([0, 1, 999, 1000, 5000].map(at), [Some(0), None, None, Some(2), Some(0)]);
    }
}
