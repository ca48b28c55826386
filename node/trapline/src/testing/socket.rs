//! Sockets in memory, which behave as TCP does over a [`Link`] each way.

use std::collections::VecDeque;
use std::io::{self, BufRead};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::futures::OwnedNotified;
use tokio::time::{Instant, Sleep, sleep_until};
use trapline_dist::transport::Socket;

use super::link::{Condition, Link};

/// The bytes in flight each way, as in a kernel's socket buffers.
const CAPACITY: usize = 256 * 1024;

/// One end of a socket.
pub(super) struct End {
    inbound: Arc<Mutex<Pipe>>,
    outbound: Arc<Mutex<Pipe>>,
    /// Resolves when the inbound link changes. One task both reads and writes, so a cut wakes the
    /// writer too.
    changed: Pin<Box<OwnedNotified>>,
    next_arrival: Pin<Box<Sleep>>,
}

/// One direction of a socket.
struct Pipe {
    link: Arc<Link>,
    /// How often the link had been cut when the socket opened.
    cuts: u64,
    /// Each write, in order, with its earliest time of arrival. An empty one is the stream's end.
    packets: VecDeque<(Instant, io::Cursor<Vec<u8>>)>,
    bytes: usize,
    is_reader_closed: bool,
    reader: Option<Waker>,
    writer: Option<Waker>,
}

/// Opens a socket whose first end writes to the link `there`, and reads from `back`.
pub(super) fn pair(there: Arc<Link>, back: Arc<Link>) -> (End, End) {
    let (there, back) = (Pipe::over(there), Pipe::over(back));
    (End::new(back.clone(), there.clone()), End::new(there, back))
}

impl Pipe {
    fn over(link: Arc<Link>) -> Arc<Mutex<Self>> {
        let (cuts, packets) = (link.state().cuts, VecDeque::new());
        let (reader, writer) = (None, None);
        let pipe = Self { link, cuts, packets, bytes: 0, is_reader_closed: false, reader, writer };
        Arc::new(Mutex::new(pipe))
    }

    fn check(&self) -> io::Result<()> {
        let is_intact = self.link.state().cuts == self.cuts;
        if is_intact { Ok(()) } else { Err(io::ErrorKind::ConnectionReset.into()) }
    }

    fn is_silent(&self) -> bool {
        self.link.state().condition == Condition::Silent
    }

    fn send(&mut self, bytes: &[u8]) {
        self.packets
            .push_back((Instant::now() + self.link.next_latency(), io::Cursor::new(bytes.into())));
        self.bytes += bytes.len();
        self.reader.take_if(|_| self.packets.len() == 1).into_iter().for_each(Waker::wake);
    }
}

impl End {
    fn new(inbound: Arc<Mutex<Pipe>>, outbound: Arc<Mutex<Pipe>>) -> Self {
        let changed = inbound.lock().link.watch();
        Self { inbound, outbound, changed, next_arrival: Box::pin(sleep_until(Instant::now())) }
    }
}

/// Aborts the socket, so what is still on its way is lost.
impl Drop for End {
    fn drop(&mut self) {
        let has_unread = {
            let mut inbound = self.inbound.lock();
            inbound.is_reader_closed = true;
            !inbound.packets.is_empty()
        };
        let (mut pipe, now) = (self.outbound.lock(), Instant::now());
        let is_silent = pipe.is_silent();
        let arrived = pipe.packets.iter().take_while(|(at, _)| *at <= now && !is_silent).count();
        pipe.packets.truncate(arrived);
        // A reset is sent once. If it is lost, only the other end's own bytes bring another.
        if !is_silent || has_unread {
            pipe.send(&[]);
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
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { inbound, changed, next_arrival, .. } = self.get_mut();
        let pipe = &mut *inbound.lock();
        while changed.as_mut().poll(cx).is_ready() {
            *changed = pipe.link.watch();
        }
        pipe.check()?;
        let is_silent = pipe.is_silent();
        let Some((arrival, packet)) = pipe.packets.front_mut().filter(|_| !is_silent) else {
            pipe.reader = Some(cx.waker().clone());
            return Poll::Pending;
        };
        if *arrival > Instant::now() {
            pipe.reader = Some(cx.waker().clone());
            next_arrival.as_mut().reset(*arrival);
            ready!(next_arrival.as_mut().poll(cx));
        }
        let unread = packet.fill_buf()?;
        let count = unread.len().min(buf.remaining());
        buf.put_slice(&unread[..count]);
        // The stream's end stays, for every later read.
        if count == unread.len() && count > 0 {
            pipe.packets.pop_front();
        } else {
            packet.consume(count);
        }
        pipe.bytes -= count;
        pipe.writer.take().into_iter().for_each(Waker::wake);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for End {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let mut pipe = self.outbound.lock();
        pipe.check()?;
        if pipe.is_reader_closed {
            drop(pipe);
            self.inbound.lock().send(&[]);
            return Poll::Ready(Ok(buf.len()));
        }
        let count = buf.len().min(CAPACITY - pipe.bytes);
        if count > 0 {
            pipe.send(&buf[..count]);
        } else if !buf.is_empty() {
            pipe.writer = Some(cx.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(Ok(count))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.outbound.lock().send(&[]);
        Poll::Ready(Ok(()))
    }
}
