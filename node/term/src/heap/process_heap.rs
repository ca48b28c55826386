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
use super::collector::{Buffers, Collector, Pins};
use super::fragment::Fragment;
use super::from_space::FromSpace;
use super::space::{Space, WORD};
use super::word::Word;
use super::{Literal, Slot};

const FIRST_NURSERY: usize = 24;
/// The nursery of a process that keeps collecting doubles up to this size, however little survives.
const BUSY_NURSERY: usize = 512;
/// A nursery grows up to this size for a process that allocates between safe points.
const BUSY_OVERFLOW: usize = 1 << 14;
/// A nursery grows up to this size because most of it survives. Past that, it would take several times
/// the memory of the live terms, and so would the old generation's room for it.
const SURVIVING_NURSERY: usize = 1 << 23;
/// Overflow spaces double up to this size.
const LARGEST_OVERFLOW: usize = 1 << 16;
/// How many bytes of large binaries hasten a collection as much as one word does.
const BINARY_BYTES_PER_WORD: usize = 64;
/// How many bytes of large binaries the old generation may gain before that alone has it collected.
const OLD_BINARY_ALLOWANCE: usize = 1 << 20;
/// A heap of up to this many bytes is swept for a retired literal of any size.
const CHEAP_SWEEP: usize = 16 << 20;

/// How much of a heap to collect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sweep {
    /// The young generation, and the old one if that is full.
    AsNeeded,
    /// Both generations.
    Full,
    /// Both, leaving no room to spare: for a process that goes to sleep.
    Shrink,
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
    /// The buffers that young terms name. A collection hands the survivors' to the old generation.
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
    /// The literals that the heap may point into.
    pinned: Vec<Literal>,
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
        self.charge(fragment.words(), fragment.buffer_bytes());
        fragment.move_into(&mut self.chunks, &mut self.buffers);
    }

    pub(super) fn keep(&mut self, buffer: Arc<Buffer>, bytes: usize) {
        self.charge(0, buffer.weight(bytes));
        self.buffers.push(buffer);
    }

    /// Keeps a buffer for the object at `address`, if a minor collection won't look at that.
    pub(super) fn keep_if_old(&mut self, address: usize, buffer: &Arc<Buffer>, bytes: usize) {
        if let Some(old) = &mut self.old
            && old.space.addresses().contains(&address)
        {
            old.buffers.keep(buffer, bytes);
        }
    }

    /// Returns whether the term wasn't pinned yet.
    pub(super) fn pin(&mut self, term: &Literal) -> bool {
        let (pinned, start) =
            (&mut self.old.get_or_insert_default().pinned, term.addresses().start);
        let place = pinned.binary_search_by_key(&start, |term| term.addresses().start);
        place.inspect_err(|&at| pinned.insert(at, term.clone())).is_err()
    }

    /// Whether the heap pins [retired](Literal::retire) literals that are large enough to pay for a full
    /// sweep. So it never keeps more of them for nothing than its own size.
    pub fn is_worth_unpinning(&self) -> bool {
        let pinned = self.old.iter().flat_map(|old| &old.pinned);
        let retired: usize = pinned.filter(|term| term.is_retired()).map(Literal::memory).sum();
        let (young, old) = self.words();
        retired > 0 && retired + CHEAP_SWEEP >= (young + old) * WORD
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
    /// Each term in `roots` must be valid, and each literal in it pinned or never freed. The last
    /// run of them must be as the last collection left it, so that a minor one can skip it. Any other
    /// term in this heap is invalid afterwards, and after a panic all are.
    ///
    /// # Panics
    /// If a root reaches a term that is neither in this heap nor a literal.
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
            && old.buffers.bytes <= old.binary_limit;
        let roots = &mut roots[..if is_minor { 2 } else { 3 }];
        let root_count = roots.iter().map(|roots| roots.len()).sum::<usize>();
        let is_shrinking = sweep == Sweep::Shrink;
        let from_space = || FromSpace::new(&self.nursery, &self.overflow, &self.chunks);
        // SAFETY: the caller vouches for the roots, and the room is enough for all to survive.
        let moved = unsafe {
            if is_minor {
                old.promote(from_space(), roots)
            } else {
                let roomy = |words| words * 3 / 2 + root_count + size;
                let most = old.used + young;
                let live = old.full_sweep(
                    from_space(),
                    if is_shrinking { most } else { roomy(most) },
                    roots,
                );
                // The room for whole retired literals, like that of a shrunk heap, is given back.
                match old.evacuate_retired(from_space(), roots) {
                    Some(live) if !is_shrinking => old.full_sweep(from_space(), roomy(live), roots),
                    _ if is_shrinking => old.full_sweep(from_space(), old.used, roots),
                    _ => live,
                }
            }
        };

        // A nursery that most survive, or that keeps overflowing, is too small.
        let overflow = self.overflow.iter().map(Space::words).sum::<usize>();
        let survivors = if is_minor { (4 * moved).min(SURVIVING_NURSERY) } else { moved / 4 };
        let wanted = (2 * need).max(survivors).max(overflow.min(BUSY_OVERFLOW));
        let size = match sweep {
            Sweep::Shrink => need,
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
        if is_shrinking {
            (self.chunks, self.buffers) = (Vec::new(), Vec::new());
        }
        self.start_nursery(size);
        moved + root_count
    }
}

impl Old {
    /// Moves the young survivors here, and returns their size.
    ///
    /// # Safety
    /// As for [`Heap::collect`], and there must be room for them.
    unsafe fn promote(&mut self, from_space: FromSpace<'_>, roots: &mut [&mut [Slot]]) -> usize {
        let space = self.space.addresses();
        let free = space.start + self.used * WORD;
        // SAFETY: the caller vouches for the roots and the room.
        let moved =
            unsafe { Collector::new(from_space, space, free, &mut self.buffers, None).run(roots) };
        self.used += moved;
        moved
    }

    /// Moves all survivors to a new space of `words`, and returns their size.
    ///
    /// # Safety
    /// As for [`Old::promote`].
    unsafe fn full_sweep(
        &mut self,
        from_space: FromSpace<'_>,
        words: usize,
        roots: &mut [&mut [Slot]],
    ) -> usize {
        let pins = self.take_pins();
        // SAFETY: the caller vouches for the roots and the room.
        unsafe { self.move_all(from_space, words, pins, roots) }
    }

    /// Right after a [full sweep](Old::full_sweep), copies what is still reached of retired literals, so that a
    /// small part doesn't keep the whole. Returns the survivors' size, unless nothing is reached.
    ///
    /// # Safety
    /// As for [`Heap::collect`].
    unsafe fn evacuate_retired(
        &mut self,
        from_space: FromSpace<'_>,
        roots: &mut [&mut [Slot]],
    ) -> Option<usize> {
        self.pinned.iter().find(|term| term.is_retired())?;
        let mut pins = self.take_pins()?;
        let words = self.used + pins.evacuate_retired();
        // SAFETY: the caller vouches for the roots, and there is room for all that they can reach.
        Some(unsafe { self.move_all(from_space, words, Some(pins), roots) })
    }

    fn take_pins(&mut self) -> Option<Pins> {
        (!self.pinned.is_empty()).then(|| Pins::new(mem::take(&mut self.pinned)))
    }

    /// # Safety
    /// As for [`Old::promote`], in a new space of `words`.
    unsafe fn move_all(
        &mut self,
        mut from_space: FromSpace<'_>,
        words: usize,
        mut pins: Option<Pins>,
        roots: &mut [&mut [Slot]],
    ) -> usize {
        from_space.old = self.space.extent();
        let _until_moved =
            (mem::replace(&mut self.space, Space::new(words)), mem::take(&mut self.buffers));
        let space = self.space.addresses();
        let collector = Collector::new(
            from_space,
            space.clone(),
            space.start,
            &mut self.buffers,
            pins.as_mut(),
        );
        // SAFETY: the caller vouches for the roots and the room.
        self.used = unsafe { collector.run(roots) };
        self.pinned = pins.map_or_else(Vec::new, Pins::into_reached);
        self.binary_limit = 2 * self.buffers.bytes + OLD_BINARY_ALLOWANCE;
        self.used
    }
}
