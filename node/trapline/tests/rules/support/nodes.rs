//! Nodes on loopback: running, absent, or behind a proxy.

use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;
use trapline::{Addr, Cookie, NodeBuilder, NodeName, Pid};

use super::{HOUR, Request, server, soon};
use crate::common::Host;

pub(crate) fn unnamed() -> NodeBuilder {
    NodeBuilder::new().schedulers(1)
}

/// However slow the machine is, none of its timeouts expires unless the test shortens it.
pub(crate) fn named(alive: &str) -> NodeBuilder {
    let builder = unnamed().name(format!("{alive}@127.0.0.1:0")).cookie(Cookie::new("the rules"));
    builder.connect_trap(HOUR).connect_timeout(HOUR).silence_timeout(HOUR)
}

/// A node with one scheduler and no network.
pub(crate) async fn solo() -> Host {
    Host::start(unnamed()).await
}

/// The test acts from `a` on processes of `b`.
pub(crate) struct Pair {
    pub(crate) a: Host,
    pub(crate) b: Host,
}

impl Pair {
    pub(crate) async fn same() -> Self {
        let a = Host::start(named("a").schedulers(2)).await;
        Self { b: Host(a.clone()), a }
    }

    pub(crate) async fn apart() -> Self {
        Self { a: Host::start(named("a")).await, b: Host::start(named("b")).await }
    }

    /// Two nodes, where `a` dials `b` through a proxy that forwards nothing yet.
    pub(crate) async fn with_proxy(a: NodeBuilder) -> (Self, Proxy) {
        let b = Host::start(named("b")).await;
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let a = Host::start(a.address(b.name(), listener.local_addr().unwrap())).await;
        let proxy = Proxy { listener, to: b.name(), connections: JoinSet::new() };
        (Self { a, b }, proxy)
    }

    /// A new server on `b`, as `a` addresses it. Nothing connects yet.
    pub(crate) fn server(&self) -> Addr<Request> {
        self.a.addr(self.b.spawn(server()))
    }

    /// Returns once each node has acted on the other's signals, and on the answers to them.
    pub(crate) async fn settle(&self) {
        for (from, to) in [(&self.a, &self.b), (&self.b, &self.a), (&self.a, &self.b)] {
            let mailbox = to.mailbox::<()>();
            soon(from.addr(&mailbox).send(())).await;
            super::next(&mailbox).await;
        }
    }
}

/// A peer that is silent until the test lets a connection through.
pub(crate) struct Proxy {
    listener: TcpListener,
    to: NodeName,
    connections: JoinSet<()>,
}

impl Proxy {
    pub(crate) async fn forward(&mut self) {
        let (mut near, _) = soon(self.listener.accept()).await.unwrap();
        let mut far = TcpStream::connect((self.to.host(), self.to.port())).await.unwrap();
        for socket in [&near, &far] {
            socket.set_nodelay(true).unwrap();
        }
        self.connections
            .spawn(async move { drop(tokio::io::copy_bidirectional(&mut near, &mut far).await) });
    }

    /// Hangs up on the attempt that is waiting.
    pub(crate) async fn hang_up(&self) {
        soon(self.listener.accept()).await.unwrap();
    }
}

/// A node that isn't there: its port refuses connections for as long as this is held.
pub(crate) struct Absent {
    pub(crate) name: NodeName,
    _port: TcpSocket,
}

impl Absent {
    pub(crate) fn new() -> Self {
        let port = TcpSocket::new_v4().unwrap();
        port.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let name = format!("absent@{}", port.local_addr().unwrap()).parse().unwrap();
        Self { name, _port: port }
    }

    pub(crate) fn pid(&self) -> Pid {
        Pid::new(self.name.atom(), 1, 1)
    }
}
