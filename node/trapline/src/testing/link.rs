//! The way between two nodes, which a test can break, and the sockets that run over it.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, DuplexStream, ReadBuf, duplex};
use tokio::sync::Notify;
use tokio::sync::futures::OwnedNotified;
use trapline_dist::transport::Socket;

/// The bytes in flight each way, as in a kernel's socket buffers.
const CAPACITY: usize = 256 * 1024;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) enum Condition {
    #[default]
    Sound,
    /// Sockets are reset, and dials fail.
    Cut,
    /// Nothing passes, not even the news that a socket has closed. Nothing is lost either, since TCP
    /// would send it again.
    Silent,
}

#[derive(Debug, Default)]
pub(super) struct Link {
    state: Mutex<State>,
    changed: Arc<Notify>,
}

#[derive(Debug, Clone, Copy, Default)]
struct State {
    condition: Condition,
    /// A socket dies with the first cut after its opening, even if it isn't polled until that heals.
    cuts: u64,
}

impl Link {
    pub(super) fn set(&self, condition: Condition) {
        let mut state = self.state.lock();
        *state = State { condition, cuts: state.cuts + u64::from(condition == Condition::Cut) };
        drop(state);
        self.changed.notify_waiters();
    }

    /// Opens a socket, and returns both of its ends.
    pub(super) async fn open(self: &Arc<Self>) -> io::Result<(End, End)> {
        loop {
            let changed = self.changed.notified();
            let State { condition, cuts } = *self.state.lock();
            let end = |stream| End { stream, link: self.clone(), cuts, changed: self.watch() };
            match condition {
                Condition::Sound => {
                    let (near, far) = duplex(CAPACITY);
                    return Ok((end(near), end(far)));
                }
                Condition::Cut => return Err(io::ErrorKind::HostUnreachable.into()),
                Condition::Silent => changed.await,
            }
        }
    }

    fn watch(&self) -> Pin<Box<OwnedNotified>> {
        Box::pin(self.changed.clone().notified_owned())
    }
}

/// One end of a socket. A single task both reads and writes it, so one waker is enough.
pub(super) struct End {
    stream: DuplexStream,
    link: Arc<Link>,
    cuts: u64,
    changed: Pin<Box<OwnedNotified>>,
}

impl End {
    /// The stream, once the link lets bytes pass. The task is woken whenever the link changes.
    fn poll_stream(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Pin<&mut DuplexStream>>> {
        while self.changed.as_mut().poll(cx).is_ready() {
            self.changed = self.link.watch();
        }
        match *self.link.state.lock() {
            State { cuts, .. } if cuts != self.cuts => {
                Poll::Ready(Err(io::ErrorKind::ConnectionReset.into()))
            }
            State { condition: Condition::Silent, .. } => Poll::Pending,
            State { .. } => Poll::Ready(Ok(Pin::new(&mut self.stream))),
        }
    }
}

impl Socket for End {
    /// There is no reactor to lag behind: a write wakes the reader itself.
    fn has_input(&self) -> bool {
        false
    }
}

impl AsyncRead for End {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(self.poll_stream(cx))?.poll_read(cx, buf)
    }
}

impl AsyncWrite for End {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_stream(cx))?.poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_stream(cx))?.poll_shutdown(cx)
    }
}
