//! Plain TCP, tuned for small messages.

use std::fmt::Display;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use socket2::SockRef;
use tokio::net::{TcpListener, TcpStream, lookup_host};
use tokio::time::timeout;

use super::{Acceptor, Connector, Socket};

/// Room for a whole cluster to dial at once. The kernel may cap it.
const BACKLOG: i32 = 1024;
/// How long one of a host's addresses has before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);

/// A bound port. It is taken before the node starts, so that the node's name can hold its number.
#[derive(Debug)]
pub struct Listener {
    socket: std::net::TcpListener,
    address: SocketAddr,
}

/// A node can't listen where it was told to.
#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}: {cause}")]
#[non_exhaustive]
pub struct ListenError {
    /// The address, as it was given.
    pub address: String,
    /// What the operating system said.
    pub cause: io::Error,
}

impl Listener {
    /// Listens on `address`, such as `"0.0.0.0:7373"`. Port 0 asks for any free port.
    pub fn bind(address: impl ToSocketAddrs + Display) -> Result<Self, ListenError> {
        let bind = || {
            let socket = std::net::TcpListener::bind(&address)?;
            SockRef::from(&socket).listen(BACKLOG)?;
            socket.set_nonblocking(true)?;
            Ok(Self { address: socket.local_addr()?, socket })
        };
        bind().map_err(|cause| ListenError { address: address.to_string(), cause })
    }

    /// The address that was bound.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// Hands the port to the current tokio runtime.
    pub fn into_acceptor(self) -> Result<impl Acceptor, ListenError> {
        TcpListener::from_std(self.socket)
            .map_err(|cause| ListenError { address: self.address.to_string(), cause })
    }
}

impl Acceptor for TcpListener {
    fn poll_accept(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<(Box<dyn Socket>, SocketAddr)>> {
        let (stream, from) = ready!(Self::poll_accept(self, cx))?;
        Poll::Ready(Ok((tune(stream)?, from)))
    }
}

/// Opens TCP sockets.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tcp;

impl Connector for Tcp {
    fn connect<'a>(&'a self, address: &'a str) -> BoxFuture<'a, io::Result<Box<dyn Socket>>> {
        async move { tune(first_to_answer(lookup_host(address).await?).await?) }.boxed()
    }
}

/// Tries the addresses in turn, without letting one that stays silent use up the attempt's time.
async fn first_to_answer(addresses: impl Iterator<Item = SocketAddr>) -> io::Result<TcpStream> {
    let mut failure = io::Error::new(io::ErrorKind::NotFound, "the host has no address");
    let mut addresses = addresses.fuse();
    let mut attempts = FuturesUnordered::new();
    loop {
        attempts.extend(addresses.next().map(TcpStream::connect));
        match timeout(HEAD_START, attempts.next()).await {
            Ok(Some(Ok(stream))) => return Ok(stream),
            Ok(Some(Err(error))) => failure = error,
            Ok(None) => return Err(failure),
            Err(_) => {}
        }
    }
}

fn tune(stream: TcpStream) -> io::Result<Box<dyn Socket>> {
    stream.set_nodelay(true)?;
    // With no linger, closing resets the socket, so the kernel keeps nothing for a peer that is cut
    // off. An end whose last bytes must arrive waits for the other to hang up.
    stream.set_zero_linger()?;
    // Whatever waits in the kernel is ahead of the next small signal, so on a slow network let
    // little wait there. It is only a hint, and some kernels refuse it.
    #[cfg(target_os = "linux")]
    let _ = SockRef::from(&stream).set_tcp_notsent_lowat(128 * 1024);
    Ok(Box::new(stream))
}
