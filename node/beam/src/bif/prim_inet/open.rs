//! Opening, binding, listening, accepting and connecting.

use std::mem;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Duration;

use socket2::{Domain, SockAddr, SockRef, Socket, Type};
use tokio::io::Interest;
use tokio::net::TcpStream;
use trapline_builtins::ports::{Demand, TcpPort, register};
use trapline_runtime::Node;
use trapline_runtime::internal::beam::{Pcb, as_trap};
use trapline_term::{Atom, Port, TermRef, atom, atoms};

use super::port::{Held, Inet, InetPort};
use super::settings::{ActiveMode, Changes, Settings};
use super::{InetResult, Timeout, address, closed, einval, enotsup, errno, reason, requests};
use crate::bif::support::net;
use crate::vm::{Context, FromTerm, Reply, Status};

/// A Unix socket's listener may have no room in its backlog, and the kernel tells nobody when it has.
const RETRY: Duration = Duration::from_millis(5);

bifs! { "prim_inet":
    "accept0" / 3 => traps accept,
    "async_accept" / 2 => plain accept_later,
    "async_connect" / 4 => plain connect_later,
    "bind" / 3 => plain bind,
    "connect" / 3 => traps connect_3,
    "connect" / 4 => traps connect,
    "fdopen" / 5 => plain adopt,
    "listen" / 2 => plain listen,
    "open" / 3 => plain open(.., TermRef::nil()),
    "open" / 4 => plain open,
}

/// The domain, the type and the protocol's number.
fn kind_of(protocol: Atom, family: Atom, kind: Atom) -> InetResult<(Domain, Type, i32)> {
    let domain = net::address::domain(family).ok_or_else(einval)?;
    match (protocol.as_str(), kind.as_str()) {
        ("tcp", "stream") => Ok((domain, Type::STREAM, 0)),
        ("mptcp", "stream") => Ok((domain, Type::STREAM, libc::IPPROTO_MPTCP)),
        ("udp", "dgram") => Ok((domain, Type::DGRAM, 0)),
        _ => Err(atom!("eprotonosupport")),
    }
}

fn open<'h>(
    cx: &mut Context<'h>,
    protocol: Atom,
    family: Atom,
    kind: Atom,
    options: TermRef<'h>,
) -> Reply<Port> {
    let attempt = || {
        let (domain, kind, protocol) = kind_of(protocol, family, kind)?;
        // `inet` passes only `netns` here, which would take a thread of its own.
        options.is_nil().then_some(()).ok_or_else(enotsup)?;
        Ok(start(cx, domain, kind, net::open(domain, kind, protocol).map_err(errno)?)?.open.id())
    };
    Reply(attempt())
}

/// As in OTP, the descriptor stays open when the port closes.
fn adopt(
    cx: &mut Context<'_>,
    protocol: Atom,
    family: Atom,
    kind: Atom,
    number: i32,
    _is_bound: bool,
) -> Reply<Port> {
    let attempt = || {
        let (domain, kind, _) = kind_of(protocol, family, kind)?;
        let socket = net::adopt(number).map_err(errno)?;
        if socket.local_addr().map_err(errno)?.domain() != domain
            || socket.r#type().ok() != Some(kind)
        {
            return Err(einval());
        }
        let (peer, mut port) = (socket.peer_addr().ok(), start(cx, domain, kind, socket)?);
        match (peer, kind) {
            (Some(peer), Type::STREAM) => {
                let stream = TcpStream::from_std(port.take_fresh()?.into()).map_err(errno)?;
                port.begin_stream(cx.process.node(), stream, peer.as_socket())?;
            }
            (Some(peer), _) => port.connect_datagrams(&peer)?,
            (None, _) => {}
        }
        Ok(port.open.id())
    };
    Reply(attempt())
}

fn start(cx: &Context<'_>, domain: Domain, kind: Type, socket: Socket) -> InetResult<InetPort> {
    let held = if kind == Type::STREAM {
        Held::Fresh(socket)
    } else {
        let socket = register(socket, Interest::READABLE | Interest::WRITABLE).map_err(errno)?;
        Held::Datagram { socket, is_connected: false }
    };
    let port = InetPort::open(&cx.process.pcb, Inet::new(domain, kind, held, Settings::default()))?;
    if kind == Type::DGRAM {
        port.serve_datagrams(cx.process.node());
    }
    Ok(port)
}

fn bind<'h>(
    cx: &mut Context<'h>,
    port: Port,
    host: TermRef<'h>,
    number: TermRef<'h>,
) -> Reply<u16> {
    let attempt = || {
        let port = InetPort::find(cx, port).ok_or_else(einval)?;
        let address = address::read(host, number, port.inet.domain)?;
        let bound = port.with_descriptor(|socket| {
            let socket = SockRef::from(&socket);
            socket.bind(&address).and_then(|()| socket.local_addr())
        });
        Ok(bound.ok_or_else(einval)?.map_err(errno)?.as_socket().map_or(0, |own| own.port()))
    };
    Reply(attempt())
}

fn listen<'h>(cx: &mut Context<'h>, port: Port, backlog: TermRef<'h>) -> Status {
    let attempt = || {
        let port = InetPort::find(cx, port).ok_or_else(einval)?;
        let backlog = backlog.as_int().ok_or_else(einval)?.clamp(0, i32::MAX.into()) as i32;
        let listening = port.with_descriptor(|socket| SockRef::from(&socket).listen(backlog));
        listening.ok_or_else(einval)?.map_err(errno)?;
        match port.take_fresh() {
            Ok(socket) => {
                TcpPort::listen(cx.process.node(), &port.open.ownership, socket).map_err(reason)
            }
            // It listens already, and has only changed its backlog.
            Err(_) => Ok(()),
        }
    };
    Status(attempt())
}

/// The kernel passes on the options that the last argument names.
async fn accept<'h>(
    cx: &mut Context<'h>,
    port: Port,
    timeout: Timeout,
    _: TermRef<'h>,
) -> Reply<Port> {
    let Some(listener) = InetPort::find(cx, port) else { return Reply(Err(closed())) };
    Reply(listener.accept(&cx.process.pcb, timeout, None).await)
}

/// As in OTP, the socket is passive, whatever its listener is.
fn accept_later(cx: &mut Context<'_>, port: Port, timeout: Timeout) -> Reply<u16> {
    let is_listener = |port: &InetPort| matches!(port.endpoint, Some(TcpPort::Listener(_)));
    let Some(listener) = InetPort::find(cx, port).filter(is_listener) else {
        return Reply(Err(einval()));
    };
    let owner = Arc::clone(&cx.process.pcb);
    Reply(Ok(requests::start(cx, listener, async move |listener| {
        Ok(Some(listener.accept(&owner, timeout, Some(Demand::Passive)).await?.into()))
    })))
}

/// It takes a host and a port, or else a whole address and a timeout.
async fn connect_3<'h>(
    cx: &mut Context<'h>,
    port: Port,
    host: TermRef<'h>,
    last: TermRef<'h>,
) -> Status {
    let timeout = if address::is_whole(host) { last } else { atom!("infinity").into() };
    connect(cx, port, host, last, timeout).await
}

fn prepare(
    cx: &Context<'_>,
    port: Port,
    to: [TermRef<'_>; 2],
    timeout: TermRef<'_>,
) -> InetResult<(InetPort, SockAddr, Timeout)> {
    let (port, timeout) =
        InetPort::find(cx, port).zip(Timeout::from_term(timeout)).ok_or_else(einval)?;
    let peer = address::read(to[0], to[1], port.inet.domain)?;
    Ok((port, peer, timeout))
}

async fn connect<'h>(
    cx: &mut Context<'h>,
    port: Port,
    host: TermRef<'h>,
    number: TermRef<'h>,
    timeout: TermRef<'h>,
) -> Status {
    let (prepared, node) = (prepare(cx, port, [host, number], timeout), cx.process.node());
    let attempt = async {
        let (port, peer, timeout) = prepared?;
        timeout.limit(port.connect(node, peer)).await?
    };
    Status(attempt.await)
}

fn connect_later<'h>(
    cx: &mut Context<'h>,
    id: Port,
    host: TermRef<'h>,
    number: TermRef<'h>,
    timeout: TermRef<'h>,
) -> TermRef<'h> {
    match prepare(cx, id, [host, number], timeout) {
        Ok((port, peer, timeout)) => {
            let node = cx.process.node().clone();
            let work = async move |port: InetPort| {
                timeout.limit(port.connect(&node, peer)).await?.map(|()| None)
            };
            let request = requests::start(cx, port, work);
            cx.make((atoms::OK, id, request))
        }
        Err(reason) => cx.make((atoms::ERROR, reason)),
    }
}

impl InetPort {
    fn take_fresh(&self) -> InetResult<Socket> {
        let held = &mut self.state().held;
        match mem::take(held) {
            Held::Fresh(socket) => Ok(socket),
            other => {
                *held = other;
                Err(if self.socket().is_ok() { atom!("eisconn") } else { einval() })
            }
        }
    }

    /// Puts a connection behind the port, with the options that have been set so far.
    fn begin_stream(
        &mut self,
        node: &Node,
        stream: TcpStream,
        peer: Option<SocketAddr>,
    ) -> InetResult {
        TcpPort::connect(node, &self.open.ownership, stream, peer).map_err(reason)?;
        self.endpoint = TcpPort::of(&self.open.ownership);
        let settings = self.state().settings.clone();
        let active = Some(settings.demand).filter(|&it| it != Demand::Passive).map(ActiveMode::Is);
        self.apply(Changes { active, kernel: settings.not_inherited(), concern_connection: true })
    }

    async fn accept(
        &self,
        owner: &Arc<Pcb>,
        timeout: Timeout,
        demand: Option<Demand>,
    ) -> InetResult<Port> {
        let Some(TcpPort::Listener(listener)) = &self.endpoint else { return Err(einval()) };
        let (stream, peer) = timeout.limit(listener.next_stream()).await?.map_err(reason)?;
        let (mut settings, domain) = (self.state().settings.clone(), self.inet.domain);
        settings.demand = demand.unwrap_or(settings.demand);
        let mut port = Self::open(owner, Inet::new(domain, Type::STREAM, Held::Nothing, settings))?;
        let begun = port.begin_stream(owner.node(), stream, Some(peer));
        begun.inspect_err(|_| port.open.ownership.close()).map(|()| port.open.id())
    }

    async fn connect(mut self, node: &Node, peer: SockAddr) -> InetResult {
        if self.inet.kind == Type::DGRAM {
            return self.connect_datagrams(&peer);
        }
        let socket = self.take_fresh()?;
        while let Err(error) = socket.connect(&peer) {
            match error.raw_os_error() {
                Some(libc::EINPROGRESS) => break,
                Some(libc::EAGAIN) if peer.is_unix() && self.open.is_open() => {
                    tokio::time::sleep(RETRY).await;
                }
                _ => return Err(errno(error)),
            }
        }
        let stream = TcpStream::from_std(socket.into()).map_err(errno)?;
        self.state().held = Held::Connecting(stream);
        if !self.open.is_open() {
            self.inet.close();
        }
        let connected = self.inet.waiters.until(|cx| {
            let held = &mut self.state().held;
            if let Held::Connecting(stream) = held {
                ready!(stream.poll_write_ready(cx)).map_err(errno)?;
            }
            let Held::Connecting(stream) = mem::take(held) else {
                return Poll::Ready(Err(closed()));
            };
            let error = stream.take_error().map_err(errno)?;
            Poll::Ready(error.map_or(Ok(stream), |error| Err(errno(error))))
        });
        let stream = as_trap(&"tcp_connect", connected).await?;
        self.begin_stream(node, stream, peer.as_socket())
    }
}
