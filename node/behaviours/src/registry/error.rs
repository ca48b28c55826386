//! Why a process doesn't get a key.

use trapline_runtime::Dest;
use trapline_term::{Pid, Term};

/// Why [`Registry::register`](crate::Registry::register) failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RegisterError {
    /// Another process has the key.
    #[error("the key {key:.200} is taken by {holder}")]
    #[non_exhaustive]
    Taken {
        /// The key.
        key: Term,
        /// The process that has it.
        holder: Pid,
    },
    /// Only a live process on the registry's node can hold a key.
    #[error("can't register: the process is not alive on this node")]
    NoProcess,
}

/// Why [`Registry::get_or_start`](crate::Registry::get_or_start) gave no process.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GetOrStartError<E> {
    /// This caller's own start failed.
    #[error("the start failed: {0}")]
    Failed(E),
    /// The start gave this process, which is on another node. It is left running.
    #[error("{0} was started on another node, so it can't hold a key here; use a group")]
    NotLocal(Dest),
}
