//! The module `prim_inet`, which OTP's own `inet`, `gen_tcp` and `gen_udp` run on.
//!
//! A stream socket that listens or has connected is one of Rust's, in `trapline_builtins::tcp`. Until
//! then its [`port`] holds the descriptor, as it always does that of a datagram socket.

mod address;
mod close;
mod datagram;
mod info;
mod interfaces;
mod messages;
mod open;
mod options;
mod port;
mod requests;
mod settings;
mod sockopt;
mod stream;

use std::io;
use std::time::Duration;

use trapline_builtins::tcp::Error;
use trapline_term::{Atom, TermRef, atom, atoms};

pub(super) use self::port::Inet;
use super::support::posix::posix;
use crate::vm::{FromTerm, Status};

bifs! { "prim_inet":
    "ctl_cmd" / 3 => pure refuse,
}

/// The functions that are left to OTP's file end here if they need its driver: those for SCTP, `ifset`,
/// `ignorefd`, `setpeername` and `setsockname`.
fn refuse(_port: TermRef<'_>, _command: TermRef<'_>, _data: TermRef<'_>) -> Status {
    Status(Err(enotsup()))
}

/// The error is the atom in `{error, Reason}`.
type InetResult<T = ()> = Result<T, Atom>;

/// Milliseconds, or `infinity`.
#[derive(Clone, Copy)]
struct Timeout(Option<Duration>);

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

    async fn limit<F: Future>(self, work: F) -> InetResult<F::Output> {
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

fn enotsup() -> Atom {
    atom!("enotsup")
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
