//! Where sockets come from. TCP is the default, and a simulated network can take its place. TLS
//! runs on top of either.

use std::any::Any;
use std::io;
use std::net::SocketAddr;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite};

/// A byte stream to another node. Dropping it aborts it, whatever is unsent.
pub trait Socket: AsyncRead + AsyncWrite + Any + Send + Unpin {
    /// Whether bytes are waiting, even if the reactor hasn't heard of them yet.
    fn has_input(&self) -> bool;
}

/// Opens sockets.
pub trait Connector: Send + Sync + 'static {
    /// Connects to `address`, which is `host:port`. The host is resolved anew on every call.
    fn connect<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Box<dyn Socket>>>;
}

/// Takes the sockets that others open. Dropping it frees its address.
pub trait Acceptor: Send + 'static {
    /// The next socket, and where it comes from.
    fn poll_accept(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<(Box<dyn Socket>, SocketAddr)>>;
}
