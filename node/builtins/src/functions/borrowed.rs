//! The mailbox of a Rust function that runs in an interpreted caller.
//!
//! The caller's messages are terms, and stay the caller's. What the function asks for in its own
//! type reaches the caller as a term if it comes too late.

use std::any::TypeId;
use std::sync::Arc;

use trapline_runtime::Process;
use trapline_runtime::internal::builtins::{
    Cell, Codec, Decoder, Encoded, Message, Payload, Pcb, Read, Reader, decoding, discard, read,
};
use trapline_term::Term;

/// An encoder for the message type of each function that has borrowed a process's mailbox.
#[derive(Default, Clone)]
struct Converters(foldhash::HashMap<TypeId, Converter>);

type Converter = Arc<dyn Fn(&mut Cell, &Pcb) -> Option<Message> + Send + Sync>;

/// The function's handle on `caller`.
pub(super) fn borrow<M: Send + 'static>(caller: Arc<Pcb>, codec: Option<Codec<M>>) -> Process<M> {
    if let Some((encoder, mut relations)) = codec.and_then(|it| it.encoder).zip(caller.relations())
    {
        let converter = move |message: &mut Cell, caller: &Pcb| {
            let value = message.take::<M>()?;
            let payload = Payload::encode(|| encoder(&value, caller.core().limits())).ok()?;
            discard(value, payload.calls.clone());
            Some(Encoded::new(caller.node(), payload, None).into_message())
        };
        relations.local_mut::<Converters>().0.insert(TypeId::of::<M>(), Arc::new(converter));
        relations.converter = Some(convert);
    }
    let decoder = codec.map(|codec| codec.decoder);
    Process { reader: Reader { decoder, read: read_copy }, pcb: caller }
}

fn convert(message: &mut Cell, caller: &Pcb) -> Option<Message> {
    let Converters(known) = caller.read(|relations| relations.local().cloned())?;
    known.values().find_map(|converter| converter(message, caller))
}

/// Decodes a copy of each term that is tried, so that one which isn't taken stays as it was.
fn read_copy<M: Send + 'static>(
    message: &mut Cell,
    caller: &Pcb,
    decoder: Option<Decoder<M>>,
) -> Read<M> {
    let Some(term) = message.get::<Term>() else {
        let as_term = |message| match read(message, caller, Some(Codec::<Term>::reading().decoder))
        {
            Read::Value(term) => Read::Became(Message::moved(term)),
            _ => Read::Unreadable,
        };
        return message.force().map_or_else(|| as_term(message), Read::Became);
    };
    let (copy, node) =
        (Encoded::of_term(term.as_ref()).decode(caller.node(), decoder), caller.node().clone());
    // The original still guards the calls in a copy that is dropped.
    copy.map_or(Read::Foreign, |copy| {
        Read::Copy(copy, Box::new(move |copy| decoding(&node, || drop(copy))))
    })
}
