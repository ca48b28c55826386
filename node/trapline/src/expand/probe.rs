//! How the `process` attribute finds out what a function's types can do.
//!
//! It calls a method on `&&&&Probe<T>`. Method lookup peels off one `&` at a time and takes the first
//! implementation whose bounds hold, so the most capable one wins, and no type is refused.

use std::fmt::Display;
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;
use trapline_runtime::internal::trapline::{Codec, Decoder, FromList, decode_arguments};
use trapline_term::{EncodeError, Term, atoms, etf};

use crate::{Reason, ServerMessage};

/// Writes a function's result for a caller.
pub(super) type ToTerm<R> = fn(&R, etf::Limits) -> Result<Term, EncodeError>;
/// The exit reason of a process whose function returned this.
pub(super) type Failure<R> = fn(&R) -> Reason;

/// Stands for a type.
#[derive(Debug)]
pub struct Probe<T>(pub PhantomData<T>);

/// Probes a message type.
pub trait ProbeMessage<M> {
    /// What serde can do with it.
    fn message(&self) -> Option<Codec<M>> {
        None
    }
}

impl<M: Serialize + DeserializeOwned> ProbeMessage<M> for &&Probe<M> {
    fn message(&self) -> Option<Codec<M>> {
        Some(Codec::both_ways())
    }
}

impl<M: DeserializeOwned> ProbeMessage<M> for &Probe<M> {
    fn message(&self) -> Option<Codec<M>> {
        Some(Codec::reading())
    }
}

impl<M> ProbeMessage<M> for Probe<M> {}

/// Probes a message type for being a server's.
pub trait ProbeServer {
    /// Whether it is.
    fn is_server(&self) -> bool {
        false
    }
}

impl<C, K, I> ProbeServer for &Probe<ServerMessage<C, K, I>> {
    fn is_server(&self) -> bool {
        true
    }
}

impl<M> ProbeServer for Probe<M> {}

/// Probes a tuple of arguments.
pub trait ProbeArguments<A> {
    /// Its decoder, if they all have serde.
    fn arguments(&self) -> Option<Decoder<A>> {
        None
    }
}

impl<A: FromList> ProbeArguments<A> for &Probe<A> {
    fn arguments(&self) -> Option<Decoder<A>> {
        Some(decode_arguments::<A>)
    }
}

impl<A> ProbeArguments<A> for Probe<A> {}

/// Probes a result for a way to send it.
pub trait ProbeResult<R> {
    /// Through serde if it can. An error without serde goes as its text.
    fn result(&self) -> ToTerm<R> {
        |_, _| Err(serde::ser::Error::custom("the function's result does not use serde"))
    }
}

impl<R: Serialize> ProbeResult<R> for &&Probe<R> {
    fn result(&self) -> ToTerm<R> {
        etf::to_term::<R>
    }
}

impl<T: Serialize, E: Display> ProbeResult<Result<T, E>> for &Probe<Result<T, E>> {
    fn result(&self) -> ToTerm<Result<T, E>> {
        |result, limits| etf::to_term(&result.as_ref().map_err(|e| format!("{e:#}")), limits)
    }
}

impl<R> ProbeResult<R> for Probe<R> {}

/// Probes a result for failure.
pub trait ProbeFailure<R> {
    /// `{error, Text}` for an `Err`, and otherwise `normal`.
    fn failure(&self) -> Failure<R> {
        |_| Reason::NORMAL
    }
}

impl<T> ProbeFailure<Result<T, Reason>> for &&&Probe<Result<T, Reason>> {
    fn failure(&self) -> Failure<Result<T, Reason>> {
        |result| result.as_ref().err().cloned().unwrap_or(Reason::NORMAL)
    }
}

impl<T, E: Display> ProbeFailure<Result<T, E>> for &&Probe<Result<T, E>> {
    fn failure(&self) -> Failure<Result<T, E>> {
        |result| result.as_ref().err().map_or(Reason::NORMAL, Reason::error)
    }
}

impl<T, E> ProbeFailure<Result<T, E>> for &Probe<Result<T, E>> {
    fn failure(&self) -> Failure<Result<T, E>> {
        |result| if result.is_ok() { Reason::NORMAL } else { atoms::ERROR.into() }
    }
}

impl<R> ProbeFailure<R> for Probe<R> {}
