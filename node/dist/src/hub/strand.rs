//! Runs all the futures of one socket as a single tokio task.
//!
//! hyper wants a task for the connection and another for each stream, and they wake each other for
//! every message. Each such wake-up may go through another thread, which costs more than the
//! message does. Here they are parts of one task, and a part that wakes another just has it polled
//! next.
//!
//! It also gives the socket a single owner: when the strand ends, nothing of it is left running.

use std::future::poll_fn;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::task::AtomicWaker;
use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::vigil::Vigil;

/// How often the parts are polled before tokio's other tasks get a turn. A message in or out takes
/// two rounds, the second finding nothing to do.
const ROUNDS: usize = 4;
/// A poll that has lasted this long is busy with bulk. A round of that can take a millisecond, while
/// a scheduler that it has woken waits for this thread, or another thread for this core.
const LONG_POLL: Duration = Duration::from_micros(100);
/// How many long polls give way after a small signal. It costs bulk a fifth of its speed.
const COURTESIES: u8 = 64;

/// Nothing is being polled, so a wake-up goes to tokio.
const IDLE: u8 = 0;
/// A round is under way.
const POLLING: u8 = 1;
/// Another round must follow, and is certain to.
const WOKEN: u8 = 2;

/// Adds parts to a running strand.
#[derive(Clone)]
pub(crate) struct Strand(Weak<Shared>);

#[derive(Default)]
struct Shared {
    new_parts: Mutex<Vec<BoxFuture<'static, ()>>>,
    alarm: Arc<Alarm>,
    /// Only the strand's own task uses these two.
    courtesies: AtomicU8,
    vigil: Mutex<Option<Vigil>>,
}

/// The parts' waker. tokio takes a task that wakes itself for one that yields, and wakes another
/// thread to help. So a wake-up during a round is noted here and goes no further.
#[derive(Default)]
struct Alarm {
    state: AtomicU8,
    task: AtomicWaker,
}

impl Strand {
    /// Runs `main` and the parts added beside it, until `main` is done.
    pub(crate) async fn run<F>(main: impl FnOnce(Self) -> F) -> F::Output
    where
        F: Future<Output: Send> + Send,
    {
        let shared = Arc::new(Shared::default());
        let alarm = &shared.alarm;
        let waker = Waker::from(alarm.clone());
        let mut parts = FuturesUnordered::new();
        parts.push(main(Self(Arc::downgrade(&shared))).map(Some).boxed());
        poll_fn(|task| {
            alarm.task.register(task.waker());
            let began = Instant::now();
            for _ in 0..ROUNDS {
                alarm.state.swap(POLLING, Ordering::AcqRel);
                parts.extend(shared.new_parts.lock().drain(..).map(|p| p.map(|()| None).boxed()));
                while let Poll::Ready(Some(done)) =
                    parts.poll_next_unpin(&mut Context::from_waker(&waker))
                {
                    if let Some(output) = done {
                        return Poll::Ready(output);
                    }
                }
                if let Some(vigil) = &mut *shared.vigil.lock() {
                    vigil.keep(|| alarm.state.load(Ordering::Relaxed) == WOKEN);
                }
                if alarm.state.swap(IDLE, Ordering::AcqRel) == POLLING {
                    return Poll::Pending;
                }
                let courtesies = shared.courtesies.load(Ordering::Relaxed);
                if courtesies > 0 && began.elapsed() > LONG_POLL {
                    shared.courtesies.store(courtesies - 1, Ordering::Relaxed);
                    std::thread::yield_now();
                    break;
                }
            }
            task.waker().wake_by_ref();
            Poll::Pending
        })
        .await
    }

    /// Says that a small signal has come, so that bulk gives way for a while to those that follow.
    pub(crate) fn expect_small_signals(&self) {
        if let Some(shared) = self.0.upgrade() {
            shared.courtesies.store(COURTESIES, Ordering::Relaxed);
        }
    }

    /// Has `vigil` kept whenever the parts have nothing to do.
    pub(crate) fn keep(&self, vigil: Vigil) {
        if let Some(shared) = self.0.upgrade() {
            *shared.vigil.lock() = Some(vigil);
        }
    }

    /// Runs `part` until it or the strand is done.
    pub(crate) fn add(&self, part: impl Future<Output = ()> + Send + 'static) {
        if let Some(shared) = self.0.upgrade() {
            shared.new_parts.lock().push(part.boxed());
            shared.alarm.wake_by_ref();
        }
    }
}

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Strand {
    fn execute(&self, part: F) {
        self.add(part);
    }
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.state.swap(WOKEN, Ordering::AcqRel) == IDLE {
            self.task.wake();
        }
    }
}
