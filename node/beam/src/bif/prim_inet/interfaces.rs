//! What `inet` asks about the machine: its name, its interfaces and its services. It opens a socket to
//! ask through, which these have little use for.

use libc::{IFF_BROADCAST, IFF_LOOPBACK, IFF_MULTICAST, IFF_POINTOPOINT, IFF_RUNNING, IFF_UP};
use trapline_builtins::blocking;
use trapline_term::view::List;
use trapline_term::{Atom, Port, Term, atom};

use super::port::InetPort;
use super::{InetResult, einval, errno};
use crate::bif::support::net::address::ip_term;
use crate::bif::support::net::interfaces::{self, Address, Entry};
use crate::bif::support::net::resolver::{self, Text};
use crate::bif::support::net::{self, Names};
use crate::vm::{Chars, Context, Items, Reply};

const FLAGS: Names = Names(&[
    ("up", IFF_UP),
    ("broadcast", IFF_BROADCAST),
    ("loopback", IFF_LOOPBACK),
    ("pointtopoint", IFF_POINTOPOINT),
    ("running", IFF_RUNNING),
    ("multicast", IFF_MULTICAST),
]);

bifs! { "prim_inet":
    "gethostname" / 1 => pure hostname,
    "getifaddrs" / 1 => sliced addresses,
    "getiflist" / 1 => sliced names,
    "getservbyname" / 3 => sliced service_port,
    "getservbyport" / 3 => sliced service_name,
    "ifget" / 3 => traps properties,
}

fn hostname(_: Port) -> Reply<Chars<String>> {
    Reply(Ok(Chars(net::hostname())))
}

async fn service_port(_: Port, Text(name): Text, Text(protocol): Text) -> Reply<u16> {
    Reply(resolver::service_port(name, &protocol).await.ok_or_else(einval))
}

async fn service_name(_: Port, number: i64, Text(protocol): Text) -> Reply<Chars<String>> {
    let Ok(number) = number.try_into() else { return Reply(Err(einval())) };
    Reply(resolver::service_name(number, &protocol).await.map(Chars).ok_or_else(einval))
}

/// The entries of each interface, in the order of its first.
async fn by_interface() -> InetResult<Vec<Vec<Entry>>> {
    let mut groups: Vec<Vec<Entry>> = Vec::new();
    for entry in blocking(interfaces::all).await.map_err(errno)? {
        match groups.iter_mut().find(|group| group[0].name == entry.name) {
            Some(group) => group.push(entry),
            None => groups.push(vec![entry]),
        }
    }
    Ok(groups)
}

fn ip(address: Option<&Address>) -> Option<Term> {
    Some(ip_term(address?.ip()?))
}

/// `{Name, Value}`, if the entry has such a property.
fn property(entry: &Entry, name: Atom) -> Option<Term> {
    let value = match name.as_str() {
        "flags" => FLAGS.all_in(entry.flags),
        "addr" => ip(entry.address.as_ref())?,
        "netmask" => ip(entry.netmask.as_ref())?,
        "broadaddr" if entry.has(IFF_BROADCAST) => ip(entry.other.as_ref())?,
        "dstaddr" if entry.has(IFF_POINTOPOINT) => ip(entry.other.as_ref())?,
        "hwaddr" => Term::list(entry.address.as_ref()?.hardware()?.iter().map(|&byte| byte.into())),
        _ => return None,
    };
    Some((name, value).into())
}

async fn addresses(_: Port) -> Reply<Items<Vec<Term>>> {
    let describe = |entries: &Vec<Entry>| {
        let names = [atom!("addr"), atom!("netmask"), atom!("broadaddr"), atom!("dstaddr")];
        let addresses = entries.iter().flat_map(|entry| names.map(|name| property(entry, name)));
        let hardware = entries.iter().map(|entry| property(entry, atom!("hwaddr")));
        let all =
            [property(&entries[0], atom!("flags"))].into_iter().chain(addresses).chain(hardware);
        (Term::charlist(&entries[0].name), Term::list(all.flatten())).into()
    };
    Reply(by_interface().await.map(|groups| Items(groups.iter().map(describe).collect())))
}

/// As in OTP, only the interfaces that have an IPv4 address.
async fn names(_: Port) -> Reply<Term> {
    Reply(by_interface().await.map(|groups| {
        let listed = groups.iter().filter(|entries| entries.iter().any(Entry::is_ipv4));
        Term::list(listed.map(|entries| Term::charlist(&entries[0].name)))
    }))
}

async fn properties<'h>(
    cx: &mut Context<'h>,
    port: Port,
    Text(interface): Text,
    names: List<'h>,
) -> Reply<Term> {
    let port = InetPort::find(cx, port);
    let attempt = async {
        let (port, groups) = (port.ok_or_else(einval)?, by_interface().await?);
        let entries = groups.iter().flatten().filter(|entry| entry.name == interface);
        let entries =
            entries.filter(|entry| entry.is_ipv4() || ip(entry.address.as_ref()).is_none());
        let mut found = Vec::new();
        for name in names {
            let name = name.as_atom().ok_or_else(einval)?;
            found.extend(match name.as_str() {
                "mtu" => port
                    .with_descriptor(|it| interfaces::mtu(it, &interface))
                    .flatten()
                    .map(|it| (name, it).into()),
                "addr" | "broadaddr" | "dstaddr" | "flags" | "hwaddr" | "netmask" => {
                    entries.clone().find_map(|entry| property(entry, name))
                }
                _ => return Err(einval()),
            });
        }
        Ok(Term::list(found))
    };
    Reply(attempt.await)
}
