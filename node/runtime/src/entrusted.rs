//! Users' values that the runtime keeps for later, such as a monitor's function or a timer's message.
//!
//! One that is never used gets dropped wherever its tie ends: in another process's exit, or on a
//! connection's task. A panic in its `Drop` must not end those.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::Reason;

/// Full until [`Entrusted::into_inner`] consumes it.
pub(crate) struct Entrusted<T>(Option<T>);

impl<T> Entrusted<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Some(value))
    }

    pub(crate) fn get(&self) -> &T {
        self.0.as_ref().expect("it is emptied only as it is consumed")
    }

    pub(crate) fn into_inner(mut self) -> T {
        self.0.take().expect("it is emptied only as it is consumed")
    }
}

impl<T> Drop for Entrusted<T> {
    fn drop(&mut self) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| drop(self.0.take()))) {
            let reason = Reason::from_panic(&*panic);
            tracing::error!(reason = %format_args!("{reason:.1000}"), "a destructor panicked");
        }
    }
}
