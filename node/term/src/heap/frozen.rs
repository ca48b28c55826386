//! Terms that many processes read in place: a module's literals, and persistent terms.
//!
//! Every pointer in a frozen term has a bit set that tells collectors to leave its target alone. A
//! copy of such a term has ordinary pointers, so the bit never outlives the memory it stands for.
#![expect(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::TermRef;
use super::fragment::Fragment;
use super::word::Word;

/// The bytes of all the terms that were retired while a heap had them pinned. It wraps around.
static RETIRED: AtomicUsize = AtomicUsize::new(0);

pub(super) fn retired_bytes() -> usize {
    RETIRED.load(Relaxed)
}

/// A term that a [`Heap`](super::Heap) can point into without owning it.
#[derive(Debug, Clone)]
pub struct Frozen {
    root: Word,
    fragment: Arc<Fragment>,
}

impl Frozen {
    /// A frozen copy of a term.
    pub fn new(term: TermRef<'_>) -> Self {
        let mut fragment = Fragment::default();
        let root = fragment.copy(term).frozen();
        fragment.freeze();
        Self { root, fragment: Arc::new(fragment) }
    }

    /// Borrows the term, to read or to copy it.
    pub fn get(&self) -> TermRef<'_> {
        // SAFETY: the root points into the fragment, which the borrow keeps alive and unchanged.
        unsafe { TermRef::from_word(self.root) }
    }

    /// Keeps the term for good.
    pub fn leak(self) -> TermRef<'static> {
        let root = self.root;
        if !root.is_immediate() {
            std::mem::forget(self);
        }
        // SAFETY: what the root points at is never freed now.
        unsafe { TermRef::from_word(root) }
    }

    /// Gives the term up. Only a full sweep unpins it, so this brings that nearer for heaps with pins.
    pub fn retire(self) {
        if Arc::strong_count(&self.fragment) > 1 {
            RETIRED.fetch_add(self.memory(), Relaxed);
        }
    }

    /// How many bytes the term keeps allocated.
    pub fn memory(&self) -> usize {
        self.fragment.memory()
    }

    pub(super) fn addresses(&self) -> Range<usize> {
        self.fragment.addresses()
    }
}
