//! How many bytes the large binaries of this OS process take.
//!
//! A buffer is counted by the thread that makes it, and uncounted by the one that frees it. Threads
//! have counters on different cache lines, and only the wrapping sum of those means anything.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[repr(align(128))]
struct PaddedCounter(AtomicUsize);

static COUNTERS: [PaddedCounter; 32] = [const { PaddedCounter(AtomicUsize::new(0)) }; 32];

#[inline]
fn thread_counter() -> &'static AtomicUsize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local! {
        static INDEX: usize = THREADS.fetch_add(1, Relaxed);
    }
    &COUNTERS[INDEX.with(|index| index % COUNTERS.len())].0
}

#[inline]
pub(super) fn add(bytes: usize) {
    thread_counter().fetch_add(bytes, Relaxed);
}

#[inline]
pub(super) fn subtract(bytes: usize) {
    thread_counter().fetch_sub(bytes, Relaxed);
}

/// The bytes of all large binaries in heaps, messages and tables, however many hold each.
pub fn binary_memory() -> usize {
    let sum = COUNTERS.iter().fold(0, |sum, it| it.0.load(Relaxed).wrapping_add(sum));
    // The counters are read one by one, so a release may be seen without its allocation.
    sum.cast_signed().max(0).cast_unsigned()
}
