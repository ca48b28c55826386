//! Listening, accepting and connecting.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::AsFd;
use std::sync::Arc;

use tokio::net::TcpSocket;
use trapline_builtins::ports::{Demand, TcpPort};
use trapline_runtime::internal::beam::{as_trap, reductions};
use trapline_term::{Atom, Port, TermRef, atom, atoms};

use crate::bif::inet::hosts::{self, Address, Family};
use crate::bif::inet::port::OpenPort;
use crate::bif::inet::settings::{ActiveMode, Changes, Settings};
use crate::bif::inet::{InetResult, Timeout, closed, einval, errno, reason, sockopt};
use crate::vm::{Class, Context, Exception, FromTerm, Reply, Result};

bifs! { "gen_tcp":
    "accept" / 1 => traps accept(.., Timeout::NEVER),
    "accept" / 2 => traps accept,
    "connect" / 2 => traps connect_3(.., atom!("infinity").into()),
    "connect" / 3 => traps connect_3,
    "connect" / 4 => traps connect,
    "listen" / 2 => plain listen,
}

/// The options of a new socket.
struct OpenOptions {
    settings: Settings,
    changes: Changes,
    family: Option<Family>,
    /// The address of the local end.
    host: Option<Host>,
    port: u16,
    backlog: u32,
}

#[derive(Clone, Copy)]
enum Host {
    Any,
    Loopback,
    Ip(IpAddr),
}

impl FromTerm<'_> for Host {
    fn from_term(term: TermRef<'_>) -> Option<Self> {
        match term.as_atom().map(|atom| atom.as_str()) {
            Some("any") => Some(Self::Any),
            Some("loopback") => Some(Self::Loopback),
            _ => Address::from_term(term).map(|Address(ip)| Self::Ip(ip)),
        }
    }
}

impl Host {
    fn ip(self, family: Family) -> IpAddr {
        match (self, family) {
            (Self::Ip(ip), _) => ip,
            (Self::Any, Family::V4) => Ipv4Addr::UNSPECIFIED.into(),
            (Self::Any, Family::V6) => Ipv6Addr::UNSPECIFIED.into(),
            (Self::Loopback, Family::V4) => Ipv4Addr::LOCALHOST.into(),
            (Self::Loopback, Family::V6) => Ipv6Addr::LOCALHOST.into(),
        }
    }
}

/// `#{family := Family, addr => Address, port => Port}`.
fn socket_address(term: TermRef<'_>) -> Option<SocketAddr> {
    let map = term.as_map()?;
    let field = |name: Atom| map.get(TermRef::from(name));
    let family = Family::from_term(field(atom!("family"))?)?;
    let ip = field(atom!("addr")).map_or(Some(Host::Any), Host::from_term)?.ip(family);
    let port = field(atom!("port")).map_or(Some(0), u16::from_term)?;
    (Family::of(ip) == family).then_some((ip, port).into())
}

impl OpenOptions {
    fn read(options: TermRef<'_>, port: u16) -> InetResult<Self> {
        let changes =
            Changes { active: Some(ActiveMode::Is(Demand::Unlimited)), ..Changes::default() };
        let settings = Settings::default();
        let mut opening = Self { settings, changes, family: None, host: None, port, backlog: 1024 };
        for option in options.as_list().ok_or_else(einval)? {
            reductions::spend(1);
            if is_unsupported(option) {
                return Err(atom!("enotsup"));
            }
            opening.read_one(option).ok_or_else(einval)?;
        }
        Ok(opening)
    }

    fn read_one(&mut self, option: TermRef<'_>) -> Option<()> {
        match <(Atom, TermRef<'_>)>::from_term(option).map(|(name, value)| (name.as_str(), value)) {
            Some(("ifaddr", value)) if let Some(address) = socket_address(value) => {
                (self.host, self.port) = (Some(Host::Ip(address.ip())), address.port());
            }
            Some(("ip" | "ifaddr", value)) => self.host = Some(Host::from_term(value)?),
            Some(("port", value)) => self.port = u16::from_term(value)?,
            Some(("backlog", value)) => {
                self.backlog = u16::try_from(value.as_int()?.min(0xFFFF)).ok()?.into();
            }
            Some(("inet_backend", value)) if value == atom!("inet") || value == atom!("socket") => {
            }
            Some(("protocol", value)) if value == atom!("tcp") => {}
            Some(("tcp_module", value)) if value == atom!("inet_tcp") => {
                self.family = Some(Family::V4);
            }
            Some(("tcp_module", value)) if value == atom!("inet6_tcp") => {
                self.family = Some(Family::V6);
            }
            None if let Some(family) = Family::from_term(option) => self.family = Some(family),
            _ => self.settings.read(option, &mut self.changes)?,
        }
        Some(())
    }

    /// The family that was named, or else that of an address that was given.
    fn family(&self, peer: Option<IpAddr>) -> Family {
        let own = if let Some(Host::Ip(ip)) = self.host { Some(ip) } else { None };
        self.family.or(own.or(peer).map(Family::of)).unwrap_or(Family::V4)
    }

    fn socket(&self, family: Family, is_bound: bool) -> InetResult<TcpSocket> {
        let socket = if family == Family::V4 { TcpSocket::new_v4() } else { TcpSocket::new_v6() };
        let (socket, ip) = (socket.map_err(errno)?, self.host.unwrap_or(Host::Any).ip(family));
        if Family::of(ip) != family {
            return Err(einval());
        }
        sockopt::set_all(socket.as_fd(), &self.changes.kernel).or(Err(einval()))?;
        if is_bound {
            socket.bind((ip, self.port).into()).map_err(errno)?;
        }
        Ok(socket)
    }
}

/// Options that OTP has, and that can't be ignored.
fn is_unsupported(option: TermRef<'_>) -> bool {
    let name = |term: TermRef<'_>| {
        term.as_tuple().map_or(Some(term), |parts| parts.first().copied())?.as_atom()
    };
    let is_local = |term| name(term) == Some(atom!("local"));
    is_local(option)
        || option.as_tuple().and_then(|parts| parts.get(1).copied()).is_some_and(is_local)
        || name(option)
            .is_some_and(|name| matches!(name.as_str(), "fd" | "netns" | "raw" | "bind_to_device"))
}

/// Gives a new socket its settings, and leaves it open.
fn start(endpoint: TcpPort, settings: Settings, active: Option<ActiveMode>) -> InetResult<Port> {
    let open = OpenPort::new(endpoint).ok_or_else(closed)?;
    let kernel = settings.not_inherited();
    open.state().settings = settings;
    open.apply(Changes { active, kernel, concern_connection: true })?;
    Ok(open.endpoint.into_port())
}

/// The result of `listen` or `connect`, which exit with `badarg` rather than return `einval`.
fn reply<'h>(attempt: InetResult<Port>) -> Result<'h, Reply<Port>> {
    match attempt {
        Err(reason) if reason == einval() => {
            Err(Exception::new(Class::Exit, atoms::BADARG.into()).into())
        }
        attempt => Ok(Reply(attempt)),
    }
}

fn listen<'h>(
    cx: &mut Context<'h>,
    port: TermRef<'h>,
    options: TermRef<'h>,
) -> Result<'h, Reply<Port>> {
    let attempt = || {
        let opening = OpenOptions::read(options, u16::from_term(port).ok_or_else(einval)?)?;
        let socket =
            opening.socket(opening.family(None), true)?.listen(opening.backlog).map_err(errno)?;
        let endpoint = TcpPort::listening(&cx.process.pcb, socket).map_err(reason)?;
        start(endpoint, opening.settings, opening.changes.active)
    };
    reply(attempt())
}

async fn accept(cx: &mut Context<'_>, port: Port, timeout: Timeout) -> Reply<Port> {
    let (open, process) = (OpenPort::find(cx, port), cx.process);
    let attempt = async {
        let open = open.ok_or_else(closed)?;
        let TcpPort::Listener(listener) = &open.endpoint else { return Err(einval()) };
        let socket = timeout.limit(listener.accept(process)).await?.map_err(reason)?;
        let settings = open.state().settings.clone();
        let active = ActiveMode::Is(settings.demand);
        start(TcpPort::Socket(socket), settings, Some(active))
    };
    Reply(attempt.await)
}

/// It takes a host, a port and options, or else a socket address, options and a timeout.
async fn connect_3<'h>(
    cx: &mut Context<'h>,
    first: TermRef<'h>,
    second: TermRef<'h>,
    third: TermRef<'h>,
) -> Result<'h, Reply<Port>> {
    match (socket_address(first), Timeout::from_term(third)) {
        (Some(peer), Some(timeout)) => {
            let host = cx.make(Address(peer.ip()));
            connect(cx, host, peer.port().into(), second, timeout).await
        }
        _ => connect(cx, first, second, third, Timeout::NEVER).await,
    }
}

async fn connect<'h>(
    cx: &mut Context<'h>,
    host: TermRef<'h>,
    port: TermRef<'h>,
    options: TermRef<'h>,
    timeout: Timeout,
) -> Result<'h, Reply<Port>> {
    let owner = Arc::clone(&cx.process.pcb);
    let attempt = async {
        if is_unsupported(host) {
            return Err(atom!("enotsup"));
        }
        let (opening, port) =
            (OpenOptions::read(options, 0)?, u16::from_term(port).ok_or_else(einval)?);
        let literal = Address::from_term(host).map(|Address(ip)| ip);
        let family = opening.family(literal);
        let ips = match literal {
            Some(ip) if Family::of(ip) != family => return Err(atom!("eafnosupport")),
            Some(ip) => vec![ip],
            None => hosts::resolve(hosts::name(host).ok_or_else(einval)?, family).await?,
        };
        let mut failure = einval();
        for peer in ips.into_iter().map(|ip| SocketAddr::new(ip, port)) {
            let socket = opening.socket(family, opening.host.is_some() || opening.port != 0)?;
            match as_trap(&"tcp_connect", socket.connect(peer)).await {
                Ok(stream) => {
                    let endpoint = TcpPort::connected(&owner, stream, peer).map_err(reason)?;
                    return start(endpoint, opening.settings, opening.changes.active);
                }
                Err(error) => failure = errno(error),
            }
        }
        Err(failure)
    };
    reply(timeout.limit(attempt).await.flatten())
}
