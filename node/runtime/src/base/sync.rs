//! The lock and the atomics of the run queue and the inbox. `tests/loom` compiles those two against
//! loom's instead, so it checks how they use a lock, and not this lock itself.
//!
//! The mutex is for locks that are held for a few instructions. It keeps no list of waiters, so
//! unlocking is a plain store where other mutexes need a second atomic exchange. Those exchanges
//! are most of what passing a message costs.
#![expect(unsafe_code)]

pub(crate) use std::sync::atomic::{
    AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, Ordering,
};
use std::time::Duration;

use parking_lot::lock_api;
use parking_lot::lock_api::RawMutex;

pub(crate) type Mutex<T> = lock_api::Mutex<SpinLock, T>;
pub(crate) type MutexGuard<'a, T> = lock_api::MutexGuard<'a, SpinLock, T>;

/// How long a waiter keeps away between looks: a microsecond or two, which is far longer than a lock
/// is held. Senders on two cores then take a mailbox in bursts. If they took turns, its cache line
/// would change cores with each message, which can double what one costs.
const SPINS: u32 = 64;

pub struct SpinLock(AtomicBool);

// SAFETY: only the thread whose swap turns the flag on holds the lock, until it turns it off. The
// acquire and the release order each holder's accesses after the last holder's.
unsafe impl RawMutex for SpinLock {
    const INIT: Self = Self(AtomicBool::new(false));
    type Guard = ();

    #[inline]
    fn lock(&self) {
        if self.try_lock().is_none() {
            self.wait();
        }
    }

    #[inline]
    fn try_lock(&self) -> Option<()> {
        (!self.0.swap(true, Ordering::Acquire)).then_some(())
    }

    #[inline]
    unsafe fn unlock(&self, (): ()) {
        self.0.store(false, Ordering::Release);
    }

    fn is_locked(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl SpinLock {
    /// Spins, then yields, then sleeps, so that a holder which has lost its core gets it back.
    #[cold]
    fn wait(&self) {
        for attempt in 0_u64.. {
            match attempt {
                0..4 => (0..SPINS).for_each(|_| std::hint::spin_loop()),
                4..14 => std::thread::yield_now(),
                _ => std::thread::sleep(Duration::from_micros(50)),
            }
            if !self.is_locked() && self.try_lock().is_some() {
                return;
            }
        }
    }
}
