//! Waiting for a socket. tokio keeps one waker for each direction, and a bell lets many share it.

use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use tokio::sync::Notify;
use tokio::task::coop;
use trapline_runtime::internal::defer;

pub(super) struct Bell {
    listeners: Arc<Listeners>,
    waker: Waker,
}

#[derive(Default)]
struct Listeners(Notify);

impl Wake for Listeners {
    fn wake(self: Arc<Self>) {
        self.0.notify_waiters();
    }
}

impl Bell {
    pub(super) fn new() -> Self {
        let listeners = Arc::<Listeners>::default();
        Self { waker: Arc::clone(&listeners).into(), listeners }
    }

    /// A context whose waker rings the bell.
    pub(super) fn context(&self) -> Context<'_> {
        Context::from_waker(&self.waker)
    }

    /// Wakes all who wait. Some are tokio tasks, so a process leaves that for the end of its turn.
    pub(super) fn ring(&self) {
        let waker = self.waker.clone();
        defer(|| waker.wake());
    }

    /// Makes an attempt now, and another after each ring, until one is ready.
    pub(super) async fn until<T>(&self, mut attempt: impl FnMut(&mut Context<'_>) -> Poll<T>) -> T {
        loop {
            let rung = self.listeners.0.notified();
            if let Poll::Ready(value) = attempt(&mut self.context()) {
                return value;
            }
            rung.await;
            // When a task has spent its allowance, tokio refuses the attempt and may ring at once.
            coop::consume_budget().await;
        }
    }
}
