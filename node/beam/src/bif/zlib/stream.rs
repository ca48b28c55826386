//! A stream between its `Init` and its `End`: a codec, and the input that it has yet to take.

use libz_sys::Z_NO_FLUSH;
use trapline_runtime::internal::beam::reductions::{self, BYTES_PER_REDUCTION};
use trapline_term::{Term, atom};

use super::codec::{Codec, Direction, Outcome, Status};
use crate::bif::support::byte_queue::ByteQueue;

const DEFLATED_PER_REDUCTION: usize = 8;
const INFLATED_PER_REDUCTION: usize = BYTES_PER_REDUCTION / 8;

/// What an inflating stream does with input that follows its end.
#[derive(Clone, Copy)]
pub(super) enum AfterEnd {
    Error,
    Reset,
    Cut,
}

pub(super) struct Stream {
    pub(super) codec: Codec,
    pub(super) input: ByteQueue,
    /// Output that `zlib` puts aside between calls.
    pub(super) stash: Option<Term>,
    /// Whether the format has no header, and so no checksums.
    pub(super) is_raw: bool,
    after_end: Option<AfterEnd>,
    has_ended: bool,
}

pub(super) enum Progress {
    /// All input has been taken, and all output given.
    Finished,
    Continue,
    /// With the checksum of the dictionary.
    NeedsDictionary(u32),
}

impl Stream {
    pub(super) fn new(codec: Codec, window_bits: i32, after_end: Option<AfterEnd>) -> Self {
        let (input, is_raw) = (ByteQueue::default(), window_bits < 0);
        Self { codec, input, stash: None, is_raw, after_end, has_ended: false }
    }

    /// Takes about `limit` bytes of input at most, and gives `room` bytes at most. The flush comes
    /// after the last of the input.
    pub(super) fn advance(
        &mut self,
        limit: usize,
        room: usize,
        flush: i32,
    ) -> Outcome<(Progress, Vec<u8>)> {
        if self.has_ended && !self.input.is_empty() {
            self.pass_end()?;
        }
        let (mut output, mut taken, mut status) = (Vec::with_capacity(room), 0, Status::Ok);
        while status == Status::Ok
            && taken < limit
            && let Some(piece) = self.input.front()
        {
            let piece = &piece[..piece.len().min(limit)];
            let (count, outcome) = self.codec.step(piece, &mut output, Z_NO_FLUSH);
            self.input.skip(count);
            taken += count;
            status = outcome?;
        }
        let is_drained = |output: &[u8]| self.input.is_empty() && output.len() < room;
        if status == Status::Ok && is_drained(&output) {
            status = self.codec.step(&[], &mut output, flush).1?;
        }
        reductions::spend(match self.codec.direction() {
            Direction::Deflate => taken / DEFLATED_PER_REDUCTION,
            Direction::Inflate => (taken + output.len()) / INFLATED_PER_REDUCTION,
        });
        self.has_ended |= status == Status::StreamEnd;
        let progress = match status {
            _ if is_drained(&output) => Progress::Finished,
            // Nothing was taken or given, so `zlib` would call again for ever.
            _ if taken == 0 && output.is_empty() => return Err(atom!("data_error")),
            Status::NeedsDictionary => Progress::NeedsDictionary(self.codec.checksum()),
            _ => Progress::Continue,
        };
        Ok((progress, output))
    }

    fn pass_end(&mut self) -> Outcome<()> {
        match self.after_end {
            Some(AfterEnd::Error) => return Err(atom!("data_error")),
            Some(AfterEnd::Reset) => {
                self.codec.reset()?;
                self.has_ended = false;
            }
            Some(AfterEnd::Cut) => (self.input, self.stash) = Default::default(),
            None => {}
        }
        Ok(())
    }

    pub(super) fn reset(&mut self) -> Outcome<()> {
        (self.input, self.stash, self.has_ended) = Default::default();
        self.codec.reset().map(drop)
    }

    /// Fails if the stream was cut short, or has input left.
    pub(super) fn end(self) -> Outcome<()> {
        let is_short = self.codec.direction() == Direction::Inflate && !self.has_ended;
        self.codec.end()?;
        if is_short || !self.input.is_empty() { Err(atom!("data_error")) } else { Ok(()) }
    }
}
