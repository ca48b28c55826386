//! Has huge messages take turns, so that many senders at once need no more memory than two.
//!
//! A message that waits is held back by flow control, and so stays with its sender.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

/// Room is counted in units of this many bytes, since a semaphore grants at most 2³² at a time.
const UNIT: usize = 1024;

/// The room for the huge messages that a node is receiving.
#[derive(Clone)]
pub(crate) struct HugeBodyLimit {
    semaphore: Arc<Semaphore>,
    units: u32,
    longest_wait: Duration,
}

/// One connection's claim on the intake.
pub(crate) struct HugeBodyPermit {
    limit: HugeBodyLimit,
    stream: Option<u64>,
    held: Option<OwnedSemaphorePermit>,
}

impl HugeBodyLimit {
    /// There is room for two of the largest, so one sender that is cut off holds up nobody.
    pub(crate) fn new(max_message_size: usize, silence_timeout: Duration) -> Self {
        let units = units(max_message_size).saturating_mul(2);
        let semaphore = Arc::new(Semaphore::new(units as usize));
        Self { semaphore, units, longest_wait: silence_timeout / 3 }
    }

    /// Waits for room for `size` bytes, first come first served.
    pub(crate) async fn acquire(&self, size: usize) -> Option<OwnedSemaphorePermit> {
        self.semaphore.clone().acquire_many_owned(units(size).min(self.units)).await.ok()
    }

    pub(crate) fn permit(&self) -> HugeBodyPermit {
        HugeBodyPermit { limit: self.clone(), stream: None, held: None }
    }
}

impl HugeBodyPermit {
    /// Holds room for the connection's huge body, given by stream and size, and for no other.
    ///
    /// The peer's heartbeats and small signals wait too, so in the end it goes on without room.
    pub(crate) async fn update(&mut self, huge: Option<(u64, usize)>) {
        let stream = huge.map(|(stream, _)| stream);
        if stream == self.stream {
            return;
        }
        (self.stream, self.held) = (stream, None);
        if let Some((_, size)) = huge {
            let acquire = timeout(self.limit.longest_wait, self.limit.acquire(size));
            self.held = Box::pin(acquire).await.ok().flatten();
        }
    }
}

fn units(size: usize) -> u32 {
    size.div_ceil(UNIT).try_into().unwrap_or(u32::MAX)
}
