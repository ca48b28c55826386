//! Copying a term straight onto a process's heap, breadth first, with no fragment in between.
#![expect(unsafe_code)]

use std::ptr;
use std::sync::Arc;

use super::fragment::Measure;
use super::word::Word;
use super::{Heap, TermRef};

impl Heap {
    /// The copy's root, and its size in words.
    pub(super) fn import(&mut self, term: TermRef<'_>) -> (Word, usize) {
        if term.word().is_immediate() {
            return (term.word(), 0);
        }
        let words = Measure::whole(term);
        self.reserve(words);
        // SAFETY: the room has just been made, and the copy fills it exactly. Raw payloads are skipped,
        // so each other word is a header or a term of the original, until the scan has replaced it.
        unsafe {
            let mut scan = self.take_unchecked(words);
            let mut free = scan;
            let root = self.import_outermost(term, &mut free);
            while scan < free {
                match (*scan).as_header() {
                    None => *scan = self.import_outermost(TermRef::from_word(*scan), &mut free),
                    Some((kind, _)) if kind.holds_terms() => {}
                    Some((_, len)) => scan = scan.add(len),
                }
                scan = scan.add(1);
            }
            (root, words)
        }
    }

    /// Copies one cell or object, leaving its slots pointing at the original.
    ///
    /// # Safety
    /// There must be room for it at `free`.
    #[inline]
    unsafe fn import_outermost(&mut self, term: TermRef<'_>, free: &mut *mut Word) -> Word {
        let address = free.expose_provenance();
        let (from, len, copy) = if let Some(cell) = term.cell() {
            (cell.as_ptr().cast(), cell.len(), Word::cell(address))
        } else if let Some(object) = term.object() {
            if let Some((buffer, bytes)) = object.kept() {
                self.keep(Arc::clone(&buffer), bytes);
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
}
