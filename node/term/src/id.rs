//! Pids, references and ports: names that are good on any node.
//!
//! Each holds its node's name and creation, the number that tells one run of that node from the
//! next. They are ordered as OTP orders them.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use crate::Atom;
use crate::renaming::{current_name, first_name};

/// Identifies a process.
///
/// Its text is `<Node.Number.Serial.Creation>`, and means the same on every node.
///
/// ```
/// # use trapline_term as trapline;
/// use trapline::Pid;
///
/// let pid: Pid = "<a@127.0.0.1:7400.85.0.1699>".parse()?;
/// assert_eq!(pid.node().as_str(), "a@127.0.0.1:7400");
/// assert_eq!((pid.id(), pid.creation()), (85, 1699));
/// # Ok::<(), trapline_term::ParseError>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pid {
    id: u64,
    pub(crate) node: Atom,
    creation: u32,
}

impl Pid {
    /// The pid with these parts. `id` is Erlang's `number | serial << 32`.
    #[inline]
    pub fn new(node: Atom, id: u64, creation: u32) -> Self {
        Self { id, node: first_name(node, creation), creation }
    }

    /// The name of the process's node.
    #[inline]
    pub fn node(&self) -> Atom {
        current_name(self.node, self.creation)
    }

    /// What tells the process from the others on its node.
    pub const fn id(&self) -> u64 {
        self.id
    }

    /// What tells this run of the node from others under the same name.
    pub const fn creation(&self) -> u32 {
        self.creation
    }
}

/// A value that is unique in a cluster, such as names a monitor or a call.
///
/// Its text is `#Ref<Node.Creation/Words>`, with the most significant word first.
///
/// ```
/// # use trapline_term as trapline;
/// use trapline::{Ref, atom};
///
/// let reference = Ref::new(atom!("a@host"), 1699, &[7, 0, 1]).unwrap();
/// assert_eq!(reference.to_string(), "#Ref<a@host.1699/1.0.7>");
/// ```
#[derive(Clone, Copy)]
pub struct Ref {
    pub(crate) node: Atom,
    creation: u32,
    /// Zero past `len`.
    words: [u32; Ref::MAX_WORDS],
    len: u8,
}

impl Ref {
    pub(crate) const MAX_WORDS: usize = 5;

    /// The reference with these parts, or `None` unless there are one to five words.
    #[inline]
    pub fn new(node: Atom, creation: u32, words: &[u32]) -> Option<Self> {
        let mut padded = [0; Self::MAX_WORDS];
        padded.get_mut(..words.len())?.copy_from_slice(words);
        (!words.is_empty()).then_some(Self::padded(node, creation, padded, words.len() as u32))
    }

    /// The same for `len` words that are known to be one to five, followed by zeros.
    #[inline]
    pub(crate) fn padded(
        node: Atom,
        creation: u32,
        words: [u32; Self::MAX_WORDS],
        len: u32,
    ) -> Self {
        Self { node: first_name(node, creation), creation, words, len: len as u8 }
    }

    /// The name of the node that made the reference.
    #[inline]
    pub fn node(&self) -> Atom {
        current_name(self.node, self.creation)
    }

    /// What tells that run of the node from others under the same name.
    pub const fn creation(&self) -> u32 {
        self.creation
    }

    /// The reference's number, least significant word first, as on the wire.
    #[inline]
    pub fn words(&self) -> &[u32] {
        &self.words[..usize::from(self.len)]
    }

    /// Leaves out the length: to OTP, leading zeros don't make a different reference.
    #[inline]
    fn key(&self) -> (Atom, u32, [u32; Self::MAX_WORDS]) {
        let mut words = self.words;
        words.reverse();
        (self.node, self.creation, words)
    }
}

impl PartialEq for Ref {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Ref {}

impl Ord for Ref {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl PartialOrd for Ref {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Ref {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

/// Identifies an Erlang port. Its text is `#Port<Node.Id.Creation>`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Port {
    pub(crate) node: Atom,
    creation: u32,
    id: u64,
}

impl Port {
    /// The port with these parts.
    #[inline]
    pub fn new(node: Atom, id: u64, creation: u32) -> Self {
        Self { node: first_name(node, creation), creation, id }
    }

    /// The name of the port's node.
    #[inline]
    pub fn node(&self) -> Atom {
        current_name(self.node, self.creation)
    }

    /// What tells the port from the others on its node.
    pub const fn id(&self) -> u64 {
        self.id
    }

    /// What tells this run of the node from others under the same name.
    pub const fn creation(&self) -> u32 {
        self.creation
    }
}
