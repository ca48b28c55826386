//! Schedulers that are offline. Nobody chooses one for a process, and what still reaches its queue
//! it passes on instead of taking a turn.

use std::sync::atomic::Ordering::Relaxed;

use super::{Scheduler, Schedulers};

impl Schedulers {
    #[inline]
    pub(super) fn online(&self) -> &[Scheduler] {
        &self.all[..self.online.load(Relaxed)]
    }

    /// Those that come online are called in like any parked scheduler, when work remains.
    pub(crate) fn set_online(&self, count: usize) {
        self.online.store(count.clamp(1, self.all.len()), Relaxed);
    }

    pub(crate) fn offline_are_parked(&self) -> bool {
        self.all[self.online().len()..].iter().all(|scheduler| scheduler.station.is_parked())
    }

    #[cold]
    pub(super) fn evacuate(&self, offline: &Scheduler) {
        while let Some((priority, processes)) = offline.station.steal(usize::MAX) {
            self.wake(self.next_in_rotation().station.push(priority, processes));
        }
    }
}
