//! What can be asked about a port.

use std::net::SocketAddr;
use std::os::fd::AsRawFd;

use trapline_builtins::ports::TcpPort;
use trapline_runtime::internal::beam::reductions;
use trapline_term::{Atom, Port, TermRef, atom};

use super::hosts::Address;
use super::port::{OpenPort, Stage};
use super::{InetResult, einval, enotconn};
use crate::vm::{Context, Items, Reply};

bifs! { "prim_inet":
    "getfd" / 1 => plain descriptor,
    "getstat" / 2 => plain statistics,
    "getstatus" / 1 => plain status,
    "peername" / 1 => plain peer_name,
    "sockname" / 1 => plain own_name,
}

fn ask<T>(
    cx: &Context<'_>,
    port: Port,
    question: impl FnOnce(OpenPort) -> InetResult<T>,
) -> Reply<T> {
    Reply(OpenPort::find(cx, port).ok_or_else(einval).and_then(question))
}

fn pair(address: SocketAddr) -> (Address, u16) {
    (Address(address.ip()), address.port())
}

fn is_disconnected(open: &OpenPort) -> bool {
    matches!(open.state().stage, Stage::Disconnected(_))
}

fn own_name(cx: &mut Context<'_>, port: Port) -> Reply<(Address, u16)> {
    ask(cx, port, |open| match &open.endpoint {
        _ if is_disconnected(&open) => Err(atom!("ebadf")),
        TcpPort::Socket(socket) => Ok(pair(socket.local_addr())),
        TcpPort::Listener(listener) => Ok(pair(listener.local_addr())),
    })
}

fn peer_name(cx: &mut Context<'_>, port: Port) -> Reply<(Address, u16)> {
    ask(cx, port, |open| match is_disconnected(&open) {
        true => Err(enotconn()),
        false => Ok(pair(open.socket()?.peer_addr())),
    })
}

fn descriptor(cx: &mut Context<'_>, port: Port) -> Reply<i32> {
    ask(cx, port, |open| open.endpoint.with_descriptor(|it| it.as_raw_fd()).ok_or(atom!("ebadf")))
}

fn status(cx: &mut Context<'_>, port: Port) -> Reply<Items<Vec<Atom>>> {
    ask(cx, port, |open| {
        Ok(Items(match open.endpoint {
            _ if is_disconnected(&open) => Vec::new(),
            TcpPort::Socket(_) => vec![atom!("connected"), atom!("open")],
            TcpPort::Listener(_) => vec![atom!("listen"), atom!("open")],
        }))
    })
}

pub(crate) fn queued(open: &OpenPort) -> u64 {
    open.socket().map_or(0, |socket| socket.queued() as u64)
}

fn statistics<'h>(
    cx: &mut Context<'h>,
    port: Port,
    names: TermRef<'h>,
) -> Reply<Items<Vec<(Atom, u64)>>> {
    ask(cx, port, |open| {
        let (queued, state) = (queued(&open), open.state());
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
