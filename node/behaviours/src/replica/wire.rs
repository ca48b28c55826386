//! What nodes say to each other about groups or topics.
//!
//! A node *follows* each peer: it asks for a feed of that peer's own members, under a token that no
//! other request has. A service that lags may answer an old request over a new connection, or to a
//! restarted node, and the token shows that answer to be stale.

use serde::{Deserialize, Serialize};
use trapline_runtime::Monitor;
use trapline_runtime::internal::behaviours::reductions;
use trapline_term::{Binary, Pid, Term, etf};

/// A key in the external term format, which has one spelling for each term. It is never
/// decoded, so a peer's keys make no atoms.
pub(crate) type Key = Binary;

pub(crate) fn key_of(term: &Term) -> Key {
    let mut key = Vec::new();
    etf::encode(term.as_ref(), &mut key);
    reductions::spend(key.len() / reductions::BYTES_PER_REDUCTION);
    key.into()
}

/// These keep a feed's message under 64 KiB, which every node accepts.
pub(crate) const LARGEST_KEY: usize = 16 * 1024;
pub(crate) const BATCH_BYTES: usize = 32 * 1024;

/// `from` is the sender's service, and `token` is the follower's monitor on the one it follows.
#[derive(Serialize, Deserialize)]
pub(crate) enum Message<I> {
    /// Asks for a new feed in place of any other: all members, a [`Entry::Mark`], then each change.
    /// `late` says that the connection is older than the service, which may have missed a `Follow`.
    Follow { from: Pid, token: Monitor, late: bool },
    /// Asks for a [`Entry::Mark`] behind all changes so far.
    Ping { from: Pid, token: Monitor },
    /// The next part of a feed.
    Feed { from: Pid, token: Monitor, entries: Vec<Entry> },
    /// What one table has for the other.
    Items { from: Pid, items: Vec<I> },
}

/// A member travels as the id in its pid. The rest is the sender's, so a node speaks only for itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Entry {
    Join(Key, u64),
    Leave(Key, u64),
    Mark,
}

impl Entry {
    pub(super) fn membership(&self) -> Option<(&Key, u64)> {
        match self {
            Self::Join(key, id) | Self::Leave(key, id) => Some((key, *id)),
            Self::Mark => None,
        }
    }

    /// No less than its encoded size.
    pub(super) fn size(&self) -> usize {
        32 + self.membership().map_or(0, |(key, _)| key.len())
    }
}
