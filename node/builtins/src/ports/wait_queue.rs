//! Waiting for a descriptor. tokio keeps one waker for each direction, and a wait queue lets many share it.

use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use tokio::sync::Notify;
use tokio::task::coop;
use trapline_runtime::internal::builtins::defer;

/// Those who wait for one thing, whether they are processes or tasks.
#[derive(Debug)]
pub struct WaitQueue {
    waiters: Arc<Waiters>,
    waker: Waker,
}

#[derive(Debug, Default)]
struct Waiters(Notify);

impl Wake for Waiters {
    fn wake(self: Arc<Self>) {
        self.0.notify_waiters();
    }
}

impl Default for WaitQueue {
    fn default() -> Self {
        let waiters = Arc::<Waiters>::default();
        Self { waker: Arc::clone(&waiters).into(), waiters }
    }
}

impl WaitQueue {
    /// A context whose waker wakes the whole queue.
    pub fn context(&self) -> Context<'_> {
        Context::from_waker(&self.waker)
    }

    /// Wakes all who wait. Some are tokio tasks, so a process leaves that for the end of its turn.
    pub fn wake_all(&self) {
        let waker = self.waker.clone();
        defer(|| waker.wake());
    }

    /// Makes an attempt now, and another after each wake, until one is ready.
    pub async fn until<T>(&self, mut attempt: impl FnMut(&mut Context<'_>) -> Poll<T>) -> T {
        loop {
            let woken = self.waiters.0.notified();
            if let Poll::Ready(value) = attempt(&mut self.context()) {
                return value;
            }
            woken.await;
            // When a task has spent its allowance, tokio refuses the attempt and may wake it at once.
            coop::consume_budget().await;
        }
    }
}
