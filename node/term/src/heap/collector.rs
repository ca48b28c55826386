//! Moving what is reachable, breadth first: the moved words are themselves the queue of work.
//!
//! A moved object's header is overwritten with its new word. A moved cell's head is overwritten with
//! a header, which no term is, and its tail with its new word. So what was shared stays shared.
#![expect(unsafe_code)]

use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use super::buffer::Buffer;
use super::space::WORD;
use super::word::{Kind, Word};
use super::{Frozen, Slot, TermRef};

const MOVED: Word = Word(0);

/// The buffers that a generation keeps alive.
#[derive(Debug, Default)]
pub(super) struct Buffers {
    all: Vec<Arc<Buffer>>,
    /// The length of the binaries in them.
    pub(super) bytes: usize,
}

pub(super) struct Collector<'a> {
    /// What lies here stays, and the survivors join it.
    target: Range<usize>,
    free: *mut Word,
    buffers: &'a mut Buffers,
    /// In order of address.
    pinned: &'a [Frozen],
    reached: Vec<bool>,
}

impl<'a> Collector<'a> {
    pub(super) fn new(
        target: Range<usize>,
        free: usize,
        buffers: &'a mut Buffers,
        pinned: &'a [Frozen],
    ) -> Self {
        let (free, reached) = (ptr::with_exposed_provenance_mut(free), vec![false; pinned.len()]);
        Self { target, free, buffers, pinned, reached }
    }

    /// Returns how many words it has moved, and which of the pinned terms it has met.
    ///
    /// # Safety
    /// The terms in `roots` must be valid. What they reach must be frozen, in the target, or the
    /// collector's to overwrite, and the last must fit in the target.
    pub(super) unsafe fn run(mut self, roots: &mut [&mut [Slot]]) -> (usize, Vec<bool>) {
        let (start, mut scan) = (self.free.addr(), self.free);
        for Slot(root) in roots.iter_mut().flat_map(|roots| roots.iter_mut()) {
            // SAFETY: the caller vouches for the roots.
            *root = unsafe { self.forward(*root) };
        }
        while scan < self.free {
            // SAFETY: the words below `free` are whole cells and objects. Raw payloads are skipped,
            // so each other word is a header or a term of the original.
            unsafe {
                match (*scan).as_header() {
                    None => *scan = self.forward(*scan),
                    Some((kind, _)) if kind.holds_terms() => {}
                    Some((_, len)) => scan = scan.add(len),
                }
                scan = scan.add(1);
            }
        }
        debug_assert!(self.free.addr() <= self.target.end);
        ((self.free.addr() - start) / WORD, self.reached)
    }

    /// The word that stands for `word` after the collection.
    ///
    /// # Safety
    /// `word` must be a root as [`Collector::run`] takes them, or a slot of what has been moved.
    #[inline(always)]
    unsafe fn forward(&mut self, word: Word) -> Word {
        if !word.is_pointer() || self.target.contains(&word.address()) {
            return word;
        }
        if word.is_frozen() {
            if !self.pinned.is_empty() {
                self.note_frozen(word.address());
            }
            return word;
        }
        let (from, to) = (ptr::with_exposed_provenance_mut::<Word>(word.address()), self.free);
        // SAFETY: the word points at a cell or an object that is the collector's to overwrite, or at
        // what this function has left of one. The target has room for it.
        unsafe {
            if word.as_cell().is_some() {
                if *from != MOVED {
                    ptr::copy_nonoverlapping(from, to, 2);
                    self.free = to.add(2);
                    from.cast::<[Word; 2]>().write([MOVED, Word::cell(to.expose_provenance())]);
                }
                return *from.add(1);
            }
            if let Some((kind, len)) = (*from).as_header() {
                if matches!(kind, Kind::SharedBits | Kind::Ref) {
                    self.keep(TermRef::from_word(word));
                }
                copy_words(from, to, 1 + len);
                self.free = to.add(1 + len);
                *from = Word::boxed(to.expose_provenance());
            }
            *from
        }
    }

    fn keep(&mut self, term: TermRef<'_>) {
        let Some((buffer, bytes)) = term.object().and_then(|object| object.kept()) else {
            return;
        };
        if self.buffers.all.last().is_none_or(|last| !Arc::ptr_eq(last, &buffer)) {
            self.buffers.all.push(Arc::clone(&buffer));
            self.buffers.bytes += bytes;
        }
    }

    #[cold]
    fn note_frozen(&mut self, address: usize) {
        let at = self.pinned.partition_point(|term| term.addresses().end <= address);
        if self.pinned.get(at).is_some_and(|term| term.addresses().contains(&address)) {
            self.reached[at] = true;
        }
    }
}

/// Most objects are too short to be worth a call of `memcpy`.
///
/// # Safety
/// As for [`ptr::copy_nonoverlapping`].
#[inline(always)]
unsafe fn copy_words(from: *const Word, to: *mut Word, len: usize) {
    // SAFETY: the caller gives two separate ranges of `len` words.
    unsafe {
        match len {
            2..=4 => {
                ptr::copy_nonoverlapping(from, to, 2);
                ptr::copy_nonoverlapping(from.add(len - 2), to.add(len - 2), 2);
            }
            _ => ptr::copy_nonoverlapping(from, to, len),
        }
    }
}
