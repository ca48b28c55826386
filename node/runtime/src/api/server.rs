//! What a server receives, and what its clients can say. The server itself is in
//! `trapline-behaviours`; these are here because only this crate can give [`Addr`] methods.

use std::fmt;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use trapline_term::etf::{EncodedPart, EncodedTerm};
use trapline_term::{DecodeError, Pid, Term, atom, etf};
use trapline_types::{CallError, Reason};

use super::{Class, call_as, node_of};
use crate::{Addr, Call, Reply, Sending};

/// A message for a server whose calls are `C`, whose casts are `K` and whose other messages are `I`.
///
/// Clients make these through the server's address, with [`ask`](crate::Addr::ask),
/// [`cast`](crate::Addr::cast) and [`notify`](crate::Addr::notify). If all three types have serde,
/// so has this one, in the shapes that Erlang's `gen_server` uses:
///
/// | Message | Term |
/// |---|---|
/// | a call | `{'$gen_call', From, Request}` |
/// | a cast | `{'$gen_cast', Request}` |
/// | a system message | `{system, From, Request}` |
/// | anything else | itself |
///
/// `From` is the call's [`Reply`], which is the last field of a tuple or tuple variant, or a field
/// named `reply`. `Request` is the rest: `Put(k, v, reply)` is `{put, K, V}`, `Size(reply)` is
/// `size`, `(request, reply)` is `Request`, and a `Reply` alone is `{}`.
pub struct ServerMessage<C, K, I>(#[doc(hidden)] pub Envelope<C, K, I>);

/// A type without values, for the kinds of message that a server doesn't take.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Never {}

/// The inside of a [`ServerMessage`].
#[derive(Debug)]
pub enum Envelope<C, K, I, S = Box<System>> {
    /// A request with its `Reply` inside.
    Call(C),
    /// A request that needs no answer.
    Cast(K),
    /// Anything else.
    Info(I),
    /// Something for the server's loop, which its handlers never see.
    System(S),
}

/// A request to a server's loop. The answers are those of Erlang's `sys`.
#[derive(Debug)]
pub enum System {
    /// Answer `{ok, State}`.
    GetState(Reply<Result<Term, Term>>),
    /// Handle only system messages from now on.
    Suspend(Reply<()>),
    /// Handle all messages again.
    Resume(Reply<()>),
    /// Answer, and stop.
    Terminate(Reason, Reply<()>),
    /// Any other request. An answer shows that the server has started.
    Other(Term, Reply<Result<Term, Term>>),
    /// The parent has exited, or wants the server to.
    ParentExit(Reason),
}

/// A server's address can do more than send.
impl<C: Send + 'static, K: Send + 'static, I: Send + 'static> Addr<ServerMessage<C, K, I>> {
    /// Makes a [call](Addr::call), for the server's `handle_call`.
    pub fn ask<T: Send + 'static>(
        &self,
        request: impl FnOnce(Reply<T>) -> C,
    ) -> Call<'_, ServerMessage<C, K, I>, T> {
        self.call(|reply| ServerMessage(Envelope::Call(request(reply))))
    }

    /// Sends a request that needs no answer, for the server's `handle_cast`.
    pub fn cast(&self, request: K) -> Sending<'_, ServerMessage<C, K, I>> {
        self.send(ServerMessage::cast(request))
    }

    /// Sends a plain message, for the server's `handle_info` or a receive in one of its handlers.
    pub fn notify(&self, message: I) -> Sending<'_, ServerMessage<C, K, I>> {
        self.send(ServerMessage::info(message))
    }

    /// Waits until the server's `init` has finished. If that failed, the error is
    /// [`CallError::Exited`], or else says that there is no such process any more.
    pub async fn ready(&self) -> Result<(), CallError> {
        // Erlang's servers answer this too, and it changes nothing.
        let statistics = Term::tuple([atom!("statistics").into(), atom!("get").into()]);
        let request = Term::tuple([atom!("debug").into(), statistics]);
        self.system(|reply| System::Other(request, reply)).await.map(drop)
    }

    /// The term that the server's `state` gives, also while it is suspended.
    pub async fn get_state(&self) -> Result<Term, CallError> {
        let state = self.system(System::GetState).await?;
        state.map_err(|error| CallError::BadAnswer(format!("{error:.1000}")))
    }

    /// Has the server handle only system messages, and leave the others queued.
    pub fn suspend(&self) -> Call<'_, ServerMessage<C, K, I>, ()> {
        self.system(System::Suspend)
    }

    /// Undoes [`suspend`](Self::suspend).
    pub fn resume(&self) -> Call<'_, ServerMessage<C, K, I>, ()> {
        self.system(System::Resume)
    }

    /// Has the server run its `terminate` and exit with `normal`, and waits until it has.
    pub async fn stop(&self) -> Result<(), CallError> {
        let watcher = node_of(self).local_mailbox();
        watcher.monitor(self, |down| down.reason).await;
        self.system(|reply| System::Terminate(Reason::NORMAL, reply)).await?;
        match watcher.receive().await {
            Ok(reason) if reason.is_normal() => Ok(()),
            Ok(reason) => Err(CallError::Exited(reason)),
            Err(_) => Err(CallError::Stopped),
        }
    }

    fn system<T: Send + 'static>(
        &self,
        request: impl FnOnce(Reply<T>) -> System,
    ) -> Call<'_, ServerMessage<C, K, I>, T> {
        let wrap = |reply| ServerMessage(Envelope::System(Box::new(request(reply))));
        call_as(Class::Exempt, self.call(wrap))
    }
}

impl<C, K, I> ServerMessage<C, K, I> {
    /// A cast as a value, for a timer, a group or a send that doesn't wait.
    pub fn cast(request: K) -> Self {
        Self(Envelope::Cast(request))
    }

    /// A plain message as a value, likewise.
    pub fn info(message: I) -> Self {
        Self(Envelope::Info(message))
    }
}

impl<C: fmt::Debug, K: fmt::Debug, I: fmt::Debug> fmt::Debug for ServerMessage<C, K, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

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
