//! The names of hosts. The system's resolver runs on the blocking pool, where OTP starts a program for it.

use std::net::IpAddr;

use dns_lookup::{AddrInfoHints, LookupError, LookupErrorKind, getaddrinfo, getnameinfo};
use socket2::Domain;
use trapline_builtins::blocking;
use trapline_term::{Atom, Term, TermRef, atom};

use super::support::net::address::{self, domain_term, ip_term};
use super::support::net::resolver::Text;
use crate::vm::{FromTerm, Reply};

bifs! { "inet_gethost_native":
    "control" / 1 => pure control,
    "gethostbyaddr" / 1 => sliced by_address,
    "gethostbyname" / 2 => sliced by_name,
}

/// The record `#hostent{}`.
fn entry(name: &str, addresses: &[IpAddr]) -> Term {
    let is_v6 = addresses.first().is_some_and(IpAddr::is_ipv6);
    let (domain, size) = if is_v6 { (Domain::IPV6, 16) } else { (Domain::IPV4, 4) };
    let (tag, addresses) =
        (atom!("hostent").into(), Term::list(addresses.iter().copied().map(ip_term)));
    Term::tuple([
        tag,
        Term::charlist(name),
        Term::nil(),
        domain_term(domain),
        size.into(),
        addresses,
    ])
}

fn reason(error: LookupError) -> Atom {
    match error.kind() {
        LookupErrorKind::Again => atom!("try_again"),
        LookupErrorKind::Fail => atom!("no_recovery"),
        _ => atom!("notfound"),
    }
}

async fn by_name(host: TermRef<'_>, family: TermRef<'_>) -> Reply<Term> {
    let is_visible = |Text(name): &Text| name.bytes().all(|byte| byte.is_ascii_graphic());
    let name = Text::from_term(host).filter(|name| !name.0.is_empty() && is_visible(name));
    let (Some(Text(name)), Some(domain @ (Domain::IPV4 | Domain::IPV6))) =
        (name, family.as_atom().and_then(address::domain))
    else {
        return Reply(Err(atom!("formerr")));
    };
    let (flags, socktype) = (libc::AI_CANONNAME, libc::SOCK_STREAM);
    let hints = AddrInfoHints { flags, socktype, address: domain.into(), protocol: 0 };
    let find = move || {
        let (mut canonical, mut addresses) = (None, Vec::new());
        for found in getaddrinfo(Some(&name), None, Some(hints)).map_err(reason)?.flatten() {
            canonical = canonical.or(found.canonname);
            if !addresses.contains(&found.sockaddr.ip()) {
                addresses.push(found.sockaddr.ip());
            }
        }
        Ok(entry(&canonical.unwrap_or(name), &addresses))
    };
    Reply(blocking(find).await)
}

async fn by_address(host: TermRef<'_>) -> Reply<Term> {
    let parsed = || Text::from_term(host)?.0.parse().ok();
    let tuple = host.as_tuple().and_then(|_| address::ip(host, Domain::IPV4));
    let Some(ip) = tuple.or_else(parsed) else { return Reply(Err(atom!("formerr"))) };
    let found =
        blocking(move || getnameinfo(&(ip, 0).into(), libc::NI_NAMEREQD).map_err(reason)).await;
    Reply(found.map(|(name, _)| entry(&name, &[ip])))
}

/// There is no program to restart, or to debug.
fn control(_command: TermRef<'_>) {}
