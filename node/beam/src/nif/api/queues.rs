//! I/O vectors and queues.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::{ptr, slice};

use bytes::Bytes;
use libc::iovec;
use trapline_term::heap::Raw;

use super::binaries::CBinary;
use crate::bif::shared::ByteQueue;
use crate::nif::abi::{CTerm, Out};
use crate::nif::env::Env;

/// `ERL_NIF_IOQ_NORMAL`, the only kind.
const NORMAL: c_int = 1;

/// The start of an `ErlNifIOVec`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct IoVec {
    count: c_int,
    size: usize,
    parts: *mut iovec,
    owner: *mut Pieces,
}

/// What an [`IoVec`] points into.
struct Pieces {
    bytes: Vec<Bytes>,
    _parts: Vec<iovec>,
    /// The vector itself, for a caller that has brought no room for it.
    own: IoVec,
}

// SAFETY: its pointers lead only into what it owns.
unsafe impl Send for Pieces {}

/// `ErlNifIOQueue`.
#[derive(Default)]
pub(super) struct Queue {
    bytes: ByteQueue,
    /// One for each piece of `bytes`.
    parts: VecDeque<iovec>,
}

fn part_of(bytes: &Bytes) -> iovec {
    iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() }
}

impl Queue {
    /// Appends all but the first `skip` bytes, unless there are fewer.
    fn append(&mut self, pieces: impl IntoIterator<Item = Bytes>, skip: usize) -> c_int {
        let mut new = ByteQueue::default();
        pieces.into_iter().for_each(|piece| new.push(piece));
        let is_long_enough = new.skip(skip).is_some();
        if is_long_enough {
            self.parts.extend(new.pieces().map(part_of));
            self.bytes.append(new);
        }
        is_long_enough.into()
    }
}

/// With an environment the vector lasts as long as that does, and otherwise until it is freed.
pub(super) extern "C" fn enif_inspect_iovec(
    env: Option<&Env<'_>>,
    most: usize,
    mut list: CTerm,
    tail: Out<CTerm>,
    out: &mut *mut IoVec,
) -> c_int {
    let mut bytes = Vec::new();
    while let Some(&[head, rest]) = list.as_cell().filter(|_| bytes.len() < most) {
        let Some(binary) = head.to_binary() else { return 0 };
        bytes.push(binary.into_bytes());
        list = rest;
    }
    if !list.is_nil() && list.as_cell().is_none() {
        return 0;
    }
    bytes.retain(|piece| !piece.is_empty());
    let (count, size) = (bytes.len() as c_int, bytes.iter().map(Bytes::len).sum());
    let mut parts = Vec::from_iter(bytes.iter().map(part_of));
    let own = IoVec { count, size, parts: parts.as_mut_ptr(), owner: ptr::null_mut() };
    let owner = Box::into_raw(Box::new(Pieces { bytes, _parts: parts, own }));
    // SAFETY: `owner` has just been made, and `out` is null or leads to room for a vector.
    unsafe {
        if out.is_null() {
            *out = &raw mut (*owner).own;
        }
        out.write(IoVec { owner, ..own });
        env.inspect(|env| env.keep(Box::from_raw(owner)));
    }
    tail.offer(Some(list))
}

pub(super) extern "C" fn enif_free_iovec(vector: *mut IoVec) {
    // SAFETY: by the contract it is from `enif_inspect_iovec` without an environment, which leaked this.
    drop(unsafe { Box::from_raw((*vector).owner) });
}

pub(super) extern "C" fn enif_ioq_create(kind: c_int) -> Option<Box<Queue>> {
    (kind == NORMAL).then(Box::default)
}

pub(super) extern "C" fn enif_ioq_destroy(_: Box<Queue>) {}

pub(super) extern "C" fn enif_ioq_size(queue: &Queue) -> usize {
    queue.bytes.len()
}

pub(super) extern "C" fn enif_ioq_enq_binary(
    queue: &mut Queue,
    binary: &mut CBinary,
    skip: usize,
) -> c_int {
    queue.append([binary.take()], skip)
}

/// C may have changed the vector's parts, so only those that are still a piece are shared.
pub(super) extern "C" fn enif_ioq_enqv(queue: &mut Queue, vector: &IoVec, skip: usize) -> c_int {
    // SAFETY: by the contract the vector has `count` parts, and they and their owner are still there.
    let pieces = (0..vector.count as usize).map(|at| unsafe {
        let part = &*vector.parts.add(at);
        let bytes = slice::from_raw_parts(part.iov_base.cast::<u8>(), part.iov_len);
        let piece = vector.owner.as_ref().and_then(|owner| owner.bytes.get(at));
        piece
            .filter(|piece| ptr::eq(&piece[..], bytes))
            .map_or_else(|| Bytes::copy_from_slice(bytes), Bytes::clone)
    });
    queue.append(pieces, skip)
}

pub(super) extern "C" fn enif_ioq_deq(queue: &mut Queue, count: usize, left: Out<usize>) -> c_int {
    let Queue { bytes, parts } = queue;
    left.offer(bytes.skip(count).map(|()| {
        parts.drain(..parts.len() - bytes.pieces().len());
        parts.iter_mut().zip(bytes.front()).for_each(|(part, front)| *part = part_of(front));
        bytes.len()
    }))
}

pub(super) extern "C" fn enif_ioq_peek(queue: &mut Queue, count: Out<c_int>) -> *mut iovec {
    count.set(queue.parts.len() as c_int);
    if queue.parts.is_empty() {
        ptr::null_mut()
    } else {
        queue.parts.make_contiguous().as_mut_ptr()
    }
}

pub(super) extern "C" fn enif_ioq_peek_head(
    env: &Env<'_>,
    queue: &Queue,
    size: Out<usize>,
    out: Out<CTerm>,
) -> c_int {
    let head = queue.bytes.front().inspect(|head| size.set(head.len()));
    out.offer(head.map(|head| env.heap().binary(head.clone())))
}
