//! The operations on sockets that only Erlang's `prim_inet` needs.
//!
//! A [`Framer`] and the callback of an active socket run under the connection's lock, so they must not
//! call the socket back.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::task::Poll;

use tokio::net::TcpStream;
use trapline_runtime::Node;
use trapline_runtime::internal::builtins::reductions::Checkpoint;
use trapline_runtime::internal::builtins::{Gone, as_trap};
use trapline_term::Binary;

pub use super::active::Demand;
use super::connection::NO_ADDRESS;
use super::{Error, Event, Framing, Listener, Options, Socket};
use crate::ports::ownership::{Device, Ownership};

/// Cuts the frames that no [`Framing`] describes.
pub trait Framer: Send + Sync {
    /// Where the first frame in `bytes` ends.
    fn frame_length(&self, bytes: &[u8]) -> FrameLength;
}

/// How long a frame is.
#[derive(Debug)]
pub enum FrameLength {
    /// This many bytes, which need not all be there yet.
    Known(usize),
    /// That takes more bytes to tell.
    Unknown,
    /// It is malformed or too long.
    Invalid,
}

/// What is behind the port of a stream socket.
#[derive(Debug, Clone)]
pub enum TcpPort {
    /// A connection.
    Socket(Socket),
    /// A listener.
    Listener(Listener),
}

/// As in OTP, a closed socket does not wait for its peer to close too.
fn options() -> Options {
    let mut options = Options::new();
    (options.drains, options.nodelay) = (false, None);
    options
}

impl TcpPort {
    /// Puts a socket that is listening behind `port`.
    pub fn listen(
        node: &Node,
        port: &Arc<Ownership>,
        socket: socket2::Socket,
    ) -> Result<(), Error> {
        Listener::install(node, port, socket, &options()).map(drop)
    }

    /// Puts a connection behind `port`. That of a Unix socket has no `peer`.
    pub fn connect(
        node: &Node,
        port: &Arc<Ownership>,
        stream: TcpStream,
        peer: Option<SocketAddr>,
    ) -> Result<(), Error> {
        let local = options().tune(&stream).map_err(|error| Error::io("connect", &error))?;
        Socket::install(node, port, stream, (local, peer.unwrap_or(NO_ADDRESS)), &options())
            .map(drop)
    }

    /// What is behind `port`, if it listens or has connected.
    pub fn of(port: &Arc<Ownership>) -> Option<Self> {
        Socket::of(port).map(Self::Socket).or_else(|| Listener::of(port).map(Self::Listener))
    }

    /// Its framing, or that of the sockets that it accepts.
    pub fn framing(&self) -> Framing {
        match self {
            Self::Socket(socket) => socket.framing(),
            Self::Listener(listener) => listener.framing(),
        }
    }

    /// Works on the kernel's socket, unless that is closed.
    pub fn with_descriptor<T>(&self, work: impl FnOnce(BorrowedFd<'_>) -> T) -> Option<T> {
        match self {
            Self::Socket(socket) => {
                let state = socket.connection.state.lock();
                state.stream.as_ref().filter(|_| !state.closed).map(|stream| work(stream.as_fd()))
            }
            Self::Listener(listener) => listener.with_descriptor(work),
        }
    }
}

#[doc(hidden)]
impl Socket {
    /// Changes how frames are cut. With a framer, a send adds nothing.
    pub fn reframe(&self, framing: Framing, framer: Option<Arc<dyn Framer>>, max_frame: usize) {
        self.connection.reframe(|input| {
            input.set_framing(framing);
            input.framer = framer;
            input.max_frame = max_frame;
        });
    }

    /// How many frames are still to be delivered.
    pub fn demand(&self) -> Demand {
        self.connection.state.lock().active.demand()
    }

    /// Changes that. The events go to `deliver`.
    pub fn change_demand(
        &self,
        next: impl FnOnce(Demand) -> Demand,
        deliver: impl Fn(Event) -> Result<(), Gone> + Send + 'static,
    ) -> Result<(), Error> {
        self.connection.activate(next, Box::new(move |event, _| deliver(event)))
    }

    /// Has `bytes` received next.
    pub fn unrecv(&self, bytes: &[u8]) {
        self.connection.reframe(|input| input.prepend(bytes));
    }

    /// The bytes in the send queue.
    pub fn queued(&self) -> usize {
        self.connection.state.lock().output.len()
    }

    /// Queues a frame however full the queue is, and returns how many bytes are ahead of it. A
    /// `framing` takes the place of the socket's own.
    pub async fn enqueue(&self, frame: Binary, framing: Option<Framing>) -> Result<usize, Error> {
        let mut frame = frame.into_bytes();
        Checkpoint::new().await;
        let committed =
            poll_fn(|_| self.connection.poll_commit(&mut frame, usize::MAX, framing)).await?;
        self.handle.charge(committed.size);
        Ok(committed.ahead)
    }

    /// Waits until at most `bytes` are queued, or the socket is closed.
    pub async fn drain_to(&self, bytes: usize) -> Result<(), Error> {
        let drained = self.connection.callers.until(|_| {
            let state = self.connection.state.lock();
            match state.output.flushed() {
                Poll::Ready(outcome) => Poll::Ready(outcome),
                _ if state.output.len() <= bytes => Poll::Ready(Ok(())),
                _ if state.closed => Poll::Ready(Err(Error::Closed)),
                _ => Poll::Pending,
            }
        });
        as_trap(&"tcp_send", drained).await
    }

    /// Gives up what is queued, and sends no more. What the kernel has taken still goes out.
    pub fn discard_queue(&self) {
        self.connection.state.lock().output.fail(Error::Closed);
    }

    /// Whether a close is to drop the queue and reset the connection.
    pub fn set_resets(&self, resets: bool) {
        self.connection.state.lock().resets = resets;
    }

    /// [`Socket::shutdown`] without the wait.
    pub fn begin_shutdown(&self) {
        self.connection.shut_down();
    }

    /// Closes the connection, and leaves the port open.
    pub fn hang_up(&self) {
        self.connection.deactivate();
        self.connection.close();
    }
}
