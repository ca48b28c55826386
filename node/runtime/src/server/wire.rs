//! A server's messages as terms.

use serde::de::{self, DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};
use trapline_term::etf::{self, EncodedPart, EncodedTerm};
use trapline_term::{DecodeError, Pid, Term, atom};

use super::{Envelope, ServerMessage, System};

impl<C: Serialize, K: Serialize, I: Serialize> Serialize for ServerMessage<C, K, I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Envelope::Call(call) => etf::Call(call).serialize(serializer),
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

impl<'de, C, K, I> Deserialize<'de> for ServerMessage<C, K, I>
where
    C: DeserializeOwned,
    K: DeserializeOwned,
    I: DeserializeOwned,
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        open(&EncodedTerm::deserialize(deserializer)?).map(Self).map_err(de::Error::custom)
    }
}

fn open<C: DeserializeOwned, K: DeserializeOwned, I: DeserializeOwned>(
    message: &EncodedTerm,
) -> Result<Envelope<C, K, I>, DecodeError> {
    if let Some([from, request]) = message.fields("$gen_call") {
        // The error counts `From` among the fields, which the caller doesn't.
        request.decode_call(from).map(Envelope::Call).map_err(|error| {
            de::Error::custom(format_args!("with the caller added as one more field, {error}"))
        })
    } else if let Some([request]) = message.fields("$gen_cast") {
        request.decode().map(Envelope::Cast)
    } else if let Some([from, request]) = message.fields("system")
        && from.decode::<(Pid, IgnoredAny)>().is_ok()
    {
        system(from, request.decode()?).map(|request| Envelope::System(Box::new(request)))
    } else {
        message.whole().decode().map(Envelope::Info)
    }
}

fn system(from: EncodedPart<'_>, request: Term) -> Result<System, DecodeError> {
    Ok(match request.as_ref().as_tuple() {
        _ if request == atom!("get_state") => System::GetState(from.decode()?),
        _ if request == atom!("suspend") => System::Suspend(from.decode()?),
        _ if request == atom!("resume") => System::Resume(from.decode()?),
        Some(&[tag, reason]) if tag == atom!("terminate") => {
            System::Terminate(reason.to_term().into(), from.decode()?)
        }
        _ => System::Other(request, from.decode()?),
    })
}
