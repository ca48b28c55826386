//! The bytes that have come in and are not yet a frame that someone has taken.

use std::collections::VecDeque;
use std::mem::{self, MaybeUninit};
use std::ops::ControlFlow::{self, Break, Continue};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes, BytesMut};
use tokio::io::{AsyncRead, ReadBuf};
use tokio::net::TcpStream;

use super::raw::{FrameLength, Framer};
use super::{Error, Framing};

const BYTES_PER_READ: usize = 64 * 1024;

/// The buffer grows only by what arrives, whatever a length prefix claims, and only while it holds
/// no whole frame. So it never passes the frame limit by more than one read.
#[derive(Default)]
pub(super) struct Input {
    framing: Framing,
    /// Finds where frames end, in the place of the framing.
    pub(super) framer: Option<Arc<dyn Framer>>,
    pub(super) max_frame: usize,
    /// The size of the next frame, if the framing is not to decide that.
    pub(super) exact: Option<usize>,
    buffer: BytesMut,
    /// The buffer has no newline before this.
    scanned: usize,
    /// Bytes that were put back. They come after the buffer, and before the socket.
    returned: VecDeque<Bytes>,
    /// How the stream ended, once it has.
    end: Option<Result<(), Error>>,
}

/// What one step of reading came to.
#[must_use]
pub(super) enum Read {
    Frame(Bytes),
    /// This many bytes more of a frame have come, but not its last.
    Part(usize),
    /// The peer has finished sending, and every frame has been taken.
    End,
}

impl Input {
    pub(super) fn new(framing: Framing, max_frame: usize) -> Self {
        Self { framing, max_frame, ..Self::default() }
    }

    pub(super) fn framing(&self) -> Framing {
        self.framing
    }

    pub(super) fn set_framing(&mut self, framing: Framing) {
        (self.framing, self.framer, self.exact) = (framing, None, None);
    }

    /// Takes the next frame, of `exact` bytes if that is given, and reads at most once to find it.
    pub(super) fn poll_frame(
        &mut self,
        stream: &mut TcpStream,
        exact: Option<usize>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Read, Error>> {
        if let Some(frame) = self.take_frame(exact)? {
            return Poll::Ready(Ok(Read::Frame(frame)));
        }
        let count = ready!(self.poll_fill(stream, cx))?;
        Poll::Ready(match (count, self.buffer.len()) {
            (0, 0) => Ok(Read::End),
            (0, bytes) => Err(Error::Truncated { bytes }),
            _ => Ok(self.take_frame(exact)?.map_or(Read::Part(count), Read::Frame)),
        })
    }

    /// Takes the next frame if it is whole in the buffer.
    pub(super) fn take_frame(&mut self, exact: Option<usize>) -> Result<Option<Bytes>, Error> {
        let Some((start, size)) = self.locate(exact.or(self.exact)) else { return Ok(None) };
        if size > self.max_frame {
            return Err(Error::FrameTooLarge { size, limit: self.max_frame });
        }
        if self.buffer.len() - start < size {
            return Ok(None);
        }
        self.buffer.advance(start);
        (self.exact, self.scanned) = (None, 0);
        // With its last frame the buffer gives up its memory, so an idle socket holds none.
        let frame = match self.buffer.len() == size {
            true => mem::take(&mut self.buffer),
            false => self.buffer.split_to(size),
        };
        Ok(Some(frame.freeze()))
    }

    /// The next frame's offset and its size, or the least that its size can be.
    fn locate(&mut self, exact: Option<usize>) -> Option<(usize, usize)> {
        match (exact, self.framing) {
            (Some(size), _) => Some((0, size)),
            (None, _) if let Some(framer) = &self.framer => match framer.frame_length(&self.buffer)
            {
                FrameLength::Known(size) => Some((0, size)),
                FrameLength::Unknown => None,
                FrameLength::Invalid => Some((0, self.max_frame.saturating_add(1))),
            },
            (None, Framing::Raw) => Some((0, self.buffer.len().min(self.max_frame).max(1))),
            (None, Framing::Line) => {
                let rest = &self.buffer[self.scanned..];
                self.scanned += memchr::memchr(b'\n', rest).unwrap_or(rest.len());
                Some((0, self.scanned + 1))
            }
            (None, length) => {
                let prefix = self.buffer.get(..length.width())?;
                let size = prefix.iter().fold(0, |size, byte| size << 8 | usize::from(*byte));
                Some((prefix.len(), size))
            }
        }
    }

    /// Adds to the buffer, and says how much. That is nothing only at the end of the stream.
    fn poll_fill(
        &mut self,
        stream: &mut TcpStream,
        cx: &mut Context<'_>,
    ) -> Poll<Result<usize, Error>> {
        if let Some(mut returned) = self.returned.pop_front() {
            let piece = returned.split_to(returned.len().min(BYTES_PER_READ));
            if !returned.is_empty() {
                self.returned.push_front(returned);
            }
            self.buffer.extend_from_slice(&piece);
            return Poll::Ready(Ok(piece.len()));
        }
        if let Some(end) = &self.end {
            return Poll::Ready(end.clone().map(|()| 0));
        }
        let mut space = [MaybeUninit::uninit(); BYTES_PER_READ];
        let mut space = ReadBuf::uninit(&mut space);
        let read = ready!(Pin::new(stream).poll_read(cx, &mut space))
            .map_err(|error| Error::io("receive", &error));
        self.buffer.extend_from_slice(space.filled());
        if space.filled().is_empty() {
            self.end = Some(read.clone());
        }
        Poll::Ready(read.map(|()| space.filled().len()))
    }

    /// Reads once and keeps nothing. Breaks when the stream has ended.
    pub(super) fn poll_discard(
        &mut self,
        stream: &mut TcpStream,
        cx: &mut Context<'_>,
    ) -> Poll<ControlFlow<()>> {
        let read = self.poll_fill(stream, cx);
        (self.buffer, self.scanned) = Default::default();
        read.map(|read| if matches!(read, Ok(1..)) { Continue(()) } else { Break(()) })
    }

    /// Puts bytes in front of the buffer's.
    pub(super) fn prepend(&mut self, bytes: &[u8]) {
        let rest = mem::replace(&mut self.buffer, bytes.into());
        self.buffer.extend_from_slice(&rest);
        self.scanned = 0;
    }

    /// Has `pieces` read again, before anything else.
    pub(super) fn put_back(&mut self, pieces: Vec<Bytes>) {
        self.scanned = 0;
        let buffered = mem::take(&mut self.buffer).freeze();
        for piece in pieces.into_iter().chain([buffered]).rev().filter(|piece| !piece.is_empty()) {
            self.returned.push_front(piece);
        }
    }
}
