//! Nodes on loopback, and what the tests need around them.

pub(crate) mod authority;
pub(crate) mod fake_peer;
pub(crate) mod functions;
pub(crate) mod gateway;
pub(crate) mod proxy;

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::ops::Deref;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::net::{TcpSocket, TcpStream};
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};
use trapline_dist::admin::{self, Client};
use trapline_dist::transport::Connector;
use trapline_dist::{Config, Cookie, Listener, Tcp};
use trapline_runtime::internal::dist::{self as internal, Settings};
use trapline_runtime::{Cause, ConnectError, Down, Exit, Mailbox, Node, NodeEvent, NodeName};
use trapline_term::Binary;

use self::proxy::Proxy;

pub(crate) const SECRET: &str = "a cookie that must not be on the wire";
/// The bound on every wait. Only a failing test comes near it.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(60);

/// What the tests' mailboxes receive.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Mail {
    Number(u32),
    Numbered(u32, u32),
    Bulk(Binary),
    #[serde(skip)]
    Down(Down),
    #[serde(skip)]
    Exit(Exit),
    #[serde(skip)]
    Node(NodeEvent),
}

/// A node whose port is bound, but which hasn't started.
pub(crate) struct Plan {
    pub(crate) name: NodeName,
    pub(crate) address: SocketAddr,
    pub(crate) settings: Settings,
    pub(crate) config: Config,
    pub(crate) listener: Listener,
}

/// A running node. Its tasks are on the test's runtime, and so end with the test.
pub(crate) struct Host {
    node: Node,
    pub(crate) address: SocketAddr,
}

impl Plan {
    pub(crate) fn new(alive: &str) -> Self {
        let listener = Listener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr();
        let schedulers = NonZeroUsize::MIN;
        let settings = Settings { schedulers, connect_timeout: TIMEOUT, ..Settings::default() };
        let mut config = Config::new(cookie());
        (config.handshake_timeout, config.silence_timeout) = (2 * TIMEOUT, 2 * TIMEOUT);
        let name = format!("{alive}@{address}").parse().unwrap();
        Self { name, address, settings, config, listener }
    }

    /// Has this node dial `address` for the node `name`.
    pub(crate) fn route(&mut self, name: NodeName, address: SocketAddr) {
        self.config.addresses.insert(name, address.to_string());
    }

    /// Has this node dial `other` through a proxy.
    pub(crate) async fn proxy_to(&mut self, other: &Self) -> Proxy {
        let proxy = Proxy::to(other.address).await;
        self.route(other.name, proxy.address);
        proxy
    }

    pub(crate) fn start(self) -> Host {
        self.start_with(Tcp)
    }

    pub(crate) fn start_with(self, connector: impl Connector) -> Host {
        let node = internal::start(self.name, self.settings, Some(Handle::current())).unwrap();
        trapline_builtins::functions::start(&node);
        let acceptor = self.listener.into_acceptor().unwrap();
        trapline_dist::start_with(&node, acceptor, connector, self.config);
        Host { node, address: self.address }
    }
}

impl Host {
    pub(crate) fn start(alive: &str) -> Self {
        Plan::new(alive).start()
    }

    /// A mailbox that also hears of every connection that comes or goes.
    pub(crate) fn observer(&self) -> Mailbox<Mail> {
        let mailbox = self.mailbox();
        mailbox.monitor_nodes(Mail::Node);
        mailbox
    }

    /// Why `node` can't be reached.
    pub(crate) async fn fails_to_reach(&self, node: impl AsRef<str>) -> Cause {
        match soon(self.connect(node)).await {
            Err(ConnectError::Unreachable { cause, .. }) => cause,
            other => panic!("expected a failed attempt, not {other:?}"),
        }
    }
}

impl Deref for Host {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.node
    }
}

pub(crate) fn cookie() -> Cookie {
    Cookie::new(SECRET)
}

/// Logs in to a node's name or address as the command line does.
pub(crate) async fn log_in(target: impl ToString) -> Result<Client, admin::Error> {
    Client::connect_within(&target.to_string(), &Config::new(cookie()), TIMEOUT).await
}

/// A port that refuses connections for as long as the socket is held.
pub(crate) fn closed_port() -> (TcpSocket, SocketAddr) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

pub(crate) fn bulk(size: usize) -> Mail {
    let pattern: Vec<u8> = (0..251).collect();
    let mut bytes = pattern.repeat(size.div_ceil(pattern.len()));
    bytes.truncate(size);
    Mail::Bulk(bytes.into())
}

pub(crate) async fn soon<F: Future>(future: F) -> F::Output {
    timeout(TIMEOUT, future).await.expect("this should have happened by now")
}

pub(crate) async fn until(mut condition: impl FnMut() -> bool) {
    soon(async {
        while !condition() {
            sleep(Duration::from_millis(5)).await;
        }
    })
    .await;
}

pub(crate) async fn next(mailbox: &Mailbox<Mail>) -> Mail {
    soon(mailbox.receive()).await.unwrap()
}

/// The cause in the next `nodedown` that an [observer](Host::observer) gets.
pub(crate) async fn nodedown(observer: &Mailbox<Mail>) -> Cause {
    loop {
        if let Mail::Node(NodeEvent::Down(down)) = next(observer).await {
            return down.cause;
        }
    }
}

/// Checks that a message gets from one node to the other.
pub(crate) async fn assert_reaches(from: &Node, to: &Node) {
    let mailbox = to.mailbox();
    soon(from.addr(mailbox.pid()).send(Mail::Number(1))).await;
    assert_eq!(next(&mailbox).await, Mail::Number(1));
}

/// Waits for the other end to close `socket`.
pub(crate) async fn closes(mut socket: TcpStream) {
    let _ = soon(tokio::io::copy(&mut socket, &mut tokio::io::sink())).await;
}

pub(crate) fn contains(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}
