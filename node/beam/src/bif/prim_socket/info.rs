//! `socket:info`, and the settings that hold for all sockets.

use std::sync::atomic::Ordering::Relaxed;

use trapline_term::view::Map;
use trapline_term::{Atom, Term, TermRef, atom, atoms};

use super::IOV_MAX;
use super::registry::Sockets;
use super::socket::Socket;
use crate::bif::support::net::address::{STYLES, domain_term, record};
use crate::vm::{Context, Fault, Result};

bifs! { "prim_socket":
    "nif_command" / 1 => plain command,
    "nif_info" / 0 => plain of_all,
    "nif_info" / 1 => plain of_one,
}

fn command<'h>(cx: &mut Context<'h>, command: Map<'h>) -> Result<'h, ()> {
    let name = command.get(atom!("command")).ok_or(Fault::Badarg)?;
    let is_on = command.get(atom!("data")).and_then(|it| it.as_bool()).ok_or(Fault::Badarg)?;
    if name == atom!("use_registry") {
        Sockets::of(cx).avoid_registry.store(!is_on, Relaxed);
    } else if is_on {
        return Err(Fault::unsupported(cx, (atom!("socket"), name)));
    }
    Ok(())
}

fn of_all(cx: &mut Context<'_>) -> Term {
    let sockets = Sockets::of(cx);
    let counters = [
        (atom!("num_cnt_bits"), u64::BITS.into()),
        (atom!("num_sockets"), sockets.count.load(Relaxed).into()),
    ];
    record([
        (atom!("counters"), record(counters)),
        (atom!("debug"), false.into()),
        (atom!("io_backend"), record([(atom!("name"), atom!("tokio").into())])),
        (atom!("iov_max"), IOV_MAX.into()),
        (atom!("socket_debug"), false.into()),
        (atom!("use_registry"), (!sockets.avoid_registry.load(Relaxed)).into()),
    ])
}

fn of_one<'h>(cx: &mut Context<'h>, socket: TermRef<'h>) -> Result<'h, Term> {
    let socket = Socket::find(cx, socket)?;
    let state = socket.state.lock();
    let (reads, writes, accepts) = (&state.reads, &state.writes, &state.accepts);
    let counters = [
        (atom!("acc_fails"), accepts.failures),
        (atom!("acc_success"), accepts.packets),
        (atom!("acc_tries"), accepts.tries),
        (atom!("acc_waits"), accepts.waits),
        (atom!("read_byte"), reads.bytes),
        (atom!("read_fails"), reads.failures),
        (atom!("read_pkg"), reads.packets),
        (atom!("read_pkg_max"), reads.largest),
        (atom!("read_tries"), reads.tries),
        (atom!("read_waits"), reads.waits),
        (atom!("write_byte"), writes.bytes),
        (atom!("write_fails"), writes.failures),
        (atom!("write_pkg"), writes.packets),
        (atom!("write_pkg_max"), writes.largest),
        (atom!("write_tries"), writes.tries),
        (atom!("write_waits"), writes.waits),
    ];
    let [readers, writers] = state.queues.each_ref().map(|queue| queue.len());
    let (acceptors, readers) = if state.is_listening { (readers, 0) } else { (0, readers) };
    let stages = |own: &[(Atom, bool)], waiters: usize| {
        let is_closed = state.owner.is_none();
        let rest = [
            (atom!("selected"), waiters > 0),
            (atom!("closing"), is_closed),
            (atom!("closed"), is_closed),
        ];
        Term::list(own.iter().chain(&rest).filter(|it| it.1).map(|it| it.0.into()))
    };
    let input = [
        (atom!("bound"), state.is_bound),
        (atom!("listening"), state.is_listening),
        (atom!("accepting"), acceptors > 0),
    ];
    let output =
        [(atom!("connecting"), state.is_connecting), (atom!("connected"), state.is_connected)];
    Ok(record([
        (atom!("counters"), record(counters.map(|(name, count)| (name, count.into())))),
        (atom!("ctype"), socket.origin.clone()),
        (atom!("domain"), domain_term(socket.kind.domain)),
        (atom!("num_acceptors"), acceptors.into()),
        (atom!("num_readers"), readers.into()),
        (atom!("num_writers"), writers.into()),
        (
            atom!("owner"),
            state.owner.as_ref().map_or(atoms::UNDEFINED.into(), |it| it.pid().into()),
        ),
        (atom!("protocol"), socket.kind.protocol.into()),
        (atom!("rstates"), stages(&input, acceptors + readers)),
        (atom!("type"), STYLES.term(socket.kind.style.into())),
        (atom!("wstates"), stages(&output, writers)),
    ]))
}
