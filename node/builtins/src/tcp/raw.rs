//! The operations on sockets that only `gen_tcp` and `inet` need.
//!
//! Erlang's own idea of a socket, such as its options and the form of its messages, is an
//! [`Attachment`]. It is called under the connection's lock, so it must not call the socket back.

use std::any::Any;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::task::Poll;

use tokio::net::{TcpListener, TcpStream};
use trapline_runtime::Node;
use trapline_runtime::internal::builtins::reductions::Checkpoint;
use trapline_runtime::internal::builtins::{Gone, Pcb, as_trap};
use trapline_term::{Binary, Pid, Port};

pub use super::active::Demand;
use super::ownership::{Device, PortHandle};
use super::{Error, Event, Framing, Listener, Options, Socket};

/// What an interpreter keeps with a port.
pub trait Attachment: Any + Send + Sync {
    /// Where the first frame in `bytes` ends.
    fn frame_length(&self, bytes: &[u8]) -> FrameLength;

    /// Tells the owner of an active socket of an event.
    fn deliver(&self, owner: &Arc<Pcb>, event: Event) -> Result<(), Gone>;

    /// Runs once, with no lock held. The port has no owner any more, but can still be found.
    fn closing(&self, last_owner: Option<&Arc<Pcb>>);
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

/// What a port names.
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
    /// A port for a socket that is listening.
    pub fn listening(owner: &Arc<Pcb>, socket: TcpListener) -> Result<Self, Error> {
        let local = socket.local_addr().map_err(|error| Error::io("listen", &error))?;
        Listener::open(owner, socket, local, &options()).map(Self::Listener)
    }

    /// A port for a socket that has connected to `peer`.
    pub fn connected(owner: &Arc<Pcb>, stream: TcpStream, peer: SocketAddr) -> Result<Self, Error> {
        let local = stream.local_addr().map_err(|error| Error::io("connect", &error))?;
        Socket::open(owner, stream, (local, peer), &options()).map(Self::Socket)
    }

    /// What `port` names, unless that has finished closing.
    pub fn find(node: &Node, port: Port) -> Option<Self> {
        let socket = Socket::find(node, port).map(Self::Socket);
        socket.or_else(|| Listener::find(node, port).map(Self::Listener))
    }

    /// The open ports of a node, oldest first.
    pub fn ports(node: &Node) -> Vec<Port> {
        PortHandle::ports(node)
    }

    fn handle(&self) -> &PortHandle {
        match self {
            Self::Socket(socket) => &socket.handle,
            Self::Listener(listener) => &listener.handle,
        }
    }

    /// Its identity as a term.
    pub fn port(&self) -> Port {
        self.handle().port
    }

    /// Leaves it open without a handle.
    pub fn into_port(self) -> Port {
        self.handle().clone().into_port()
    }

    /// `None` if it is closed, or on its way to another owner.
    pub fn owner(&self) -> Option<Arc<Pcb>> {
        self.handle().owner()
    }

    /// Changes its owner, whatever is still in the old one's mailbox.
    pub fn give(&self, from: &Arc<Pcb>, to: Pid) -> Result<(), Error> {
        self.handle().give(from, to.into())
    }

    /// Says whether it closes when `owner` exits.
    pub fn set_linked(&self, owner: &Arc<Pcb>, is_linked: bool) {
        self.handle().set_linked(owner, is_linked);
    }

    /// Its attachment, which is made on first use. `None` if that is of another type.
    pub fn attachment<A: Attachment>(&self, make: impl FnOnce() -> A) -> Option<Arc<A>> {
        let attachment = self.handle().attachment.get_or_init(|| Arc::new(make()));
        (Arc::clone(attachment) as Arc<dyn Any + Send + Sync>).downcast().ok()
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

    /// Closes it, without waiting for its queue to be sent.
    pub fn close(&self) {
        self.handle().close();
    }
}

#[doc(hidden)]
impl Socket {
    /// Has the attachment cut the frames if there is no `framing`. A send then adds nothing.
    pub fn reframe(&self, framing: Option<Framing>, max_frame: usize) {
        self.connection.reframe(|input| {
            input.set_framing(framing.unwrap_or_default());
            input.framer = self.handle.attachment.get().filter(|_| framing.is_none()).cloned();
            input.max_frame = max_frame;
        });
    }

    /// How many frames are still to be delivered.
    pub fn demand(&self) -> Demand {
        self.connection.state.lock().active.demand()
    }

    /// Changes that. The frames go through the attachment, to whoever owns the socket then.
    pub fn change_demand(&self, next: impl FnOnce(Demand) -> Demand) -> Result<(), Error> {
        let ownership = Arc::clone(&self.handle);
        let notify = move |event, _| {
            let (attachment, owner) =
                ownership.attachment.get().zip(ownership.owner()).ok_or(Gone)?;
            attachment.deliver(&owner, event)
        };
        self.connection.activate(next, Box::new(notify))
    }

    /// Has `bytes` received next.
    pub fn unrecv(&self, bytes: &[u8]) {
        self.connection.reframe(|input| input.prepend(bytes));
    }

    /// The bytes in the send queue.
    pub fn queued(&self) -> usize {
        self.connection.state.lock().output.len()
    }

    /// Queues a frame however full the queue is, and returns how many bytes are ahead of it.
    pub async fn enqueue(&self, frame: Binary) -> Result<usize, Error> {
        let mut frame = frame.into_bytes();
        Checkpoint::new().await;
        let committed = poll_fn(|_| self.connection.poll_commit(&mut frame, usize::MAX)).await?;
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
