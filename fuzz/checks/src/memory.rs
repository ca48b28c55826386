//! Counting what a thread allocates.
#![expect(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

/// In bytes.
#[derive(Clone, Copy)]
pub(crate) struct Usage {
    pub(crate) kept: isize,
    pub(crate) peak: usize,
}

const NONE: Usage = Usage { kept: 0, peak: 0 };

thread_local! {
    static USAGE: Cell<Usage> = const { Cell::new(NONE) };
}

pub(crate) fn measure<T>(work: impl FnOnce() -> T) -> (T, Usage) {
    USAGE.set(NONE);
    (work(), USAGE.get())
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(bytes: isize) {
    let Usage { kept, peak } = USAGE.get();
    let kept = kept.saturating_add(bytes);
    USAGE.set(Usage { kept, peak: peak.max(kept.try_into().unwrap_or(0)) });
}

// SAFETY: every call goes on to `System` as it is, and counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size().cast_signed());
        // SAFETY: the caller's promises are those that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-layout.size().cast_signed());
        // SAFETY: the caller's promises are those that `System` needs.
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size.cast_signed() - layout.size().cast_signed());
        // SAFETY: the caller's promises are those that `System` needs.
        unsafe { System.realloc(block, layout, size) }
    }
}
