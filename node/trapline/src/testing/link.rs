//! The way from one node to another, which a test can slow down or break.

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
    Sound,
    /// Dials fail, and the sockets that are open go on.
    NoDials,
    /// Sockets are reset, and dials fail.
    Cut,
    /// Nothing passes, not even the news that a socket has closed. No bytes are lost either, since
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
    /// Its seed is fixed, so that a test repeats.
    chance: fastrand::Rng,
}

impl Default for State {
    fn default() -> Self {
        let (latency, chance) = (Duration::ZERO..=Duration::ZERO, fastrand::Rng::with_seed(1));
        Self { condition: Condition::Sound, cuts: 0, latency, chance }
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
    pub(super) fn trip(&self) -> Duration {
        let State { latency, chance, .. } = &mut *self.state();
        let (least, share) = (*latency.start(), chance.f64());
        least + latency.end().saturating_sub(least).mul_f64(share * share * share * share)
    }

    /// Takes one packet of a dial across.
    pub(super) async fn cross(&self) -> io::Result<()> {
        let trip = self.trip();
        if !trip.is_zero() {
            sleep(trip).await;
        }
        loop {
            let changed = self.changed.notified();
            let condition = self.state().condition;
            match condition {
                Condition::Sound | Condition::NoDials => return Ok(()),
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
