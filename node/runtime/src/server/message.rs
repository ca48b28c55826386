//! What a server receives.

use std::fmt;

use serde::{Deserialize, Serialize};
use trapline_term::Term;

use crate::{Reason, Reply};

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
pub struct ServerMessage<C, K, I>(pub(super) Envelope<C, K, I>);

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

impl<C, K, I> Envelope<C, K, I> {
    /// The same message, borrowed.
    pub fn as_ref(&self) -> Envelope<&C, &K, &I, &System> {
        match self {
            Self::Call(call) => Envelope::Call(call),
            Self::Cast(cast) => Envelope::Cast(cast),
            Self::Info(info) => Envelope::Info(info),
            Self::System(request) => Envelope::System(request),
        }
    }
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

impl<C, K, I> ServerMessage<C, K, I> {
    pub(super) fn system(request: System) -> Self {
        Self(Envelope::System(Box::new(request)))
    }
}

impl<C: fmt::Debug, K: fmt::Debug, I: fmt::Debug> fmt::Debug for ServerMessage<C, K, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
