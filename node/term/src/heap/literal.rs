//! Terms that many processes read in place: a module's literals, and persistent terms.
//!
//! Every pointer in a literal has a bit set that tells collectors to leave its target alone. A copy of
//! a literal has ordinary pointers, so the bit never outlives the memory it stands for.
#![expect(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::TermRef;
use super::fragment::Fragment;
use super::word::Word;

/// A term that a [`Heap`](super::Heap) can point into without owning it.
#[derive(Debug, Clone)]
pub struct Literal {
    root: Word,
    shared: Arc<Shared>,
}

#[derive(Debug)]
struct Shared {
    fragment: Fragment,
    is_retired: AtomicBool,
}

impl Literal {
    /// Copies a term into a literal.
    pub fn new(term: TermRef<'_>) -> Self {
        let mut fragment = Fragment::default();
        Self::of(fragment.copy(term), fragment)
    }

    /// The same, but a part that the term has twice is copied once.
    pub fn with_sharing(term: TermRef<'_>) -> Self {
        let (root, fragment) = Fragment::with_sharing(term);
        Self::of(root, fragment)
    }

    fn of(root: Word, mut fragment: Fragment) -> Self {
        fragment.tag_literal();
        let shared = Arc::new(Shared { fragment, is_retired: AtomicBool::new(false) });
        Self { root: root.tag_literal(), shared }
    }

    /// Borrows the term, to read or to copy it. A heap may point into it only through
    /// [`Alloc::pin`](super::Alloc::pin), or if it is never freed.
    pub fn get(&self) -> TermRef<'_> {
        // SAFETY: the root points into the fragment, which the borrow keeps alive and unchanged.
        unsafe { TermRef::from_word(self.root) }
    }

    /// Gives the term up. In its next full sweep, a heap that has pinned the term copies the parts
    /// that it still reaches, and lets go.
    pub fn retire(self) {
        self.shared.is_retired.store(true, Relaxed);
    }

    /// Whether it has been [retired](Literal::retire).
    pub fn is_retired(&self) -> bool {
        self.shared.is_retired.load(Relaxed)
    }

    /// How many bytes the term keeps allocated.
    pub fn memory(&self) -> usize {
        self.shared.fragment.memory()
    }

    pub(super) fn words(&self) -> usize {
        self.shared.fragment.words()
    }

    pub(super) fn addresses(&self) -> Range<usize> {
        self.shared.fragment.addresses()
    }
}
