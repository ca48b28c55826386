//! Where sockets come from. TCP is the default, and a simulated network can take its place. TLS
//! runs on top of either.

mod socket;
mod tcp;

use std::io;
use std::net::SocketAddr;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use tokio::net::lookup_host;

pub use self::socket::Socket;
pub(crate) use self::socket::{MAX_HANDSHAKE_BYTES, MeteredSocket};
pub use self::tcp::{ListenError, Listener, Tcp};

/// Opens sockets.
pub trait Connector: Send + Sync + 'static {
    /// Connects to `address`, which is `host:port`. The host is resolved anew on every call.
    fn connect<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Box<dyn Socket>>>;

    /// Each of the addresses that the `host:port` stands for now.
    fn resolve<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Vec<String>>> {
        Box::pin(async move { Ok(lookup_host(address).await?.map(|it| it.to_string()).collect()) })
    }
}

/// Takes the sockets that others open. Dropping it frees its address.
pub trait Acceptor: Send + 'static {
    /// The next socket, and where it comes from.
    fn poll_accept(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<(Box<dyn Socket>, SocketAddr)>>;
}
