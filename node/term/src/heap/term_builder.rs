//! New terms that hold parts of old ones without copying them.
//!
//! Every word on the stack is valid while both the fragment and `'h` last. The inner builder is never
//! handed out, and is finished only if it was given no pointer into another heap.
#![expect(unsafe_code)]

use std::marker::PhantomData;

use super::fragment::Fragment;
use super::word::Word;
use super::{FragmentBuilder, Term, TermRef};

/// A term under construction that may point into the heap `'h`, as the result of `reverse` or `++`
/// does. Like a [`FragmentBuilder`], it is a stack, and a method that finds too few terms on it panics.
///
/// ```
/// use trapline_term::{Term, heap::TermBuilder};
///
/// let old: Term = "[{b}, {c}]".parse()?;
/// let mut builder = TermBuilder::from(old.as_ref());
/// builder.push(1.into());
/// builder.prepend();
/// assert_eq!(builder.top().to_string(), "[1,{b},{c}]");
/// # Ok::<(), trapline_term::ParseError>(())
/// ```
#[derive(Debug, Default)]
pub struct TermBuilder<'h> {
    builder: FragmentBuilder,
    borrows: bool,
    heap: PhantomData<TermRef<'h>>,
}

impl<'h> TermBuilder<'h> {
    /// Pushes a term of the old heap.
    #[inline]
    pub fn push(&mut self, term: TermRef<'h>) {
        self.borrows |= !term.word().is_immediate();
        // SAFETY: the term builder can't outlive `'h`, and `borrows` keeps the builder from being finished.
        unsafe { self.builder.push_borrowed(term) }
    }

    /// Pushes a new term, as [`FragmentBuilder::term`] does.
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
    /// [`Copier`](super::Copier) makes a term of any term builder.
    pub fn take(&mut self) -> Option<Term> {
        (!self.borrows).then(|| std::mem::take(&mut self.builder).finish())
    }
}

impl<'h> From<TermRef<'h>> for TermBuilder<'h> {
    fn from(term: TermRef<'h>) -> Self {
        let mut builder = Self::default();
        builder.push(term);
        builder
    }
}

impl From<Term> for TermBuilder<'_> {
    fn from(term: Term) -> Self {
        let mut builder = Self::default();
        builder.push_new(term);
        builder
    }
}
