//! A server's messages as terms.
//!
//! In Rust a call holds its `Reply`, so that each variant has an answer of its own type. Erlang
//! keeps `From` beside the request. This module moves it from the one place to the other.

use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};
use trapline_term::{DecodeError, Term, TermRef, atom, etf};

use super::{Envelope, ServerMessage, System};
use crate::address::duty;

impl<C: Serialize, K: Serialize, I: Serialize> Serialize for ServerMessage<C, K, I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Envelope::Call(call) => {
                let call = Term::from_value(call).map_err(ser::Error::custom)?;
                let (from, request) = split(call.as_ref()).ok_or_else(|| {
                    ser::Error::custom(
                        "a call's Reply must be its last field, or `reply` if its fields have names",
                    )
                })?;
                (atom!("$gen_call"), from, request).serialize(serializer)
            }
            Envelope::Cast(cast) => (atom!("$gen_cast"), cast).serialize(serializer),
            Envelope::Info(info) => info.serialize(serializer),
            Envelope::System(request) => request.serialize(serializer),
        }
    }
}

impl Serialize for System {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let system = atom!("system");
        match self {
            Self::GetState(from) => (system, from, atom!("get_state")).serialize(serializer),
            Self::Suspend(from) => (system, from, atom!("suspend")).serialize(serializer),
            Self::Resume(from) => (system, from, atom!("resume")).serialize(serializer),
            Self::Terminate(reason, from) => {
                (system, from, (atom!("terminate"), reason)).serialize(serializer)
            }
            Self::Other(request, from) => (system, from, request).serialize(serializer),
            Self::ParentExit(_) => Err(ser::Error::custom("an exit signal is not a message")),
        }
    }
}

/// Takes `From` out of a call, and returns it with the rest.
fn split(call: TermRef<'_>) -> Option<(Term, Term)> {
    if let Some(map) = call.as_map() {
        let is_reply = |key: TermRef<'_>| key == atom!("reply");
        let (_, from) = map.iter().find(|&(key, value)| is_reply(key) && is_from(value))?;
        let rest = map.iter().filter(|&(key, _)| !is_reply(key));
        return Some((from.to_term(), Term::map(rest.map(|(k, v)| (k.to_term(), v.to_term())))));
    }
    match *call.as_tuple()? {
        [request, from] if is_from(from) => Some((from.to_term(), request.to_term())),
        [ref request @ .., from] if is_from(from) => {
            Some((from.to_term(), Term::tuple(request.iter().map(|field| field.to_term()))))
        }
        [tag, fields] if fields.as_map().is_some() => {
            split(fields).map(|(from, fields)| (from, Term::tuple([tag.to_term(), fields])))
        }
        // A `Reply` alone, or a newtype around one, which leaves no trace in the term.
        _ => is_from(call).then(|| (call.to_term(), Term::tuple([]))),
    }
}

fn is_from(term: TermRef<'_>) -> bool {
    matches!(term.as_tuple(), Some([pid, _]) if pid.as_pid().is_some())
}

/// The calls that [`split`] into `from` and `request`, the likeliest first.
fn joined<'a>(from: TermRef<'a>, request: TermRef<'a>) -> impl Iterator<Item = Term> + 'a {
    let with_reply = move |fields: TermRef<'_>| {
        let fields = fields.as_map()?.iter().map(|(key, value)| (key.to_term(), value.to_term()));
        Some(Term::map(fields.chain([(atom!("reply").into(), from.to_term())])))
    };
    (0..4).filter_map(move |shape| match (shape, request.as_tuple()) {
        (0, Some(&[tag, fields])) => Some(Term::tuple([tag.to_term(), with_reply(fields)?])),
        (0, None) => with_reply(request),
        // One field stands alone, so `{X}` is a request in its own right.
        (1, Some(fields)) if fields.len() != 1 => {
            Some(Term::tuple(fields.iter().chain([&from]).map(|field| field.to_term())))
        }
        (2, _) => Some(Term::tuple([request.to_term(), from.to_term()])),
        (3, Some([])) => Some(from.to_term()),
        _ => None,
    })
}

impl<'de, C, K, I> Deserialize<'de> for ServerMessage<C, K, I>
where
    C: DeserializeOwned,
    K: DeserializeOwned,
    I: DeserializeOwned,
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let term = Term::deserialize(deserializer)?;
        let node = duty::decoding_node()?;
        let envelope = duty::decoding(&node, || open(term.as_ref(), node.core.limits()));
        envelope.map(Self).map_err(de::Error::custom)
    }
}

fn open<C: DeserializeOwned, K: DeserializeOwned, I: DeserializeOwned>(
    message: TermRef<'_>,
    limits: etf::Limits,
) -> Result<Envelope<C, K, I>, DecodeError> {
    match message.as_tuple() {
        Some(&[tag, from, request]) if tag == atom!("$gen_call") => {
            let mut attempts =
                joined(from, request).map(|call| etf::from_term(call.as_ref(), limits));
            let first = attempts.next().expect("any request can stand beside its `From`");
            let call = first.or_else(|error| attempts.find_map(Result::ok).ok_or(error));
            // The error counts `From` among the fields, which the caller doesn't.
            call.map(Envelope::Call).map_err(|error| {
                de::Error::custom(format_args!("with the caller added as one more field, {error}"))
            })
        }
        Some(&[tag, request]) if tag == atom!("$gen_cast") => {
            etf::from_term(request, limits).map(Envelope::Cast)
        }
        Some(&[tag, from, request]) if tag == atom!("system") && is_from(from) => {
            system(from, request).map(|request| Envelope::System(Box::new(request)))
        }
        _ => etf::from_term(message, limits).map(Envelope::Info),
    }
}

fn system(from: TermRef<'_>, request: TermRef<'_>) -> Result<System, DecodeError> {
    Ok(match request.as_tuple() {
        _ if request == atom!("get_state") => System::GetState(from.to()?),
        _ if request == atom!("suspend") => System::Suspend(from.to()?),
        _ if request == atom!("resume") => System::Resume(from.to()?),
        Some(&[tag, reason]) if tag == atom!("terminate") => {
            System::Terminate(reason.to_term().into(), from.to()?)
        }
        _ => System::Other(request.to_term(), from.to()?),
    })
}
