//! How a socket is set up.

use std::fmt::Display;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use socket2::{Domain, SockRef, TcpKeepalive, Type};
use tokio::net::{TcpStream, lookup_host};
use trapline_runtime::Process;
use trapline_runtime::internal::builtins::reductions::Checkpoint;
use trapline_runtime::internal::builtins::{as_trap, core};

use super::connection::ip_address;
use super::{Error, Framing, Listener, Socket};
use crate::ports::ownership::PortHandle;

/// The settings of a socket, or of every socket that a listener accepts.
#[derive(Debug, Clone)]
#[must_use]
pub struct Options {
    pub(super) framing: Framing,
    pub(super) max_frame: usize,
    pub(super) send_queue: usize,
    pub(super) linger: Duration,
    /// How long a closed socket that has sent everything is read, until its peer closes too.
    pub(super) drain_time: Duration,
    /// Whether it is read at all.
    pub(super) drains: bool,
    /// `None` leaves it as the socket was made or accepted.
    pub(super) nodelay: Option<bool>,
    keepalive: Option<Duration>,
    backlog: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            framing: Framing::Raw,
            max_frame: 16 << 20,
            send_queue: 64 << 10,
            linger: Duration::from_secs(180),
            drain_time: Duration::from_secs(5),
            drains: true,
            nodelay: Some(true),
            keepalive: None,
            backlog: 1024,
        }
    }
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// How bytes are cut into frames. The default is [`Framing::Raw`].
    pub fn framing(mut self, framing: Framing) -> Self {
        self.framing = framing;
        self
    }

    /// The largest frame to receive, without its length prefix. The default is 16 MiB.
    pub fn max_frame(mut self, bytes: usize) -> Self {
        self.max_frame = bytes;
        self
    }

    /// A send waits while more than this is queued for the kernel. The default is 64 KiB.
    pub fn send_queue(mut self, bytes: usize) -> Self {
        self.send_queue = bytes;
        self
    }

    /// How long a shutdown or a close waits for the peer to take more of what is queued. The default
    /// is three minutes.
    pub fn linger(mut self, duration: Duration) -> Self {
        (self.linger, self.drain_time) = (duration, duration);
        self
    }

    /// Whether small sends leave at once (`TCP_NODELAY`). By default they do.
    pub fn nodelay(mut self, nodelay: bool) -> Self {
        self.nodelay = Some(nodelay);
        self
    }

    /// Has the kernel probe a peer that has been silent this long, which is at least a second. By
    /// default it doesn't.
    pub fn keepalive(mut self, idle: Duration) -> Self {
        self.keepalive = Some(idle.max(Duration::from_secs(1)));
        self
    }

    /// How many connections may wait for a listener to accept them. The default is 1,024, and the
    /// kernel may cap it.
    pub fn backlog(mut self, connections: u32) -> Self {
        self.backlog = connections.min(i32::MAX.unsigned_abs());
        self
    }

    /// Connects to `address`, such as `"db-2:11211"`, trying each of the host's addresses in turn.
    /// The socket is passive, and `owner` owns it.
    pub async fn connect<M>(
        &self,
        owner: &Process<M>,
        address: impl Display,
    ) -> Result<Socket, Error> {
        let (owner, address) = (Arc::clone(&owner.pcb), address.to_string());
        let failed = |error| Error::io(format_args!("connect to {address:?}"), &error);
        Checkpoint::new().await;
        let stream = as_trap(&"tcp_connect", TcpStream::connect(&address)).await.map_err(failed)?;
        let peer = stream.peer_addr().map_err(failed)?;
        // A task may be on another runtime than its node's.
        let stream = stream.into_std().and_then(|stream| {
            let _on_node = core(owner.node()).tokio.enter();
            TcpStream::from_std(stream)
        });
        let stream = stream.map_err(failed)?;
        let local = self.tune(&stream).map_err(failed)?;
        Socket::open(&owner, stream, (local, peer), self)
    }

    /// Listens on `address`, such as `"127.0.0.1:4000"`. Port 0 asks for any free port.
    pub async fn listen<M>(
        &self,
        owner: &Process<M>,
        address: impl Display,
    ) -> Result<Listener, Error> {
        let (owner, address) = (Arc::clone(&owner.pcb), address.to_string());
        let failed = |error| Error::io(format_args!("listen on {address:?}"), &error);
        Checkpoint::new().await;
        let candidates = as_trap(&"tcp_listen", lookup_host(&address)).await.map_err(failed)?;
        let mut failure = io::Error::other("the host has no address");
        for candidate in candidates {
            match self.bind(candidate) {
                Ok(socket) => {
                    let port = PortHandle::open(&owner, None)?;
                    return Listener::install(owner.node(), &port, socket, self);
                }
                Err(error) => failure = error,
            }
        }
        Err(failed(failure))
    }

    fn bind(&self, address: SocketAddr) -> io::Result<socket2::Socket> {
        let socket = socket2::Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        socket.set_nonblocking(true)?;
        // A restarted server gets its port back while its old connections are still closing.
        socket.set_reuse_address(true)?;
        socket.bind(&address.into())?;
        socket.listen(self.backlog.cast_signed())?;
        Ok(socket)
    }

    /// Applies the kernel's share of the settings, and returns the stream's own address.
    pub(super) fn tune(&self, stream: &TcpStream) -> io::Result<SocketAddr> {
        if let Some(nodelay) = self.nodelay {
            stream.set_nodelay(nodelay)?;
        }
        if let Some(idle) = self.keepalive {
            SockRef::from(stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(idle))?;
        }
        Ok(ip_address(&SockRef::from(stream).local_addr()?))
    }
}
