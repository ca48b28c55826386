//! A lock for each key, which exists only while someone wants it.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::Arc;

use dashmap::DashMap;
use trapline_term::Term;

/// Each lock, with the number of callers that hold it or wait for it.
#[derive(Default)]
pub(super) struct KeyLocks<L>(DashMap<Term, (Arc<L>, usize)>);

/// One caller's interest in a key's lock.
pub(super) struct KeyLock<'a, L> {
    locks: &'a KeyLocks<L>,
    key: &'a Term,
    lock: Arc<L>,
}

impl<L: Default> KeyLocks<L> {
    pub(super) fn at<'a>(&'a self, key: &'a Term) -> KeyLock<'a, L> {
        let mut entry = self.0.entry(key.clone()).or_default();
        let (lock, callers) = &mut *entry;
        *callers += 1;
        KeyLock { locks: self, key, lock: Arc::clone(lock) }
    }
}

impl<L> Deref for KeyLock<'_, L> {
    type Target = L;

    fn deref(&self) -> &L {
        &self.lock
    }
}

impl<L> Drop for KeyLock<'_, L> {
    fn drop(&mut self) {
        self.locks.0.remove_if_mut(self.key, |_, (_, callers)| {
            *callers -= 1;
            *callers == 0
        });
    }
}

thread_local! {
    /// Whether this thread holds a blocking lock, of any registry.
    static HAS_TURN: Cell<bool> = const { Cell::new(false) };
}

impl KeyLocks<parking_lot::Mutex<()>> {
    /// Runs `work` once no other thread is doing so for `key`.
    ///
    /// A thread that already has a turn, at whatever key, goes ahead without waiting. So no thread
    /// that is waited for ever waits, and there can be no cycle.
    pub(super) fn in_turn<R>(&self, key: &Term, work: impl FnOnce() -> R) -> R {
        struct Turn;

        impl Drop for Turn {
            fn drop(&mut self) {
                HAS_TURN.set(false);
            }
        }

        if HAS_TURN.replace(true) {
            return work();
        }
        let _turn = Turn;
        let lock = self.at(key);
        let _held = lock.lock();
        work()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_is_shared_while_it_is_wanted_and_then_freed() {
        let (locks, key) = (KeyLocks::<()>::default(), Term::from(1));
        let (first, second) = (locks.at(&key), locks.at(&key));
        drop(first);
        assert!(Arc::ptr_eq(&second.lock, &locks.at(&key).lock));
        drop(second);
        assert!(locks.0.is_empty());
    }
}
