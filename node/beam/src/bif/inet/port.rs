//! The state that a socket has as an Erlang port: its options, links, monitors and counters.
//!
//! The connection calls in here with its own lock held. So no code calls the socket while it has the
//! lock on a [`State`].

use std::sync::Arc;
use trapline_runtime::internal::beam::Ending;

use parking_lot::{Mutex, MutexGuard};
use trapline_builtins::ports::{Attachment, FrameLength, TcpPort};
use trapline_builtins::tcp::{Event, Socket};
use trapline_runtime::Reason;
use trapline_runtime::internal::beam::{Gone, Pcb};
use trapline_term::{Atom, Port, Ref, Term};

use super::links::{Links, exit_message};
use super::settings::Settings;
use super::{InetResult, enotconn, messages};
use crate::bif::erlang::packet::Packet;
use crate::bif::erlang::packet::extent::{self, Extent, Limits};
use crate::vm::Context;

/// A port, as a BIF has found it.
pub(crate) struct OpenPort {
    pub(crate) endpoint: TcpPort,
    shared: Arc<Shared>,
}

struct Shared(Mutex<State>);

pub(crate) struct State {
    pub(crate) port: Port,
    pub(crate) settings: Settings,
    pub(crate) stage: Stage,
    /// Whether an HTTP message's first line has come, and the end of its headers hasn't.
    pub(crate) is_in_headers: bool,
    pub(crate) is_receiving: bool,
    pub(crate) received: Traffic,
    pub(crate) sent: Traffic,
    /// What the owner is told as the port closes.
    pub(crate) final_messages: Vec<Term>,
    pub(crate) monitors: Vec<(Arc<Pcb>, Ref)>,
    pub(crate) links: Links,
    pub(crate) exit_reason: Reason,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stage {
    Connected,
    /// The owner has had a message about the end of the input.
    Ended,
    /// A send or a receive has failed, and only the port is left. The first call in the given
    /// direction still gets `closed`, and every other gets `enotconn`.
    Disconnected(Option<Direction>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Direction {
    In,
    Out,
}

/// The packets that have gone one way, and their bytes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Traffic {
    pub(crate) packets: u64,
    pub(crate) bytes: u64,
    pub(crate) largest: u64,
    /// A running mean of how far a packet's size is from the average.
    pub(crate) deviation: f64,
}

impl Traffic {
    pub(crate) fn count(&mut self, size: usize) {
        self.packets += 1;
        self.bytes += size as u64;
        self.largest = self.largest.max(size as u64);
        let distance = (size as u64).abs_diff(self.average()) as f64;
        self.deviation += (distance - self.deviation) / self.packets as f64;
    }

    pub(crate) fn average(&self) -> u64 {
        self.bytes / self.packets.max(1)
    }
}

impl OpenPort {
    pub(crate) fn new(endpoint: TcpPort) -> Option<Self> {
        let shared = endpoint.attachment(|| {
            Shared(Mutex::new(State {
                port: endpoint.port(),
                settings: Settings::of_rust(endpoint.framing()),
                stage: Stage::Connected,
                is_in_headers: false,
                is_receiving: false,
                received: Traffic::default(),
                sent: Traffic::default(),
                final_messages: Vec::new(),
                monitors: Vec::new(),
                links: Links::default(),
                exit_reason: Reason::NORMAL,
            }))
        })?;
        Some(Self { endpoint, shared })
    }

    pub(crate) fn find(cx: &Context<'_>, port: Port) -> Option<Self> {
        Self::find_even_if_closing(cx, port).filter(|open| open.endpoint.owner().is_some())
    }

    pub(crate) fn find_even_if_closing(cx: &Context<'_>, port: Port) -> Option<Self> {
        Self::new(TcpPort::find(cx.process.node(), port)?)
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.shared.0.lock()
    }

    /// Fails for a listener.
    pub(crate) fn socket(&self) -> InetResult<&Socket> {
        match &self.endpoint {
            TcpPort::Socket(socket) => Ok(socket),
            TcpPort::Listener(_) => Err(enotconn()),
        }
    }
}

impl State {
    /// The type of the next packet.
    pub(crate) fn packet(&self) -> Packet {
        match self.settings.packet {
            Packet::HttpStart(text) if self.is_in_headers => Packet::HttpHeader(text),
            packet => packet,
        }
    }
}

impl Attachment for Shared {
    fn frame_length(&self, bytes: &[u8]) -> FrameLength {
        let state = self.0.lock();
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

    fn deliver(&self, owner: &Arc<Pcb>, event: Event) -> Result<(), Gone> {
        let mut state = self.0.lock();
        // A socket that has outlived its owner is read on, so that it closes when its peer does.
        let delivered = state.deliver(owner, event);
        if state.links.has_owner(owner) { delivered } else { Ok(()) }
    }

    /// The lock is held while the final messages are sent, so a `close` that withdraws them finds
    /// them either in the state or in the mailbox.
    fn closing(&self, last_owner: Option<&Arc<Pcb>>) {
        let state = &mut *self.0.lock();
        for message in state.final_messages.drain(..) {
            let _ = last_owner.map(|owner| messages::tell(owner, message));
        }
        let exited = last_owner.filter(|owner| owner.is_exiting() && state.links.has_owner(owner));
        if let Some(owner) = exited.filter(|_| state.exit_reason.is_normal()) {
            state.exit_reason = owner.exit_reason();
        }
        state.links.cut(state.port, &state.exit_reason);
        for (watcher, monitor) in state.monitors.drain(..) {
            watcher
                .serial_of(monitor)
                .inspect(|&serial| watcher.fire(serial, Ending::Exited(state.exit_reason.clone())));
        }
    }
}

impl OpenPort {
    /// Closes the port of a connection that has ended, as one that is active does.
    pub(crate) fn close_and_tell(&self, reason: Atom) {
        let mut state = self.state();
        state.final_messages = state.closing_messages(reason);
        drop(state);
        self.endpoint.close();
    }

    /// Closes the port with an exit signal to its links.
    pub(crate) fn exit(&self, reason: Reason) {
        let owner = self.endpoint.owner();
        let (mut state, mut victim) = (self.state(), None);
        match owner.filter(|owner| state.links.has_owner(owner)) {
            Some(owner) if owner.traps_exits() => {
                let signal = exit_message(state.port, &reason);
                state.final_messages.push(signal);
            }
            owner => victim = owner.filter(|_| !reason.is_normal()),
        }
        state.exit_reason = reason.clone();
        drop(state);
        self.endpoint.close();
        if let Some(owner) = victim {
            owner.kill(reason);
        }
    }
}

/// Whether the running process owns the port. `None` if that is closed.
pub(crate) fn is_owner(cx: &Context<'_>, port: Port) -> Option<bool> {
    Some(OpenPort::find(cx, port)?.endpoint.owner()?.pid() == cx.process.pid())
}
