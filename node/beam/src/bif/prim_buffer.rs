//! The primitives of `prim_buffer`, in which OTP keeps what it has inflated or has yet to write.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;
use trapline_runtime::internal::beam::reductions::{self, BYTES_PER_REDUCTION};
use trapline_term::{Atom, Binary, TermRef, atom, atoms};

use super::support::byte_queue::ByteQueue;
use super::support::resource::{self, Found};
use crate::vm::{Context, Fault, Result};

bifs! { "prim_buffer":
    "copying_read" / 2 => plain copying_read,
    "find_byte_index" / 2 => plain find_byte_index,
    "new" / 0 => plain new,
    "peek_head" / 1 => plain peek_head,
    "size" / 1 => plain size,
    "skip" / 2 => plain skip,
    "try_lock" / 1 => plain try_lock,
    "unlock" / 1 => plain unlock,
    "write" / 2 => traps write,
}

#[derive(Default)]
struct Buffer {
    queue: Mutex<ByteQueue>,
    /// The lock by which the buffer's users take turns. It guards nothing here.
    is_locked: AtomicBool,
}

fn find<'h>(cx: &Context<'h>, buffer: TermRef<'h>) -> Option<Found<'h, Buffer>> {
    resource::find(cx, buffer)
}

fn new<'h>(cx: &mut Context<'h>) -> TermRef<'h> {
    resource::make(cx, Buffer::default(), 0)
}

fn size<'h>(cx: &mut Context<'h>, buffer: TermRef<'h>) -> Option<usize> {
    Some(find(cx, buffer)?.queue.lock().len())
}

fn peek_head<'h>(cx: &mut Context<'h>, buffer: TermRef<'h>) -> Option<Binary> {
    find(cx, buffer)?.queue.lock().front().cloned().map(Binary::from)
}

fn skip<'h>(cx: &mut Context<'h>, buffer: TermRef<'h>, count: usize) -> Option<()> {
    find(cx, buffer)?.queue.lock().skip(count)
}

/// `prim_buffer` copies only short reads, and makes the others of whole pieces.
fn copying_read<'h>(
    cx: &mut Context<'h>,
    buffer: TermRef<'h>,
    count: usize,
) -> Option<TermRef<'h>> {
    let buffer = find(cx, buffer)?;
    let mut queue = buffer.queue.lock();
    let bytes: Vec<u8> = queue.pieces().flatten().copied().take(count).collect();
    reductions::spend(bytes.len() / BYTES_PER_REDUCTION);
    queue.skip(count)?;
    Some(cx.make(&bytes[..]))
}

async fn write<'h>(cx: &mut Context<'h>, buffer: TermRef<'h>, iovec: TermRef<'h>) -> Option<()> {
    let bytes = ByteQueue::of_iovec(iovec).await?;
    find(cx, buffer)?.queue.lock().append(bytes);
    Some(())
}

fn find_byte_index<'h>(cx: &mut Context<'h>, buffer: TermRef<'h>, byte: u8) -> Option<TermRef<'h>> {
    let mut passed = 0;
    let is_found = find(cx, buffer)?.queue.lock().pieces().any(|piece| {
        let index = memchr::memchr(byte, piece);
        passed += index.unwrap_or(piece.len());
        index.is_some()
    });
    reductions::spend(passed / BYTES_PER_REDUCTION);
    Some(if is_found { cx.make((atoms::OK, passed)) } else { atom!("not_found").into() })
}

fn try_lock<'h>(cx: &mut Context<'h>, buffer: TermRef<'h>) -> Option<Atom> {
    let was_locked = find(cx, buffer)?.is_locked.swap(true, Acquire);
    Some(if was_locked { atom!("busy") } else { atom!("acquired") })
}

fn unlock<'h>(cx: &mut Context<'h>, buffer: TermRef<'h>) -> Result<'h, ()> {
    let was_locked = find(cx, buffer).ok_or(Fault::Badarg)?.is_locked.swap(false, Release);
    was_locked.then_some(()).ok_or(atom!("lock_order_violation").into())
}
