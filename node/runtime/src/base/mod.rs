//! Plain helpers and values, which know nothing of processes.

mod deadline;
pub(crate) mod sync;

pub use self::deadline::Deadline;

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
pub(crate) use trapline_types::DropGuard;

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
