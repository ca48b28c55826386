//! Plain helpers and values, which know nothing of processes.

pub(crate) mod sync;

pub(crate) use trapline_types::{Deadline, DropGuard, LogThrottle};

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
