//! Why an admin command failed.

use trapline_runtime::Cause;

/// Why an admin command failed. Each prints as one line.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The target is neither a node's name nor `host:port`.
    #[error("{0}")]
    BadTarget(String),
    /// The node wasn't reached, or didn't let the client in. Nothing was done.
    #[error("cannot connect to {target}: {cause}")]
    Connect {
        /// The node, as it was given.
        target: String,
        /// What went wrong.
        cause: Cause,
    },
    /// The connection ended during the command, which may have been carried out.
    #[error("lost the connection to {target}: {cause}")]
    Lost {
        /// The node, as it was given.
        target: String,
        /// What went wrong.
        cause: Cause,
    },
    /// The node has no such function.
    #[error("{0}")]
    Undefined(String),
    /// A term can't be read, is too large, or doesn't fit where it was given.
    #[error("{0}")]
    BadArgument(String),
    /// The name to register is taken or not allowed.
    #[error("{0}")]
    BadName(String),
    /// Processes run the old version of a module that was to be loaded.
    #[error("{0}")]
    InUse(String),
    /// The called function's process or the server exited, with this reason, instead of answering.
    #[error("the call crashed: {0}")]
    Crashed(String),
    /// The node couldn't do it for another reason, as when it is stopping.
    #[error("{0}")]
    Failed(String),
}
