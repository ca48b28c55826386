//! How many collections there have been in this OS process, and how many words they have freed.
//!
//! Each thread adds to the totals only now and then, so that schedulers share no busy cache line.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

const BATCH: u64 = 64;

static COUNT: AtomicU64 = AtomicU64::new(0);
static WORDS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static UNFLUSHED: Cell<(u64, u64)> = const { Cell::new((0, 0)) };
}

/// Counts a collection. One that `was_asked_for` shows in the totals at once.
#[inline]
pub(super) fn count(freed: usize, was_asked_for: bool) {
    let (count, words) = UNFLUSHED.get();
    UNFLUSHED.set((count + 1, words + freed as u64));
    if count >= BATCH || was_asked_for {
        totals();
    }
}

/// The number of collections, and the words that they have freed.
pub(crate) fn totals() -> (u64, u64) {
    let (count, words) = UNFLUSHED.take();
    (COUNT.fetch_add(count, Relaxed) + count, WORDS.fetch_add(words, Relaxed) + words)
}
