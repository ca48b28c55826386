//! A Rust function that reads the mailbox of the bytecode process that has called it.
//!
//! The messages are the caller's. The function decodes a copy of each that it tries, so those that it
//! can't read or doesn't take stay as they were. What it has asked for in its own type, such as a
//! timer's message, reaches the caller as a term if the function has returned by then.

use std::any::TypeId;
use std::sync::Arc;

use trapline_term::{Term, TermRef, etf};

use super::form::{self, Decoder, Encoded, Encoder};
use super::list::{Message, Queue};
use super::reader::{Codec, Reader};
use crate::address::duty;
use crate::process::Pcb;
use crate::remote::signal::Payload;
use crate::scheduler::reductions::{self, BYTES_PER_REDUCTION};
use crate::{Node, Process};

/// Encodes a message, if it has one particular type.
type Translator = Arc<dyn Fn(&mut Message, &Node) -> Option<Encoded> + Send + Sync>;

/// The message types of the functions that a process has called.
#[derive(Default)]
pub(crate) struct Visitors(Vec<(TypeId, Translator)>);

impl<M: Send + 'static> Process<M> {
    pub(crate) fn visiting(pcb: Arc<Pcb>, codec: Option<Codec<M>>) -> Self {
        if let Some((encoder, mut ties)) = codec.and_then(|codec| codec.encoder).zip(pcb.ties()) {
            let Visitors(known) = &mut **ties.get().visitors.get_or_insert_default();
            if known.iter().all(|(id, _)| *id != TypeId::of::<M>()) {
                let translator: Translator =
                    Arc::new(move |message, node| encode(message.take::<M>()?, encoder, node));
                known.push((TypeId::of::<M>(), translator));
            }
        }
        Self { pcb, reader: Reader::Visiting(codec.map(|codec| codec.decoder)) }
    }
}

fn encode<M>(value: M, encoder: Encoder<M>, node: &Node) -> Option<Encoded> {
    let (encoded, calls) = duty::encoding(|| encoder(&value, node.core.limits()));
    let (bytes, splices) = encoded.ok()?;
    duty::discard(value, calls.clone());
    Some(Encoded::new(node, Payload { bytes, splices, calls, ..Payload::default() }, None))
}

/// A message as an `M`, if it is one.
pub(super) fn decode_copy<M>(term: TermRef<'_>, decoder: Decoder<M>, node: &Node) -> Option<M> {
    let mut bytes = Vec::new();
    etf::encode(term, &mut bytes);
    reductions::spend(bytes.len() / BYTES_PER_REDUCTION);
    duty::decoding(node, || decoder(bytes, node.core.limits())).ok()
}

/// Drops a copy without failing the calls in it, which the original still stands for.
pub(super) fn drop_copy<M>(copy: M, node: &Node) {
    duty::decoding(node, || drop(copy));
}

impl Pcb {
    /// Encodes a message that was meant for a visitor.
    #[cold]
    pub(super) fn translate(&self, message: &mut Message) -> Option<Encoded> {
        let known = self.ties()?.peek()?.visitors.as_ref()?.0.clone();
        known.iter().find_map(|(_, translator)| translator(message, &self.node))
    }

    /// Turns the message at the save pointer into the value of its event, or else into a term.
    /// Returns whether it is still there.
    pub(super) fn unpack_current(self: &Arc<Self>, queue: &mut Queue) -> bool {
        let Some(mut original) = queue.unlink() else { return false };
        let unpacked = form::make_event(&mut original).or_else(|| {
            let term = form::convert(&mut original, self, Some(Codec::<Term>::reading().decoder))?;
            Some(Message::new(term, 0))
        });
        let is_kept = unpacked.is_some();
        if let Some(mut unpacked) = unpacked {
            *unpacked.stamp() = *original.stamp();
            queue.insert(unpacked);
        }
        self.make_room(queue);
        self.enforce_memory_limit();
        is_kept
    }
}
