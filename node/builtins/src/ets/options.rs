//! What sort of table it is.

use std::fmt;

use serde::{Deserialize, Serialize};
use trapline_term::{Atom, Pid, Ref};

/// How many rows a key may have, and which keys are the same.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Kind {
    /// One row for each key. Keys must match, so `1` and `1.0` are two.
    #[default]
    Set,
    /// One row for each key, in the keys' order. Keys are compared, so `1` and `1.0` are one.
    OrderedSet,
    /// Any number of different rows for each key, oldest first. Keys must match.
    Bag,
    /// A bag in which the same row can be more than once.
    DuplicateBag,
}

/// What processes other than the owner may do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Access {
    /// Read, write, and delete the table.
    Public,
    /// Read.
    #[default]
    Protected,
    /// Only see its [`TableInfo`].
    Private,
}

/// A snapshot of a table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TableInfo {
    /// What identifies it.
    pub id: Ref,
    /// The name that it can be opened by.
    pub name: Option<Atom>,
    /// Its kind.
    pub kind: Kind,
    /// Which element of a row is the key, from 1.
    pub key_position: usize,
    /// Who may use it.
    pub access: Access,
    /// The process that it ends with.
    pub owner: Pid,
    /// The process that gets it when the owner exits.
    pub heir: Option<Pid>,
    /// How many rows it has.
    pub len: usize,
    /// About how many bytes its rows take, with the binaries that they share.
    pub memory: usize,
}

impl Kind {
    /// What Erlang calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Set => "set",
            Self::OrderedSet => "ordered_set",
            Self::Bag => "bag",
            Self::DuplicateBag => "duplicate_bag",
        }
    }

    pub(super) fn is_set(self) -> bool {
        matches!(self, Self::Set | Self::OrderedSet)
    }
}

impl Access {
    /// What Erlang calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Public => "public",
            Self::Protected => "protected",
            Self::Private => "private",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
