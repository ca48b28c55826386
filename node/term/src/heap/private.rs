//! A process's own heap, and when it is collected.
//!
//! There are two generations. The *young* one is all that came since the last collection: the
//! nursery, the spaces that were opened when that was full, and the chunks of fragments that were
//! taken over, such as messages. A minor collection moves every young survivor to the *old* one.
//! Terms never change, so nothing old points at anything young, and no write barrier is needed.
//!
//! Allocating never collects. It only makes a collection [due](Heap::has_room), which the
//! interpreter then does at its next safe point.
#![expect(unsafe_code)]

use std::mem;
use std::sync::Arc;

use super::buffer::Buffer;
use super::collector::{Buffers, Collector};
use super::fragment::Fragment;
use super::frozen::retired_bytes;
use super::space::{Space, WORD};
use super::word::Word;
use super::{Frozen, Slot};

const FIRST_NURSERY: usize = 24;
/// The nursery of a process that keeps collecting doubles up to this size, however little survives.
const BUSY_NURSERY: usize = 512;
/// It grows up to this size for a process that allocates between safe points.
const BUSY_OVERFLOW: usize = 1 << 14;
/// Overflow spaces double up to this size.
const LARGEST_OVERFLOW: usize = 1 << 16;
/// How many bytes of large binaries hasten a collection as much as one word does.
const BINARY_BYTES_PER_WORD: usize = 64;
/// How many bytes of large binaries the old generation may gain before that alone has it collected.
const OLD_BINARY_ALLOWANCE: usize = 1 << 20;

/// How much of a heap to collect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sweep {
    /// The young generation, and the old one if that is full.
    AsNeeded,
    /// Both generations.
    Full,
    /// Both, leaving no room to spare: for a process that goes to sleep.
    Tight,
}

/// The heap of a bytecode process. Terms are made in it through an [`Alloc`](super::Alloc).
#[derive(Debug, Default)]
pub struct Heap {
    /// The next free address.
    top: usize,
    /// A collection is due when this would be passed. It is at most `end`.
    limit: usize,
    /// The end of the space that `top` is in.
    end: usize,
    nursery: Space,
    overflow: Vec<Space>,
    /// The memory of the fragments that were taken over.
    chunks: Vec<Vec<Word>>,
    /// Those that young terms name. A collection hands the survivors' to the old generation.
    buffers: Vec<Arc<Buffer>>,
    /// The words in `overflow` and `chunks`.
    extra_words: usize,
    old: Option<Box<Old>>,
}

#[derive(Debug, Default)]
struct Old {
    space: Space,
    used: usize,
    /// How many words may be used, and how many bytes of binaries held, before a full sweep.
    limit: usize,
    binary_limit: usize,
    buffers: Buffers,
    /// The frozen terms that the heap may point into.
    pinned: Vec<Frozen>,
    /// What `retired_bytes` gave when all of those were last known to be needed.
    retired: usize,
}

impl Heap {
    /// Whether `words` can be allocated before a collection is due.
    #[inline(always)]
    pub fn has_room(&self, words: usize) -> bool {
        self.top + words * WORD <= self.limit
    }

    /// Makes sure that `words` can be allocated, without collecting.
    #[inline]
    pub fn reserve(&mut self, words: usize) {
        if self.end - self.top < words * WORD {
            self.open_space(words);
        }
    }

    /// The address of `words` free words.
    ///
    /// # Safety
    /// They must have been made sure of by `has_room`, `reserve` or `collect`.
    #[inline(always)]
    pub(super) unsafe fn take_unchecked(&mut self, words: usize) -> *mut Word {
        debug_assert!(self.end - self.top >= words * WORD);
        let start = std::ptr::with_exposed_provenance_mut(self.top);
        self.top += words * WORD;
        start
    }

    #[cold]
    fn open_space(&mut self, words: usize) {
        if self.nursery.words() == 0 && self.overflow.is_empty() {
            return self.start_nursery(words.max(FIRST_NURSERY));
        }
        let size = (self.nursery.words() + self.extra_words).clamp(FIRST_NURSERY, LARGEST_OVERFLOW);
        let mut space = Space::new(words.max(size));
        let addresses = space.addresses();
        (self.top, self.limit, self.end) = (addresses.start, 0, addresses.end);
        self.extra_words += space.words();
        self.overflow.push(space);
    }

    fn start_nursery(&mut self, words: usize) {
        if words != self.nursery.words() {
            self.nursery = Space::new(words);
        }
        let addresses = self.nursery.addresses();
        (self.top, self.limit, self.end) = (addresses.start, addresses.end, addresses.end);
    }

    /// Brings the next collection nearer, for memory that lies outside the nursery.
    #[inline]
    fn charge(&mut self, words: usize, binary_bytes: usize) {
        if self.end == 0 {
            self.start_nursery(FIRST_NURSERY);
        }
        self.extra_words += words;
        let weight = words + binary_bytes / BINARY_BYTES_PER_WORD;
        self.limit = self.limit.saturating_sub(weight * WORD);
    }

    #[inline(always)]
    pub(super) fn take_over(&mut self, fragment: Fragment) {
        self.charge(fragment.words(), fragment.binary_bytes());
        fragment.dissolve(&mut self.chunks, &mut self.buffers);
    }

    pub(super) fn keep(&mut self, buffer: Arc<Buffer>, bytes: usize) {
        self.charge(0, bytes);
        self.buffers.push(buffer);
    }

    pub(super) fn pin(&mut self, term: &Frozen) {
        let old = self.old.get_or_insert_default();
        let start = term.addresses().start;
        let Err(at) = old.pinned.binary_search_by_key(&start, |term| term.addresses().start) else {
            return;
        };
        if old.pinned.is_empty() {
            old.retired = retired_bytes();
        }
        old.pinned.insert(at, term.clone());
        if old.may_pin_much_garbage() {
            // A heap with no nursery would skip the collection.
            self.charge(0, 0);
            self.limit = 0;
        }
    }

    /// The words that the heap takes: in its young generation, and in use in its old one.
    pub fn words(&self) -> (usize, usize) {
        (self.nursery.words() + self.extra_words, self.old.as_ref().map_or(0, |old| old.used))
    }

    /// The bytes of the large binaries that survived the last collection.
    pub fn binary_bytes(&self) -> usize {
        self.old.as_ref().map_or(0, |old| old.buffers.bytes)
    }

    /// Frees what `roots` don't reach, and makes room for `need` words. Returns how many words it
    /// has looked at.
    ///
    /// # Safety
    /// Each term in `roots`, and each part of one, must lie in this heap or be frozen. The last run of
    /// them must be as the last collection left it, so that a minor one can skip it. Any other term in
    /// this heap is invalid afterwards.
    pub unsafe fn collect(
        &mut self,
        sweep: Sweep,
        need: usize,
        mut roots: [&mut [Slot]; 3],
    ) -> usize {
        let (young, size) = (self.words().0, self.nursery.words());
        if young == 0 && sweep == Sweep::AsNeeded {
            self.start_nursery(need.max(FIRST_NURSERY));
            return 0;
        }
        let old = self.old.get_or_insert_default();
        let is_minor = sweep == Sweep::AsNeeded
            && old.used + young <= old.space.words()
            && old.used <= old.limit
            && old.buffers.bytes <= old.binary_limit
            && !old.may_pin_much_garbage();
        let roots = &mut roots[..if is_minor { 2 } else { 3 }];
        let root_count = roots.iter().map(|roots| roots.len()).sum::<usize>();
        // SAFETY: the caller vouches for the roots, and the room is enough for all to survive.
        let moved = unsafe {
            match sweep {
                _ if is_minor => old.promote(roots),
                Sweep::Tight => {
                    let live = old.renew(old.used + young, roots);
                    old.renew(live, roots)
                }
                _ => old.renew((old.used + young) * 3 / 2 + root_count + size, roots),
            }
        };

        // A nursery that most survive, or that keeps overflowing, is too small.
        let overflow = self.overflow.iter().map(Space::words).sum::<usize>();
        let survivors = if is_minor { 4 * moved } else { moved / 4 };
        let wanted = (2 * need).max(survivors).max(overflow.min(BUSY_OVERFLOW));
        let size = match sweep {
            Sweep::Tight => need,
            _ if wanted > size => wanted.next_power_of_two(),
            _ if size < BUSY_NURSERY => (2 * size).clamp(FIRST_NURSERY, BUSY_NURSERY),
            _ if wanted < size / 64 => (size / 2).max(BUSY_NURSERY),
            _ => size,
        };
        if !is_minor {
            // The next full sweep is paid for by what is promoted before it.
            old.limit = 2 * moved + root_count + size;
        }
        (self.overflow, self.extra_words) = (Vec::new(), 0);
        self.chunks.clear();
        self.buffers.clear();
        if sweep == Sweep::Tight {
            (self.chunks, self.buffers) = (Vec::new(), Vec::new());
        }
        self.start_nursery(size);
        moved + root_count
    }
}

impl Old {
    /// The bound grows with the heap, so that the terms that were retired pay for its full sweep.
    fn may_pin_much_garbage(&self) -> bool {
        let allowance = OLD_BINARY_ALLOWANCE + self.used * WORD;
        !self.pinned.is_empty() && retired_bytes().wrapping_sub(self.retired) > allowance
    }

    /// Moves the young survivors here, and returns their size.
    ///
    /// # Safety
    /// As for [`Heap::collect`], and there must be room for them.
    unsafe fn promote(&mut self, roots: &mut [&mut [Slot]]) -> usize {
        let space = self.space.addresses();
        let free = space.start + self.used * WORD;
        // SAFETY: the caller vouches for the roots and the room.
        let moved = unsafe { Collector::new(space, free, &mut self.buffers, &[]).run(roots).0 };
        self.used += moved;
        moved
    }

    /// Moves all survivors to a new space of `words`, and returns their size.
    ///
    /// # Safety
    /// As for [`Old::promote`].
    unsafe fn renew(&mut self, words: usize, roots: &mut [&mut [Slot]]) -> usize {
        let _until_moved =
            (mem::replace(&mut self.space, Space::new(words)), mem::take(&mut self.buffers));
        let space = self.space.addresses();
        let collector = Collector::new(space.clone(), space.start, &mut self.buffers, &self.pinned);
        // SAFETY: the caller vouches for the roots and the room.
        let (live, reached) = unsafe { collector.run(roots) };
        let mut reached = reached.into_iter();
        self.pinned.retain(|_| reached.next() == Some(true));
        (self.used, self.retired) = (live, retired_bytes());
        self.binary_limit = 2 * self.buffers.bytes + OLD_BINARY_ALLOWANCE;
        live
    }
}
