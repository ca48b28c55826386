//! The bound on how many strangers may wait at once.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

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
