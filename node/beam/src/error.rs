//! Why a module was not loaded.

use std::io;
use std::path::PathBuf;

use trapline_term::Atom;

/// Why a module was not loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// No folder on the code path has it.
    #[error("there is no {0}.beam on the code path")]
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
    /// The code has an operation that is not implemented.
    #[error("the instruction {0} is not supported")]
    Unsupported(&'static str),
    /// A guard calls a function that is no guard function.
    #[error("there is no guard function {0}")]
    MissingFunction(String),
    /// The file holds another module than was asked for.
    #[error("the file holds the module {found}, not {wanted}")]
    WrongModule {
        /// The module that was asked for.
        wanted: Atom,
        /// The module in the file.
        found: Atom,
    },
    /// The module has an old version already.
    #[error("the old version of {0} has not been purged")]
    NotPurged(Atom),
}

pub(crate) type Result<T, E = LoadError> = std::result::Result<T, E>;

pub(crate) fn malformed(what: impl Into<String>) -> LoadError {
    LoadError::Malformed(what.into())
}
