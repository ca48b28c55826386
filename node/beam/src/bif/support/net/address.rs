//! Addresses as terms.

use std::ffi::OsStr;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};
use std::os::unix::ffi::OsStrExt;

use socket2::{Domain, SockAddr};
use trapline_term::{Atom, Term, TermRef, atom};

use super::Names;
use crate::bif::prim_file::names::Name;
use crate::vm::FromTerm;

const DOMAINS: Names = Names(&[
    ("inet", libc::AF_INET),
    ("inet6", libc::AF_INET6),
    ("local", libc::AF_UNIX),
    ("unspec", libc::AF_UNSPEC),
]);

pub(crate) const STYLES: Names = Names(&[
    ("dgram", libc::SOCK_DGRAM),
    ("raw", libc::SOCK_RAW),
    ("rdm", libc::SOCK_RDM),
    ("seqpacket", libc::SOCK_SEQPACKET),
    ("stream", libc::SOCK_STREAM),
]);

pub(crate) fn domain(name: Atom) -> Option<Domain> {
    read_domain(name.into())
}

pub(crate) fn read_domain(term: TermRef<'_>) -> Option<Domain> {
    DOMAINS.read(term).map(Domain::from)
}

pub(crate) fn domain_term(domain: Domain) -> Term {
    DOMAINS.term(domain.into())
}

/// A tuple of four bytes or of eight 16-bit numbers, or the name of an address in `domain`.
pub(crate) fn ip(term: TermRef<'_>, domain: Domain) -> Option<IpAddr> {
    fn parts<'h, T: FromTerm<'h>, const N: usize>(term: TermRef<'h>) -> Option<[T; N]> {
        let parts = <[_; N]>::try_from(term.as_tuple()?).ok()?.map(T::from_term);
        parts.into_iter().collect::<Option<Vec<T>>>()?.try_into().ok()
    }
    Some(match (term.as_atom().map(|name| name.as_str()), domain) {
        (Some("any"), Domain::IPV6) => Ipv6Addr::UNSPECIFIED.into(),
        (Some("any"), _) => Ipv4Addr::UNSPECIFIED.into(),
        (Some("loopback"), Domain::IPV6) => Ipv6Addr::LOCALHOST.into(),
        (Some("loopback"), _) => Ipv4Addr::LOCALHOST.into(),
        (Some("broadcast"), Domain::IPV4) => Ipv4Addr::BROADCAST.into(),
        _ if let Some(bytes) = parts::<u8, 4>(term) => bytes.into(),
        _ => parts::<u16, 8>(term)?.into(),
    })
}

pub(crate) fn ipv4(term: TermRef<'_>) -> Option<Ipv4Addr> {
    if let IpAddr::V4(ip) = ip(term, Domain::IPV4)? { Some(ip) } else { None }
}

pub(crate) fn ipv6(term: TermRef<'_>) -> Option<Ipv6Addr> {
    if let IpAddr::V6(ip) = ip(term, Domain::IPV6)? { Some(ip) } else { None }
}

pub(crate) fn ip_term(ip: impl Into<IpAddr>) -> Term {
    match ip.into() {
        IpAddr::V4(ip) => Term::tuple(ip.octets().map(Term::from)),
        IpAddr::V6(ip) => Term::tuple(ip.segments().map(Term::from)),
    }
}

/// A Unix socket's path. One that starts with a NUL is in Linux's abstract namespace.
pub(crate) fn local(path: TermRef<'_>) -> Option<SockAddr> {
    SockAddr::unix(Name::from_term(path)?.0.ok()?).ok()
}

pub(crate) fn path_term(address: &SockAddr) -> Term {
    let hidden = address.as_abstract_namespace().map(|name| [&[0], name].concat());
    let path = || address.as_pathname().map_or(OsStr::new(""), AsRef::as_ref).as_bytes().to_vec();
    Term::binary(hidden.unwrap_or_else(path))
}

/// `socket`'s form of an address: a map with a `family`.
pub(crate) fn from_map(term: TermRef<'_>) -> Option<SockAddr> {
    let map = term.as_map()?;
    let number = |key: Atom| map.get(key).map_or(Some(0), u32::from_term);
    let (host, port) = (map.get(atom!("addr")), number(atom!("port"))?.try_into().ok()?);
    let host = host.unwrap_or(atom!("any").into());
    match domain(map.get(atom!("family"))?.as_atom()?)? {
        Domain::IPV4 => Some(SocketAddr::from((ipv4(host)?, port)).into()),
        Domain::IPV6 => {
            let (flow, scope) = (number(atom!("flowinfo"))?, number(atom!("scope_id"))?);
            Some(SocketAddrV6::new(ipv6(host)?, port, flow, scope).into())
        }
        Domain::UNIX => local(map.get(atom!("path"))?),
        _ => None,
    }
}

pub(crate) fn to_map(address: &SockAddr) -> Term {
    let mut fields = vec![(atom!("family"), domain_term(address.domain()))];
    match address.as_socket() {
        Some(it) => {
            fields.extend([(atom!("addr"), ip_term(it.ip())), (atom!("port"), it.port().into())]);
        }
        None if address.is_unix() => fields.push((atom!("path"), path_term(address))),
        None => fields.push((atom!("addr"), Term::binary(Vec::new()))),
    }
    if let Some(it) = address.as_socket_ipv6() {
        fields.extend([
            (atom!("flowinfo"), it.flowinfo().into()),
            (atom!("scope_id"), it.scope_id().into()),
        ]);
    }
    record(fields)
}

/// The sender of what comes on a stream.
pub(crate) fn unspecified() -> Term {
    record([(atom!("family"), atom!("unspec").into()), (atom!("addr"), Term::binary(Vec::new()))])
}

/// A map whose keys are atoms.
pub(crate) fn record(fields: impl IntoIterator<Item = (Atom, Term)>) -> Term {
    Term::map(fields.into_iter().map(|(key, value)| (key.into(), value)))
}
