//! Surviving a destructor that panics.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::panic_reason;

/// Holds a user's value for later, such as a monitor's function or a timer's message.
///
/// An unused value may be dropped in another process's exit or on a connection's task, so a panic
/// in its destructor is caught and logged.
#[derive(Debug)]
pub struct DropGuard<T>(Option<T>);

impl<T> DropGuard<T> {
    /// Guards `value`.
    #[inline]
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }

    /// The value.
    #[inline]
    pub fn get(&self) -> &T {
        self.0.as_ref().expect("it is emptied only as it is consumed")
    }

    /// Takes the value out of the guard.
    #[inline]
    pub fn into_inner(mut self) -> T {
        self.0.take().expect("it is emptied only as it is consumed")
    }
}

impl<T> Drop for DropGuard<T> {
    fn drop(&mut self) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| drop(self.0.take()))) {
            let reason = panic_reason(&*panic);
            tracing::error!(reason = %format_args!("{reason:.1000}"), "a destructor panicked");
        }
    }
}
