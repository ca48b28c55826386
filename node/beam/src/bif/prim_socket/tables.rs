//! The names that the node knows, of protocols, options and flags.
//!
//! OTP's `prim_socket` puts these tables in persistent terms as the emulator boots. Here each is made
//! when it is first read.

use std::sync::LazyLock;

use trapline_term::heap::Literal;
use trapline_term::{Atom, Term, TermRef, atom, atom_from_literal, atoms};

use super::ioctl::REQUESTS;
use super::values::Shape::{self, *};
use crate::bif::support::net::Names;
use crate::bif::support::net::interfaces::FLAGS;
use crate::bif::support::net::sockopt::Key;
use crate::vm::{Context, Items};

bifs! { "prim_socket":
    "nif_supports" / 0 => pure features,
    "nif_supports" / 1 => pure other_table,
    "p_get" / 1 => plain table,
}

const GROUP: Shape = Group(&["multiaddr", "interface"]);
const SOURCE: Shape = Group(&["multiaddr", "interface", "sourceaddr"]);

/// Each option's name, number and shape.
type Options = &'static [(&'static str, i32, Shape)];

const LEVELS: [(&str, i32, Options); 5] = [
    (
        "socket",
        libc::SOL_SOCKET,
        &[
            ("acceptconn", libc::SO_ACCEPTCONN, Flag),
            ("bindtodevice", libc::SO_BINDTODEVICE, Text),
            ("broadcast", libc::SO_BROADCAST, Flag),
            ("busy_poll", libc::SO_BUSY_POLL, Number),
            ("debug", libc::SO_DEBUG, Number),
            ("domain", libc::SO_DOMAIN, Domain),
            ("dontroute", libc::SO_DONTROUTE, Flag),
            ("keepalive", libc::SO_KEEPALIVE, Flag),
            ("linger", libc::SO_LINGER, Linger),
            ("mark", libc::SO_MARK, Number),
            ("oobinline", libc::SO_OOBINLINE, Flag),
            ("passcred", libc::SO_PASSCRED, Flag),
            ("priority", libc::SO_PRIORITY, Number),
            ("protocol", libc::SO_PROTOCOL, Number),
            ("rcvbuf", libc::SO_RCVBUF, Number),
            ("rcvlowat", libc::SO_RCVLOWAT, Number),
            ("reuseaddr", libc::SO_REUSEADDR, Flag),
            ("reuseport", libc::SO_REUSEPORT, Flag),
            ("sndbuf", libc::SO_SNDBUF, Number),
            ("sndlowat", libc::SO_SNDLOWAT, Number),
            ("timestamp", libc::SO_TIMESTAMP, Flag),
            ("timestampns", libc::SO_TIMESTAMPNS, Flag),
            ("type", libc::SO_TYPE, Style),
        ],
    ),
    (
        "ip",
        libc::IPPROTO_IP,
        &[
            ("add_membership", libc::IP_ADD_MEMBERSHIP, GROUP),
            ("add_source_membership", libc::IP_ADD_SOURCE_MEMBERSHIP, SOURCE),
            ("block_source", libc::IP_BLOCK_SOURCE, SOURCE),
            ("drop_membership", libc::IP_DROP_MEMBERSHIP, GROUP),
            ("drop_source_membership", libc::IP_DROP_SOURCE_MEMBERSHIP, SOURCE),
            ("freebind", libc::IP_FREEBIND, Flag),
            ("hdrincl", libc::IP_HDRINCL, Flag),
            ("minttl", libc::IP_MINTTL, Number),
            ("mtu", libc::IP_MTU, Number),
            ("mtu_discover", libc::IP_MTU_DISCOVER, Discovery),
            ("multicast_all", libc::IP_MULTICAST_ALL, Flag),
            ("multicast_if", libc::IP_MULTICAST_IF, Interface),
            ("multicast_loop", libc::IP_MULTICAST_LOOP, Flag),
            ("multicast_ttl", libc::IP_MULTICAST_TTL, Number),
            ("nodefrag", libc::IP_NODEFRAG, Flag),
            ("pktinfo", libc::IP_PKTINFO, Flag),
            ("recverr", libc::IP_RECVERR, Flag),
            ("recvopts", libc::IP_RECVOPTS, Flag),
            ("recvorigdstaddr", libc::IP_RECVORIGDSTADDR, Flag),
            ("recvtos", libc::IP_RECVTOS, Flag),
            ("recvttl", libc::IP_RECVTTL, Flag),
            ("retopts", libc::IP_RETOPTS, Flag),
            ("router_alert", libc::IP_ROUTER_ALERT, Number),
            ("tos", libc::IP_TOS, Service),
            ("transparent", libc::IP_TRANSPARENT, Flag),
            ("ttl", libc::IP_TTL, Number),
            ("unblock_source", libc::IP_UNBLOCK_SOURCE, SOURCE),
        ],
    ),
    (
        "ipv6",
        libc::IPPROTO_IPV6,
        &[
            ("add_membership", libc::IPV6_ADD_MEMBERSHIP, Group6),
            ("addrform", libc::IPV6_ADDRFORM, Domain),
            ("drop_membership", libc::IPV6_DROP_MEMBERSHIP, Group6),
            ("dstopts", libc::IPV6_DSTOPTS, Flag),
            ("flowinfo", libc::IPV6_FLOWINFO, Flag),
            ("hopopts", libc::IPV6_HOPOPTS, Flag),
            ("mtu", libc::IPV6_MTU, Number),
            ("mtu_discover", libc::IPV6_MTU_DISCOVER, Discovery),
            ("multicast_hops", libc::IPV6_MULTICAST_HOPS, Hops),
            ("multicast_if", libc::IPV6_MULTICAST_IF, Number),
            ("multicast_loop", libc::IPV6_MULTICAST_LOOP, Flag),
            ("recverr", libc::IPV6_RECVERR, Flag),
            ("recvhoplimit", libc::IPV6_RECVHOPLIMIT, Flag),
            ("recvpktinfo", libc::IPV6_RECVPKTINFO, Flag),
            ("recvtclass", libc::IPV6_RECVTCLASS, Flag),
            ("router_alert", libc::IPV6_ROUTER_ALERT, Number),
            ("rthdr", libc::IPV6_RTHDR, Flag),
            ("tclass", libc::IPV6_TCLASS, Number),
            ("unicast_hops", libc::IPV6_UNICAST_HOPS, Hops),
            ("v6only", libc::IPV6_V6ONLY, Flag),
        ],
    ),
    (
        "tcp",
        libc::IPPROTO_TCP,
        &[
            ("congestion", libc::TCP_CONGESTION, Text),
            ("cork", libc::TCP_CORK, Flag),
            ("keepcnt", libc::TCP_KEEPCNT, Number),
            ("keepidle", libc::TCP_KEEPIDLE, Number),
            ("keepintvl", libc::TCP_KEEPINTVL, Number),
            ("maxseg", libc::TCP_MAXSEG, Number),
            ("nodelay", libc::TCP_NODELAY, Flag),
            ("syncnt", libc::TCP_SYNCNT, Number),
            ("user_timeout", libc::TCP_USER_TIMEOUT, Number),
        ],
    ),
    ("udp", libc::IPPROTO_UDP, &[("cork", libc::UDP_CORK, Flag)]),
];

const PROTOCOLS: Names = Names(&[
    ("ip", libc::IPPROTO_IP),
    ("icmp", libc::IPPROTO_ICMP),
    ("igmp", libc::IPPROTO_IGMP),
    ("tcp", libc::IPPROTO_TCP),
    ("udp", libc::IPPROTO_UDP),
    ("ipv6", libc::IPPROTO_IPV6),
    ("ipv6-icmp", libc::IPPROTO_ICMPV6),
    ("sctp", libc::IPPROTO_SCTP),
    ("udplite", libc::IPPROTO_UDPLITE),
    ("mptcp", libc::IPPROTO_MPTCP),
]);

pub(super) const MESSAGE_FLAGS: Names = Names(&[
    ("cmsg_cloexec", libc::MSG_CMSG_CLOEXEC),
    ("confirm", libc::MSG_CONFIRM),
    ("ctrunc", libc::MSG_CTRUNC),
    ("dontroute", libc::MSG_DONTROUTE),
    ("eor", libc::MSG_EOR),
    ("errqueue", libc::MSG_ERRQUEUE),
    ("more", libc::MSG_MORE),
    ("nosignal", libc::MSG_NOSIGNAL),
    ("oob", libc::MSG_OOB),
    ("peek", libc::MSG_PEEK),
    ("trunc", libc::MSG_TRUNC),
]);

pub(super) fn shape_of((level, number): Key) -> Option<Shape> {
    let (_, _, options) = LEVELS.iter().find(|it| it.1 == level)?;
    options.iter().find(|it| it.1 == number).map(|it| it.2)
}

fn name(text: &'static str) -> Term {
    atom_from_literal(text).into()
}

fn numbers(names: &Names) -> impl Iterator<Item = (Term, Term)> {
    names.0.iter().map(|&(text, number)| (name(text), number.into()))
}

fn table<'h>(cx: &mut Context<'h>, table: Atom) -> Option<TermRef<'h>> {
    static TABLES: LazyLock<[(Atom, Literal); 6]> = LazyLock::new(|| {
        let options = LEVELS.iter().flat_map(|&(level, code, options)| {
            options.iter().map(move |it| ((name(level), name(it.0)).into(), (code, it.1).into()))
        });
        let by_number = numbers(&PROTOCOLS).map(|(name, number)| (number, Term::list([name])));
        let tables = [
            (atom!("options"), Term::map(options)),
            (atom!("protocols"), Term::map(numbers(&PROTOCOLS).chain(by_number))),
            (atom!("msg_flags"), Term::map(numbers(&MESSAGE_FLAGS))),
            (atom!("ioctl_flags"), Term::map(numbers(&FLAGS))),
            (atom!("ioctl_requests"), Term::map(REQUESTS.map(|it| (name(it), name(it))))),
            (atom!("load_nif_result"), atoms::OK.into()),
        ];
        tables.map(|(name, table)| (name, Literal::new(table.as_ref())))
    });
    TABLES.iter().find(|it| it.0 == table).map(|it| cx.heap.pin(&it.1, || ()))
}

fn features() -> [(Atom, bool); 5] {
    [
        (atom!("sctp"), false),
        (atom!("ipv6"), true),
        (atom!("local"), true),
        (atom!("netns"), false),
        (atom!("sendfile"), true),
    ]
}

/// `prim_socket` asks only for what is in none of the tables.
fn other_table(_name: TermRef<'_>) -> Items<[Term; 0]> {
    Items([])
}
