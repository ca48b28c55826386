//! Listening sockets.

use std::fmt;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime;
use trapline_runtime::internal::builtins::reductions::Checkpoint;
use trapline_runtime::internal::builtins::{Pcb, as_trap, core};
use trapline_runtime::{Dest, Node, Process};
use trapline_term::{Pid, Port};

use super::ownership::{Device, PortHandle};
use super::wait_queue::WaitQueue;
use super::{Error, Framing, Handover, Options, Socket};

/// A port that takes connections. It closes when its owner exits, or its last clone is dropped.
///
/// Any process on the node may accept, and many may wait at once.
#[derive(Clone)]
pub struct Listener {
    pub(super) handle: PortHandle,
    acceptor: Arc<Acceptor>,
}

struct Acceptor {
    socket: Mutex<Option<TcpListener>>,
    waiters: WaitQueue,
    local: SocketAddr,
    options: Options,
    tokio: runtime::Handle,
}

impl Acceptor {
    fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<Result<(TcpStream, SocketAddr), Error>> {
        let Some(socket) = &*self.socket.lock() else { return Poll::Ready(Err(Error::Closed)) };
        let _on_node = self.tokio.enter();
        loop {
            match ready!(socket.poll_accept(cx)) {
                // A client that has given up already is no fault of the listener's.
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                accepted => return Poll::Ready(accepted.map_err(|error| self.failed(&error))),
            }
        }
    }

    fn failed(&self, error: &std::io::Error) -> Error {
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
    pub(super) fn open(
        owner: &Arc<Pcb>,
        socket: TcpListener,
        local: SocketAddr,
        options: &Options,
    ) -> Result<Self, Error> {
        let (handle, acceptor) = PortHandle::open(owner, |_| Acceptor {
            socket: Mutex::new(Some(socket)),
            waiters: WaitQueue::new(),
            local,
            options: options.clone(),
            tokio: core(owner.node()).tokio.clone(),
        })?;
        Ok(Self { handle, acceptor })
    }

    /// Waits for a connection. The socket is passive, has the listener's options, and belongs to
    /// `owner`. Dropping the future loses no connection.
    ///
    /// An error, such as running out of file descriptors, leaves the listener open.
    pub async fn accept<M>(&self, owner: &Process<M>) -> Result<Socket, Error> {
        let acceptor = &self.acceptor;
        Checkpoint::new().await;
        let accepted = acceptor.waiters.until(|cx| acceptor.poll_accept(cx));
        let (stream, peer) = as_trap(&"tcp_accept", accepted).await?;
        let local = acceptor.options.tune(&stream).map_err(|error| acceptor.failed(&error))?;
        Socket::open(&owner.pcb, stream, (local, peer), &acceptor.options)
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
        PortHandle::find(node, port).map(|(handle, acceptor)| Self { handle, acceptor })
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Listener({}, {})", self.id(), self.local_addr())
    }
}
