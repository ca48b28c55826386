//! Cheney's copying collector: the words that it has moved are themselves its queue of work.
//!
//! A moved object's header is overwritten with a forwarding pointer. A moved cell's head is overwritten with
//! a header, which no term is, and its tail with the pointer. So what was shared stays shared.
#![expect(unsafe_code)]

use std::collections::BTreeSet;
use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use foldhash::HashMap;

use super::buffer::Buffer;
use super::from_space::FromSpace;
use super::space::WORD;
use super::word::{Kind, Word};
use super::{Literal, Raw, Slot, TermRef};

const MOVED: Word = Word(0);

/// The buffers that a generation keeps alive.
#[derive(Debug, Default)]
pub(super) struct Buffers {
    all: Vec<Arc<Buffer>>,
    /// The addresses of those that count in full, because a small part keeps them alive.
    counted_whole: BTreeSet<usize>,
    /// The memory that they stand for.
    pub(super) bytes: usize,
}

impl Buffers {
    /// Keeps a buffer for a binary of `len` bytes in it.
    pub(super) fn keep(&mut self, buffer: &Arc<Buffer>, len: usize) {
        let weight = buffer.weight(len);
        let is_new = match weight == len {
            true => self.all.last().is_none_or(|last| !Arc::ptr_eq(last, buffer)),
            false => self.counted_whole.insert(Arc::as_ptr(buffer).addr()),
        };
        if is_new {
            self.all.push(Arc::clone(buffer));
            self.bytes += weight;
        }
    }
}

pub(super) struct Collector<'a> {
    from_space: FromSpace<'a>,
    /// What lies here stays, and the survivors join it.
    to_space: Range<usize>,
    free: *mut Word,
    buffers: &'a mut Buffers,
    pins: Option<&'a mut Pins>,
}

/// The literals that a heap may point into, during a full sweep.
pub(super) struct Pins {
    /// In order of address.
    terms: Vec<Literal>,
    marks: Vec<Mark>,
    /// Where each part of a literal has been copied to, since it can't hold a forwarding pointer.
    copies: HashMap<usize, Word>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Unreached,
    Reached,
    /// It is retired, so the parts that are reached are copied onto the heap.
    Evacuated,
}

impl Pins {
    pub(super) fn new(terms: Vec<Literal>) -> Self {
        Self { marks: vec![Mark::Unreached; terms.len()], terms, copies: HashMap::default() }
    }

    /// Has the sweep copy what it reaches of the retired terms. Returns the most words that takes.
    pub(super) fn evacuate_retired(&mut self) -> usize {
        let retired = self.terms.iter().zip(&mut self.marks).filter(|(term, _)| term.is_retired());
        retired.fold(0, |words, (term, mark)| {
            *mark = Mark::Evacuated;
            words + term.words()
        })
    }

    /// The literals that the heap still points into.
    pub(super) fn into_reached(mut self) -> Vec<Literal> {
        let mut marks = self.marks.into_iter();
        self.terms.retain(|_| marks.next() == Some(Mark::Reached));
        self.terms
    }
}

impl<'a> Collector<'a> {
    pub(super) fn new(
        from_space: FromSpace<'a>,
        to_space: Range<usize>,
        free: usize,
        buffers: &'a mut Buffers,
        pins: Option<&'a mut Pins>,
    ) -> Self {
        Self { from_space, to_space, free: ptr::with_exposed_provenance_mut(free), buffers, pins }
    }

    /// Returns how many words it has moved.
    ///
    /// # Safety
    /// The terms in `roots` must be valid. What they reach in from-space must be the collector's
    /// to overwrite, and must fit in to-space along with the evacuated literals.
    pub(super) unsafe fn run(mut self, roots: &mut [&mut [Slot]]) -> usize {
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
        debug_assert!(self.free.addr() <= self.to_space.end);
        (self.free.addr() - start) / WORD
    }

    /// The word that stands for `word` after the collection.
    ///
    /// # Safety
    /// `word` must be a root as [`Collector::run`] takes them, or a slot of what has been moved.
    #[inline(always)]
    unsafe fn forward(&mut self, word: Word) -> Word {
        if !word.is_pointer() || self.to_space.contains(&word.address()) {
            return word;
        }
        if word.is_literal() {
            // SAFETY: the caller vouches for the word.
            return if self.pins.is_some() { unsafe { self.forward_literal(word) } } else { word };
        }
        self.from_space.assert_contains(word.address());
        let (from, to) = (ptr::with_exposed_provenance_mut::<Word>(word.address()), self.free);
        // SAFETY: the word points at a cell or an object that is the collector's to overwrite, or at
        // what this function has left of one. To-space has room for it.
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
        if let Some((buffer, len)) = term.object().and_then(|object| object.kept()) {
            self.buffers.keep(&buffer, len);
        }
    }

    /// # Safety
    /// As for [`Collector::forward`].
    #[cold]
    unsafe fn forward_literal(&mut self, word: Word) -> Word {
        let Some(Pins { terms, marks, copies }) = self.pins.as_deref_mut() else { return word };
        let (address, to) = (word.address(), self.free);
        let at = terms.partition_point(|term| term.addresses().end <= address);
        if terms.get(at).is_none_or(|term| !term.addresses().contains(&address)) {
            return word;
        }
        if marks[at] != Mark::Evacuated {
            marks[at] = Mark::Reached;
            return word;
        }
        let fresh = word.pointing_at(to.expose_provenance());
        let copy = *copies.entry(address).or_insert(fresh);
        if copy == fresh {
            // SAFETY: the pin keeps the original alive, and it is only read. Each part is copied once,
            // and to-space has room for all of them.
            unsafe {
                let original = TermRef::from_word(word);
                let words = original.layout().0;
                ptr::copy_nonoverlapping(ptr::with_exposed_provenance(address), to, words);
                self.free = to.add(words);
                self.keep(original);
            }
        }
        copy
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
