//! What a test node has in place of a machine: a processor that can be paused, and a time of day.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::Notify;
use tokio::time::Instant;
use trapline_store::Millis;

/// The time of day at which every test cluster starts: the year 2000.
const FIRST_MOMENT: Millis = 946_684_800_000;

#[derive(Debug, Default)]
pub(super) struct Machine {
    is_paused: AtomicBool,
    resumed: Notify,
    skew: AtomicI64,
}

impl Machine {
    pub(super) fn set_paused(&self, is_paused: bool) {
        self.is_paused.store(is_paused, Relaxed);
        self.resumed.notify_waiters();
    }

    /// Runs `task` except while the machine is paused.
    pub(super) fn run(self: Arc<Self>, mut task: BoxFuture<'static, ()>) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            loop {
                let running = poll_fn(|cx| match self.is_paused.load(Relaxed) {
                    true => false.into(),
                    false => task.poll_unpin(cx).map(|()| true),
                });
                if running.await {
                    return;
                }
                let resumed = self.resumed.notified();
                if self.is_paused.load(Relaxed) {
                    resumed.await;
                }
            }
        })
    }

    pub(super) fn step_clock(&self, by: Millis) {
        self.skew.fetch_add(by, Relaxed);
    }

    /// The time of day, in a cluster that was made at `start`.
    pub(super) fn now(&self, start: Instant) -> Millis {
        FIRST_MOMENT + start.elapsed().as_millis() as Millis + self.skew.load(Relaxed)
    }
}
