//! From-space: the memory that a collection may move terms out of.
//!
//! Moving an object overwrites it, so the collector checks each address here first. Lifetimes can't
//! replace that check. They keep out a term that a built-in borrows from a local, but a `Term` in a
//! `static` or in a resource can be borrowed for all of `'h`, and then gives the same `TermRef<'h>` as the
//! heap does.

use std::ops::Range;

use super::space::{Space, WORD};
use super::word::Word;

/// Most collections find survivors in this few of the chunks, and then sort nothing.
const SCANS_BEFORE_SORTING: usize = 4;

pub(super) struct FromSpace<'a> {
    nursery: Range<usize>,
    /// The old generation, in a full sweep.
    pub(super) old: Range<usize>,
    /// The chunk or the overflow space that was last found.
    recent: Range<usize>,
    overflow: &'a [Space],
    chunks: &'a [Vec<Word>],
    scans: usize,
    sorted: Vec<Range<usize>>,
}

impl<'a> FromSpace<'a> {
    pub(super) fn new(nursery: &Space, overflow: &'a [Space], chunks: &'a [Vec<Word>]) -> Self {
        let (nursery, sorted) = (nursery.extent(), Vec::new());
        Self { nursery, old: 0..0, recent: 0..0, overflow, chunks, scans: 0, sorted }
    }

    /// # Panics
    /// If the heap doesn't own `address`.
    #[inline(always)]
    pub(super) fn assert_contains(&mut self, address: usize) {
        let holds = |range: &Range<usize>| range.contains(&address);
        if !holds(&self.nursery) && !holds(&self.old) && !holds(&self.recent) {
            self.search(address);
        }
    }

    #[inline(never)]
    fn search(&mut self, address: usize) {
        let extent = |chunk: &Vec<Word>| {
            chunk.as_ptr().addr()..chunk.as_ptr().addr() + chunk.capacity() * WORD
        };
        let all = self.chunks.iter().map(extent).chain(self.overflow.iter().map(Space::extent));
        let found = if self.scans < SCANS_BEFORE_SORTING {
            self.scans += 1;
            all.rev().find(|range| range.contains(&address))
        } else {
            if self.sorted.is_empty() {
                self.sorted.extend(all);
                self.sorted.sort_unstable_by_key(|range| range.start);
            }
            let at = self.sorted.partition_point(|range| range.end <= address);
            self.sorted.get(at).filter(|range| range.contains(&address)).cloned()
        };
        self.recent =
            found.expect("a term from outside the heap must be copied, adopted or pinned");
    }
}
