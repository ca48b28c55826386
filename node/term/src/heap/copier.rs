//! Copying a term a piece at a time.
//!
//! Until the copy is complete, its slots point at the original, which `'h` keeps alive. Its root is
//! handed out only once none does.
#![expect(unsafe_code)]

use std::mem;
use std::task::{Poll, ready};

use super::fragment::{Fragment, Measure};
use super::word::Word;
use super::{Term, TermRef};

/// A [`TermRef::to_term`] that can be paused.
#[derive(Debug)]
pub struct Copier<'h> {
    original: TermRef<'h>,
    measure: Measure<'h>,
    fragment: Fragment,
    /// The copy's root and how far it has been scanned, once there is room for all of it.
    progress: Option<(Word, usize)>,
}

impl<'h> Copier<'h> {
    /// Prepares to copy a term.
    pub fn new(original: TermRef<'h>) -> Self {
        let measure = Measure::new(original);
        Self { original, measure, fragment: Fragment::default(), progress: None }
    }

    /// Copies until the term is complete or the fuel is spent.
    pub fn step(&mut self, fuel: &mut usize) -> Poll<Term> {
        let size = ready!(self.measure.step(fuel));
        let (root, scan) =
            self.progress.get_or_insert_with(|| self.fragment.begin_copy(self.original, size));
        // SAFETY: only this copy is ever made in the fragment, and the original is borrowed.
        ready!(unsafe { self.fragment.continue_copy(scan, fuel) });
        let root = *root;
        self.progress = None;
        // SAFETY: the scan has ended, so every slot points into the fragment.
        Poll::Ready(unsafe { Term::from_parts(root, mem::take(&mut self.fragment)) })
    }
}
