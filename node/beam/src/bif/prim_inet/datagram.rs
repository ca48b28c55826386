//! Datagram sockets. A task reads an active one, and callers do all else themselves.

use std::io::{self, IoSlice};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::task::{self, Poll};

use libc::{IP_TOS, IP_TTL, IPPROTO_IP, IPPROTO_IPV6, IPV6_TCLASS};
use socket2::{SockAddr, SockRef};
use trapline_builtins::ports::Demand;
use trapline_builtins::{Notifier, iodata};
use trapline_runtime::Node;
use trapline_runtime::internal::beam::as_trap;
use trapline_runtime::internal::beam::reductions::{self, BYTES_PER_REDUCTION, Checkpoint};
use trapline_term::{Atom, Port, Term, TermRef, atom, atom_from_literal};

use super::messages::Content;
use super::port::{Held, InetPort, State};
use super::stream::Receiving;
use super::{InetResult, Timeout, address, closed, einval, errno};
use crate::bif::erlang::ports::port::{OpenPort, tell};
use crate::bif::support::net::message::{self, Control, Received};
use crate::bif::support::net::sockopt::{self, Key};
use crate::vm::{Context, FromTerm, Reply, Status, spawn_task};

/// The control messages that `gen_udp` sends and receives. Each holds a number.
const ANCILLARY: [(&str, Key); 3] = [
    ("tos", (IPPROTO_IP, IP_TOS)),
    ("ttl", (IPPROTO_IP, IP_TTL)),
    ("tclass", (IPPROTO_IPV6, IPV6_TCLASS)),
];
/// Room for all of those.
const CONTROL_SIZE: usize = 256;

bifs! { "prim_inet":
    "recvfrom" / 3 => traps receive,
    "sendto" / 4 => traps send_to,
}

struct Datagram {
    from: Option<SockAddr>,
    control: Vec<Control>,
    content: Content,
}

impl Datagram {
    /// The host, the port, the ancillary data if there is any, and the packet.
    fn into_parts(self) -> impl Iterator<Item = Term> {
        let named = self.control.iter().filter_map(|Control { key, data }| {
            let (name, _) = ANCILLARY.iter().find(|known| known.1 == *key)?;
            Some((atom_from_literal(name), sockopt::int(data)).into())
        });
        let ancillary = Some(Term::list(named)).filter(|list| !list.is_nil());
        address::sender(self.from.as_ref())
            .into_iter()
            .chain(ancillary)
            .chain([self.content.into_term()])
    }
}

impl State {
    /// Tries `call` until it no longer would block, or the socket is no longer ready.
    fn poll_call<T>(
        &self,
        cx: &mut task::Context<'_>,
        is_send: bool,
        mut call: impl FnMut(BorrowedFd<'_>, bool) -> io::Result<T>,
    ) -> Poll<InetResult<T>> {
        let Held::Datagram { socket, is_connected } = &self.held else {
            return Poll::Ready(Err(closed()));
        };
        loop {
            match call(socket.as_fd(), *is_connected) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                outcome => return Poll::Ready(outcome.map_err(errno)),
            }
            // tokio tells only writers of an error, such as a peer's refusal. Only a connected socket has any.
            let writable = (is_send || *is_connected).then(|| socket.poll_write_ready(cx));
            let readable = (!is_send).then(|| socket.poll_read_ready(cx));
            let mut was_ready = false;
            for ready in [writable, readable].into_iter().flatten() {
                if let Poll::Ready(guard) = ready {
                    let mut guard = guard.map_err(errno)?;
                    // That a side is closed can't be cleared, and then there is nothing to wait for.
                    was_ready |= guard.ready().is_readable() || !guard.ready().is_write_closed();
                    guard.clear_ready();
                }
            }
            if !was_ready {
                return Poll::Pending;
            }
        }
    }

    fn poll_datagram(
        &mut self,
        open: &OpenPort,
        cx: &mut task::Context<'_>,
    ) -> Poll<InetResult<Datagram>> {
        let size = self.settings.buffer;
        let received =
            self.poll_call(cx, false, |socket, _| message::receive(socket, size, CONTROL_SIZE, 0));
        received.map_ok(|Received { data, from, control, .. }| {
            self.count_input(open, data.len());
            Datagram { from, control, content: self.data(data.into()) }
        })
    }

    /// Delivers one datagram or error of an active socket. It is `false` once the socket is closed.
    fn poll_deliver(&mut self, open: &OpenPort, cx: &mut task::Context<'_>) -> Poll<bool> {
        if matches!(self.held, Held::Nothing) {
            return Poll::Ready(false);
        }
        if self.settings.demand == Demand::Passive {
            return Poll::Pending;
        }
        let port = open.id();
        let _ = match task::ready!(self.poll_datagram(open, cx)) {
            Ok(datagram) => {
                let size = datagram.content.len();
                // The owner makes the message, on its own reductions.
                let make = move |it: Datagram| {
                    Term::tuple(
                        [atom!("udp").into(), port.into()].into_iter().chain(it.into_parts()),
                    )
                };
                open.deliver(|owner| Notifier::new(owner, make).notify(datagram, size))
            }
            Err(reason) => {
                open.deliver(|owner| tell(owner, (atom!("udp_error"), port, reason).into()))
            }
        };
        let left = match self.settings.demand {
            Demand::Count(left) => Demand::Count(left - 1),
            Demand::Unlimited => Demand::Unlimited,
            Demand::Once | Demand::Passive => Demand::Passive,
        };
        self.set_demand(open, left);
        Poll::Ready(true)
    }
}

impl InetPort {
    pub(super) fn serve_datagrams(&self, node: &Node) {
        let (open, inet) = (self.open.clone(), Arc::clone(&self.inet));
        spawn_task(node, async move {
            while inet.waiters.until(|cx| inet.state.lock().poll_deliver(&open, cx)).await {
                tokio::task::coop::consume_budget().await;
            }
        });
    }

    pub(super) fn connect_datagrams(&self, peer: &SockAddr) -> InetResult {
        let Held::Datagram { socket, is_connected } = &mut self.state().held else {
            return Err(closed());
        };
        SockRef::from(&*socket).connect(peer).map_err(errno)?;
        *is_connected = true;
        self.inet.waiters.wake_all();
        Ok(())
    }

    /// A connected socket sends to its peer, whatever `to` is.
    pub(super) async fn send_datagram(
        &self,
        to: InetResult<SockAddr>,
        control: &[Control],
        data: TermRef<'_>,
    ) -> InetResult {
        let bytes = iodata::to_binary(data).await.or(Err(einval()))?;
        Checkpoint::new().await;
        let sent = self.inet.waiters.until(|cx| {
            let mut state = self.state();
            if let (Held::Datagram { is_connected: false, .. }, Err(reason)) = (&state.held, &to) {
                return Poll::Ready(Err(*reason));
            }
            let send = |socket: BorrowedFd<'_>, is_connected: bool| {
                let to = to.as_ref().ok().filter(|_| !is_connected);
                message::send(socket, &[IoSlice::new(&bytes)], to, control, 0)
            };
            state.poll_call(cx, true, send).map_ok(|size| state.count_output(&self.open, size))
        });
        reductions::spend(bytes.len() / BYTES_PER_REDUCTION);
        as_trap(&"udp_send", sent).await
    }
}

/// It takes a host and a port, or else a whole address and ancillary data.
async fn send_to<'h>(
    cx: &mut Context<'h>,
    port: Port,
    host: TermRef<'h>,
    third: TermRef<'h>,
    data: TermRef<'h>,
) -> Status {
    let control = |pair| {
        let (name, value) = <(Atom, i32)>::from_term(pair)?;
        let &(_, key) = ANCILLARY.iter().find(|known| known.0 == name.as_str())?;
        Some(Control { key, data: value.to_ne_bytes().into() })
    };
    let control = third.as_list().map_or(Some(Vec::new()), |list| list.map(control).collect());
    let Some((port, control)) = InetPort::find(cx, port).zip(control) else {
        return Status(Err(einval()));
    };
    Status(port.send_datagram(address::read(host, third, port.inet.domain), &control, data).await)
}

/// As in OTP, the option `buffer` limits the packet, and the length that is asked for doesn't.
async fn receive<'h>(
    cx: &mut Context<'h>,
    port: Port,
    length: TermRef<'h>,
    timeout: TermRef<'h>,
) -> Reply<Term> {
    let port = InetPort::find(cx, port).filter(|port| port.demand() == Demand::Passive);
    let attempt = async {
        let timeout = Timeout::from_term(timeout).filter(|_| u32::from_term(length).is_some());
        let (port, timeout) = port.zip(timeout).ok_or_else(einval)?;
        let _receiving = Receiving::begin(&port)?;
        Checkpoint::new().await;
        let next = port.inet.waiters.until(|cx| port.state().poll_datagram(&port.open, cx));
        let datagram = timeout.limit(as_trap(&"udp_recv", next)).await??;
        reductions::spend(datagram.content.len() / BYTES_PER_REDUCTION);
        Ok(Term::tuple(datagram.into_parts()))
    };
    Reply(attempt.await)
}
