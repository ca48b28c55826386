//! The options of `inet` that the operating system's kernel keeps.

use std::os::fd::BorrowedFd;

use libc::{IPPROTO_IP, IPPROTO_IPV6, IPPROTO_TCP, SOL_SOCKET};
use socket2::Domain;
use trapline_term::{Term, TermRef};

use self::Kind::{Device, Flag, Interface, Membership, Number};
use crate::bif::support::net::address::{ip_term, ipv4, ipv6};
use crate::bif::support::net::sockopt::{self, Key};
use crate::vm::FromTerm;

#[derive(Clone, Copy)]
enum Kind {
    Flag,
    Number,
    /// An interface's name.
    Device,
    /// An interface's IPv4 address.
    Interface,
    /// A multicast group, and the interface to join it on.
    Membership,
}

pub(super) struct SocketOption(&'static str, Kind, Key);

/// A value for the kernel.
pub(super) struct Setting {
    key: Key,
    value: Vec<u8>,
    is_strict: bool,
}

/// OTP reports the kernel's refusal of only these, so that one list of options does for any socket.
const STRICT: [&str; 9] = [
    "bind_to_device",
    "ipv6_v6only",
    "priority",
    "recvtclass",
    "recvtos",
    "recvttl",
    "tclass",
    "tos",
    "ttl",
];

static OPTIONS: &[SocketOption] = &[
    SocketOption("add_membership", Membership, (IPPROTO_IP, libc::IP_ADD_MEMBERSHIP)),
    SocketOption("bind_to_device", Device, (SOL_SOCKET, libc::SO_BINDTODEVICE)),
    SocketOption("broadcast", Flag, (SOL_SOCKET, libc::SO_BROADCAST)),
    SocketOption("dontroute", Flag, (SOL_SOCKET, libc::SO_DONTROUTE)),
    SocketOption("drop_membership", Membership, (IPPROTO_IP, libc::IP_DROP_MEMBERSHIP)),
    SocketOption("ipv6_v6only", Flag, (IPPROTO_IPV6, libc::IPV6_V6ONLY)),
    SocketOption("keepalive", Flag, (SOL_SOCKET, libc::SO_KEEPALIVE)),
    SocketOption("keepcnt", Number, (IPPROTO_TCP, libc::TCP_KEEPCNT)),
    SocketOption("keepidle", Number, (IPPROTO_TCP, libc::TCP_KEEPIDLE)),
    SocketOption("keepintvl", Number, (IPPROTO_TCP, libc::TCP_KEEPINTVL)),
    SocketOption("multicast_if", Interface, (IPPROTO_IP, libc::IP_MULTICAST_IF)),
    SocketOption("multicast_loop", Flag, (IPPROTO_IP, libc::IP_MULTICAST_LOOP)),
    SocketOption("multicast_ttl", Number, (IPPROTO_IP, libc::IP_MULTICAST_TTL)),
    SocketOption("nodelay", Flag, (IPPROTO_TCP, libc::TCP_NODELAY)),
    SocketOption("nopush", Flag, (IPPROTO_TCP, libc::TCP_CORK)),
    SocketOption("priority", Number, (SOL_SOCKET, libc::SO_PRIORITY)),
    SocketOption("recbuf", Number, (SOL_SOCKET, libc::SO_RCVBUF)),
    SocketOption("recvtclass", Flag, (IPPROTO_IPV6, libc::IPV6_RECVTCLASS)),
    SocketOption("recvtos", Flag, (IPPROTO_IP, libc::IP_RECVTOS)),
    SocketOption("recvttl", Flag, (IPPROTO_IP, libc::IP_RECVTTL)),
    SocketOption("reuseaddr", Flag, (SOL_SOCKET, libc::SO_REUSEADDR)),
    SocketOption("reuseport", Flag, (SOL_SOCKET, libc::SO_REUSEPORT)),
    SocketOption("reuseport_lb", Flag, (SOL_SOCKET, libc::SO_REUSEPORT)),
    SocketOption("sndbuf", Number, (SOL_SOCKET, libc::SO_SNDBUF)),
    SocketOption("tclass", Number, (IPPROTO_IPV6, libc::IPV6_TCLASS)),
    SocketOption("tos", Number, (IPPROTO_IP, libc::IP_TOS)),
    SocketOption("ttl", Number, (IPPROTO_IP, libc::IP_TTL)),
    SocketOption("user_timeout", Number, (IPPROTO_TCP, libc::TCP_USER_TIMEOUT)),
];

/// These take the place of their namesakes on an IPv6 socket.
static IPV6_OPTIONS: &[SocketOption] = &[
    SocketOption("add_membership", Membership, (IPPROTO_IPV6, libc::IPV6_ADD_MEMBERSHIP)),
    SocketOption("drop_membership", Membership, (IPPROTO_IPV6, libc::IPV6_DROP_MEMBERSHIP)),
    SocketOption("multicast_if", Number, (IPPROTO_IPV6, libc::IPV6_MULTICAST_IF)),
    SocketOption("multicast_loop", Flag, (IPPROTO_IPV6, libc::IPV6_MULTICAST_LOOP)),
    SocketOption("multicast_ttl", Number, (IPPROTO_IPV6, libc::IPV6_MULTICAST_HOPS)),
];

pub(super) fn find(name: &str, domain: Domain) -> Option<&'static SocketOption> {
    let first = if domain == Domain::IPV6 { IPV6_OPTIONS } else { &[] };
    first.iter().chain(OPTIONS).find(|option| option.0 == name)
}

impl Setting {
    pub(super) fn raw(key: Key, value: &[u8]) -> Self {
        Self { key, value: value.into(), is_strict: false }
    }

    pub(super) fn priority(priority: u32) -> Self {
        Self::raw((SOL_SOCKET, libc::SO_PRIORITY), &priority.to_ne_bytes())
    }

    /// Whether it went well enough. There is no socket once a connection has been given up.
    pub(super) fn apply(&self, socket: Option<BorrowedFd<'_>>) -> bool {
        socket.is_some_and(|socket| sockopt::set(socket, self.key, &self.value).is_ok())
            || !self.is_strict
    }
}

/// A `struct ip_mreqn`, or a `struct ipv6_mreq`.
fn membership(parts: &[TermRef<'_>]) -> Option<Vec<u8>> {
    let index = |term| Some(i32::from_term(term)?.to_ne_bytes());
    Some(match *parts {
        [group, at] if let Some(group) = ipv6(group) => [&group.octets()[..], &index(at)?].concat(),
        [group, own] => [ipv4(group)?.octets(), ipv4(own)?.octets(), [0; 4]].concat(),
        [group, own, at] => [ipv4(group)?.octets(), ipv4(own)?.octets(), index(at)?].concat(),
        _ => return None,
    })
}

impl SocketOption {
    pub(super) fn read(&self, term: TermRef<'_>) -> Option<Setting> {
        let Self(name, kind, key) = *self;
        let value = match kind {
            Flag => i32::from(term.as_bool()?).to_ne_bytes().into(),
            Number => (term.as_int()? as i32).to_ne_bytes().into(),
            Device => term.as_bytes()?.into(),
            Interface => ipv4(term)?.octets().into(),
            Membership => membership(term.as_tuple()?)?,
        };
        Some(Setting { key, value, is_strict: STRICT.contains(&name) })
    }

    /// `None` if this kind of socket doesn't have the option.
    pub(super) fn get(&self, socket: BorrowedFd<'_>) -> Option<Term> {
        let size = if matches!(self.1, Device) { libc::IFNAMSIZ } else { size_of::<i32>() };
        let value = sockopt::get(socket, self.2, sockopt::room(size)).ok()?;
        Some(match self.1 {
            Flag => (sockopt::int(&value) != 0).into(),
            Number => sockopt::int(&value).into(),
            Device => Term::binary(sockopt::text(&value).to_vec()),
            Interface => ip_term(*value.first_chunk::<4>()?),
            Membership => return None,
        })
    }
}
