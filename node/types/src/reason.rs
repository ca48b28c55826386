//! Exit reasons.

use std::any::Any;
use std::fmt;

use serde::{Deserialize, Serialize};

use trapline_term::{Atom, Term, TermRef, atoms};

/// Why a process exited: any term, as in Erlang.
///
/// ```
/// use trapline::{Reason, atom};
///
/// let reason = Reason::shutdown(atom!("sold_out"));
/// assert_eq!(reason.to_string(), "{shutdown,sold_out}");
/// assert!(reason.is_shutdown() && !reason.is_normal());
/// assert_eq!(reason.shutdown_detail().unwrap(), atom!("sold_out"));
/// ```
///
/// | The process | Reason |
/// |---|---|
/// | returned | `normal` |
/// | returned an `Err` | `{error, Text}` |
/// | panicked | `{panic, Text}` |
/// | was killed, or passed its memory limit | `killed` |
/// | passed its mailbox's bound | `mailbox_overflow` |
/// | was told by its node to stop | `shutdown` |
/// | did not exist | `noproc` |
/// | is on a node that can't be reached | `noconnection` |
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Reason(Term);

impl Reason {
    /// The process finished. This doesn't end linked processes.
    pub const NORMAL: Self = Self(Term::atom(atoms::NORMAL));
    /// The process was asked to stop.
    pub const SHUTDOWN: Self = Self(Term::atom(atoms::SHUTDOWN));
    /// Sent as an exit signal, this can't be trapped, and ends its receiver with `KILLED`.
    pub const KILL: Self = Self(Term::atom(atoms::KILL));
    /// The process was killed.
    pub const KILLED: Self = Self(Term::atom(atoms::KILLED));
    /// There is no such process.
    pub const NOPROC: Self = Self(Term::atom(atoms::NOPROC));
    /// The connection to the process's node was lost, or could not be made.
    pub const NOCONNECTION: Self = Self(Term::atom(atoms::NOCONNECTION));
    /// The real reason was corrupt when it arrived from another node.
    pub const UNDECODABLE: Self = Self(Term::atom(atoms::UNDECODABLE));
    /// The process's mailbox passed its bound.
    pub const MAILBOX_OVERFLOW: Self = Self(Term::atom(atoms::MAILBOX_OVERFLOW));
    /// The process was not started, since its node had its `max_processes`.
    pub const SYSTEM_LIMIT: Self = Self(Term::atom(atoms::SYSTEM_LIMIT));

    /// `{error, Text}`, as when a process returns an `Err`.
    pub fn error(error: impl fmt::Display) -> Self {
        Self::tagged(atoms::ERROR, format!("{error:#}"))
    }

    /// `{shutdown, Detail}`: an end that is no crash, and says why.
    pub fn shutdown(detail: impl Into<Term>) -> Self {
        Self(Term::tuple([Term::atom(atoms::SHUTDOWN), detail.into()]))
    }

    /// Whether this is `normal`.
    #[inline]
    pub fn is_normal(&self) -> bool {
        self.0.as_atom() == Some(atoms::NORMAL)
    }

    /// Whether this is `shutdown` or `{shutdown, _}`, which end linked processes and are no crash.
    pub fn is_shutdown(&self) -> bool {
        self.0.as_atom() == Some(atoms::SHUTDOWN) || self.shutdown_detail().is_some()
    }

    /// The `Detail`, if this is `{shutdown, Detail}`.
    pub fn shutdown_detail(&self) -> Option<TermRef<'_>> {
        let &[tag, detail] = self.0.as_tuple()? else { return None };
        (tag == atoms::SHUTDOWN).then_some(detail)
    }

    /// The reason as a term.
    pub fn term(&self) -> &Term {
        &self.0
    }

    fn tagged(tag: Atom, text: String) -> Self {
        Self(Term::tuple([Term::atom(tag), Term::from(text)]))
    }
}

/// The exit reason of a process that has panicked with `panic`.
pub fn panic_reason(panic: &(dyn Any + Send)) -> Reason {
    let text = panic.downcast_ref::<&str>().copied();
    let text = text.or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    Reason::tagged(atoms::PANIC, text.unwrap_or("a panic without a message").to_owned())
}

impl From<Term> for Reason {
    fn from(term: Term) -> Self {
        Self(term)
    }
}

impl From<Atom> for Reason {
    fn from(atom: Atom) -> Self {
        Self(Term::atom(atom))
    }
}

impl From<Reason> for Term {
    fn from(reason: Reason) -> Self {
        reason.0
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl std::error::Error for Reason {}

impl fmt::Debug for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
