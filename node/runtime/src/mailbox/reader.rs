//! How a handle on a mailbox reads the messages that aren't of its own type yet.

use serde::Serialize;
use serde::de::DeserializeOwned;
use trapline_term::etf;

use super::form::{self, Decoder, Encoder};
use super::list::{Cell, Message};
use crate::process::Pcb;

/// What serde can do with a message type.
#[derive(Debug)]
pub struct Codec<M> {
    pub(crate) decoder: Decoder<M>,
    pub(crate) encoder: Option<Encoder<M>>,
}

impl<M: DeserializeOwned> Codec<M> {
    pub(crate) fn reading() -> Self {
        Self { decoder: etf::from_vec::<M>, encoder: None }
    }

    pub(crate) fn both_ways() -> Self
    where
        M: Serialize,
    {
        Self { encoder: Some(form::encoder()), ..Self::reading() }
    }
}

impl<M> Clone for Codec<M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M> Copy for Codec<M> {}

pub(crate) enum Reader<M> {
    /// The type has no serde.
    Local,
    Decoding(Decoder<M>),
    /// The mailbox is that of a bytecode [caller](super::visitor).
    Visiting(Option<Decoder<M>>),
    /// The mailbox is shared by two handles with different types. Boxed twice, so that every other
    /// process's handle stays small.
    Shared(Box<Box<dyn Lens<M>>>),
}

/// One handle's view of a mailbox that holds two types.
pub(crate) trait Lens<M>: Send + Sync {
    /// Whether the message is known to be for the other handle.
    fn skips(&self, cell: &mut Cell) -> bool;
    fn read(&self, message: &mut Message, receiver: &Pcb) -> Read<M>;
}

/// What a message has turned out to be.
pub(crate) enum Read<M> {
    Value(M),
    /// Something for the other handle, in the form that it now has.
    Foreign(Message),
    /// Nothing. It has been counted and logged.
    Unreadable,
}

impl<M: Send + 'static> Reader<M> {
    #[inline]
    pub(crate) fn new(pcb: &Pcb, codec: Option<Codec<M>>) -> Self {
        let Some(Codec { decoder, encoder }) = codec else { return Self::Local };
        if pcb.core().settings.force_wire
            && let Some((encoder, mut ties)) = encoder.zip(pcb.ties())
        {
            ties.get().wire_encoder = Some(Box::new(encoder));
        }
        Self::Decoding(decoder)
    }

    pub(crate) fn decoder(&self) -> Option<Decoder<M>> {
        match self {
            Self::Decoding(decoder) => Some(*decoder),
            Self::Visiting(decoder) => *decoder,
            Self::Local | Self::Shared(_) => None,
        }
    }

    #[inline]
    pub(super) fn skips(&self, cell: &mut Cell) -> bool {
        matches!(self, Self::Shared(lens) if lens.skips(cell))
    }

    pub(super) fn read(&self, message: &mut Message, receiver: &Pcb) -> Read<M> {
        match self {
            Self::Shared(lens) => lens.read(message, receiver),
            _ => form::convert(message, receiver, self.decoder())
                .map_or(Read::Unreadable, Read::Value),
        }
    }
}

impl Pcb {
    /// How to write this process's messages, on a node that forces them through the wire format.
    #[cold]
    pub(crate) fn wire_encoder<M: 'static>(&self) -> Option<Encoder<M>> {
        self.ties()?.peek()?.wire_encoder.as_ref()?.downcast_ref().copied()
    }
}
