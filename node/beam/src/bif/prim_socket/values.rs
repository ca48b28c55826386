//! The values of options and control messages, as terms and as the kernel's bytes.

use std::net::SocketAddr;

use trapline_term::view::Map;
use trapline_term::{Atom, Term, TermRef, atom};

use crate::bif::support::net::Names;
use crate::bif::support::net::address::{self, ip_term, ipv4, ipv6, record};
use crate::bif::support::net::resolver::Text;
use crate::bif::support::net::sockopt::{self, int};
use crate::vm::FromTerm;

/// From this release on, a type of service is given as a map.
const RELEASE_WITH_DSCP: u32 = 29;

const DISCOVERY: Names = Names(&[("dont", 0), ("want", 1), ("do", 2), ("probe", 3)]);
/// RFC 1349's four bits, and the three above them.
const SERVICES: Names = Names(&[
    ("default", 0),
    ("mincost", 1),
    ("reliability", 2),
    ("throughput", 4),
    ("lowdelay", 8),
]);
const PRECEDENCES: Names = Names(&[
    ("routine", 0),
    ("priority", 1),
    ("immediate", 2),
    ("flash", 3),
    ("flashoverride", 4),
    ("critical_ecp", 5),
    ("internetcontrol", 6),
    ("netcontrol", 7),
]);
#[rustfmt::skip]
const CODE_POINTS: Names = Names(&[
    ("cs0", 0), ("le", 1), ("cs1", 8), ("af11", 10), ("af12", 12), ("af13", 14), ("cs2", 16),
    ("af21", 18), ("af22", 20), ("af23", 22), ("cs3", 24), ("af31", 26), ("af32", 28), ("af33", 30),
    ("cs4", 32), ("af41", 34), ("af42", 36), ("af43", 38), ("cs5", 40), ("voice_admit", 44),
    ("nqb", 45), ("ef", 46), ("cs6", 48), ("cs7", 56),
]);

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Flag,
    Number,
    Text,
    /// It has no term but its bytes.
    Opaque,
    Domain,
    Style,
    Linger,
    /// Seconds, and this fraction of one.
    Time(&'static str),
    Discovery,
    Service,
    /// A number, or `default`.
    Hops,
    Interface,
    /// These fields' IPv4 addresses, one after another.
    Group(&'static [&'static str]),
    Group6,
    PacketInfo,
    PacketInfo6,
    Destination,
}

fn field<'h>(map: Map<'h>, name: &'static str) -> Option<TermRef<'h>> {
    map.get(trapline_term::atom_from_literal(name))
}

fn service(term: TermRef<'_>) -> Option<i32> {
    if let Some(map) = term.as_map() {
        let precedence = PRECEDENCES.read(field(map, "precedence")?)?;
        return Some((precedence & 7) << 5 | (SERVICES.read(field(map, "tos")?)? & 15) << 1);
    }
    let named = || Some(SERVICES.read(term)? << 1);
    i32::from_term(term).or_else(named).or_else(|| Some(CODE_POINTS.read(term)? << 2))
}

fn service_term(byte: i32, release: u32) -> Term {
    let service = SERVICES.term(byte >> 1 & 15);
    if release < RELEASE_WITH_DSCP {
        return if matches!(byte, 2 | 4 | 8 | 16) { service } else { byte.into() };
    }
    let parts =
        record([(atom!("precedence"), PRECEDENCES.term(byte >> 5)), (atom!("tos"), service)]);
    let code_point = CODE_POINTS.term(byte >> 2);
    record([(atom!("native"), byte.into()), (atom!("tos"), parts), (atom!("dscp"), code_point)])
}

impl Shape {
    /// Whether the kernel's bytes for an option can be shown.
    pub(super) fn is_readable(self) -> bool {
        !matches!(self, Self::Group(_) | Self::Group6)
    }

    pub(super) fn encode(self, term: TermRef<'_>) -> Option<Vec<u8>> {
        let get = |name| field(term.as_map()?, name);
        let number = |name| Some(i32::from_term(get(name)?)?.to_ne_bytes());
        let long = |name| Some(get(name)?.as_int()?.to_ne_bytes());
        let ip = |name| Some(ipv4(get(name)?)?.octets());
        let int = match self {
            Self::Flag => term.as_bool()?.into(),
            Self::Hops if term == atom!("default") => -1,
            Self::Number | Self::Hops => i32::from_term(term)?,
            Self::Domain => address::read_domain(term)?.into(),
            Self::Style => address::STYLES.read(term)?,
            Self::Discovery => DISCOVERY.read(term)?,
            Self::Service => service(term)?,
            Self::Text => return Some(Text::from_term(term)?.0.into()),
            Self::Linger if term == atom!("abort") => {
                return Some([1, 0].map(i32::to_ne_bytes).concat());
            }
            Self::Linger => {
                let is_on = i32::from(get("onoff")?.as_bool()?).to_ne_bytes();
                return Some([is_on, number("linger")?].concat());
            }
            Self::Time(fraction) => return Some([long("sec")?, long(fraction)?].concat()),
            Self::Interface => return Some(ipv4(term)?.octets().into()),
            Self::Group(names) => {
                return Some(names.iter().copied().map(ip).collect::<Option<Vec<_>>>()?.concat());
            }
            Self::Group6 => {
                return Some(
                    [&ipv6(get("multiaddr")?)?.octets()[..], &number("interface")?].concat(),
                );
            }
            Self::PacketInfo => {
                return Some([number("ifindex")?, ip("spec_dst")?, ip("addr")?].concat());
            }
            Self::PacketInfo6 => {
                return Some([&ipv6(get("addr")?)?.octets()[..], &number("ifindex")?].concat());
            }
            Self::Opaque | Self::Destination => return None,
        };
        Some(int.to_ne_bytes().into())
    }

    pub(super) fn decode(self, bytes: &[u8], release: u32) -> Option<Term> {
        fn at<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
            bytes.get(offset..)?.first_chunk().copied()
        }
        let number = |offset| Some(Term::from(i32::from_ne_bytes(at(bytes, offset)?)));
        let long = |offset| Some(Term::from(i64::from_ne_bytes(at(bytes, offset)?)));
        let ip = |offset| Some(ip_term(at::<4>(bytes, offset)?));
        Some(match self {
            Self::Flag => (int(bytes) != 0).into(),
            Self::Number | Self::Hops => int(bytes).into(),
            Self::Text => Term::list(sockopt::text(bytes).iter().map(|&byte| byte.into())),
            Self::Domain => address::domain_term(int(bytes).into()),
            Self::Style => address::STYLES.term(int(bytes)),
            Self::Discovery => DISCOVERY.term(int(bytes)),
            Self::Service => service_term(int(bytes), release),
            Self::Linger => {
                record([(atom!("onoff"), (int(bytes) != 0).into()), (atom!("linger"), number(4)?)])
            }
            Self::Time(fraction) => {
                let fraction = trapline_term::atom_from_literal(fraction);
                record([(atom!("sec"), long(0)?), (fraction, long(8)?)])
            }
            Self::Interface => ip(0)?,
            Self::PacketInfo => record([
                (atom!("ifindex"), number(0)?),
                (atom!("spec_dst"), ip(4)?),
                (atom!("addr"), ip(8)?),
            ]),
            Self::PacketInfo6 => record([
                (atom!("addr"), ip_term(at::<16>(bytes, 0)?)),
                (atom!("ifindex"), number(16)?),
            ]),
            Self::Destination => {
                let address = (at::<4>(bytes, 4)?, u16::from_be_bytes(at(bytes, 2)?));
                address::to_map(&SocketAddr::from(address).into())
            }
            Self::Opaque | Self::Group(_) | Self::Group6 => return None,
        })
    }
}

/// What a caller gives for an option or a message that it knows only by number.
pub(super) fn native(term: TermRef<'_>) -> Option<Vec<u8>> {
    let encoded = || Shape::Number.encode(term).or_else(|| Shape::Flag.encode(term));
    term.as_bytes().map(Vec::from).or_else(encoded)
}

/// The atom `socket`, or a protocol's number.
pub(super) fn level(term: TermRef<'_>) -> Option<i32> {
    match Atom::from_term(term) {
        Some(name) => (name == atom!("socket")).then_some(libc::SOL_SOCKET),
        None => i32::from_term(term),
    }
}
