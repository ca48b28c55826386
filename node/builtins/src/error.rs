//! Why a built-in refused its arguments.

use std::borrow::Cow;

use trapline_runtime::Reason;
use trapline_term::{Atom, atom, atoms};

/// What OTP's function of the same name would raise, and the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}: {cause}")]
pub struct Error {
    reason: Atom,
    cause: Cow<'static, str>,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn badarg(cause: impl Into<Cow<'static, str>>) -> Self {
        Self { reason: atoms::BADARG, cause: cause.into() }
    }

    pub(crate) fn system_limit(cause: impl Into<Cow<'static, str>>) -> Self {
        Self { reason: atoms::SYSTEM_LIMIT, cause: cause.into() }
    }

    pub(crate) fn function_clause(cause: &'static str) -> Self {
        Self { reason: atom!("function_clause"), cause: cause.into() }
    }

    /// Erlang's name for the error: `badarg`, `system_limit` or `function_clause`.
    pub fn reason(&self) -> Atom {
        self.reason
    }
}

impl From<Error> for Reason {
    fn from(error: Error) -> Self {
        error.reason.into()
    }
}
