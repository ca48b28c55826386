//! How a pipe's bytes are cut into messages.

use bytes::{Buf, Bytes, BytesMut};

#[derive(Clone, Copy, Default)]
pub(super) enum Framing {
    #[default]
    Stream,
    /// A line that is longer than this comes in parts.
    Lines(usize),
    /// A packet follows its length, in this many bytes.
    Prefixed(usize),
}

pub(super) struct Frame {
    pub(super) bytes: Bytes,
    /// For a part of a line, whether it is the last.
    pub(super) ends_line: Option<bool>,
}

impl Framing {
    /// What goes before a packet of `size` bytes. `None` if that is too long for it.
    pub(super) fn prefix(self, size: usize) -> Option<Bytes> {
        let Self::Prefixed(width) = self else { return Some(Bytes::new()) };
        let digits = (size as u64).to_be_bytes();
        let (high, low) = digits.split_at(digits.len() - width);
        high.iter().all(|&digit| digit == 0).then(|| Bytes::copy_from_slice(low))
    }
}

/// The bytes that have come in, and are not yet a frame.
pub(super) struct Frames {
    framing: Framing,
    buffer: BytesMut,
    /// The buffer has no newline before this.
    scanned: usize,
}

impl Frames {
    pub(super) fn new(framing: Framing) -> Self {
        Self { framing, buffer: BytesMut::new(), scanned: 0 }
    }

    pub(super) fn push(&mut self, bytes: Vec<u8>) {
        self.buffer.unsplit(Bytes::from(bytes).into());
    }

    pub(super) fn next(&mut self) -> Option<Frame> {
        let size = match self.framing {
            Framing::Stream => Some(self.buffer.len()).filter(|&size| size > 0)?,
            Framing::Lines(longest) => return self.next_line(longest),
            Framing::Prefixed(width) => {
                let size = self.buffer.get(..width)?.get_uint(width) as usize;
                self.buffer.get(..width + size)?;
                self.buffer.advance(width);
                size
            }
        };
        Some(Frame { bytes: self.buffer.split_to(size).freeze(), ends_line: None })
    }

    /// A line ends in `\n` or `\r\n`, which is not part of it and doesn't count toward `longest`.
    fn next_line(&mut self, longest: usize) -> Option<Frame> {
        let rest = &self.buffer[self.scanned..];
        self.scanned += memchr::memchr(b'\n', rest).unwrap_or(rest.len());
        let text = &self.buffer[..self.scanned];
        let size = text.strip_suffix(b"\r").unwrap_or(text).len();
        if size > longest {
            self.scanned -= longest;
            return Some(Frame {
                bytes: self.buffer.split_to(longest).freeze(),
                ends_line: Some(false),
            });
        }
        self.buffer.get(self.scanned)?;
        let line = self.buffer.split_to(std::mem::take(&mut self.scanned) + 1).freeze();
        Some(Frame { bytes: line.slice(..size), ends_line: Some(true) })
    }

    /// What is left of a line at the end of the input. A part of a packet is dropped.
    pub(super) fn finish(self) -> Option<Frame> {
        let has_line = matches!(self.framing, Framing::Lines(_)) && !self.buffer.is_empty();
        has_line.then(|| Frame { bytes: self.buffer.freeze(), ends_line: Some(false) })
    }
}
