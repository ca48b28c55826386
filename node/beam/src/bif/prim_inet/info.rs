//! What can be asked about a socket.

use std::io;
use std::os::fd::AsRawFd;

use socket2::{SockAddr, SockRef, Socket, Type};
use trapline_builtins::ports::TcpPort;
use trapline_runtime::internal::beam::reductions;
use trapline_term::{Atom, Port, Term, TermRef, atom};

use super::port::{Held, Inet, InetPort, Stage};
use super::{InetResult, address, einval, enotconn, errno};
use crate::bif::support::net::address::domain_term;
use crate::vm::{Context, Items, Reply};

bifs! { "prim_inet":
    "getfd" / 1 => plain descriptor,
    "getstat" / 2 => plain statistics,
    "getstatus" / 1 => plain status,
    "gettype" / 1 => plain kind,
    "peername" / 1 => plain peer_name,
    "peernames" / 2 => plain as_list(.., peer_name),
    "sockname" / 1 => plain own_name,
    "socknames" / 2 => plain as_list(.., own_name),
}

fn ask<T>(
    cx: &Context<'_>,
    port: Port,
    question: impl FnOnce(InetPort) -> InetResult<T>,
) -> Reply<T> {
    Reply(InetPort::find(cx, port).ok_or_else(einval).and_then(question))
}

fn name(port: &InetPort, get: fn(&Socket) -> io::Result<SockAddr>) -> Option<InetResult<Term>> {
    port.with_descriptor(|it| get(&SockRef::from(&it)).map(|it| address::term(&it)).map_err(errno))
}

fn own_name(cx: &mut Context<'_>, port: Port) -> Reply<Term> {
    ask(cx, port, |port| name(&port, Socket::local_addr).ok_or(atom!("ebadf"))?)
}

fn peer_name(cx: &mut Context<'_>, port: Port) -> Reply<Term> {
    ask(cx, port, |port| name(&port, Socket::peer_addr).ok_or_else(enotconn)?)
}

/// Only SCTP has more than one address for an end, or associations to choose from.
fn as_list(
    cx: &mut Context<'_>,
    port: Port,
    _: TermRef<'_>,
    one: fn(&mut Context<'_>, Port) -> Reply<Term>,
) -> Reply<[Term; 1]> {
    Reply(one(cx, port).0.map(|address| [address]))
}

fn descriptor(cx: &mut Context<'_>, port: Port) -> Reply<i32> {
    ask(cx, port, |port| port.with_descriptor(|it| it.as_raw_fd()).ok_or(atom!("ebadf")))
}

fn kind(cx: &mut Context<'_>, port: Port) -> Reply<(Term, Atom)> {
    ask(cx, port, |port| {
        let kind = if port.inet.kind == Type::STREAM { atom!("stream") } else { atom!("dgram") };
        Ok((domain_term(port.inet.domain), kind))
    })
}

fn status(cx: &mut Context<'_>, port: Port) -> Reply<Items<Vec<Atom>>> {
    ask(cx, port, |port| {
        let state = port.state();
        let first = match (&port.endpoint, &state.held) {
            _ if matches!(state.stage, Stage::Disconnected(_)) => return Ok(Items(Vec::new())),
            (Some(TcpPort::Listener(_)), _) => Some(atom!("listen")),
            (Some(_), _) | (_, Held::Datagram { is_connected: true, .. }) => {
                Some(atom!("connected"))
            }
            (_, Held::Connecting(_)) => Some(atom!("connecting")),
            _ => None,
        };
        Ok(Items(first.into_iter().chain([atom!("open")]).collect()))
    })
}

fn statistics<'h>(
    cx: &mut Context<'h>,
    port: Port,
    names: TermRef<'h>,
) -> Reply<Items<Vec<(Atom, u64)>>> {
    ask(cx, port, |port| {
        let (queued, state) = (Inet::queued(&port.open) as u64, port.state());
        let pair = |name: TermRef<'_>| {
            reductions::spend(1);
            let name = name.as_atom()?;
            let value = match name.as_str() {
                "recv_oct" => state.received.bytes,
                "recv_cnt" => state.received.packets,
                "recv_max" => state.received.largest,
                "recv_avg" => state.received.average(),
                "recv_dvi" => state.received.deviation as u64,
                "send_oct" => state.sent.bytes,
                "send_cnt" => state.sent.packets,
                "send_max" => state.sent.largest,
                "send_avg" => state.sent.average(),
                "send_pend" => queued,
                _ => return None,
            };
            Some((name, value))
        };
        names.as_list().and_then(|names| names.map(pair).collect()).map(Items).ok_or_else(einval)
    })
}
