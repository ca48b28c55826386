//! Listening sockets.

use std::fmt;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;
use socket2::SockRef;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::net::TcpStream;
use tokio::runtime;
use trapline_runtime::internal::builtins::reductions::Checkpoint;
use trapline_runtime::internal::builtins::{as_trap, core};
use trapline_runtime::{Dest, Node, Process};
use trapline_term::{Pid, Port};

use super::connection::ip_address;
use super::{Error, Framing, Handover, Options, Socket};
use crate::ports::ownership::{Device, Ownership, PortHandle};
use crate::ports::{WaitQueue, register};

/// A port that takes connections. It closes when its owner exits, or its last clone is dropped.
///
/// Any process on the node may accept, and many may wait at once.
#[derive(Clone)]
pub struct Listener {
    pub(super) handle: PortHandle,
    acceptor: Arc<Acceptor>,
}

struct Acceptor {
    socket: Mutex<Option<AsyncFd<OwnedFd>>>,
    waiters: WaitQueue,
    local: SocketAddr,
    options: Options,
    tokio: runtime::Handle,
}

impl Acceptor {
    fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<Result<(TcpStream, SocketAddr), Error>> {
        let Some(socket) = &*self.socket.lock() else { return Poll::Ready(Err(Error::Closed)) };
        loop {
            let mut ready = ready!(socket.poll_read_ready(cx)).map_err(|it| self.failed(&it))?;
            match ready.try_io(|socket| self.take(socket.get_ref())) {
                // A client that has given up already is no fault of the listener's.
                Ok(Err(error)) if error.kind() == ErrorKind::ConnectionAborted => {}
                Ok(accepted) => return Poll::Ready(accepted.map_err(|error| self.failed(&error))),
                Err(_would_block) => {}
            }
        }
    }

    /// tokio's own listener takes no Unix socket, though its stream does.
    fn take(&self, listener: &OwnedFd) -> io::Result<(TcpStream, SocketAddr)> {
        let (socket, peer) = SockRef::from(listener).accept()?;
        socket.set_nonblocking(true)?;
        let _on_node = self.tokio.enter();
        Ok((TcpStream::from_std(socket.into())?, ip_address(&peer)))
    }

    fn failed(&self, error: &io::Error) -> Error {
        Error::io(format_args!("accept on {}", self.local), error)
    }
}

impl Device for Acceptor {
    fn close(&self) {
        *self.socket.lock() = None;
        self.waiters.wake_all();
    }
}

impl Listener {
    /// `socket` is listening, and doesn't block.
    pub(super) fn install(
        node: &Node,
        port: &Arc<Ownership>,
        socket: socket2::Socket,
        options: &Options,
    ) -> Result<Self, Error> {
        let (tokio, failed) = (&core(node).tokio, |error| Error::io("listen", &error));
        let (local, _on_node) = (ip_address(&socket.local_addr().map_err(failed)?), tokio.enter());
        let socket = register(socket, Interest::READABLE).map_err(|error| failed(error.into()))?;
        let acceptor = Arc::new(Acceptor {
            socket: Mutex::new(Some(socket)),
            waiters: WaitQueue::default(),
            local,
            options: options.clone(),
            tokio: tokio.clone(),
        });
        Ok(Self { handle: port.install(Arc::clone(&acceptor) as _)?, acceptor })
    }

    pub(super) fn of(port: &Arc<Ownership>) -> Option<Self> {
        PortHandle::with(port).map(|(handle, acceptor)| Self { handle, acceptor })
    }

    /// Waits for a connection. The socket is passive, has the listener's options, and belongs to
    /// `owner`. Dropping the future loses no connection.
    ///
    /// An error, such as running out of file descriptors, leaves the listener open.
    pub async fn accept<M>(&self, owner: &Process<M>) -> Result<Socket, Error> {
        let (acceptor, (stream, peer)) = (&self.acceptor, self.next_stream().await?);
        let local = acceptor.options.tune(&stream).map_err(|error| acceptor.failed(&error))?;
        Socket::open(&owner.pcb, stream, (local, peer), &acceptor.options)
    }

    /// Waits for a connection, and gives it no port.
    #[doc(hidden)]
    pub async fn next_stream(&self) -> Result<(TcpStream, SocketAddr), Error> {
        let acceptor = &self.acceptor;
        Checkpoint::new().await;
        as_trap(&"tcp_accept", acceptor.waiters.until(|cx| acceptor.poll_accept(cx))).await
    }

    pub(super) fn with_descriptor<T>(&self, work: impl FnOnce(BorrowedFd<'_>) -> T) -> Option<T> {
        self.acceptor.socket.lock().as_ref().map(|socket| work(socket.as_fd()))
    }

    pub(super) fn framing(&self) -> Framing {
        self.acceptor.options.framing
    }

    /// Frees the address at once. Waiting accepts fail, and accepted sockets stay open.
    pub fn close(&self) {
        self.handle.close();
    }

    /// The address that it listens on.
    pub fn local_addr(&self) -> SocketAddr {
        self.acceptor.local
    }

    /// Its identity as a term. The TCP port is in [`Listener::local_addr`].
    pub fn id(&self) -> Port {
        self.handle.port
    }

    /// Its owner, unless it is closed or in a [`Handover`].
    pub fn owner(&self) -> Option<Pid> {
        self.handle.owner().map(|owner| owner.pid())
    }

    /// Gives it up, for another process to [claim](Handover::claim).
    pub fn release<M>(&self, owner: &Process<M>) -> Result<Handover<Self>, Error> {
        Handover::new(self.clone(), Arc::clone(&self.handle), &owner.pcb)
    }

    /// Makes another process on this node the owner.
    pub fn give_to<M>(&self, owner: &Process<M>, heir: impl Into<Dest>) -> Result<(), Error> {
        self.handle.give(&owner.pcb, heir.into())
    }

    /// Leaves it open without a handle, as [`Socket::into_id`] does.
    pub fn into_id(self) -> Port {
        self.handle.into_port()
    }

    /// The open listener on `node` that `port` names.
    pub fn find(node: &Node, port: Port) -> Option<Self> {
        Self::of(&Ownership::find(node, port)?)
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Listener({}, {})", self.id(), self.local_addr())
    }
}
