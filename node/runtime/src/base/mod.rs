//! Plain helpers and values, which know nothing of processes.

mod deadline;
pub(crate) mod sync;

pub use self::deadline::Deadline;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use trapline_types::panic_reason;

/// Implements `Debug` for each type, by arguments for `write!`.
macro_rules! debug_as {
    ($([$($generics:tt)*] $type:ty, |$this:ident| ($($text:tt)*);)+) => {$(
        impl<$($generics)*> std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let $this = self;
                write!(f, $($text)*)
            }
        }
    )+};
}
pub(crate) use debug_as;

/// Holds a user's value for later, such as a monitor's function or a timer's message.
///
/// An unused value may be dropped in another process's exit or on a connection's task, so a panic
/// in its destructor is caught and logged.
pub(crate) struct DropGuard<T>(Option<T>);

impl<T> DropGuard<T> {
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

impl<T> Drop for DropGuard<T> {
    fn drop(&mut self) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| drop(self.0.take()))) {
            let reason = panic_reason(&*panic);
            tracing::error!(reason = %format_args!("{reason:.1000}"), "a destructor panicked");
        }
    }
}

/// Lets one line a second into the log.
#[derive(Debug, Default)]
pub struct LogThrottle(Mutex<(Option<Instant>, u64)>);

impl LogThrottle {
    /// If a line may be logged now, how many were held back since the last.
    pub fn allow(&self) -> Option<u64> {
        let (last, held_back) = &mut *self.0.lock();
        if last.is_some_and(|last| last.elapsed() < Duration::from_secs(1)) {
            *held_back += 1;
            return None;
        }
        *last = Some(Instant::now());
        Some(std::mem::take(held_back))
    }
}
