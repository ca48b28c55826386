//! The bytes that sends have committed, and that the kernel has not taken yet.

use std::collections::VecDeque;
use std::io::{self, IoSlice, Write};
use std::os::fd::AsRawFd;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use smallvec::SmallVec;
use socket2::SockRef;
use tokio::io::AsyncWrite;
use tokio::net::TcpStream;

use super::Error;

const BYTES_PER_WRITE: usize = 128 * 1024;
const PIECES_PER_WRITE: usize = 64;

#[derive(Default)]
pub(super) struct Output {
    /// No piece is empty.
    queue: VecDeque<Bytes>,
    len: usize,
    stage: Stage,
}

#[derive(Default)]
enum Stage {
    #[default]
    Open,
    /// The end of the stream follows what is queued.
    Ending,
    Ended,
    Failed(Error),
}

impl Output {
    /// The bytes in the queue.
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The bytes that the kernel has taken, and that the peer has not acknowledged. Only Linux tells.
    #[expect(unsafe_code)]
    pub(super) fn unacknowledged(&self, stream: &TcpStream) -> usize {
        let mut count: libc::c_int = 0;
        // SAFETY: the descriptor is open, and this request writes one `int`, or nothing if it fails.
        unsafe { libc::ioctl(stream.as_raw_fd(), libc::TIOCOUTQ, &raw mut count) };
        // The end of the stream counts as a byte.
        (count as usize).saturating_sub(matches!(self.stage, Stage::Ended).into())
    }

    pub(super) fn is_ending(&self) -> bool {
        matches!(self.stage, Stage::Ending)
    }

    /// Whether there is something to tell the kernel.
    pub(super) fn has_work(&self) -> bool {
        self.len > 0 || self.is_ending()
    }

    /// Ready when the kernel has everything, or never will.
    pub(super) fn flushed(&self) -> Poll<Result<(), Error>> {
        match &self.stage {
            Stage::Failed(error) => Poll::Ready(Err(error.clone())),
            _ if self.has_work() => Poll::Pending,
            _ => Poll::Ready(Ok(())),
        }
    }

    pub(super) fn check_open(&self) -> Result<(), Error> {
        match &self.stage {
            Stage::Open => Ok(()),
            Stage::Ending | Stage::Ended => Err(Error::ShutDown),
            Stage::Failed(error) => Err(error.clone()),
        }
    }

    pub(super) fn push(&mut self, piece: Bytes) {
        if !piece.is_empty() {
            self.len += piece.len();
            self.queue.push_back(piece);
        }
    }

    pub(super) fn end(&mut self) {
        if matches!(self.stage, Stage::Open) {
            self.stage = Stage::Ending;
        }
    }

    pub(super) fn fail(&mut self, error: Error) {
        *self = Self { stage: Stage::Failed(error), ..Self::default() };
    }

    /// Makes one system call, or is pending if there is none to make yet.
    pub(super) fn poll_step(&mut self, stream: &mut TcpStream, cx: &mut Context<'_>) -> Poll<()> {
        let outcome = if self.len > 0 {
            ready!(self.poll_write(stream, cx)).map(|count| self.consume(count))
        } else if self.is_ending() {
            ready!(Pin::new(stream).poll_shutdown(cx)).map(|()| self.stage = Stage::Ended)
        } else {
            return Poll::Pending;
        };
        if let Err(error) = outcome {
            self.fail(Error::io("send", &error));
        }
        Poll::Ready(())
    }

    /// Writes without waiting to be told that there is room. The kernel tells only once much of its
    /// buffer is free, so a slow reader would seem to have stalled.
    pub(super) fn write_now(&mut self, stream: &TcpStream) {
        let written = self.queue.front().map(|piece| (&*SockRef::from(stream)).write(piece));
        match written {
            Some(Ok(count)) => self.consume(count),
            Some(Err(error)) if error.kind() != io::ErrorKind::WouldBlock => {
                self.fail(Error::io("send", &error));
            }
            _ => {}
        }
    }

    fn poll_write(&self, stream: &mut TcpStream, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        let pieces = self.queue.iter().scan(BYTES_PER_WRITE, |room, piece| {
            let size = piece.len().min(*room);
            *room -= size;
            (size > 0).then(|| IoSlice::new(&piece[..size]))
        });
        let pieces: SmallVec<[_; PIECES_PER_WRITE]> = pieces.take(PIECES_PER_WRITE).collect();
        Pin::new(stream).poll_write_vectored(cx, &pieces)
    }

    fn consume(&mut self, mut count: usize) {
        self.len -= count;
        while let Some(piece) = self.queue.pop_front_if(|piece| piece.len() <= count) {
            count -= piece.len();
        }
        if let Some(piece) = self.queue.front_mut() {
            piece.advance(count);
        }
    }
}
