//! A socket under TLS and a carrier's framing, watched from outside.
//!
//! Both things that are measured here are counted in bytes, below all framing. Any byte is a sign
//! of life, however long its frame takes to finish. And a stranger may send only so many, which
//! bounds all that it can make the layers above hold, whatever it puts in them.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::time::{Instant, sleep_until};
use trapline_runtime::Cause;

use crate::machine::{Verdict, Watch};
use crate::transport::Socket;

/// What a stranger may send before it has proved itself. A handshake takes a few hundred bytes, and
/// TLS adds a few thousand.
pub(crate) const STRANGERS_ALLOWANCE: usize = 16 * 1024;
/// HTTP/2 reads until the socket is empty before it hands anything over. A pause after this many
/// bytes lets them be used while they are in the cache, and their window be returned in good time.
const BURST: usize = 128 * 1024;

/// A handle on a socket. The socket is aborted when the last one is dropped.
#[derive(Clone)]
pub(crate) struct Wire(Arc<Mutex<State>>);

struct State {
    socket: Box<dyn Socket>,
    heard: Instant,
    /// When a byte of a request or a response was last read, if the layer above tells.
    heard_data: Option<Instant>,
    /// How many nodes and admin clients have used the socket. Only a proxy brings several.
    users: usize,
    /// How much more may be read, while the other end is a stranger.
    allowance: Option<usize>,
    /// How much has been read since the last pause.
    burst: usize,
    /// The two that TLS leaves here, since the layers above it pass on nothing of the kind.
    binding: Option<[u8; 32]>,
    fault: Option<Cause>,
}

impl Wire {
    /// Wraps a socket that this end has opened.
    pub(crate) fn dialled(socket: Box<dyn Socket>) -> Self {
        Self::new(socket, None)
    }

    /// Wraps a socket that a stranger has opened.
    pub(crate) fn accepted(socket: Box<dyn Socket>) -> Self {
        Self::new(socket, Some(STRANGERS_ALLOWANCE))
    }

    fn new(socket: Box<dyn Socket>, allowance: Option<usize>) -> Self {
        let heard = Instant::now();
        let state = State {
            socket,
            heard,
            heard_data: None,
            users: 0,
            allowance,
            burst: 0,
            binding: None,
            fault: None,
        };
        Self(Arc::new(Mutex::new(state)))
    }

    /// Lifts the limit on a stranger, who has now proved itself.
    pub(crate) fn trust(&self) {
        self.0.lock().allowance = None;
    }

    pub(crate) fn is_trusted(&self) -> bool {
        self.0.lock().allowance.is_none()
    }

    pub(crate) fn bind(&self, binding: [u8; 32]) {
        self.0.lock().binding = Some(binding);
    }

    /// What only the two ends of the socket's TLS session know, if it has one.
    pub(crate) fn binding(&self) -> Option<[u8; 32]> {
        self.0.lock().binding
    }

    pub(crate) fn blame(&self, cause: Cause) {
        self.0.lock().fault.get_or_insert(cause);
    }

    /// Why the socket has failed, if that is better known here than above HTTP/2.
    pub(crate) fn fault(&self) -> Option<Cause> {
        self.0.lock().fault.clone()
    }

    /// When the last byte was read.
    pub(crate) fn heard(&self) -> Instant {
        self.0.lock().heard
    }

    pub(crate) fn has_input(&self) -> bool {
        self.0.lock().socket.has_input()
    }

    /// Ends this direction, and discards what comes until the other end has done the same.
    pub(crate) async fn close(mut self) {
        let _ = self.shutdown().await;
        let _ = tokio::io::copy(&mut self, &mut tokio::io::sink()).await;
    }

    /// Says whether the bytes that were just read hold any of a request or a response.
    pub(crate) fn note_data(&self, is_data: bool) {
        let state = &mut *self.0.lock();
        if is_data || state.heard_data.is_none() {
            state.heard_data = Some(state.heard);
        }
    }

    pub(crate) fn add_user(&self) {
        self.0.lock().users += 1;
    }

    pub(crate) fn is_shared(&self) -> bool {
        self.0.lock().users > 1
    }

    /// Resolves when no byte has come for `timeout`.
    pub(crate) async fn silence(&self, timeout: Duration) -> Cause {
        self.watch(timeout, |state| state.heard).await
    }

    /// Resolves when nothing has come for `timeout` from the far end of one gRPC stream, whose last
    /// whole message came at `last_message`. A proxy's own bytes are no sign of that end's life, and
    /// neither are those of the others whom it has put on this socket.
    pub(crate) async fn stream_silence(
        &self,
        timeout: Duration,
        last_message: &Mutex<Instant>,
    ) -> Cause {
        self.watch(timeout, |state| match state.users {
            0 | 1 => state.heard_data.unwrap_or(state.heard),
            _ => *last_message.lock(),
        })
        .await
    }

    async fn watch(&self, timeout: Duration, heard: impl Fn(&State) -> Instant) -> Cause {
        let mut watch = Watch::new(timeout.min(super::LONGEST_SILENCE), Instant::now().into_std());
        loop {
            let verdict = {
                let state = self.0.lock();
                watch.handle_heard(heard(&state).into_std());
                watch.poll(Instant::now().into_std(), || state.socket.has_input())
            };
            match verdict {
                Verdict::AliveUntil(deadline) => sleep_until(deadline.into()).await,
                Verdict::Silent => return Cause::Silent(timeout),
            }
        }
    }
}

impl AsyncRead for Wire {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let state = &mut *self.0.lock();
        let burst = std::mem::take(&mut state.burst);
        if burst >= BURST {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let before = buf.filled().len();
        ready!(Pin::new(&mut state.socket).poll_read(cx, buf))?;
        let count = buf.filled().len() - before;
        state.burst = burst + count;
        state.heard = Instant::now();
        if let Some(allowance) = &mut state.allowance {
            let excess = || io::Error::other("too many bytes before the handshake's end");
            *allowance = allowance.checked_sub(count).ok_or_else(excess)?;
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Wire {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0.lock().socket).poll_write(cx, buf)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0.lock().socket).poll_write_vectored(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        self.0.lock().socket.is_write_vectored()
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0.lock().socket).poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0.lock().socket).poll_shutdown(cx)
    }
}
