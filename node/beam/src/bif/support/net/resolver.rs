//! The names of services, by the system's resolver. Each look-up takes the blocking pool.

use std::net::Ipv4Addr;

use dns_lookup::{AddrInfoHints, getaddrinfo, getnameinfo};
use trapline_builtins::blocking;
use trapline_term::TermRef;

use crate::bif::prim_file::names::flatten_name;
use crate::vm::FromTerm;

/// An atom or a string.
pub(crate) struct Text(pub(crate) String);

impl FromTerm<'_> for Text {
    fn from_term(term: TermRef<'_>) -> Option<Self> {
        flatten_name(term).ok().map(Self)
    }
}

fn socket_type(protocol: &str) -> Option<i32> {
    match protocol {
        "tcp" => Some(libc::SOCK_STREAM),
        "udp" => Some(libc::SOCK_DGRAM),
        _ => (protocol == "any").then_some(0),
    }
}

/// The resolver takes a number for a name, and gives one back where it has no name.
fn is_name(service: &str) -> bool {
    !service.bytes().all(|byte| byte.is_ascii_digit())
}

pub(crate) async fn service_port(name: String, protocol: &str) -> Option<u16> {
    let socktype = socket_type(protocol).filter(|_| is_name(&name))?;
    let hints = AddrInfoHints { socktype, flags: 0, address: 0, protocol: 0 };
    let find = move || {
        Some(getaddrinfo(None, Some(&name), Some(hints)).ok()?.next()?.ok()?.sockaddr.port())
    };
    blocking(find).await
}

pub(crate) async fn service_name(port: u16, protocol: &str) -> Option<String> {
    let kind = if socket_type(protocol)? == libc::SOCK_DGRAM { libc::NI_DGRAM } else { 0 };
    let find =
        move || getnameinfo(&(Ipv4Addr::LOCALHOST, port).into(), libc::NI_NUMERICHOST | kind).ok();
    blocking(find).await.map(|(_, name)| name).filter(|name| is_name(name))
}
