//! What a node holds, so that a leak shows.

#![expect(unsafe_code, reason = "an allocator that counts")]

use std::alloc::{GlobalAlloc, Layout};
use std::fs;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use mimalloc::MiMalloc;

static IN_USE: AtomicUsize = AtomicUsize::new(0);

/// The stock binary's allocator. Resident memory alone would hide a small leak in its spare room.
struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to `MiMalloc` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        IN_USE.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promises are the ones needed.
        unsafe { MiMalloc.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        IN_USE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as above, and the block came from `MiMalloc`.
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}

/// KiB allocated, KiB resident apart from mapped files, and open descriptors.
#[trapline::process(name = "load:footprint")]
async fn footprint() -> Option<(usize, usize, usize)> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let resident = status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?;
    let resident = resident.trim().strip_suffix(" kB")?.parse().ok()?;
    Some((IN_USE.load(Relaxed) / 1024, resident, fs::read_dir("/proc/self/fd").ok()?.count()))
}
