//! Addresses in the forms of `inet`.

use std::net::SocketAddr;

use socket2::{Domain, SockAddr};
use trapline_term::{Term, TermRef, atom};

use super::{InetResult, einval};
use crate::bif::support::net::address::{self, from_map, ip, ip_term, local, path_term};
use crate::vm::FromTerm;

/// Whether a term is a whole address, and so needs no port beside it.
pub(super) fn is_whole(term: TermRef<'_>) -> bool {
    term.as_map().is_some() || matches!(term.as_tuple(), Some([_, _]))
}

/// An address for a socket of `domain`. `port` counts only if `host` is not [whole](is_whole).
pub(super) fn read(host: TermRef<'_>, port: TermRef<'_>, domain: Domain) -> InetResult<SockAddr> {
    let address = parse(host, port, domain).ok_or_else(einval)?;
    (address.domain() == domain).then_some(address).ok_or(atom!("eafnosupport"))
}

fn parse(host: TermRef<'_>, port: TermRef<'_>, domain: Domain) -> Option<SockAddr> {
    let pair =
        |host, port, domain| Some(SocketAddr::new(ip(host, domain)?, u16::from_term(port)?).into());
    match host.as_tuple() {
        Some(&[family, rest]) if let Some(domain) = family.as_atom().and_then(address::domain) => {
            match <(_, _)>::from_term(rest) {
                Some((host, port)) => pair(host, port, domain),
                None => local(rest).filter(|_| domain == Domain::UNIX),
            }
        }
        Some(&[host, port]) => pair(host, port, domain),
        _ => from_map(host).or_else(|| pair(host, port, domain)),
    }
}

/// `{Ip, Port}` or `{local, Path}`.
pub(super) fn term(address: &SockAddr) -> Term {
    match address.as_socket() {
        Some(address) => (ip_term(address.ip()), address.port()).into(),
        None => (atom!("local"), path_term(address)).into(),
    }
}

/// The sender of a datagram, as a host and a port.
pub(super) fn sender(address: Option<&SockAddr>) -> [Term; 2] {
    match address {
        Some(address) if let Some(it) = address.as_socket() => [ip_term(it.ip()), it.port().into()],
        Some(address) => [term(address), 0.into()],
        None => [(atom!("unspec"), "").into(), 0.into()],
    }
}
