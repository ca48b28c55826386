//! New terms that hold parts of old ones without copying them.
//!
//! Every word on the builder's stack is valid while both its fragment and `'h` last. The builder is
//! never handed out, and is finished only if it was given no pointer into another heap.
#![expect(unsafe_code)]

use std::marker::PhantomData;

use super::fragment::Fragment;
use super::word::Word;
use super::{Builder, Term, TermRef};

/// A term under construction that may point into the heap `'h`, as the result of `reverse` or `++`
/// does. Like a [`Builder`], it is a stack, and a method that finds too few terms on it panics.
///
/// ```
/// use trapline_term::{Term, heap::Draft};
///
/// let old: Term = "[{b}, {c}]".parse()?;
/// let mut draft = Draft::from(old.as_ref());
/// draft.push(1.into());
/// draft.prepend();
/// assert_eq!(draft.top().to_string(), "[1,{b},{c}]");
/// # Ok::<(), trapline_term::ParseError>(())
/// ```
#[derive(Debug, Default)]
pub struct Draft<'h> {
    builder: Builder,
    borrows: bool,
    heap: PhantomData<TermRef<'h>>,
}

impl<'h> Draft<'h> {
    /// Pushes a term of the old heap.
    #[inline]
    pub fn push(&mut self, term: TermRef<'h>) {
        self.borrows |= !term.word().is_immediate();
        // SAFETY: the draft can't outlive `'h`, and `borrows` keeps the builder from being finished.
        unsafe { self.builder.lend(term) }
    }

    /// Pushes a new term, as [`Builder::term`] does.
    pub fn push_new(&mut self, term: impl Into<Term>) {
        self.builder.term(term.into());
    }

    /// Exchanges the top two terms.
    pub fn swap(&mut self) {
        self.builder.swap();
    }

    /// Replaces a tail, and a head above it, with a list.
    #[inline]
    pub fn prepend(&mut self) {
        self.builder.swap();
        self.builder.list_with_tail(1);
    }

    /// Replaces `len` terms, and a tail above them, with a list.
    pub fn list_with_tail(&mut self, len: usize) {
        self.builder.list_with_tail(len);
    }

    /// Replaces the top `len` terms with a tuple of them.
    pub fn tuple(&mut self, len: usize) {
        self.builder.tuple(len);
    }

    /// The term on top of the stack.
    pub fn top(&self) -> TermRef<'_> {
        self.builder.top()
    }

    /// The top word, which is valid while `'h` and the fragment last.
    pub(super) fn into_parts(self) -> (Word, Fragment) {
        self.builder.into_parts()
    }

    /// Takes the term on top of the stack, unless it may point into the old heap. A
    /// [`Copier`](super::Copier) makes a term of any draft.
    pub fn take(&mut self) -> Option<Term> {
        (!self.borrows).then(|| std::mem::take(&mut self.builder).finish())
    }
}

impl<'h> From<TermRef<'h>> for Draft<'h> {
    fn from(term: TermRef<'h>) -> Self {
        let mut draft = Self::default();
        draft.push(term);
        draft
    }
}

impl From<Term> for Draft<'_> {
    fn from(term: Term) -> Self {
        let mut draft = Self::default();
        draft.push_new(term);
        draft
    }
}
