//! The connection driver, which runs all the futures of one socket as a single tokio task.
//!
//! hyper wants a task for the connection and another for each stream, and they wake each other for
//! every message. Each such wake-up may go through another thread, which costs more than the
//! message does. Here they are subtasks of one task, and a subtask that wakes another just has it
//! polled next. The socket also gets a single owner: when the driver ends, so does every subtask.
//!
//! A thread that sleeps takes tens of microseconds to wake, which is longer than a round trip to a
//! nearby node. So when an idle node has sent something, the driver busy-polls: it keeps its thread
//! for a moment, and asks the kernel for input itself. Polling through tokio would not do, since each
//! yield wakes another worker, which goes to sleep on the sockets and must be woken by the answer.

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
use trapline_runtime::internal::dist::Peer;

use crate::transport::MeteredSocket;

/// How often the subtasks are polled before tokio's other tasks get a turn. A message in or out takes
/// two rounds, the second finding nothing to do.
const ROUNDS: usize = 4;
/// A poll that has lasted this long is moving large bodies. A round of that can take a millisecond,
/// while a scheduler that it has woken waits for this thread, or another thread for this core.
const LONG_POLL: Duration = Duration::from_micros(100);
/// How many long polls yield their core after a small signal has come. Yielding costs large bodies a
/// fifth of their speed, so it stops when small signals do.
const YIELDS_AFTER_SMALL_SIGNAL: u8 = 64;
/// After this many busy polls in a row have found nothing, only one chance in 64 is taken.
const MOST_MISSES: u32 = 6;

/// Nothing is being polled, so a wake-up goes to tokio.
const IDLE: u8 = 0;
/// A round is under way.
const POLLING: u8 = 1;
/// Another round must follow, and is certain to.
const WOKEN: u8 = 2;

/// A handle on a running driver.
#[derive(Clone)]
pub(crate) struct Driver(Weak<Shared>);

/// Only the driver's own task uses `yields_left` and `busy_poll`, so they are never contended.
#[derive(Default)]
struct Shared {
    spawned: Mutex<Vec<BoxFuture<'static, ()>>>,
    waker: Arc<DriverWaker>,
    yields_left: AtomicU8,
    busy_poll: Mutex<Option<BusyPoll>>,
}

/// The subtasks' waker. tokio takes a task that wakes itself for one that yields, and wakes another
/// thread to help. So a wake-up during a round is noted here and goes no further.
#[derive(Default)]
struct DriverWaker {
    state: AtomicU8,
    task: AtomicWaker,
}

struct BusyPoll {
    peer: Arc<Peer>,
    socket: MeteredSocket,
    backoff: Backoff,
}

/// Makes busy polls exponentially rarer while no answer comes in time.
#[derive(Default)]
struct Backoff {
    misses: u32,
    /// How many of the next chances to busy-poll are passed up.
    skip: u32,
}

impl Driver {
    /// Runs `main` and the subtasks that are spawned beside it, until `main` is done.
    pub(crate) async fn run<F>(main: impl FnOnce(Self) -> F) -> F::Output
    where
        F: Future<Output: Send> + Send,
    {
        let shared = Arc::new(Shared::default());
        let (state, waker) = (&shared.waker.state, Waker::from(shared.waker.clone()));
        let mut subtasks = FuturesUnordered::new();
        subtasks.push(main(Self(Arc::downgrade(&shared))).map(Some).boxed());
        poll_fn(|task| {
            shared.waker.task.register(task.waker());
            let began = Instant::now();
            for _ in 0..ROUNDS {
                state.swap(POLLING, Ordering::AcqRel);
                subtasks.extend(shared.spawned.lock().drain(..).map(|f| f.map(|()| None).boxed()));
                while let Poll::Ready(Some(done)) =
                    subtasks.poll_next_unpin(&mut Context::from_waker(&waker))
                {
                    if let Some(output) = done {
                        return Poll::Ready(output);
                    }
                }
                if let Some(busy_poll) = &mut *shared.busy_poll.lock() {
                    busy_poll.run(|| state.load(Ordering::Relaxed) == WOKEN);
                }
                if state.swap(IDLE, Ordering::AcqRel) == POLLING {
                    return Poll::Pending;
                }
                let yields_left = shared.yields_left.load(Ordering::Relaxed);
                if yields_left > 0 && began.elapsed() > LONG_POLL {
                    shared.yields_left.store(yields_left - 1, Ordering::Relaxed);
                    std::thread::yield_now();
                    break;
                }
            }
            task.waker().wake_by_ref();
            Poll::Pending
        })
        .await
    }

    /// Runs `subtask` until it or the driver is done. It is polled only when it has been woken.
    pub(crate) fn spawn(&self, subtask: impl Future<Output = ()> + Send + 'static) {
        if let Some(shared) = self.0.upgrade() {
            shared.spawned.lock().push(subtask.boxed());
            shared.waker.wake_by_ref();
        }
    }

    /// Notes that a small signal has come, so that long polls yield for a while to those that follow.
    pub(crate) fn expect_small_signals(&self) {
        if let Some(shared) = self.0.upgrade() {
            shared.yields_left.store(YIELDS_AFTER_SMALL_SIGNAL, Ordering::Relaxed);
        }
    }

    /// From now on, busy-polls `socket` for the answers of `peer` when the subtasks are idle.
    pub(crate) fn enable_busy_poll(&self, peer: Arc<Peer>, socket: MeteredSocket) {
        if let Some(shared) = self.0.upgrade() {
            *shared.busy_poll.lock() = Some(BusyPoll { peer, socket, backoff: Backoff::default() });
        }
    }
}

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Driver {
    fn execute(&self, subtask: F) {
        self.spawn(subtask);
    }
}

impl Wake for DriverWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.state.swap(WOKEN, Ordering::AcqRel) == IDLE {
            self.task.wake();
        }
    }
}

impl BusyPoll {
    /// Holds the thread while an answer may be near, unless a subtask or a process needs it.
    fn run(&mut self, is_woken: impl Fn() -> bool) {
        let core = self.peer.core();
        let is_needed = || is_woken() || !core.schedulers.are_parked();
        let limit = core.settings.busy_wait;
        if limit.is_zero() || is_needed() || !self.peer.has_just_spoken() {
            return;
        }
        self.backoff.try_wait(|| {
            // tokio's clock may be paused, and the loop would then never end.
            let began = std::time::Instant::now();
            while !self.socket.has_input() && !is_needed() && began.elapsed() < limit {}
            began.elapsed() < limit
        });
    }
}

impl Backoff {
    /// Takes or passes up a chance to `wait`, which says whether it has ended in time.
    fn try_wait(&mut self, wait: impl FnOnce() -> bool) {
        if self.skip > 0 {
            self.skip -= 1;
        } else {
            self.misses = if wait() { 0 } else { MOST_MISSES.min(self.misses + 1) };
            self.skip = (1 << self.misses) - 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Backoff;

    #[test]
    fn waits_grow_rare_while_they_are_in_vain_and_come_back_with_the_first_answer() {
        let (mut backoff, mut taken) = (Backoff::default(), Vec::new());
        for chance in 0..257 {
            backoff.try_wait(|| {
                taken.push(chance);
                chance > 200
            });
        }
        assert_eq!(taken, [0, 2, 6, 14, 30, 62, 126, 190, 254, 255, 256]);
    }
}
