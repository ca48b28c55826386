//! The primitives under OTP's `net`: the system's resolver, and the machine's interfaces.

use dns_lookup::{LookupError, LookupErrorKind, getaddrinfo, getnameinfo};
use trapline_builtins::blocking;
use trapline_term::view::Map;
use trapline_term::{Atom, Term, TermRef, atom, atoms};

use super::support::net::address::{self, STYLES, domain_term, record};
use super::support::net::interfaces::{self, Address, Entry, FLAGS};
use super::support::net::resolver::{self, Text};
use super::support::net::{self, Names};
use super::support::posix::posix;
use crate::vm::{Chars, FromTerm, Items, Reply};

const NAME_FLAGS: Names = Names(&[
    ("dgram", libc::NI_DGRAM),
    ("namereqd", libc::NI_NAMEREQD),
    ("nofqdn", libc::NI_NOFQDN),
    ("numerichost", libc::NI_NUMERICHOST),
    ("numericserv", libc::NI_NUMERICSERV),
]);

bifs! { "prim_net":
    "nif_getaddrinfo" / 3 => sliced addresses,
    "nif_gethostname" / 0 => pure hostname,
    "nif_getifaddrs" / 1 => sliced interface_addresses,
    "nif_getnameinfo" / 2 => sliced names,
    "nif_getservbyname" / 2 => sliced service_port,
    "nif_getservbyport" / 2 => sliced service_name,
    "nif_if_index2name" / 1 => sliced interface_name,
    "nif_if_name2index" / 1 => sliced interface_index,
    "nif_if_names" / 0 => sliced interface_names,
    "nif_info" / 0 => pure info,
}

fn info() -> Term {
    record([(atom!("debug"), false.into()), (atom!("netns"), false.into())])
}

fn hostname() -> Reply<Chars<String>> {
    Reply(Ok(Chars(net::hostname())))
}

fn reason(error: LookupError) -> Atom {
    match error.kind() {
        LookupErrorKind::Again => atom!("eagain"),
        LookupErrorKind::Badflags => atom!("ebadflags"),
        LookupErrorKind::Fail => atom!("efail"),
        LookupErrorKind::Family => atom!("efamily"),
        LookupErrorKind::Memory => atom!("emem"),
        LookupErrorKind::NoData => atom!("enodata"),
        LookupErrorKind::NoName => atom!("enoname"),
        LookupErrorKind::Service => atom!("eservice"),
        LookupErrorKind::Socktype => atom!("esocktype"),
        _ => atom!("esystem"),
    }
}

/// A string, or `undefined`.
fn optional(term: TermRef<'_>) -> Option<Option<String>> {
    if term == atoms::UNDEFINED { Some(None) } else { Some(Some(Text::from_term(term)?.0)) }
}

async fn addresses(
    host: TermRef<'_>,
    service: TermRef<'_>,
    _hints: TermRef<'_>,
) -> Option<Reply<Term>> {
    let (host, service) = (optional(host)?, optional(service)?);
    let find = move || {
        let found = getaddrinfo(host.as_deref(), service.as_deref(), None).map_err(reason)?;
        Ok(Term::list(found.flatten().map(|it| {
            record([
                (atom!("addr"), address::to_map(&it.sockaddr.into())),
                (atom!("family"), domain_term(it.address.into())),
                (atom!("protocol"), it.protocol.into()),
                (atom!("socktype"), STYLES.term(it.socktype)),
            ])
        })))
    };
    Some(Reply(blocking(find).await))
}

async fn names(address: TermRef<'_>, flags: TermRef<'_>) -> Option<Reply<Term>> {
    let flags = match flags == atoms::UNDEFINED {
        true => 0,
        false => flags.as_list()?.try_fold(0, |all, flag| Some(all | NAME_FLAGS.read(flag)?))?,
    };
    let Some(address) = address::from_map(address)?.as_socket() else {
        return Some(Reply(Err(atom!("efamily"))));
    };
    let found = blocking(move || getnameinfo(&address, flags).map_err(reason)).await;
    Some(Reply(found.map(|(host, service)| {
        record([
            (atom!("host"), Term::charlist(&host)),
            (atom!("service"), Term::charlist(&service)),
        ])
    })))
}

async fn service_port(Text(name): Text, Text(protocol): Text) -> Reply<u16> {
    Reply(resolver::service_port(name, &protocol).await.ok_or(atom!("einval")))
}

async fn service_name(port: u16, Text(protocol): Text) -> Reply<Chars<String>> {
    Reply(resolver::service_name(port, &protocol).await.map(Chars).ok_or(atom!("einval")))
}

async fn entries() -> Result<Vec<Entry>, Atom> {
    blocking(interfaces::all).await.map_err(|error| posix(&error))
}

async fn interface_addresses(options: Map<'_>) -> Reply<Term, Term> {
    if options.get(atom!("netns")).is_some() {
        return Reply(Err((atom!("notsup"), atom!("netns")).into()));
    }
    let describe = |entry: Entry| {
        let other = |flag| entry.other.as_ref().filter(|_| entry.has(flag));
        let addresses = [
            (atom!("addr"), entry.address.as_ref()),
            (atom!("netmask"), entry.netmask.as_ref()),
            (atom!("broadaddr"), other(libc::IFF_BROADCAST)),
            (atom!("dstaddr"), other(libc::IFF_POINTOPOINT)),
        ];
        let addresses = addresses.map(|(key, it)| Some((key, Address::to_map(it?))));
        let own = [
            (atom!("name"), Term::charlist(&entry.name)),
            (atom!("flags"), FLAGS.all_in(entry.flags)),
        ];
        record(own.into_iter().chain(addresses.into_iter().flatten()))
    };
    Reply(entries().await.map(|all| Term::list(all.into_iter().map(describe))).map_err(Term::from))
}

async fn indexed() -> Result<Vec<(i32, Chars<String>)>, Atom> {
    let pair = |entry: Entry| Some((entry.link()?.sll_ifindex, Chars(entry.name)));
    Ok(entries().await?.into_iter().filter_map(pair).collect())
}

async fn interface_names() -> Reply<Items<Vec<(i32, Chars<String>)>>> {
    Reply(indexed().await.map(Items))
}

async fn interface_index(Text(name): Text) -> Reply<i32> {
    let find = |all: Vec<(i32, Chars<String>)>| all.into_iter().find(|it| it.1.0 == name);
    Reply(indexed().await.and_then(|all| Ok(find(all).ok_or(atom!("enodev"))?.0)))
}

async fn interface_name(index: i32) -> Reply<Chars<String>> {
    let find = |all: Vec<(i32, Chars<String>)>| all.into_iter().find(|it| it.0 == index);
    Reply(indexed().await.and_then(|all| Ok(find(all).ok_or(atom!("enxio"))?.1)))
}
