//! Destinations: the ways to say which process is meant.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use trapline_term::{Atom, Pid, Ref, Term};

use crate::{NameError, NodeName};

/// A process, without a message type. Pids, addresses and names convert into it.
///
/// ```
/// use trapline::{Dest, atom};
///
/// assert_eq!(Dest::from(atom!("log")), Dest::name("log")?);
/// assert_eq!(Dest::name_on("log", "b@db-2")?.to_string(), "{log,'b@db-2'}");
/// # Ok::<(), trapline::NameError>(())
/// ```
///
/// As a term it is what Erlang's `!` takes: a pid, a name, `{Name, Node}` or an alias.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dest {
    /// One process.
    Pid(Pid),
    /// Whoever holds the name on this node.
    Name(Atom),
    /// Whoever holds the name on that node.
    NameOn(Atom, NodeName),
    /// The process that made the alias, while the alias is active.
    Alias(Ref),
}

impl Dest {
    /// A registered name on this node.
    pub fn name(name: impl AsRef<str>) -> Result<Self, NameError> {
        Ok(Self::Name(Atom::new(name.as_ref())?))
    }

    /// A registered name on `node`.
    pub fn name_on(name: impl AsRef<str>, node: impl AsRef<str>) -> Result<Self, NameError> {
        Ok(Self::NameOn(Atom::new(name.as_ref())?, node.as_ref().parse()?))
    }

    /// The pid, if this is one.
    pub fn pid(&self) -> Option<Pid> {
        match self {
            Self::Pid(pid) => Some(*pid),
            _ => None,
        }
    }
}

impl From<Pid> for Dest {
    fn from(pid: Pid) -> Self {
        Self::Pid(pid)
    }
}

/// A registered name on this node.
impl From<Atom> for Dest {
    fn from(name: Atom) -> Self {
        Self::Name(name)
    }
}

/// A registered name on that node.
impl From<(Atom, NodeName)> for Dest {
    fn from((name, node): (Atom, NodeName)) -> Self {
        Self::NameOn(name, node)
    }
}

impl From<Dest> for Term {
    #[inline]
    fn from(dest: Dest) -> Self {
        match dest {
            Dest::Pid(pid) => pid.into(),
            Dest::Name(name) => name.into(),
            Dest::NameOn(name, node) => Term::tuple([name.into(), node.atom().into()]),
            Dest::Alias(alias) => alias.into(),
        }
    }
}

impl TryFrom<&Term> for Dest {
    type Error = NameError;

    fn try_from(term: &Term) -> Result<Self, NameError> {
        if let Some([name, node]) = term.as_tuple()
            && let (Some(name), Some(node)) = (name.as_atom(), node.as_atom())
        {
            return Ok(Self::NameOn(name, node.try_into()?));
        }
        (term.as_pid().map(Self::Pid))
            .or_else(|| term.as_atom().map(Self::Name))
            .or_else(|| term.as_reference().map(Self::Alias))
            .ok_or_else(|| NameError::NotADestination(format!("{term:.100}")))
    }
}

impl PartialEq<Pid> for Dest {
    fn eq(&self, pid: &Pid) -> bool {
        *self == Self::Pid(*pid)
    }
}

impl fmt::Display for Dest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Term::from(*self).fmt(f)
    }
}

impl Serialize for Dest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Pid(pid) if !serializer.is_human_readable() => pid.serialize(serializer),
            _ => Term::from(*self).serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Dest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::try_from(&Term::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

/// A receiver on the node that a signal goes to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Target {
    /// A process.
    Pid(Pid),
    /// Whoever holds the name when the signal arrives. No process can hold `undefined`, so a
    /// carrier passes that for a name which isn't an atom here, and creates none.
    Name(Atom),
    /// The process that made the alias, while the alias is active.
    Alias(Ref),
}

impl Target {
    /// The receiver that `dest` names, and its node unless that is "this one".
    #[inline]
    pub fn of(dest: Dest) -> (Option<Atom>, Self) {
        match dest {
            Dest::Name(name) => (None, Self::Name(name)),
            Dest::NameOn(name, node) => (Some(node.atom()), Self::Name(name)),
            Dest::Pid(pid) => (Some(pid.node()), Self::Pid(pid)),
            Dest::Alias(alias) => (Some(alias.node()), Self::Alias(alias)),
        }
    }

    /// The destination that is this receiver on `node`.
    #[inline]
    pub fn on(self, node: NodeName) -> Dest {
        match self {
            Self::Pid(pid) => Dest::Pid(pid),
            Self::Name(name) => Dest::NameOn(name, node),
            Self::Alias(alias) => Dest::Alias(alias),
        }
    }
}
