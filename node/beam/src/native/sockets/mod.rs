//! `gen_tcp` and `inet`, on the sockets of the node.
//!
//! Much of `inet` runs from OTP's own file, and comes down to the natives of `prim_inet` here.

mod closing;
mod hosts;
mod inspection;
mod kernel;
mod links;
mod messages;
mod opening;
mod options;
mod port;
mod settings;
mod transfer;

use std::io;
use std::time::Duration;

use trapline_builtins::tcp::Error;
use trapline_term::heap::Alloc;
use trapline_term::{Atom, TermRef, atom, atoms};

pub(super) use self::closing::{exit_port, monitor_port};
pub(super) use self::links::{link_port, unlink_port};
use super::services::posix;
use super::{FromTerm, IntoTerm};

/// The error is the atom in `{error, Reason}`.
type Attempt<T = ()> = Result<T, Atom>;

/// Becomes `ok` or `{error, Reason}`.
struct Status(Attempt);

/// Becomes `{ok, Value}` or `{error, Reason}`.
struct Reply<T>(Attempt<T>);

/// Milliseconds, or `infinity`.
#[derive(Clone, Copy)]
struct Timeout(Option<Duration>);

impl<'h> IntoTerm<'h> for Status {
    fn into_term(self, heap: &mut Alloc<'h>) -> TermRef<'h> {
        self.0.map_or_else(|reason| (atoms::ERROR, reason).into_term(heap), |()| atoms::OK.into())
    }
}

impl<'h, T: IntoTerm<'h>> IntoTerm<'h> for Reply<T> {
    fn into_term(self, heap: &mut Alloc<'h>) -> TermRef<'h> {
        match self.0 {
            Ok(value) => (atoms::OK, value).into_term(heap),
            Err(reason) => (atoms::ERROR, reason).into_term(heap),
        }
    }
}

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
    const NEVER: Self = Self(None);

    async fn limit<F: Future>(self, work: F) -> Attempt<F::Output> {
        match self.0 {
            Some(time) => tokio::time::timeout(time, work).await.or(Err(atom!("timeout"))),
            None => Ok(work.await),
        }
    }
}

fn einval() -> Atom {
    atom!("einval")
}

fn closed() -> Atom {
    atom!("closed")
}

fn enotconn() -> Atom {
    atom!("enotconn")
}

fn errno(error: impl Into<io::Error>) -> Atom {
    posix(&error.into())
}

fn reason(error: Error) -> Atom {
    match error {
        Error::Io { errno: Some(number), .. } => errno(io::Error::from_raw_os_error(number)),
        Error::FrameTooLarge { .. } => atom!("emsgsize"),
        Error::Active => einval(),
        Error::NotOwner => atom!("not_owner"),
        Error::NoProcess => atoms::BADARG,
        _ => closed(),
    }
}
