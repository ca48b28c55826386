//! Why a store failed.

/// A store's failure. Whatever was asked may or may not have been done.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the store {store} {fault}: {detail}")]
pub struct StoreError {
    /// The store's location, without any password.
    pub store: String,
    /// The kind of failure.
    pub fault: Fault,
    /// What the driver said, or what to try.
    pub detail: String,
}

/// The kinds of [`StoreError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// There is no connection, or it broke or timed out.
    #[error("is unreachable")]
    Unreachable,
    /// Another program holds a lock.
    #[error("is locked")]
    Locked,
    /// Its disk or its quota is used up.
    #[error("is full")]
    Full,
    /// It can't be written.
    #[error("is read-only")]
    ReadOnly,
    /// A later release has migrated it.
    #[error("has a newer schema")]
    Newer,
    /// Anything else, such as a wrong password or a file that is no database.
    #[error("failed")]
    Other,
}

impl Fault {
    /// Whether the same request may well succeed in a moment.
    pub fn is_transient(self) -> bool {
        matches!(self, Fault::Unreachable | Fault::Locked)
    }
}
