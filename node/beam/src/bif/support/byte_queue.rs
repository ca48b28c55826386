//! A queue of bytes that shares the binaries that are put in it, like OTP's `ErlNifIOQueue`.

use std::collections::VecDeque;

use bytes::{Buf, Bytes};
use trapline_builtins::slices::for_each;
use trapline_term::TermRef;
use trapline_term::heap::Raw;

#[derive(Default)]
pub(crate) struct ByteQueue {
    /// No piece is empty.
    pieces: VecDeque<Bytes>,
    len: usize,
}

impl ByteQueue {
    /// The bytes of a list of binaries.
    pub(crate) async fn of_iovec(iovec: TermRef<'_>) -> Option<Self> {
        let (mut queue, mut rest) = (Self::default(), iovec);
        let binaries = std::iter::from_fn(|| {
            let &[head, tail] = rest.as_cell()?;
            head.to_binary().inspect(|_| rest = tail)
        });
        for_each(&"enqueue", binaries, |binary| queue.push(binary.into_bytes())).await;
        rest.is_nil().then_some(queue)
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(crate) fn pieces(&self) -> impl ExactSizeIterator<Item = &Bytes> {
        self.pieces.iter()
    }

    pub(crate) fn front(&self) -> Option<&Bytes> {
        self.pieces.front()
    }

    pub(crate) fn push(&mut self, piece: Bytes) {
        if !piece.is_empty() {
            self.len += piece.len();
            self.pieces.push_back(piece);
        }
    }

    pub(crate) fn append(&mut self, mut other: Self) {
        self.len += other.len;
        self.pieces.append(&mut other.pieces);
    }

    /// Drops the first `count` bytes. `None` if there are fewer.
    pub(crate) fn skip(&mut self, mut count: usize) -> Option<()> {
        self.len = self.len.checked_sub(count)?;
        while let Some(piece) = self.pieces.pop_front_if(|piece| piece.len() <= count) {
            count -= piece.len();
        }
        if let Some(piece) = self.pieces.front_mut() {
            piece.advance(count);
        }
        Some(())
    }
}
