//! Copying terms, breadth first: a term is measured, and then the copy is its own queue of work.
//!
//! Until a copy is complete, its slots point at the original, which is borrowed meanwhile. Its root is
//! handed out only once none does.
#![expect(unsafe_code)]

use std::sync::Arc;
use std::task::{Poll, ready};
use std::{mem, ptr};

use smallvec::SmallVec;

use super::buffer::Buffer;
use super::fragment::Fragment;
use super::word::Word;
use super::{Raw, Term, TermRef};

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

/// Fills `room` with a copy, and returns its root. That is valid while the buffers given to `keep` are.
///
/// # Safety
/// There must be room for as many words as the term [measures](Measure).
#[inline]
pub(super) unsafe fn copy_to(
    room: *mut Word,
    term: TermRef<'_>,
    mut keep: impl FnMut(Arc<Buffer>, usize),
) -> Word {
    let (mut scan, mut free) = (room, room);
    // SAFETY: the copy fills the room exactly. Raw payloads are skipped, so each other word is a
    // header or a term of the original, until the scan has replaced it.
    unsafe {
        let root = copy_outermost(term, &mut free, &mut keep);
        while scan < free {
            match (*scan).as_header() {
                None => *scan = copy_outermost(TermRef::from_word(*scan), &mut free, &mut keep),
                Some((kind, _)) if kind.holds_terms() => {}
                Some((_, len)) => scan = scan.add(len),
            }
            scan = scan.add(1);
        }
        root
    }
}

/// Copies one cell or object, leaving its slots pointing at the original.
///
/// # Safety
/// There must be room for it at `free`.
#[inline(always)]
unsafe fn copy_outermost(
    term: TermRef<'_>,
    free: &mut *mut Word,
    keep: &mut impl FnMut(Arc<Buffer>, usize),
) -> Word {
    let address = free.expose_provenance();
    let (from, len, copy) = if let Some(cell) = term.as_cell() {
        (cell.as_ptr().cast(), cell.len(), Word::cell(address))
    } else if let Some(object) = term.object() {
        if let Some((buffer, bytes)) = object.kept() {
            keep(Arc::clone(&buffer), bytes);
        }
        (object.words().as_ptr(), object.words().len(), Word::boxed(address))
    } else {
        return term.word();
    };
    // SAFETY: the original has `len` words, and the caller vouches for the room.
    unsafe {
        ptr::copy_nonoverlapping(from, *free, len);
        *free = free.add(len);
    }
    copy
}

/// Counts the words that a copy of a term takes.
#[derive(Debug)]
pub(super) struct Measure<'h> {
    words: usize,
    /// The last of the pending terms, apart so that a flat term or a list needs no stack.
    next: Option<TermRef<'h>>,
    pending: SmallVec<[TermRef<'h>; 16]>,
}

impl<'h> Measure<'h> {
    #[inline]
    pub(super) fn new(term: TermRef<'h>) -> Self {
        Self { words: 0, next: Some(term), pending: SmallVec::new() }
    }

    /// Counts without a pause.
    #[inline]
    pub(super) fn whole(term: TermRef<'h>) -> usize {
        let (mut measure, mut fuel) = (Self::new(term), usize::MAX);
        while measure.step(&mut fuel).is_pending() {}
        measure.words
    }

    #[inline(always)]
    pub(super) fn step(&mut self, fuel: &mut usize) -> Poll<usize> {
        while *fuel > 0
            && let Some(term) = self.next.take().or_else(|| self.pending.pop())
        {
            let (words @ 1.., parts) = term.layout() else { continue };
            self.words += words;
            *fuel = fuel.saturating_sub(words / 2 + 1);
            for &part in parts.iter().rev().filter(|part| !part.word().is_immediate()) {
                if let Some(later) = self.next.replace(part) {
                    self.pending.push(later);
                }
            }
        }
        if self.next.is_none() && self.pending.is_empty() {
            Poll::Ready(self.words)
        } else {
            Poll::Pending
        }
    }
}
