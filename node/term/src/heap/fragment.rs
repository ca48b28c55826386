//! Heap fragments: the memory of terms that belong to no process.
//!
//! A fragment is a set of chunks. A chunk is never pushed past its capacity, so its words never
//! move, and an object is never written again once a word that points at it has been handed out.
//! The chunks are freed together, by the fragment or by the heap that it has been moved into,
//! so dropping a term of any depth is a flat loop.
#![expect(unsafe_code)]

use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;

use foldhash::HashMap;

use super::TermRef;
use super::buffer::Buffer;
use super::copy::{Measure, copy_to};
use super::raw::Raw;
use super::word::{Kind, Word};

const MIN_CHUNK_WORDS: usize = 8;
/// Chunks double up to this size, which bounds the space left unused.
const MAX_CHUNK_WORDS: usize = 1 << 16;

#[derive(Debug, Default)]
pub(super) struct Fragment {
    open: Vec<Word>,
    closed: Vec<Vec<Word>>,
    binaries: Vec<Arc<Buffer>>,
    /// The capacity of all chunks.
    words: usize,
    binary_bytes: usize,
}

impl Fragment {
    #[inline]
    fn with_capacity(words: usize) -> Self {
        let open = Vec::with_capacity(words);
        Self { words: open.capacity(), open, ..Self::default() }
    }

    pub(super) fn words(&self) -> usize {
        self.words
    }

    pub(super) fn memory(&self) -> usize {
        size_of::<Self>() + self.words * size_of::<Word>() + self.binary_bytes
    }

    /// Makes room for `len` adjacent words, and returns the address they will have.
    #[inline]
    fn reserve(&mut self, len: usize) -> usize {
        if self.room() < len {
            let capacity = len.max(self.words.clamp(MIN_CHUNK_WORDS, MAX_CHUNK_WORDS));
            let full = mem::replace(&mut self.open, Vec::with_capacity(capacity));
            self.words += self.open.capacity();
            self.close(full);
        }
        self.end()
    }

    fn room(&self) -> usize {
        self.open.capacity() - self.open.len()
    }

    fn end(&self) -> usize {
        self.open.as_ptr().expose_provenance() + self.open.len() * size_of::<Word>()
    }

    fn close(&mut self, chunk: Vec<Word>) {
        if chunk.capacity() > 0 {
            self.closed.push(chunk);
        }
    }

    #[inline]
    pub(super) fn object(&mut self, kind: Kind, payload: &[Word]) -> Word {
        let address = self.reserve(1 + payload.len());
        self.open.push(Word::header(kind, payload.len()));
        self.open.extend_from_slice(payload);
        Word::boxed(address)
    }

    pub(super) fn list(&mut self, items: &[Word], tail: Word) -> Word {
        let Some((&last, rest)) = items.split_last() else { return tail };
        let first = self.reserve(2 * items.len());
        for &item in rest {
            let next = Word::cell(self.end() + size_of::<[Word; 2]>());
            self.open.extend_from_slice(&[item, next]);
        }
        self.open.extend_from_slice(&[last, tail]);
        Word::cell(first)
    }

    /// Keeps a buffer alive, for a binary of `len` bytes in it.
    pub(super) fn keep(&mut self, buffer: Arc<Buffer>, len: usize) {
        self.binary_bytes = self.binary_bytes.saturating_add(len);
        self.binaries.push(buffer);
    }

    /// The size of the buffers that it keeps alive, however little of them its binaries see.
    #[inline]
    pub(super) fn buffer_bytes(&self) -> usize {
        self.binaries.iter().fold(0, |sum, buffer| sum.saturating_add(buffer.capacity()))
    }

    /// Where a fragment lies that holds a single copy.
    pub(super) fn addresses(&self) -> Range<usize> {
        self.open.as_ptr().addr()..self.end()
    }

    /// Tags every pointer as a literal's. The fragment must hold a single copy.
    pub(super) fn tag_literal(&mut self) {
        let mut scan = 0;
        while let Some(word) = self.open.get_mut(scan) {
            match word.as_header() {
                Some((kind, len)) if !kind.holds_terms() => scan += len,
                _ => *word = word.tag_literal(),
            }
            scan += 1;
        }
    }

    /// Takes over another fragment's memory. Words that pointed into either stay valid.
    pub(super) fn absorb(&mut self, mut other: Fragment) {
        // Moving the shorter lists keeps a term that grows in a loop from costing quadratic time.
        if other.words > self.words {
            mem::swap(self, &mut other);
        }
        self.close(other.open);
        self.closed.append(&mut other.closed);
        self.binaries.append(&mut other.binaries);
        self.words += other.words;
        self.binary_bytes = self.binary_bytes.saturating_add(other.binary_bytes);
    }

    /// Hands over all that keeps its terms alive.
    #[inline(always)]
    pub(super) fn move_into(self, chunks: &mut Vec<Vec<Word>>, buffers: &mut Vec<Arc<Buffer>>) {
        chunks.push(self.open);
        if !self.closed.is_empty() || !self.binaries.is_empty() {
            chunks.extend(self.closed);
            buffers.extend(self.binaries);
        }
    }

    /// Copies a term here.
    pub(super) fn copy(&mut self, term: TermRef<'_>) -> Word {
        if term.word().is_immediate() {
            return term.word();
        }
        self.copy_measured(term, Measure::whole(term))
    }

    /// A fragment with a copy of a term and nothing else, unless that takes more than `fuel`.
    #[inline]
    pub(super) fn of(term: TermRef<'_>, fuel: &mut usize) -> Option<(Word, Self)> {
        let Poll::Ready(size) = Measure::new(term).step(fuel) else { return None };
        *fuel = fuel.checked_sub(size)?;
        let mut fragment = Self::with_capacity(size);
        Some((fragment.copy_measured(term, size), fragment))
    }

    /// A fragment with a copy of a term and nothing else, in which shared parts stay shared.
    pub(super) fn with_sharing(term: TermRef<'_>) -> (Word, Self) {
        // The parts lie in the order in which they are found, so each one's offset is known at once.
        let (mut offsets, mut parts, mut size) = (HashMap::default(), Vec::new(), 0);
        let mut pending = vec![term];
        while let Some(part) = pending.pop() {
            if part.word().is_pointer() {
                offsets.entry(part.word().address()).or_insert_with(|| {
                    let (words, inner) = part.layout();
                    parts.push(part);
                    pending.extend(inner);
                    size += words;
                    size - words
                });
            }
        }
        let mut fragment = Self::with_capacity(size);
        let start = fragment.end();
        let moved = |word: Word| match word.is_pointer() {
            true => word.pointing_at(start + offsets[&word.address()] * size_of::<Word>()),
            false => word,
        };
        for part in parts {
            fragment.copy_outermost(part);
            let slots = fragment.open.len() - part.layout().1.len();
            fragment.open[slots..].iter_mut().for_each(|slot| *slot = moved(*slot));
        }
        (moved(term.word()), fragment)
    }

    /// `size` must come from [`Measure`].
    #[inline(always)]
    fn copy_measured(&mut self, term: TermRef<'_>, size: usize) -> Word {
        self.reserve(size);
        let room = self.open.spare_capacity_mut().as_mut_ptr().cast();
        // SAFETY: the room has just been made, the copy fills it, and the fragment keeps the buffers.
        unsafe {
            let root = copy_to(room, term, |buffer, bytes| self.keep(buffer, bytes));
            self.open.set_len(self.open.len() + size);
            root
        }
    }

    /// Makes room for a term of `size` words. Returns its root, and where the scan starts.
    #[inline]
    pub(super) fn begin_copy(&mut self, term: TermRef<'_>, size: usize) -> (Word, usize) {
        self.reserve(size);
        let scan = self.open.len();
        (self.copy_outermost(term), scan)
    }

    /// # Safety
    /// `scan` must be as `begin_copy` or the last call left it, with the original still alive and
    /// nothing else added to the fragment since.
    #[inline]
    pub(super) unsafe fn continue_copy(&mut self, scan: &mut usize, fuel: &mut usize) -> Poll<()> {
        while let Some(&word) = self.open.get(*scan) {
            let Some(left) = fuel.checked_sub(1) else { return Poll::Pending };
            *fuel = left;
            match word.as_header() {
                Some((kind, len)) if !kind.holds_terms() => *scan += len,
                Some(_) => {}
                None => {
                    // SAFETY: raw payloads are skipped and no slot is scanned twice, so this word
                    // is a term slot copied out of the original.
                    let part = unsafe { TermRef::from_word(word) };
                    self.open[*scan] = self.copy_outermost(part);
                }
            }
            *scan += 1;
        }
        Poll::Ready(())
    }

    /// Copies one cell or object into reserved room, leaving its slots pointing at the original.
    fn copy_outermost(&mut self, term: TermRef<'_>) -> Word {
        let address = self.end();
        if let Some(cell) = term.as_cell() {
            self.open.extend_from_slice(&cell.map(TermRef::word));
            Word::cell(address)
        } else if let Some(object) = term.object() {
            if let Some((buffer, bytes)) = object.kept() {
                self.keep(Arc::clone(&buffer), bytes);
            }
            self.open.extend_from_slice(object.words());
            Word::boxed(address)
        } else {
            term.word()
        }
    }
}
