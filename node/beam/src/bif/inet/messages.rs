//! Packets as terms, and the messages of an active socket.

use std::sync::Arc;
use trapline_builtins::Notifier;
use trapline_builtins::iodata;
use trapline_builtins::ports::TcpPort;
use trapline_builtins::tcp::Event;
use trapline_runtime::internal::beam::{Gone, Pcb};
use trapline_term::heap::Heap;
use trapline_term::{Atom, Binary, Port, Term, TermRef, View, atom};

use super::port::{Stage, State};
use super::{closed, reason};
use crate::bif::erlang::packet::{self, Packet};
use crate::vm::spawn_task;

const TLS_HEADER: usize = 5;

/// A packet that has been received.
pub(crate) enum Content {
    /// The first `listed` bytes go in a list. With `None` all do, and no binary follows them.
    Data {
        bytes: Binary,
        listed: Option<usize>,
    },
    Http(Term),
    /// A TLS record, which is a whole message already.
    Tls(Term),
}

impl Content {
    /// A long list is made in slices.
    pub(crate) async fn into_term_slowly(self) -> Term {
        match self {
            Self::Data { bytes, listed: None } => iodata::byte_list(bytes).await,
            content => content.into_term(),
        }
    }

    fn into_term(self) -> Term {
        let list = |bytes: &[u8], tail| Term::improper_list(bytes.iter().map(|&b| b.into()), tail);
        match self {
            Self::Data { bytes, listed: None } => list(&bytes, Term::nil()),
            Self::Data { bytes, listed: Some(len) } => {
                let bytes = bytes.into_bytes();
                list(&bytes[..len], Term::binary(bytes.slice(len..)))
            }
            Self::Http(term) | Self::Tls(term) => term,
        }
    }

    fn into_message(self, port: Port, is_tagged: bool) -> Term {
        match self {
            Self::Data { .. } if is_tagged => {
                Term::tuple([atom!("tcp").into(), port.into(), self.into_term()])
            }
            Self::Data { .. } => {
                Term::tuple([port.into(), Term::tuple([atom!("data").into(), self.into_term()])])
            }
            Self::Http(packet) => Term::tuple([atom!("http").into(), port.into(), packet]),
            Self::Tls(record) => record,
        }
    }
}

impl State {
    /// Takes in the frame that was cut last. What it holds decides how the next one is cut.
    pub(crate) fn open_frame(&mut self, frame: Binary) -> Content {
        let (packet, mut bytes) = (self.packet(), frame.into_bytes());
        self.received.count(self.settings.prefix_len() + bytes.len());
        let (mut heap, port) = (Heap::default(), Term::from(self.port));
        // The type may have been changed since the frame was cut.
        if (packet != Packet::Tls || bytes.len() >= TLS_HEADER)
            && let Some(term) = packet::parse(&mut heap.alloc(), packet, port.as_ref(), &bytes)
        {
            if packet == Packet::Tls {
                return Content::Tls(term.to_term());
            }
            let is_error = term.as_tuple().is_some_and(|parts| parts[0] == atom!("http_error"));
            self.is_in_headers = match packet {
                Packet::HttpStart(_) => !is_error,
                _ => term != atom!("http_eoh"),
            };
            return Content::Http(term.to_term());
        }
        if let (Packet::Fcgi, Some(&padding)) = (packet, bytes.get(6)) {
            bytes.truncate(bytes.len().saturating_sub(padding.into()));
        }
        let listed = Some(self.settings.header).filter(|&len| len <= bytes.len());
        Content::Data { bytes: bytes.into(), listed: listed.filter(|_| self.settings.is_binary) }
    }

    /// Why the input has ended or the output has failed, as the socket's options have it shown.
    pub(crate) fn shown(&self, reason: Atom) -> Atom {
        match reason.as_str() {
            "econnreset" | "epipe" if self.settings.show_econnreset => atom!("econnreset"),
            "econnreset" | "epipe" | "enotconn" => closed(),
            _ => reason,
        }
    }

    /// The messages for a connection that has ended.
    pub(crate) fn closing_messages(&self, reason: Atom) -> Vec<Term> {
        let port = || Term::from(self.port);
        let error = Term::tuple([atom!("tcp_error").into(), port(), reason.into()]);
        let end = Term::tuple([atom!("tcp_closed").into(), port()]);
        if reason == closed() { vec![end] } else { vec![error, end] }
    }

    pub(crate) fn deliver(&mut self, owner: &Arc<Pcb>, event: Event) -> Result<(), Gone> {
        let (port, is_tagged) = (self.port, self.settings.is_tagged);
        let reason = match event {
            Event::Data(_, frame) => {
                let (size, content) = (frame.len(), self.open_frame(frame));
                // The owner makes the message, on its own reductions.
                let make = move |content: Content| content.into_message(port, is_tagged);
                return Notifier::new(owner, make).notify(content, size);
            }
            Event::Passive(_) => return tell(owner, passive(port)),
            _ if self.stage != Stage::Connected => return Ok(()),
            Event::Error(_, error) => self.shown(reason(error)),
            _ => closed(),
        };
        self.stage = Stage::Ended;
        if !self.settings.exit_on_close {
            return self
                .closing_messages(reason)
                .into_iter()
                .try_for_each(|message| tell(owner, message));
        }
        // The port must be closed by the time that its owner hears, and can't be under its lock.
        self.final_messages = self.closing_messages(reason);
        let node = owner.node().clone();

        let close = async move { TcpPort::find(&node, port).iter().for_each(TcpPort::close) };
        spawn_task(owner.node(), close);
        Ok(())
    }
}

pub(super) fn passive(port: Port) -> Term {
    Term::tuple([atom!("tcp_passive").into(), port.into()])
}

/// Sends a message past the mailbox's bound.
pub(super) fn tell(owner: &Arc<Pcb>, message: Term) -> Result<(), Gone> {
    owner.node().addr(owner.pid()).force_send(message).or(Err(Gone))
}

/// The tag of a message from `port`, which is `data` for `{Port, {data, Data}}`.
pub(crate) fn tag_from(port: Port, message: &Term) -> Option<&'static str> {
    let is_port = |term: TermRef<'_>| matches!(term.view(), View::Port(other) if other == port);
    let tag = match *message.as_tuple()? {
        [tag, second, ..] if is_port(second) => tag,
        [first, data] if is_port(first) => *data.as_tuple()?.first()?,
        _ => return None,
    };
    Some(tag.as_atom()?.as_str())
}
