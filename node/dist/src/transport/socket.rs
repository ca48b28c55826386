//! A socket, and the meter on it.
//!
//! The meter counts bytes, below TLS and all framing, for two reasons. Any byte is a sign of life,
//! however long its frame takes to finish. And a limit on the bytes of a pending handshake bounds all
//! that an unauthenticated client can make the layers above hold.

use std::any::Any;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use parking_lot::Mutex;
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep_until};
use trapline_runtime::Cause;

use crate::protocol::{LONGEST_SILENCE, SilenceDetector};

/// What a client may send before it has authenticated. A handshake takes a few hundred bytes, and
/// TLS adds a few thousand.
pub(crate) const MAX_HANDSHAKE_BYTES: usize = 16 * 1024;
/// HTTP/2 reads until the socket is empty before it hands anything over. A pause after this many
/// bytes lets them be used while they are in the cache, and their window be returned in good time.
const BURST: usize = 128 * 1024;

/// A byte stream to another node. Dropping it aborts it, whatever is unsent.
pub trait Socket: AsyncRead + AsyncWrite + Any + Send + Unpin {
    /// Whether bytes are waiting, even if the reactor hasn't heard of them yet.
    fn has_input(&self) -> bool;
}

impl Socket for TcpStream {
    fn has_input(&self) -> bool {
        // tokio's own `try_read` wouldn't ask the kernel until the reactor had seen an event.
        SockRef::from(self).peek(&mut [MaybeUninit::uninit()]).is_ok_and(|count| count > 0)
    }
}

/// A handle on a socket. The socket is aborted when the last one is dropped.
#[derive(Clone)]
pub(crate) struct MeteredSocket(Arc<Mutex<State>>);

struct State {
    socket: Box<dyn Socket>,
    last_read: Instant,
    /// When a byte of an HTTP/2 DATA frame was last read. `None` under TLS and Erlang's protocol.
    last_data: Option<Instant>,
    /// How many nodes and admin clients have used the socket. Only a proxy brings several.
    users: usize,
    /// How many more bytes may be read, until the other end has authenticated.
    handshake_budget: Option<usize>,
    /// How much has been read since the last pause.
    burst: usize,
    /// TLS leaves its channel binding and its failure here, since hyper passes on neither.
    binding: Option<[u8; 32]>,
    fault: Option<Cause>,
}

impl MeteredSocket {
    /// Wraps a socket that this end has opened.
    pub(crate) fn dialled(socket: Box<dyn Socket>) -> Self {
        Self::new(socket, None)
    }

    /// Wraps an accepted socket, which is limited to [`MAX_HANDSHAKE_BYTES`] for now.
    pub(crate) fn accepted(socket: Box<dyn Socket>) -> Self {
        Self::new(socket, Some(MAX_HANDSHAKE_BYTES))
    }

    fn new(socket: Box<dyn Socket>, handshake_budget: Option<usize>) -> Self {
        let state = State {
            socket,
            last_read: Instant::now(),
            last_data: None,
            users: 0,
            handshake_budget,
            burst: 0,
            binding: None,
            fault: None,
        };
        Self(Arc::new(Mutex::new(state)))
    }

    /// Lifts the limit of [`MAX_HANDSHAKE_BYTES`].
    pub(crate) fn mark_authenticated(&self) {
        self.0.lock().handshake_budget = None;
    }

    pub(crate) fn is_authenticated(&self) -> bool {
        self.0.lock().handshake_budget.is_none()
    }

    pub(crate) fn bind(&self, binding: [u8; 32]) {
        self.0.lock().binding = Some(binding);
    }

    /// The TLS channel binding: a value that only the two ends of the session know.
    pub(crate) fn binding(&self) -> Option<[u8; 32]> {
        self.0.lock().binding
    }

    pub(crate) fn set_fault(&self, cause: Cause) {
        self.0.lock().fault.get_or_insert(cause);
    }

    /// Why the socket has failed, if that is better known here than above HTTP/2.
    pub(crate) fn fault(&self) -> Option<Cause> {
        self.0.lock().fault.clone()
    }

    /// When the last byte was read.
    pub(crate) fn last_read(&self) -> Instant {
        self.0.lock().last_read
    }

    pub(crate) fn has_input(&self) -> bool {
        self.0.lock().socket.has_input()
    }

    /// The byte that the next read will begin with, if this is TCP and one comes.
    pub(crate) async fn first_byte(&self) -> Option<u8> {
        let mut byte = [0];
        let peeked = std::future::poll_fn(|cx| {
            let state = self.0.lock();
            let Some(tcp) = (&*state.socket as &dyn Any).downcast_ref::<TcpStream>() else {
                return Poll::Ready(Ok(0));
            };
            tcp.poll_peek(cx, &mut ReadBuf::new(&mut byte))
        });
        (peeked.await.ok()? > 0).then_some(byte[0])
    }

    /// Lets the other end read what was last written, which aborting the socket could lose. It shuts
    /// down writing, and discards input until the other end closes or `deadline` resolves.
    pub(crate) async fn linger(mut self, deadline: impl Future) {
        let close = async {
            let _ = self.shutdown().await;
            tokio::io::copy(&mut self, &mut tokio::io::sink()).await
        };
        tokio::select! {
            biased;
            _ = close => {}
            _ = deadline => {}
        }
    }

    /// Notes whether the last read held any payload of a DATA frame.
    pub(crate) fn note_data(&self, is_data: bool) {
        let state = &mut *self.0.lock();
        if is_data || state.last_data.is_none() {
            state.last_data = Some(state.last_read);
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
        self.silence_since(timeout, |state| state.last_read).await
    }

    /// Resolves when the far end of one gRPC stream has been silent for `timeout`. A proxy's own
    /// frames are no sign of its life. If the proxy has put several streams on this socket, only
    /// this stream's whole messages are, the last of which came at `last_message`.
    pub(crate) async fn stream_silence(
        &self,
        timeout: Duration,
        last_message: &Mutex<Instant>,
    ) -> Cause {
        self.silence_since(timeout, |state| match state.users {
            0 | 1 => state.last_data.unwrap_or(state.last_read),
            _ => *last_message.lock(),
        })
        .await
    }

    async fn silence_since(
        &self,
        timeout: Duration,
        last_read: impl Fn(&State) -> Instant,
    ) -> Cause {
        let mut detector =
            SilenceDetector::new(timeout.min(LONGEST_SILENCE), Instant::now().into_std());
        loop {
            let alive_until = {
                let state = self.0.lock();
                detector.handle_heard(last_read(&state).into_std());
                detector.poll(Instant::now().into_std(), || state.socket.has_input())
            };
            let Some(deadline) = alive_until else { return Cause::Silent(timeout) };
            sleep_until(deadline.into()).await;
        }
    }
}

impl AsyncRead for MeteredSocket {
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
        state.last_read = Instant::now();
        if let Some(budget) = &mut state.handshake_budget {
            let excess = || io::Error::other("too many bytes before the handshake's end");
            *budget = budget.checked_sub(count).ok_or_else(excess)?;
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for MeteredSocket {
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
