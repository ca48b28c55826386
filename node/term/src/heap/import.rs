//! Copying a term in one go, breadth first: onto a process's heap, or into a fragment of its size.
#![expect(unsafe_code)]

use std::ptr;
use std::sync::Arc;

use super::buffer::Buffer;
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
        // SAFETY: the room has just been made, and the heap keeps the buffers.
        let root = unsafe {
            let room = self.take_unchecked(words);
            copy_to(room, term, |buffer, bytes| self.keep(buffer, bytes))
        };
        (root, words)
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
    let (from, len, copy) = if let Some(cell) = term.cell() {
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
