//! What can go wrong. Erlang reports all of it as `badarg`.

use trapline_term::{Atom, AtomError, DecodeError, EncodeError, ParseError, Term};

use super::{Access, Kind};

/// Why an operation on a table failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TableError {
    /// The table was deleted, or its owner exited.
    #[error("the table no longer exists: it was deleted, or its owner exited")]
    Deleted,
    /// The table's [`Access`] keeps this operation for its owner.
    #[error("the table is {0}, and the caller doesn't own it")]
    Denied(Access),
    /// Only the owner may give a table away, or change its heir or its access.
    #[error("only the table's owner may do that")]
    NotOwner,
    /// The process that was to own the table can't.
    #[error("a table's new owner must be another live process on its node")]
    BadOwner,
    /// Another table on the node has the name.
    #[error("there is already a table named {0}")]
    NameTaken(Atom),
    /// The name can't be made an atom.
    #[error("bad name for a table: {0}")]
    BadName(#[from] AtomError),
    /// The row isn't a tuple, or is too short to have a key.
    #[error("a row must be a tuple with its key at position {key_position}, not {row:.100}")]
    #[non_exhaustive]
    BadRow {
        /// The row.
        row: Term,
        /// Where the table's rows have their key.
        key_position: usize,
    },
    /// The row has no element at this position.
    #[error("the row has no position {0}; positions count from 1")]
    BadPosition(usize),
    /// An update is aimed at the key, or a replacement isn't sure to keep it.
    #[error("a row's key can't be changed: keep it as it is, or delete the row and insert another")]
    KeyChange,
    /// No row has this key.
    #[error("no row has the key {0:.100}")]
    NoRow(Term),
    /// A counter, or a number given for one, is this term.
    #[error("a counter takes integers, not {0:.100}")]
    NotInteger(Term),
    /// A counter has outgrown the largest integer.
    #[error("the counter is past the limit on an integer's size")]
    Overflow,
    /// Tables of this kind don't have the operation.
    #[error("that can't be done to a {0}")]
    WrongKind(Kind),
    /// Pages of no results were asked for.
    #[error("a page must hold at least one result")]
    EmptyPage,
    /// A pattern is malformed.
    #[error(transparent)]
    Spec(#[from] SpecError),
    /// A key, row or element has no term.
    #[error("the value can't go in a table: {0}")]
    Encode(#[from] EncodeError),
    /// What the table holds isn't of the type that was asked for. The operation has been done.
    #[error("the table holds another type: {0}")]
    Decode(#[from] DecodeError),
}

/// Why a match spec doesn't compile. Each term is the part at fault.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SpecError {
    /// The text isn't a term.
    #[error("the match spec isn't a term: {0}")]
    Parse(#[from] ParseError),
    /// The spec, or a clause's guards or body, isn't a proper list.
    #[error("a match spec, its guards and its bodies are lists, and {0:.100} is not")]
    NotList(Term),
    /// A clause isn't a tuple of three, or its body is empty.
    #[error("a clause is {{Head, [Guard...], [Result]}}, not {0:.100}")]
    BadClause(Term),
    /// A key of a map in a head is a variable.
    #[error("a map's key in a head can't be the variable {0}")]
    VariableKey(Term),
    /// A guard or a body uses a variable that the head doesn't bind.
    #[error("the head doesn't bind {0}")]
    Unbound(Term),
    /// A tuple in a guard or a body calls no function that match specs have.
    #[error("{0:.100} calls no known function; to build a tuple, write {{{{...}}}}")]
    BadCall(Term),
}
