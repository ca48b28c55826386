//! One direction of the network between two nodes, which a test can slow down or break.

use std::io;
use std::ops::RangeInclusive;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;
use tokio::sync::futures::OwnedNotified;
use tokio::time::sleep;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) enum Condition {
    #[default]
    Up,
    /// Dials fail, and the sockets that are open go on.
    NoDials,
    /// Sockets are reset, and dials fail.
    Cut,
    /// Nothing passes, not even a socket's close. No bytes are lost either, since
    /// TCP would send them again.
    Silent,
}

/// One direction between two nodes. All their sockets share it.
#[derive(Debug, Default)]
pub(super) struct Link {
    state: Mutex<State>,
    changed: Arc<Notify>,
}

#[derive(Debug)]
pub(super) struct State {
    pub(super) condition: Condition,
    /// A socket dies with the first cut after its opening, even if it isn't polled until that heals.
    pub(super) cuts: u64,
    latency: RangeInclusive<Duration>,
    /// The seed is fixed, so that a test repeats.
    rng: fastrand::Rng,
}

impl Default for State {
    fn default() -> Self {
        let (latency, rng) = (Duration::ZERO..=Duration::ZERO, fastrand::Rng::with_seed(1));
        Self { condition: Condition::Up, cuts: 0, latency, rng }
    }
}

impl Link {
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub(super) fn set(&self, condition: Condition) {
        let mut state = self.state();
        state.condition = condition;
        state.cuts += u64::from(condition == Condition::Cut);
        drop(state);
        self.changed.notify_waiters();
    }

    pub(super) fn set_latency(&self, latency: RangeInclusive<Duration>) {
        self.state().latency = latency;
    }

    /// How long the next packet takes. Most are quick and a few are very late, as when one is lost
    /// and sent again.
    pub(super) fn next_latency(&self) -> Duration {
        let State { latency, rng, .. } = &mut *self.state();
        let (least, share) = (*latency.start(), rng.f64());
        least + latency.end().saturating_sub(least).mul_f64(share * share * share * share)
    }

    /// Takes one packet of a dial across.
    pub(super) async fn cross(&self) -> io::Result<()> {
        let latency = self.next_latency();
        if !latency.is_zero() {
            sleep(latency).await;
        }
        loop {
            let changed = self.changed.notified();
            let condition = self.state().condition;
            match condition {
                Condition::Up | Condition::NoDials => return Ok(()),
                Condition::Cut => return Err(io::ErrorKind::HostUnreachable.into()),
                Condition::Silent => changed.await,
            }
        }
    }

    /// Resolves when the condition is next set.
    pub(super) fn watch(&self) -> Pin<Box<OwnedNotified>> {
        Box::pin(self.changed.clone().notified_owned())
    }
}
