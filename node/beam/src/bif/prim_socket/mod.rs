//! The primitives under OTP's `socket`.
//!
//! A call is one system call that doesn't block. If that would, the caller joins a [`queue`], is told
//! `select`, and later gets a message on which `socket` calls again.

mod control;
mod info;
mod ioctl;
mod open;
mod options;
mod queue;
mod receive;
mod registry;
mod send;
mod socket;
mod tables;
mod values;

use std::io;

use trapline_term::{Atom, Term, atom, atoms};

use super::support::posix::posix;
use crate::vm::{Context, Fault};

/// The most binaries that one system call sends.
const IOV_MAX: usize = 1024;

fn ok(value: impl Into<Term>) -> Term {
    (atoms::OK, value).into()
}

fn error(reason: impl Into<Term>) -> Term {
    (atoms::ERROR, reason).into()
}

fn failure(cause: impl Into<io::Error>) -> Term {
    error(posix(&cause.into()))
}

fn status(result: io::Result<()>) -> Term {
    result.map_or_else(failure, |()| atoms::OK.into())
}

fn closed() -> Term {
    error(atom!("closed"))
}

/// Names the part of a call that is wrong, for `prim_socket` to make the error.
fn invalid(part: Atom) -> Term {
    (atom!("invalid"), part).into()
}

/// The exception for a call that no program should make.
fn misuse<'h>(cx: &mut Context<'h>, what: impl Into<Term>) -> Fault<'h> {
    Fault::Error(cx.make((atom!("invalid"), what.into())))
}
