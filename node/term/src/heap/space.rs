//! A run of words that is filled from its start.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::word::Word;

pub(super) const WORD: usize = size_of::<Word>();

/// The memory is reached only through addresses, never through the vector.
#[derive(Debug, Default)]
pub(super) struct Space(Vec<MaybeUninit<Word>>);

impl Space {
    pub(super) fn new(words: usize) -> Self {
        Self(Vec::with_capacity(words))
    }

    pub(super) fn words(&self) -> usize {
        self.0.capacity()
    }

    /// Where it lies, to compare addresses with.
    pub(super) fn extent(&self) -> Range<usize> {
        self.0.as_ptr().addr()..self.0.as_ptr().addr() + self.words() * WORD
    }

    pub(super) fn addresses(&mut self) -> Range<usize> {
        let start = self.0.as_mut_ptr().expose_provenance();
        start..start + self.words() * WORD
    }
}
