//! Waiting for a socket. tokio keeps one waker for each direction, and a wait queue lets many share it.

use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use tokio::sync::Notify;
use tokio::task::coop;
use trapline_runtime::internal::builtins::defer;

pub(super) struct WaitQueue {
    waiters: Arc<Waiters>,
    waker: Waker,
}

#[derive(Default)]
struct Waiters(Notify);

impl Wake for Waiters {
    fn wake(self: Arc<Self>) {
        self.0.notify_waiters();
    }
}

impl WaitQueue {
    pub(super) fn new() -> Self {
        let waiters = Arc::<Waiters>::default();
        Self { waker: Arc::clone(&waiters).into(), waiters }
    }

    /// A context whose waker wakes the whole queue.
    pub(super) fn context(&self) -> Context<'_> {
        Context::from_waker(&self.waker)
    }

    /// Wakes all who wait. Some are tokio tasks, so a process leaves that for the end of its turn.
    pub(super) fn wake_all(&self) {
        let waker = self.waker.clone();
        defer(|| waker.wake());
    }

    /// Makes an attempt now, and another after each wake, until one is ready.
    pub(super) async fn until<T>(&self, mut attempt: impl FnMut(&mut Context<'_>) -> Poll<T>) -> T {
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
