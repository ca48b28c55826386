//! HTTP/2 on one socket, set up for one long stream whose small messages must not wait behind its
//! large ones.
//!
//! hyper and tonic hide two things that a node must know, so this reads them from the bytes on their
//! way in: which frames carry data, and how long a message claims to be.

use std::convert::Infallible;
use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use futures_util::{StreamExt, stream};
use http::{Request, Response};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::Incoming;
use hyper::server::conn::http2::Builder;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::SetOnce;
use tonic::Status;
use tonic::body::Body;
use tonic::server::Grpc;
use tonic_prost::ProstCodec;
use trapline_runtime::Cause;

use crate::driver::Driver;
use crate::tls::{self, Secured, Tls};
use crate::transport::{MAX_HANDSHAKE_BYTES, MeteredSocket};

/// The most bytes in flight, kernel buffers included, and so the most that a small signal can find
/// ahead of it. It fills 10 Gbit/s up to a round trip of 0.8 ms.
pub(super) const STREAM_WINDOW: u32 = 1024 * 1024;
/// So large that only the streams' windows limit. h2 also derives from it how many tiny frames may
/// lie unread before it takes them for an attack, and a stream's window can be full of those.
pub(super) const CONNECTION_WINDOW: u32 = 256 * 1024 * 1024;
/// A chunk and the signals before it go as one frame, and so in one write.
pub(super) const FRAME_SIZE: u32 = 128 * 1024;
/// Signals are taken from the runtime only as fast as the socket takes them. Until then a small one
/// can still pass a large one.
pub(super) const SEND_BUFFER: usize = 64 * 1024;
/// A node needs one stream, and an admin client one more than it has commands under way.
const STREAMS: u32 = 16;
/// Limits a request's headers once inflated. With compression, one byte can repeat a whole header.
const HEADERS_SIZE: u32 = 4096;

/// How many bytes a client sends before its first frame.
const PREFACE: usize = 24;
/// The type of a DATA frame.
const DATA: u8 = 0;

/// What a request is answered with.
pub(crate) type HttpResult = Result<Response<Body>, Infallible>;

/// Serves one call, whose requests may have `limit` bytes each.
pub(crate) fn rpc<A, R>(limit: usize) -> Grpc<ProstCodec<A, R>>
where
    A: prost::Message + 'static,
    R: prost::Message + Default + 'static,
{
    Grpc::new(ProstCodec::default()).max_decoding_message_size(limit)
}

/// Serves the requests on `stream` with `handle`, as subtasks of `driver`. It takes no new ones once
/// `draining` is set, and calls `on_close` when the connection has ended.
pub(super) fn serve<F: Future<Output = HttpResult> + Send + 'static>(
    driver: &Driver,
    stream: Stream,
    handle: impl Fn(Request<Incoming>) -> F + Send + 'static,
    draining: Arc<SetOnce<()>>,
    on_close: impl FnOnce() + Send + 'static,
) {
    let connection = Builder::new(driver.clone())
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_frame_size(FRAME_SIZE)
        .max_send_buf_size(SEND_BUFFER)
        .max_concurrent_streams(STREAMS)
        .max_header_list_size(HEADERS_SIZE)
        .auto_date_header(false)
        .serve_connection(TokioIo::new(stream), service_fn(handle));
    driver.spawn(async move {
        {
            let mut connection = pin!(connection);
            tokio::select! {
                biased;
                _ = &mut connection => {}
                _ = draining.wait() => {
                    connection.as_mut().graceful_shutdown();
                    let _ = connection.await;
                }
            }
        }
        on_close();
    });
}

/// What HTTP/2 runs on. The meter is below TLS, so the limits on a pending handshake cover TLS's own,
/// and a byte of an unfinished record is a sign of life like any other.
pub(crate) enum Stream {
    Plain { socket: MeteredSocket, has_read: bool, frames: FrameScanner },
    Secure(Secured),
}

// The TLS handshakes are boxed so that no plain socket's task has to have room for them.
impl Stream {
    /// Prepares a socket that this end has opened.
    pub(crate) async fn dial(socket: MeteredSocket, tls: Option<&Tls>) -> Result<Self, Cause> {
        match tls {
            Some(tls) => Box::pin(tls.connect(socket)).await.map(Self::Secure),
            None => Ok(Self::Plain { socket, has_read: false, frames: Scanner::after(0) }),
        }
    }

    /// Prepares a socket that this end has accepted.
    pub(super) async fn accept(socket: MeteredSocket, tls: Option<&Tls>) -> Result<Self, Cause> {
        match tls {
            Some(tls) => Box::pin(tls.accept(socket)).await.map(Self::Secure),
            None => Ok(Self::Plain { socket, has_read: false, frames: Scanner::after(PREFACE) }),
        }
    }

    fn writer(&mut self) -> Pin<&mut (dyn AsyncWrite + Unpin)> {
        match self {
            Self::Plain { socket, .. } => Pin::new(socket),
            Self::Secure(stream) => Pin::new(stream),
        }
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        match self.get_mut() {
            Self::Plain { socket, has_read, frames } => {
                let before = buf.filled().len();
                ready!(Pin::new(&mut *socket).poll_read(cx, buf))?;
                // A TLS alert or hello. HTTP/2 begins with neither, from either end.
                if !std::mem::replace(has_read, true)
                    && let [21 | 22, 3, ..] = buf.filled()[before..]
                {
                    socket.set_fault(Cause::Tls(
                        "the other end uses it, and this one doesn't".into(),
                    ));
                    return Poll::Ready(Err(io::ErrorKind::InvalidData.into()));
                }
                // Under TLS no proxy can add frames, since the proofs are bound to the session.
                socket.note_data(frames.has_data(&buf.filled()[before..]));
                Poll::Ready(Ok(()))
            }
            Self::Secure(stream) => match ready!(Pin::new(&mut *stream).poll_read(cx, buf)) {
                // HTTP/2 marks the end of its streams, so it needs no `close_notify` to see a cut.
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Poll::Ready(Ok(())),
                Err(error) => {
                    // A dialler learns only now that its certificate was refused.
                    tls::note_failure(stream, &error);
                    Poll::Ready(Err(error))
                }
                Ok(()) => Poll::Ready(Ok(())),
            },
        }
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.get_mut().writer().poll_write(cx, buf)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.get_mut().writer().poll_write_vectored(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        match self {
            Self::Plain { socket, .. } => socket.is_write_vectored(),
            Self::Secure(stream) => stream.is_write_vectored(),
        }
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut().writer().poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut().writer().poll_shutdown(cx)
    }
}

/// Wraps a body so that it fails if it announces a message of over [`MAX_HANDSHAKE_BYTES`] before
/// its client `is_authenticated`. tonic allocates a message's length as soon as it has read it.
pub(super) fn limit_handshake(body: Incoming, is_authenticated: Arc<AtomicBool>) -> Body {
    let mut pending = Some((is_authenticated, MessageScanner::after(0)));
    let frames = BodyStream::new(body).map(move |frame| {
        let frame = frame.map_err(|error| Status::from_error(error.into()))?;
        pending.take_if(|(is_authenticated, _)| is_authenticated.load(Relaxed));
        if let (Some((_, scanner)), Some(bytes)) = (&mut pending, frame.data_ref())
            && scanner.longest_message(bytes) > MAX_HANDSHAKE_BYTES
        {
            return Err(Status::out_of_range("a step of the handshake is too long"));
        }
        Ok(frame)
    });
    Body::new(StreamBody::new(frames))
}

/// The message length that a body's first frame announces, and the whole body.
pub(crate) async fn peek_length(mut body: Incoming) -> (usize, Body) {
    let first = body.frame().await;
    let bytes = first.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref());
    let length = bytes.map_or(0, |bytes| MessageScanner::after(0).longest_message(bytes));
    (length, Body::new(StreamBody::new(stream::iter(first).chain(BodyStream::new(body)))))
}

/// Follows a sequence of records, however reads cut it. Each is a header of `N` bytes and a payload.
pub(crate) struct Scanner<const N: usize> {
    header: [u8; N],
    /// How many bytes of the current header have come.
    filled: usize,
    /// How many bytes are still to come before the next header.
    left: usize,
}

/// Follows HTTP/2's frames.
type FrameScanner = Scanner<9>;
/// Follows the gRPC messages in a body.
type MessageScanner = Scanner<5>;

impl<const N: usize> Scanner<N> {
    /// Expects the first header after `skipped` bytes.
    fn after(skipped: usize) -> Self {
        Self { header: [0; N], filled: 0, left: skipped }
    }

    /// Calls `visit` for each record whose header is whole, with that header and with how many of
    /// `bytes` are its payload. `length` reads the payload's length from a header.
    fn scan(
        &mut self,
        mut bytes: &[u8],
        length: impl Fn([u8; N]) -> u32,
        mut visit: impl FnMut([u8; N], usize),
    ) {
        loop {
            let passed = self.left.min(bytes.len());
            self.left -= passed;
            if self.filled == N {
                visit(self.header, passed);
            }
            let Some((&byte, rest)) = bytes[passed..].split_first() else { return };
            let at = if self.filled == N { 0 } else { self.filled };
            (self.header[at], self.filled, bytes) = (byte, at + 1, rest);
            if self.filled == N {
                self.left = length(self.header) as usize;
            }
        }
    }
}

impl FrameScanner {
    /// Whether any of `bytes` is the payload of a DATA frame. A proxy sends the other frames, such as
    /// pings, whether or not the node behind it is alive.
    fn has_data(&mut self, bytes: &[u8]) -> bool {
        let length = |[a, b, c, ..]: [u8; 9]| u32::from_be_bytes([0, a, b, c]);
        let mut found = false;
        self.scan(bytes, length, |[_, _, _, kind, ..], count| found |= kind == DATA && count > 0);
        found
    }
}

impl MessageScanner {
    /// The greatest length among the messages that `bytes` announce or continue.
    fn longest_message(&mut self, bytes: &[u8]) -> usize {
        let length = |[_compressed, length @ ..]: [u8; 5]| u32::from_be_bytes(length);
        let mut longest = 0;
        self.scan(bytes, length, |header, _| longest = longest.max(length(header)));
        longest as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_payload_of_a_data_frame_counts() {
        let window_update = [0, 0, 4, 8, 0, 0, 0, 0, 1, 0, 0, 0, 5];
        let data = [0, 0, 2, DATA, 0, 0, 0, 0, 1, 0, 0];
        let bytes = [&[0; PREFACE][..], &window_update, &data, &window_update].concat();
        let mut scanner = FrameScanner::after(PREFACE);
        let found: Vec<_> =
            (0..bytes.len()).filter(|&at| scanner.has_data(&bytes[at..=at])).collect();
        assert_eq!(found, [46, 47]);
    }

    #[test]
    fn a_length_is_found_wherever_frames_cut_it() {
        let body = [0, 0, 0, 0, 2, 255, 255, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 255];
        for size in 1..=body.len() {
            let mut scanner = MessageScanner::after(0);
            assert_eq!(
                body.chunks(size).map(|frame| scanner.longest_message(frame)).max(),
                Some(65536)
            );
        }
    }
}
