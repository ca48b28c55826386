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
    pub(crate) is_bad_option: bool,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    fn new(reason: Atom, cause: impl Into<Cow<'static, str>>) -> Self {
        Self { reason, cause: cause.into(), is_bad_option: false }
    }

    /// The same error, as one in a list of options.
    pub(crate) fn in_options(self) -> Self {
        Self { is_bad_option: true, ..self }
    }

    pub(crate) fn badarg(cause: impl Into<Cow<'static, str>>) -> Self {
        Self::new(atoms::BADARG, cause)
    }

    pub(crate) fn system_limit(cause: impl Into<Cow<'static, str>>) -> Self {
        Self::new(atoms::SYSTEM_LIMIT, cause)
    }

    pub(crate) fn function_clause(cause: &'static str) -> Self {
        Self::new(atom!("function_clause"), cause)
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
