//! Control messages, as `socket`'s maps.

use libc::{IPPROTO_IP, IPPROTO_IPV6, SOL_SOCKET};
use trapline_term::{Term, TermRef, atom, atom_from_literal};

use super::values::{self, Shape};
use crate::bif::support::net::address::record;
use crate::bif::support::net::message::Control;
use crate::bif::support::net::sockopt::Key;
use crate::vm::FromTerm;

const TYPES: &[(&str, Key, Shape)] = &[
    ("credentials", (SOL_SOCKET, libc::SCM_CREDENTIALS), Shape::Opaque),
    ("rights", (SOL_SOCKET, libc::SCM_RIGHTS), Shape::Opaque),
    ("timestamp", (SOL_SOCKET, libc::SCM_TIMESTAMP), Shape::Time("usec")),
    ("timestampns", (SOL_SOCKET, libc::SCM_TIMESTAMPNS), Shape::Time("nsec")),
    ("origdstaddr", (IPPROTO_IP, libc::IP_ORIGDSTADDR), Shape::Destination),
    ("pktinfo", (IPPROTO_IP, libc::IP_PKTINFO), Shape::PacketInfo),
    ("recverr", (IPPROTO_IP, libc::IP_RECVERR), Shape::Opaque),
    ("tos", (IPPROTO_IP, libc::IP_TOS), Shape::Service),
    ("ttl", (IPPROTO_IP, libc::IP_TTL), Shape::Number),
    ("hoplimit", (IPPROTO_IPV6, libc::IPV6_HOPLIMIT), Shape::Number),
    ("pktinfo", (IPPROTO_IPV6, libc::IPV6_PKTINFO), Shape::PacketInfo6),
    ("recverr", (IPPROTO_IPV6, libc::IPV6_RECVERR), Shape::Opaque),
    ("tclass", (IPPROTO_IPV6, libc::IPV6_TCLASS), Shape::Number),
];

pub(super) fn read(message: TermRef<'_>) -> Option<Control> {
    let message = message.as_map()?;
    let (level, kind) = (values::level(message.get(atom!("level"))?)?, message.get(atom!("type"))?);
    let (key, shape) = match kind.as_atom() {
        Some(name) => {
            let known = TYPES.iter().find(|it| it.0 == name.as_str() && it.1.0 == level)?;
            (known.1, known.2)
        }
        None => ((level, i32::from_term(kind)?), Shape::Opaque),
    };
    let data = match message.get(atom!("value")) {
        Some(value) => shape.encode(value)?,
        None => values::native(message.get(atom!("data"))?)?,
    };
    Some(Control { key, data })
}

/// `prim_socket` names the levels that are protocols.
pub(super) fn describe(Control { key, data }: Control, release: u32) -> Term {
    let known = TYPES.iter().find(|it| it.1 == key);
    let value = known.and_then(|it| it.2.decode(&data, release));
    let fields = [
        (atom!("level"), if key.0 == SOL_SOCKET { atom!("socket").into() } else { key.0.into() }),
        (atom!("type"), known.map_or(key.1.into(), |it| atom_from_literal(it.0).into())),
        (atom!("data"), Term::binary(data)),
    ];
    record(fields.into_iter().chain(value.map(|value| (atom!("value"), value))))
}
