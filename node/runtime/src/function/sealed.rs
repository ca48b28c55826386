//! Traits that users can't name, so that those built on them can grow.

use std::any::Any;
use std::fmt::Display;

use super::{Function, Local, Mfa};
use crate::guest::Bytecode;
use crate::{Process, Reason};

pub trait Code<M> {}

impl<M, F> Code<M> for Local<F> {}
impl<M, A, R> Code<M> for Function<M, A, R> {}
impl<M, F> Code<M> for Bytecode<F> {}
impl<M, F: FnOnce(Process<M>) -> Fut, Fut> Code<M> for F {}

pub trait Named {}

impl<M, A, R> Named for Function<M, A, R> {}
impl<M, A, R> Named for Mfa<M, A, R> {}

/// What a closure that is spawned may return.
#[diagnostic::on_unimplemented(
    message = "a spawned closure returns `()` or `Result<(), E>`, not `{Self}`"
)]
pub trait Outcome: 'static {
    fn into_reason(self) -> Reason;
}

impl Outcome for () {
    fn into_reason(self) -> Reason {
        Reason::NORMAL
    }
}

impl<E: Display + 'static> Outcome for Result<(), E> {
    fn into_reason(self) -> Reason {
        let Err(error) = self else { return Reason::NORMAL };
        (&error as &dyn Any).downcast_ref().cloned().unwrap_or_else(|| Reason::error(error))
    }
}

/// A closure that loops for ever returns `!`, which stable Rust can name only as a function's result.
impl Outcome for <fn() -> ! as Returns>::Output {
    fn into_reason(self) -> Reason {
        self
    }
}

pub trait Returns {
    type Output;
}

impl<T> Returns for fn() -> T {
    type Output = T;
}
