//! The state that a socket has as an Erlang port: its options and its counters.
//!
//! The connection calls in here with its own lock held. So no code calls the socket while it has the
//! lock on a [`State`].

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use socket2::{Domain, SockRef, Type};
use tokio::io::unix::AsyncFd;
use tokio::net::TcpStream;
use trapline_builtins::ports::{FrameLength, Framer, Ownership, TcpPort, WaitQueue};
use trapline_builtins::tcp::Socket;
use trapline_runtime::internal::beam::Pcb;
use trapline_term::{Atom, Port, atom};

use super::settings::Settings;
use super::{InetResult, closed, enotconn};
use crate::bif::erlang::packet::Packet;
use crate::bif::erlang::packet::extent::{self, Extent, Limits};
use crate::bif::erlang::ports::port::{Driver, OpenPort};
use crate::vm::Context;

/// A socket's port, as a BIF has found it.
pub(super) struct InetPort {
    pub(super) open: OpenPort,
    pub(super) inet: Arc<Inet>,
    pub(super) endpoint: Option<TcpPort>,
}

/// The driver of a socket's port.
pub(crate) struct Inet {
    pub(super) domain: Domain,
    pub(super) kind: Type,
    pub(super) state: Mutex<State>,
    /// Those who wait for the [`Held`] descriptor, or for a change of the state.
    pub(super) waiters: WaitQueue,
}

pub(super) struct State {
    pub(super) held: Held,
    pub(super) settings: Settings,
    pub(super) stage: Stage,
    /// Whether an HTTP message's first line has come, and the end of its headers hasn't.
    pub(super) is_in_headers: bool,
    pub(super) is_receiving: bool,
    pub(super) is_sending_file: bool,
    pub(super) received: Traffic,
    pub(super) sent: Traffic,
    /// The number of the last request that is answered by a message.
    pub(super) last_request: u16,
}

/// The descriptor, if the port holds that itself.
#[derive(Default)]
pub(super) enum Held {
    /// A stream socket that neither listens nor connects yet.
    Fresh(socket2::Socket),
    Connecting(TcpStream),
    Datagram {
        socket: AsyncFd<OwnedFd>,
        is_connected: bool,
    },
    #[default]
    Nothing,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Connected,
    /// The owner has had a message about the end of the input.
    Ended,
    /// A send or a receive has failed, and only the port is left. The first call in the given
    /// direction still gets `closed`, and every other gets `enotconn`.
    Disconnected(Option<Direction>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    In,
    Out,
}

/// The packets that have gone one way, and their bytes.
#[derive(Clone, Copy, Default)]
pub(super) struct Traffic {
    pub(super) packets: u64,
    pub(super) bytes: u64,
    pub(super) largest: u64,
    /// A running mean of how far a packet's size is from the average.
    pub(super) deviation: f64,
}

impl Traffic {
    pub(super) fn count(&mut self, size: usize) {
        self.packets += 1;
        self.bytes += size as u64;
        self.largest = self.largest.max(size as u64);
        let distance = (size as u64).abs_diff(self.average()) as f64;
        self.deviation += (distance - self.deviation) / self.packets as f64;
    }

    pub(super) fn average(&self) -> u64 {
        self.bytes / self.packets.max(1)
    }
}

impl Inet {
    pub(super) fn new(domain: Domain, kind: Type, held: Held, settings: Settings) -> Self {
        let state = State {
            held,
            settings,
            stage: Stage::Connected,
            is_in_headers: false,
            is_receiving: false,
            is_sending_file: false,
            received: Traffic::default(),
            sent: Traffic::default(),
            last_request: 0,
        };
        Self { domain, kind, state: Mutex::new(state), waiters: WaitQueue::default() }
    }

    /// The driver for a socket that a Rust process has opened, and the module that `gen_tcp` uses for it.
    pub(crate) fn of_rust(port: &Arc<Ownership>) -> (Self, Atom) {
        let endpoint = TcpPort::of(port);
        let settings =
            Settings::of_rust(endpoint.as_ref().map(TcpPort::framing).unwrap_or_default());
        let own = endpoint
            .and_then(|it| it.with_descriptor(|it| SockRef::from(&it).local_addr().ok())?);
        let domain = own.map_or(Domain::IPV4, |address| address.domain());
        let module = if domain == Domain::IPV6 { atom!("inet6_tcp") } else { atom!("inet_tcp") };
        (Self::new(domain, Type::STREAM, Held::Nothing, settings), module)
    }

    pub(crate) fn driver_name(&self) -> &'static str {
        if self.kind == Type::STREAM { "tcp_inet" } else { "udp_inet" }
    }

    /// The bytes in the send queue.
    pub(crate) fn queued(port: &OpenPort) -> usize {
        if let Some(TcpPort::Socket(socket)) = TcpPort::of(&port.ownership) {
            socket.queued()
        } else {
            0
        }
    }

    pub(crate) fn close(&self) {
        self.state.lock().held = Held::Nothing;
        self.waiters.wake_all();
    }
}

impl InetPort {
    /// A new port, which is linked to its owner.
    pub(super) fn open(owner: &Arc<Pcb>, inet: Inet) -> InetResult<Self> {
        OpenPort::open(owner, Driver::Inet(Arc::new(inet))).and_then(Self::of).ok_or_else(closed)
    }

    pub(super) fn of(open: OpenPort) -> Option<Self> {
        let Driver::Inet(inet) = open.driver() else { return None };
        Some(Self { inet: Arc::clone(inet), endpoint: TcpPort::of(&open.ownership), open })
    }

    pub(super) fn find(cx: &Context<'_>, port: Port) -> Option<Self> {
        Self::of(OpenPort::find(cx, port)?)
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.inet.state.lock()
    }

    /// Fails unless it is a stream that has connected.
    pub(super) fn socket(&self) -> InetResult<&Socket> {
        if let Some(TcpPort::Socket(socket)) = &self.endpoint {
            Ok(socket)
        } else {
            Err(enotconn())
        }
    }

    /// Works on the kernel's socket, unless that is closed.
    pub(super) fn with_descriptor<T>(&self, work: impl FnOnce(BorrowedFd<'_>) -> T) -> Option<T> {
        if let Some(endpoint) = &self.endpoint {
            return endpoint.with_descriptor(work);
        }
        Some(work(match &self.state().held {
            Held::Fresh(socket) => socket.as_fd(),
            Held::Connecting(stream) => stream.as_fd(),
            Held::Datagram { socket, .. } => socket.as_fd(),
            Held::Nothing => return None,
        }))
    }
}

impl State {
    /// The type of the next packet.
    pub(super) fn packet(&self) -> Packet {
        match self.settings.packet {
            Packet::HttpStart(text) if self.is_in_headers => Packet::HttpHeader(text),
            packet => packet,
        }
    }
}

impl Framer for Inet {
    fn frame_length(&self, bytes: &[u8]) -> FrameLength {
        let state = self.state.lock();
        let Settings { packet_size, buffer, delimiter, .. } = state.settings;
        let (packet, packet_size) = (state.packet(), (packet_size > 0).then_some(packet_size));
        // A line that fills the buffer is cut there, but one of HTTP is refused.
        let (packet_size, line_length) = match packet {
            Packet::HttpStart(_) | Packet::HttpHeader(_) => (packet_size.or(Some(buffer)), None),
            _ => (packet_size, Some(buffer)),
        };
        let is_cut = matches!(packet, Packet::Line | Packet::Raw);
        let bytes = if is_cut { &bytes[..bytes.len().min(buffer)] } else { bytes };
        match extent::of(packet, bytes, Limits { packet_size, line_length, delimiter }) {
            Extent::Known(len) => FrameLength::Known(len),
            Extent::Unknown => FrameLength::Unknown,
            Extent::Invalid => FrameLength::Invalid,
        }
    }
}
