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
pub(crate) struct Intake {
    room: Arc<Semaphore>,
    units: u32,
    patience: Duration,
}

/// One connection's claim on the intake.
pub(crate) struct Turn {
    intake: Intake,
    stream: Option<u64>,
    room: Option<OwnedSemaphorePermit>,
}

impl Intake {
    /// There is room for two of the largest, so one sender that is cut off holds up nobody.
    pub(crate) fn new(max_message_size: usize, silence_timeout: Duration) -> Self {
        let units = units(max_message_size).saturating_mul(2);
        let room = Arc::new(Semaphore::new(units as usize));
        Self { room, units, patience: silence_timeout / 3 }
    }

    /// Waits for room for `size` bytes, first come first served.
    pub(crate) async fn room_for(&self, size: usize) -> Option<OwnedSemaphorePermit> {
        self.room.clone().acquire_many_owned(units(size).min(self.units)).await.ok()
    }

    pub(crate) fn turn(&self) -> Turn {
        Turn { intake: self.clone(), stream: None, room: None }
    }
}

impl Turn {
    /// Holds room for the connection's huge body, given by stream and size, and for no other.
    ///
    /// The peer's heartbeats and small signals wait too, so in the end it goes on without room.
    pub(crate) async fn keep_for(&mut self, huge: Option<(u64, usize)>) {
        let stream = huge.map(|(stream, _)| stream);
        if stream == self.stream {
            return;
        }
        (self.stream, self.room) = (stream, None);
        if let Some((_, size)) = huge {
            let room = timeout(self.intake.patience, self.intake.room_for(size));
            self.room = Box::pin(room).await.ok().flatten();
        }
    }
}

fn units(size: usize) -> u32 {
    size.div_ceil(UNIT).try_into().unwrap_or(u32::MAX)
}
