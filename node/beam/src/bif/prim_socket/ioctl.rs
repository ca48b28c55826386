//! The requests of `socket:ioctl` that read. Those that change an interface are not in the table.

use std::net::{Ipv4Addr, SocketAddr};

use trapline_builtins::blocking;
use trapline_term::{Atom, Term, TermRef, atom};

use super::socket::Socket;
use super::{error, failure, ok};
use crate::bif::support::net::address::{record, to_map};
use crate::bif::support::net::interfaces::{self, Address, Entry, FLAGS, HARDWARE};
use crate::bif::support::net::resolver::Text;
use crate::vm::{Context, Fault, FromTerm, Result};

pub(super) const REQUESTS: [&str; 11] = [
    "gifaddr",
    "gifbrdaddr",
    "gifconf",
    "gifdstaddr",
    "gifflags",
    "gifhwaddr",
    "gifindex",
    "gifmtu",
    "gifname",
    "gifnetmask",
    "nread",
];

bifs! { "prim_socket":
    "nif_ioctl" / 2 => traps of_socket,
    "nif_ioctl" / 3 => traps of_interface,
}

async fn of_socket<'h>(
    cx: &mut Context<'h>,
    socket: TermRef<'h>,
    request: Atom,
) -> Result<'h, Term> {
    let socket = Socket::find(cx, socket)?;
    if request == atom!("nread") {
        return Ok(socket.with(|it| rustix::io::ioctl_fionread(&*it).map_or_else(failure, ok)));
    }
    let describe = |entry: &Entry| {
        let address = entry.address.as_ref()?.to_map();
        Some(record([(atom!("name"), Term::charlist(&entry.name)), (atom!("addr"), address)]))
    };
    let list =
        |all: Vec<Entry>| ok(Term::list(all.iter().filter(|it| it.is_ipv4()).filter_map(describe)));
    let entries = blocking(interfaces::all).await;
    Ok(socket.with(|_| entries.map_or_else(failure, list)))
}

/// An interface is given by its name, but for `gifname` by its index.
async fn of_interface<'h>(
    cx: &mut Context<'h>,
    socket: TermRef<'h>,
    request: Atom,
    interface: TermRef<'h>,
) -> Result<'h, Term> {
    let (socket, entries) = (Socket::find(cx, socket)?, blocking(interfaces::all).await);
    let entries = match entries {
        Ok(entries) => entries,
        Err(error) => return Ok(failure(error)),
    };
    let (index, name) = (i32::from_term(interface), Text::from_term(interface).map(|it| it.0));
    index.map(drop).or(name.as_ref().map(drop)).ok_or(Fault::Badarg)?;
    let is_wanted = |(entry, link): &(&Entry, &libc::sockaddr_ll)| {
        Some(link.sll_ifindex) == index || Some(&entry.name) == name.as_ref()
    };
    let mut links = entries.iter().filter_map(|entry| Some((entry, entry.link()?)));
    let Some((own, link)) = links.find(is_wanted) else { return Ok(error(atom!("enodev"))) };
    let first = entries.iter().find(|entry| entry.name == own.name && entry.is_ipv4());
    let address = |part: fn(&Entry) -> Option<&Address>| {
        let none = || to_map(&SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0)).into());
        first.map(|entry| part(entry).map_or_else(none, Address::to_map))
    };
    Ok(socket.with(|socket| {
        let value = match request.as_str() {
            "gifaddr" => address(|it| it.address.as_ref()),
            "gifbrdaddr" => address(|it| it.other.as_ref().filter(|_| it.has(libc::IFF_BROADCAST))),
            "gifdstaddr" => address(|it| match it.has(libc::IFF_POINTOPOINT) {
                true => it.other.as_ref(),
                false => it.address.as_ref(),
            }),
            "gifnetmask" => address(|it| it.netmask.as_ref()),
            "gifflags" => Some(FLAGS.all_in(own.flags)),
            "gifhwaddr" => own.address.as_ref().and_then(Address::hardware).map(|bytes| {
                let family = HARDWARE.term(link.sll_hatype.into());
                record([(atom!("family"), family), (atom!("addr"), Term::binary(bytes.to_vec()))])
            }),
            "gifindex" => Some(link.sll_ifindex.into()),
            "gifmtu" => interfaces::mtu(&*socket, &own.name).map(Term::from),
            _ => Some(Term::charlist(&own.name)),
        };
        value.map_or_else(|| error(atom!("eaddrnotavail")), ok)
    }))
}
