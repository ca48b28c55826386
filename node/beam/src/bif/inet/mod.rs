//! The module `inet`, and the ports that stand for the node's sockets.
//!
//! Much of `inet` runs from OTP's own file, and comes down to the BIFs of `prim_inet` here.

pub(super) mod hosts;
pub(super) mod info;
mod links;
pub(super) mod messages;
mod options;
pub(super) mod port;
pub(super) mod settings;
pub(super) mod sockopt;

use std::io;
use std::time::Duration;

use trapline_builtins::tcp::Error;
use trapline_term::{Atom, TermRef, atom, atoms};

use super::support::posix::posix;
use crate::vm::FromTerm;

/// The error is the atom in `{error, Reason}`.
pub(super) type InetResult<T = ()> = Result<T, Atom>;

/// Milliseconds, or `infinity`.
#[derive(Clone, Copy)]
pub(super) struct Timeout(pub(crate) Option<Duration>);

impl FromTerm<'_> for Timeout {
    /// As in OTP, a negative time is no limit either.
    fn from_term(term: TermRef<'_>) -> Option<Self> {
        if term == atom!("infinity") {
            return Some(Self::NEVER);
        }
        Some(Self(term.as_int()?.try_into().ok().map(Duration::from_millis)))
    }
}

impl Timeout {
    pub(crate) const NEVER: Self = Self(None);

    pub(crate) async fn limit<F: Future>(self, work: F) -> InetResult<F::Output> {
        match self.0 {
            Some(time) => tokio::time::timeout(time, work).await.or(Err(atom!("timeout"))),
            None => Ok(work.await),
        }
    }
}

pub(super) fn einval() -> Atom {
    atom!("einval")
}

pub(super) fn closed() -> Atom {
    atom!("closed")
}

pub(super) fn enotconn() -> Atom {
    atom!("enotconn")
}

pub(super) fn errno(error: impl Into<io::Error>) -> Atom {
    posix(&error.into())
}

pub(super) fn reason(error: Error) -> Atom {
    match error {
        Error::Io { errno: Some(number), .. } => errno(io::Error::from_raw_os_error(number)),
        Error::FrameTooLarge { .. } => atom!("emsgsize"),
        Error::Active => einval(),
        Error::NotOwner => atom!("not_owner"),
        Error::NoProcess => atoms::BADARG,
        _ => closed(),
    }
}
