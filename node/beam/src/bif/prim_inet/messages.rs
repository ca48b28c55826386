//! Packets as terms, and the messages of an active socket.

use bytes::Bytes;
use trapline_builtins::Notifier;
use trapline_builtins::iodata;
use trapline_builtins::tcp::Event;
use trapline_runtime::internal::beam::Gone;
use trapline_term::heap::Heap;
use trapline_term::{Atom, Binary, Port, Term, atom};

use super::port::{InetPort, Stage, State};
use super::{closed, reason};
use crate::bif::erlang::packet::{self, Packet};
use crate::bif::erlang::ports::port::{OpenPort, tell};

const TLS_HEADER: usize = 5;

/// A packet that has been received.
pub(super) enum Content {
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
    pub(super) async fn into_term_slowly(self) -> Term {
        match self {
            Self::Data { bytes, listed: None } => iodata::byte_list(bytes).await,
            content => content.into_term(),
        }
    }

    /// The bytes of data in it.
    pub(super) fn len(&self) -> usize {
        if let Self::Data { bytes, .. } = self { bytes.len() } else { 0 }
    }

    pub(super) fn into_term(self) -> Term {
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
    pub(super) fn count_input(&mut self, open: &OpenPort, size: usize) {
        self.received.count(size);
        open.count(|bytes| &bytes.input, size);
    }

    pub(super) fn count_output(&mut self, open: &OpenPort, size: usize) {
        self.sent.count(size);
        open.count(|bytes| &bytes.output, size);
    }

    /// Takes in the frame that was cut last. What it holds decides how the next one is cut.
    pub(super) fn open_frame(&mut self, open: &OpenPort, frame: Binary) -> Content {
        let (packet, mut bytes) = (self.packet(), frame.into_bytes());
        self.count_input(open, self.settings.prefix_len() + bytes.len());
        let (mut heap, port) = (Heap::default(), Term::from(open.id()));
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
        self.data(bytes)
    }

    /// Plain bytes, in the form that the options ask for.
    pub(super) fn data(&self, bytes: Bytes) -> Content {
        let listed = Some(self.settings.header).filter(|&len| len <= bytes.len());
        Content::Data { bytes: bytes.into(), listed: listed.filter(|_| self.settings.is_binary) }
    }

    /// Why the input has ended or the output has failed, as the socket's options have it shown.
    pub(super) fn shown(&self, reason: Atom) -> Atom {
        match reason.as_str() {
            "econnreset" | "epipe" if self.settings.show_econnreset => atom!("econnreset"),
            "econnreset" | "epipe" | "enotconn" => closed(),
            _ => reason,
        }
    }

    pub(super) fn deliver(&mut self, open: &OpenPort, event: Event) -> Result<(), Gone> {
        let (port, is_tagged) = (open.id(), self.settings.is_tagged);
        let reason = match event {
            Event::Data(_, frame) => {
                let (size, content) = (frame.len(), self.open_frame(open, frame));
                // The owner makes the message, on its own reductions.
                let make = move |content: Content| content.into_message(port, is_tagged);
                return open.deliver(|owner| Notifier::new(owner, make).notify(content, size));
            }
            Event::Passive(_) => {
                return open.deliver(|owner| tell(owner, (atom!("tcp_passive"), port).into()));
            }
            _ if self.stage != Stage::Connected => return Ok(()),
            Event::Error(_, error) => self.shown(reason(error)),
            _ => closed(),
        };
        self.stage = Stage::Ended;
        let messages = closing_messages(port, reason);
        if self.settings.exit_on_close {
            open.end(messages);
            return Ok(());
        }
        open.deliver(|owner| messages.into_iter().try_for_each(|message| tell(owner, message)))
    }
}

/// The messages for a connection that has ended.
fn closing_messages(port: Port, reason: Atom) -> Vec<Term> {
    let end = (atom!("tcp_closed"), port).into();
    if reason == closed() {
        vec![end]
    } else {
        vec![(atom!("tcp_error"), port, reason).into(), end]
    }
}

impl InetPort {
    /// Closes the port of a connection that has ended, as one that is active does.
    pub(super) fn close_and_tell(&self, reason: Atom) {
        self.open.end(closing_messages(self.open.id(), reason));
        self.open.settle();
    }
}
