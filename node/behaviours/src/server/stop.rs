//! How a handler ends its server.

use std::any::Any;
use std::fmt::Display;

use trapline_runtime::Reason;

/// What a handler returns: `Ok` to go on, or `Err` to stop the server.
pub type Handled = Result<(), Stop>;

/// The end of a server, with its exit reason.
///
/// `?` turns any error into one, with the reason `{error, Text}`, or with the error itself if that is
/// a [`Reason`]. Unless the reason is `normal`, `shutdown` or `{shutdown, _}`, the server has crashed,
/// and that is logged. A caller whose `Reply` the failing handler held is told the reason.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stop(Reason);

impl Stop {
    /// The server has finished. Linked processes go on.
    pub const NORMAL: Self = Self(Reason::NORMAL);
    /// The server has finished, and linked processes end with it.
    pub const SHUTDOWN: Self = Self(Reason::SHUTDOWN);

    /// Stops with any term as the reason.
    pub fn because(reason: impl Into<Reason>) -> Self {
        Self(reason.into())
    }

    /// Whether it is no crash.
    pub(super) fn is_orderly(&self) -> bool {
        self.0.is_normal() || self.0.is_shutdown()
    }
}

impl<E: Display + 'static> From<E> for Stop {
    fn from(error: E) -> Self {
        Self((&error as &dyn Any).downcast_ref().cloned().unwrap_or_else(|| Reason::error(error)))
    }
}

impl From<Stop> for Reason {
    fn from(stop: Stop) -> Self {
        stop.0
    }
}
