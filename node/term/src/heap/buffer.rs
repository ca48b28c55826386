//! The bytes of large binaries, which heaps share.
//!
//! A binary sees a fixed range of its buffer. A growing buffer is written only past `used`, by
//! whoever has just moved `used` over those bytes, and it never moves. So appending in place changes
//! nothing that another binary can see.
#![expect(unsafe_code)]

use std::ptr::{self, NonNull};
use std::slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;

use super::binary_memory;
use super::resource::Resource;

#[derive(Debug)]
pub(super) enum Buffer {
    Fixed(Bytes),
    Growing(Growing),
    /// A reference names this kind, as does a binary whose bytes a resource owns.
    Resource(Resource),
}

#[derive(Debug)]
pub(super) struct Growing {
    start: NonNull<u8>,
    capacity: usize,
    /// Behind a raw pointer, or clippy would warn every user whose map has terms for keys.
    used: NonNull<AtomicUsize>,
}

// SAFETY: it owns its memory, and no byte has two writers, as the module's header argues.
unsafe impl Send for Growing {}
// SAFETY: likewise. A reader learns of new bytes only through a term, which is handed over with
// synchronisation of its own.
unsafe impl Sync for Growing {}

/// A buffer of up to this many bytes is not worth telling from its parts.
const SMALL_BUFFER: usize = 4096;

impl Buffer {
    /// A buffer of just these bytes. They are copied if most of their allocation is unused.
    pub(super) fn fixed(bytes: Bytes) -> Self {
        binary_memory::add(bytes.len());
        Self::Fixed(match bytes.try_into_mut() {
            Ok(own) if own.capacity() / 2 > own.len() => Bytes::copy_from_slice(&own),
            Ok(own) => own.freeze(),
            Err(shared) => shared,
        })
    }

    /// A buffer that starts with `head` and `tail`, and has as much room again.
    pub(super) fn growing(head: &[u8], tail: &[u8]) -> Self {
        let used = head.len() + tail.len();
        let mut bytes = std::mem::ManuallyDrop::new(Vec::with_capacity((2 * used).max(256)));
        bytes.extend_from_slice(head);
        bytes.extend_from_slice(tail);
        let start = NonNull::new(bytes.as_mut_ptr()).expect("a vector's pointer is not null");
        let used = NonNull::from(Box::leak(Box::new(AtomicUsize::new(used))));
        binary_memory::add(bytes.capacity());
        Self::Growing(Growing { start, capacity: bytes.capacity(), used })
    }

    pub(super) fn address(&self) -> usize {
        match self {
            Self::Fixed(bytes) => bytes.as_ptr().expose_provenance(),
            Self::Growing(growing) => growing.start.as_ptr().expose_provenance(),
            Self::Resource(_) => 0,
        }
    }

    pub(super) fn capacity(&self) -> usize {
        match self {
            Self::Fixed(bytes) => bytes.len(),
            Self::Growing(growing) => growing.capacity,
            Self::Resource(resource) => resource.bytes,
        }
    }

    /// What a binary of `len` bytes in this buffer counts as in the timing of collections. A small
    /// part counts as the whole, which dropping it may free.
    pub(super) fn weight(&self, len: usize) -> usize {
        let whole = self.capacity();
        if whole > SMALL_BUFFER && len < whole / 4 { whole } else { len }
    }

    /// Writes `tail` over the last `overlap` bytes of `seen` and on, if `seen` ends where the
    /// buffer's bytes do and there is room.
    ///
    /// # Safety
    /// `seen` must be the address and the length of a part of this buffer, `tail` must have at least
    /// `overlap` bytes, and nobody may look at the bytes that it overlaps again.
    pub(super) unsafe fn extend(&self, seen: (usize, usize), overlap: usize, tail: &[u8]) -> bool {
        let Self::Growing(Growing { start, capacity, used }) = self else { return false };
        // SAFETY: the counter lives as long as the buffer.
        let used = unsafe { used.as_ref() };
        let end = seen.0 - self.address() + seen.1;
        let new_end = end - overlap + tail.len();
        let claimed =
            new_end <= *capacity && used.compare_exchange(end, new_end, Relaxed, Relaxed).is_ok();
        if claimed {
            // SAFETY: the range is within the capacity, and was just claimed or given up by the caller.
            unsafe { ptr::copy(tail.as_ptr(), start.as_ptr().add(end - overlap), tail.len()) };
        }
        claimed
    }

    /// `part` without a copy.
    ///
    /// # Safety
    /// `part` must be the bytes of a binary in this buffer.
    pub(super) unsafe fn share(self: Arc<Self>, part: &[u8]) -> Bytes {
        match &*self {
            Self::Fixed(bytes) => bytes.slice_ref(part),
            _ => {
                let (address, len) = (part.as_ptr().expose_provenance(), part.len());
                Bytes::from_owner(SubBinary { _buffer: self, address, len })
            }
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if !matches!(self, Self::Resource(_)) {
            binary_memory::subtract(self.capacity());
        }
    }
}

impl Drop for Growing {
    fn drop(&mut self) {
        // SAFETY: these are the box and the parts of the vector that `Buffer::growing` did not drop.
        unsafe {
            drop(Box::from_raw(self.used.as_ptr()));
            drop(Vec::from_raw_parts(self.start.as_ptr(), 0, self.capacity));
        }
    }
}

struct SubBinary {
    _buffer: Arc<Buffer>,
    address: usize,
    len: usize,
}

impl AsRef<[u8]> for SubBinary {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: these are a binary's bytes, which stay as they are while its buffer lives.
        unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(self.address), self.len) }
    }
}
