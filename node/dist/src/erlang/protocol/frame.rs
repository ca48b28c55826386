//! Frames: a 32-bit length, a header, a control message, and perhaps a body.
//!
//! Only a `PLAIN` frame has a version byte before each of its two terms. Inside a node a body
//! always has one, so it is taken off on the way out and put back on the way in.

use bytes::Bytes;
use trapline_runtime::Cause;
use trapline_runtime::internal::dist::Piece;

use super::{Flags, Output, VERSION, take};
use crate::protocol::violation;

const PLAIN: u8 = 112;
const WHOLE: u8 = 68;
const FIRST_FRAGMENT: u8 = 69;
const NEXT_FRAGMENT: u8 = 70;

/// A frame that has arrived, with the bytes after its header.
#[derive(Debug)]
pub(super) enum Frame<'a> {
    Tick,
    /// The body, if there is one, has its version byte.
    Plain(&'a [u8]),
    Whole(&'a [u8]),
    First(Fragment, &'a [u8]),
    Next(Fragment, &'a [u8]),
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Fragment {
    /// Names the signal.
    pub(super) sequence: u64,
    /// How many are left, counting this one.
    pub(super) countdown: u64,
}

impl<'a> Frame<'a> {
    pub(super) fn read(frame: &'a [u8]) -> Result<Self, Cause> {
        let fragment = |rest: &mut &[u8]| {
            let mut number = || take(rest).map(u64::from_be_bytes);
            Some(Fragment { sequence: number()?, countdown: number()? })
        };
        // The zero after a header counts references to the atom cache, which was not offered.
        let frame = match *frame {
            [] => Some(Self::Tick),
            [PLAIN, VERSION, ref rest @ ..] => Some(Self::Plain(rest)),
            [VERSION, WHOLE, 0, ref rest @ ..] => Some(Self::Whole(rest)),
            [VERSION, kind, ref rest @ ..] => {
                let mut rest = rest;
                match (kind, fragment(&mut rest), rest) {
                    (FIRST_FRAGMENT, Some(first), [0, rest @ ..]) => Some(Self::First(first, rest)),
                    (NEXT_FRAGMENT, Some(next), rest) => Some(Self::Next(next, rest)),
                    _ => None,
                }
            }
            _ => None,
        };
        frame.ok_or_else(|| violation("a frame's header is malformed"))
    }
}

/// Where a signal's body goes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Layout {
    /// There is none.
    Bare,
    /// It is the last element of the control message.
    Inside,
    /// It is a term of its own, after the control message.
    After,
}

/// Writes the frames of one connection.
#[derive(Debug)]
pub(super) struct Framer {
    has_fragments: bool,
    /// At most [`Piece::STREAMS`].
    large: Vec<Large>,
}

/// A signal whose body comes in chunks.
#[derive(Debug)]
struct Large {
    stream: u64,
    control: Vec<u8>,
    layout: Layout,
    size: usize,
    /// How much of the body has come.
    taken: usize,
    /// The chunks so far, for a peer that must have them in one frame.
    held: Vec<Bytes>,
}

impl Framer {
    pub(super) fn new(flags: Flags) -> Self {
        Self { has_fragments: flags.has(Flags::FRAGMENTS), large: Vec::new() }
    }

    pub(super) fn whole(&self, control: &[u8], layout: Layout, body: Vec<u8>, out: &mut Output) {
        let skipped = version_in(&body);
        self.begin(control, layout, body.len() - skipped, out);
        out.add(body, skipped);
    }

    /// Nothing is written until the first chunk comes.
    pub(super) fn start(&mut self, stream: u64, control: Vec<u8>, layout: Layout, size: usize) {
        self.large.push(Large { stream, control, layout, size, taken: 0, held: Vec::new() });
    }

    /// Every chunk but a body's last is full. One whose signal was never started is dropped.
    pub(super) fn chunk(&mut self, stream: u64, chunk: Bytes, out: &mut Output) {
        let Some(index) = self.large.iter().position(|large| large.stream == stream) else {
            return;
        };
        let large = &mut self.large[index];
        let taken = large.taken + chunk.len();
        if self.has_fragments && large.layout == Layout::After {
            large.write_fragment(chunk, out);
        } else {
            large.held.push(chunk);
        }
        large.taken = taken;
        if taken < large.size {
            return;
        }
        let Large { control, layout, size, held, .. } = self.large.swap_remove(index);
        if let Some(mut skipped) = held.first().map(|first| version_in(first)) {
            self.begin(&control, layout, size - skipped, out);
            held.into_iter().for_each(|chunk| out.add(chunk, std::mem::take(&mut skipped)));
        }
    }

    /// Writes all of a frame but the `size` bytes that follow its body's version byte.
    fn begin(&self, control: &[u8], layout: Layout, size: usize, out: &mut Output) {
        match (self.has_fragments, layout) {
            (true, _) => begin_frame(&[&[VERSION, WHOLE, 0], control], size, out),
            (false, Layout::After) => {
                begin_frame(&[&[PLAIN, VERSION], control, &[VERSION]], size, out);
            }
            (false, _) => begin_frame(&[&[PLAIN, VERSION], control], size, out),
        }
    }
}

impl Large {
    fn write_fragment(&self, chunk: Bytes, out: &mut Output) {
        let sequence = &self.stream.to_be_bytes();
        let countdown = &((self.size - self.taken).div_ceil(Piece::CHUNK) as u64).to_be_bytes();
        if self.taken == 0 {
            let skipped = version_in(&chunk);
            let head: [&[u8]; _] =
                [&[VERSION, FIRST_FRAGMENT], sequence, countdown, &[0], &self.control];
            begin_frame(&head, chunk.len() - skipped, out);
            out.add(chunk, skipped);
        } else {
            begin_frame(&[&[VERSION, NEXT_FRAGMENT], sequence, countdown], chunk.len(), out);
            out.add(chunk, 0);
        }
    }
}

/// A body is at most 2 GiB, so the length fits.
fn begin_frame(head: &[&[u8]], rest: usize, out: &mut Output) {
    let length = head.iter().map(|part| part.len()).sum::<usize>() + rest;
    out.copy(&(length as u32).to_be_bytes());
    head.iter().for_each(|part| out.copy(part));
}

/// The length of the version byte in `body`: 1, unless raw bytes were sent that lack it.
fn version_in(body: &[u8]) -> usize {
    body.starts_with(&[VERSION]).into()
}
