//! Limits the huge bodies that a node receives at once, so that many senders need no more memory
//! than two.
//!
//! A message that waits is held back by flow control, and so stays with its sender.

use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

/// A permit stands for this many bytes, since a semaphore grants at most 2³² permits at a time.
const UNIT: usize = 1024;

/// The byte budget that all connections and admin clients of a node share.
pub(crate) struct HugeBodyLimit {
    semaphore: Semaphore,
    units: u32,
    longest_wait: Duration,
}

/// One connection's share of the [`HugeBodyLimit`].
pub(crate) struct HugeBodyPermit<'a> {
    limit: &'a HugeBodyLimit,
    stream: Option<u64>,
    held: Option<SemaphorePermit<'a>>,
}

impl HugeBodyLimit {
    /// The budget is two of the largest messages, so one sender that is cut off holds up nobody.
    pub(crate) fn new(max_message_size: usize, silence_timeout: Duration) -> Self {
        let units = units(max_message_size).saturating_mul(2);
        Self { semaphore: Semaphore::new(units as usize), units, longest_wait: silence_timeout / 3 }
    }

    /// Waits until `size` bytes of the budget are free, first come first served.
    pub(crate) async fn acquire(&self, size: usize) -> Option<SemaphorePermit<'_>> {
        self.semaphore.acquire_many(units(size).min(self.units)).await.ok()
    }

    pub(crate) fn permit(&self) -> HugeBodyPermit<'_> {
        HugeBodyPermit { limit: self, stream: None, held: None }
    }
}

impl HugeBodyPermit<'_> {
    /// Holds a permit for the connection's huge body, given by stream and size, and for no other.
    ///
    /// The peer's heartbeats and small signals are not read during the wait. So after
    /// `longest_wait` this returns without a permit.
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
