//! Why a module was not loaded.

use std::io;
use std::path::PathBuf;

use trapline_term::{Atom, Pid, atom};

/// Why a module was not loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// No folder on the code path has it.
    #[error("there is no {0:?}.beam on the code path")]
    NotFound(Atom),
    /// Its file could not be read.
    #[error("cannot read {0:?}: {1}")]
    Unreadable(PathBuf, io::Error),
    /// The bytes are something else.
    #[error("this is not a BEAM file")]
    NotBeam,
    /// The bytes end in the middle of this part.
    #[error("the file is truncated in {0}")]
    Truncated(&'static str),
    /// A part is missing, or makes no sense.
    #[error("the file is malformed: {0}")]
    Malformed(String),
    /// The code has an operation that OTP 27 to 29 don't emit.
    #[error("unknown opcode {0}; compile the module with OTP 27, 28 or 29")]
    UnknownOpcode(u8),
    /// A guard calls a function that is no guard function.
    #[error("there is no guard function {0}")]
    MissingFunction(String),
    /// The file holds another module than was asked for.
    #[error("the file holds the module {found:?}, not {wanted:?}")]
    WrongModule {
        /// The module that was asked for.
        wanted: Atom,
        /// The module in the file.
        found: Atom,
    },
    /// The module has an old version already.
    #[error("the old version of {0:?} has not been purged")]
    NotPurged(Atom),
    /// These processes run the module's old version.
    #[error("the old version of {:?} is in use by {}", .0, some_of(.1))]
    InUse(Atom, Vec<Pid>),
    /// The module is one that the node relies on.
    #[error("{0:?} is sticky, as OTP's own modules are; call code:unstick_mod to replace it")]
    Sticky(Atom),
    /// Several files hold the module.
    #[error("{0:?} is given twice")]
    Duplicated(Atom),
    /// The module's `on_load` function did this, rather than return `ok`.
    #[error("the on_load function of {0:?} {1}")]
    OnLoadFailed(Atom, String),
    /// The module has an `on_load` function, which may fail after the others are in place.
    #[error("{0:?} has an on_load function, so it must be loaded by itself")]
    OnLoadNotAllowed(Atom),
    /// The module's `on_load` function is running, and is the one that asks or can't be waited for.
    #[error("the on_load function of {0:?} has not returned yet")]
    OnLoadPending(Atom),
    /// OTP's code server gave this reason.
    #[error("the code server refused {0:?} with {1:?}")]
    Refused(Atom, Atom),
    /// The node has stopped.
    #[error("the node has stopped")]
    Stopped,
}

impl LoadError {
    /// The atom by which the module `code` reports this error.
    pub(crate) fn reason(&self) -> Atom {
        match self {
            Self::NotFound(_) | Self::Unreadable(..) | Self::Stopped => atom!("nofile"),
            Self::NotPurged(_) | Self::InUse(..) => atom!("not_purged"),
            Self::Sticky(_) => atom!("sticky_directory"),
            Self::Duplicated(_) => atom!("duplicated"),
            Self::OnLoadFailed(..) | Self::OnLoadPending(_) => atom!("on_load_failure"),
            Self::OnLoadNotAllowed(_) => atom!("on_load_not_allowed"),
            _ => atom!("badfile"),
        }
    }

    /// Logs the error, if its [reason](Self::reason) leaves something out.
    pub(crate) fn log(&self, module: Atom) {
        let is_vague = matches!(self, Self::Unreadable(..) | Self::OnLoadFailed(..));
        if is_vague || self.reason() == atom!("badfile") {
            tracing::error!(?module, error = %self, "cannot load a module");
        }
    }
}

fn some_of(pids: &[Pid]) -> String {
    const SHOWN: usize = 3;

    let shown = pids.iter().take(SHOWN).map(Pid::to_string).collect::<Vec<_>>().join(", ");
    match pids.len().saturating_sub(SHOWN) {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

pub(crate) type Result<T, E = LoadError> = std::result::Result<T, E>;

pub(crate) fn malformed(what: impl Into<String>) -> LoadError {
    LoadError::Malformed(what.into())
}
