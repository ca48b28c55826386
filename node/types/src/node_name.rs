//! Node names.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use trapline_term::{Atom, AtomError, Pid, Term, atom_from_peer, atoms};

/// A node's name, which also says where it is: `name@host`, or `name@host:port` off the default
/// port. An IPv6 address goes in brackets.
///
/// ```
/// let name: trapline::NodeName = "shop@db-1:7400".parse()?;
/// assert_eq!((name.alive(), name.host(), name.port()), ("shop", "db-1", 7400));
/// # Ok::<(), trapline::NameError>(())
/// ```
///
/// A name has one spelling, so `a@host:7373` is the same as `a@host`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "Atom", into = "Atom")]
pub struct NodeName(Atom);

/// A name that can't be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NameError {
    /// The text is not a node's name.
    #[error("{name:?} is not a node name: {problem}; write name@host or name@host:port")]
    #[non_exhaustive]
    NotANode {
        /// The text, cut short if it is long.
        name: String,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// The term names no process.
    #[error("{0} is not a destination: write a name, {{Name,Node}} or a pid")]
    NotADestination(String),
    /// The name can't be an atom.
    #[error(transparent)]
    Atom(#[from] AtomError),
    /// Another process is registered under the name.
    #[error("the name {name:?} is taken by {holder}")]
    #[non_exhaustive]
    Taken {
        /// The name.
        name: Atom,
        /// The process that has it.
        holder: Pid,
    },
    /// The process has a name already, and can have only one.
    #[error("the process is already registered as {0:?}")]
    AlreadyNamed(Atom),
    /// `undefined` stands for no process, so none can have that name.
    #[error("no process can be registered as undefined")]
    Reserved,
    /// Only a live process on this node can be registered.
    #[error("the process is not alive on this node")]
    NoProcess,
}

/// The error for a name that `holder` has.
pub fn name_taken(name: Atom, holder: Pid) -> NameError {
    NameError::Taken { name, holder }
}

/// What the node is called now that started as `name`.
#[inline]
pub fn current_name(name: NodeName, creation: u32) -> NodeName {
    NodeName(trapline_term::current_name(name.0, creation))
}

/// Makes an atom, on the program's account or on its peers'.
type Intern = fn(&str) -> Result<Atom, AtomError>;

struct Parts<'a> {
    alive: &'a str,
    /// With its brackets, if it has any.
    host: &'a str,
    port: u16,
}

impl<'a> Parts<'a> {
    fn of(text: &'a str) -> Result<Self, &'static str> {
        let (alive, address) = text.split_once('@').ok_or("it has no @")?;
        let (host, port) = match address.rsplit_once(':').filter(|_| !address.ends_with(']')) {
            Some((host, port)) => {
                let digits = port.bytes().all(|byte| byte.is_ascii_digit());
                let port = port.parse().ok().filter(|_| digits);
                (host, port.ok_or("the port is not a number up to 65535")?)
            }
            None => (address, NodeName::DEFAULT_PORT),
        };
        let plain = |part: &str| {
            !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
        };
        let ipv6 = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        if !plain(alive) {
            Err("the part before @ must be letters, digits, _, - or .")
        } else if !plain(host) && ipv6.is_none_or(|ip| ip.parse::<std::net::Ipv6Addr>().is_err()) {
            Err("the host must be a host name, an IPv4 address, or an IPv6 address in brackets")
        } else {
            Ok(Self { alive, host, port })
        }
    }

    fn name(&self, intern: Intern) -> Result<NodeName, NameError> {
        let Self { alive, host, port } = *self;
        let text = match port {
            NodeName::DEFAULT_PORT => format!("{alive}@{host}"),
            port => format!("{alive}@{host}:{port}"),
        };
        Ok(NodeName(intern(&text)?))
    }
}

impl NodeName {
    /// The port of a name that gives none.
    pub const DEFAULT_PORT: u16 = 7373;
    /// `nonode@nohost`, the name of a node that was given none.
    pub const NONE: Self = Self(atoms::NONODE_NOHOST);

    /// The name as an atom, which is how pids and terms carry it.
    pub fn atom(&self) -> Atom {
        self.0
    }

    /// The whole name.
    pub fn as_str(&self) -> &'static str {
        self.0.as_str()
    }

    /// The part before the `@`.
    pub fn alive(&self) -> &'static str {
        self.parts().alive
    }

    /// The host, without an IPv6 address's brackets.
    pub fn host(&self) -> &'static str {
        self.parts().host.trim_matches(['[', ']'])
    }

    /// The port.
    pub fn port(&self) -> u16 {
        self.parts().port
    }

    /// The same name at another port.
    pub fn with_port(&self, port: u16) -> Result<Self, NameError> {
        Parts { port, ..self.parts() }.name(Atom::new)
    }

    fn parts(&self) -> Parts<'static> {
        Parts::of(self.as_str()).expect("a name is checked when it is made")
    }
}

fn parse(text: &str, intern: Intern) -> Result<NodeName, NameError> {
    let bad = |problem| NameError::NotANode { name: text.chars().take(100).collect(), problem };
    Parts::of(text).map_err(bad)?.name(intern)
}

/// Reads a name that came from outside, whose atom counts against the peers' quota.
pub fn name_from_peer(text: &str) -> Result<NodeName, NameError> {
    parse(text, atom_from_peer)
}

impl FromStr for NodeName {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        parse(text, Atom::new)
    }
}

impl TryFrom<Atom> for NodeName {
    type Error = NameError;

    fn try_from(atom: Atom) -> Result<Self, NameError> {
        name_from_peer(atom.as_str())
    }
}

impl From<NodeName> for Atom {
    fn from(name: NodeName) -> Self {
        name.0
    }
}

impl From<NodeName> for Term {
    fn from(name: NodeName) -> Self {
        name.0.into()
    }
}

impl AsRef<str> for NodeName {
    fn as_ref(&self) -> &str {
        self.as_str()
    }
}

impl fmt::Display for NodeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for NodeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use crate::*;

    #[test]
    fn n4_a_name_has_one_spelling() {
        for (text, spelling, host, port) in [
            ("a@db-1", "a@db-1", "db-1", 7373),
            ("a@db-1:7373", "a@db-1", "db-1", 7373),
            ("a@127.0.0.1:07400", "a@127.0.0.1:7400", "127.0.0.1", 7400),
            ("a@[::1]", "a@[::1]", "::1", 7373),
            ("a@[::1]:7373", "a@[::1]", "::1", 7373),
            ("a@[::1]:80", "a@[::1]:80", "::1", 80),
        ] {
            let name: NodeName = text.parse().unwrap();
            assert_eq!((name.as_str(), name.host(), name.port()), (spelling, host, port));
        }
    }

    #[test]
    fn a_bad_name_is_refused() {
        let bad =
            ["a", "@h", "a@", "a@h:", "a@h:+1", "a@h:65536", "a b@h", "a@h\n", "a@::1", "a@b@c"];
        for text in bad {
            let error = text.parse::<NodeName>().unwrap_err();
            assert!(matches!(error, NameError::NotANode { .. }), "{text:?} gave {error}");
        }
    }
}
