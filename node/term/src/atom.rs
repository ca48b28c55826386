//! Atoms, and the table that interns them.

use std::cmp::Ordering;
use std::fmt;
use std::hash::BuildHasher;
use std::str::FromStr;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{LazyLock, OnceLock};

use dashmap::DashMap;
use parking_lot::Mutex;

use crate::{AtomError, atoms};

pub(crate) const MAX_CHARS: usize = 255;
const DEFAULT_LIMIT: usize = 1 << 20;
/// Leaves indices for the program's literals, which no limit refuses.
const MAX_LIMIT: usize = 1 << 31;

/// A name that is stored once and compared in one instruction.
///
/// All nodes in an OS process share one table of atoms, and an atom is never freed. So use atoms
/// for the names in a program, and strings for its data.
///
/// ```
/// # use trapline_term as trapline;
/// use trapline::{Atom, atom};
///
/// let ready = Atom::new("ready")?;
/// assert_eq!(ready, atom!("ready"));
/// assert_eq!(ready.as_str(), "ready");
/// assert!(ready < atom!("steady"));
/// # Ok::<(), trapline_term::AtomError>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Atom(u32);

impl Atom {
    /// Returns the atom with this text, creating it if need be.
    ///
    /// Fails if the text has more than 255 characters, or the table is full.
    pub fn new(text: &str) -> Result<Atom, AtomError> {
        TABLE.intern(text, Source::Program)
    }

    /// Returns the atom with this text only if it has been created already.
    pub fn existing(text: &str) -> Option<Atom> {
        TABLE.find(text)
    }

    /// The atom's text. Takes no lock.
    #[inline]
    pub fn as_str(&self) -> &'static str {
        match atoms::TEXTS.get(self.0 as usize) {
            Some(text) => text,
            None => TABLE.text(*self),
        }
    }

    pub(crate) const fn from_index(index: u32) -> Atom {
        Atom(index)
    }

    pub(crate) const fn index(self) -> u32 {
        self.0
    }
}

/// Like [`Atom::new`], for text from outside the program.
///
/// Atoms created this way share a quota of half the table, so no input can use the table up.
pub fn atom_from_peer(text: &str) -> Result<Atom, AtomError> {
    TABLE.intern(text, Source::Peer)
}

/// The hash that OTP has for an atom. It depends only on the text, so it is the same in every run.
#[inline]
pub fn atom_hash(atom: Atom) -> u32 {
    TABLE.entry(atom).1
}

/// Weinberger's hash of a name, in which a character of Latin-1 is one byte and any other is UTF-8.
fn hash_of(text: &str) -> u32 {
    let add = |hash: u32, byte: u8| {
        let hash = (hash << 4).wrapping_add(byte.into());
        (hash ^ (hash >> 24 & 0xF0)) & 0x0FFF_FFFF
    };
    text.chars().fold(0, |hash, c| match u8::try_from(c) {
        Ok(byte) => add(hash, byte),
        Err(_) => c.encode_utf8(&mut [0; 4]).bytes().fold(hash, add),
    })
}

/// How many atoms exist.
pub fn atom_count() -> usize {
    TABLE.usage.lock().count
}

/// How many atoms may exist.
pub fn atom_limit() -> usize {
    TABLE.usage.lock().limit
}

/// Sets how many atoms may exist in this OS process, half of them from peers. Atoms that exist stay.
pub fn set_atom_limit(limit: usize) {
    TABLE.usage.lock().limit = limit.min(MAX_LIMIT);
}

/// The [`Atom`] for a string literal, looked up once. It can't fail: a literal that is too long
/// doesn't compile, and a full table still takes it.
///
/// ```
/// # use trapline_term as trapline;
/// assert_eq!(trapline::atom!("$gen_call").as_str(), "$gen_call");
/// ```
#[macro_export]
macro_rules! atom {
    ($text:literal) => {{
        static LITERAL: $crate::AtomLiteral = $crate::AtomLiteral::new($text);
        LITERAL.get()
    }};
}

/// The cache behind [`atom!`].
#[doc(hidden)]
#[derive(Debug)]
pub struct AtomLiteral {
    text: &'static str,
    atom: OnceLock<Atom>,
}

impl AtomLiteral {
    pub const fn new(text: &'static str) -> Self {
        assert!(fits(text), "an atom has at most 255 characters");
        Self { text, atom: OnceLock::new() }
    }

    #[inline]
    pub fn get(&self) -> Atom {
        *self.atom.get_or_init(|| atom_from_literal(self.text))
    }
}

/// What [`atom!`] does, for text in a table of the program's own.
///
/// # Panics
/// If the text is too long for an atom.
pub fn atom_from_literal(text: &'static str) -> Atom {
    TABLE.intern(text, Source::Literal).expect("a literal is short enough")
}

/// Whether the text is short enough for an atom.
pub(crate) const fn fits(text: &str) -> bool {
    let bytes = text.as_bytes();
    if bytes.len() <= MAX_CHARS {
        return true;
    }
    let (mut at, mut chars) = (0, 0);
    while at < bytes.len() && chars <= MAX_CHARS {
        chars += text.is_char_boundary(at) as usize;
        at += 1;
    }
    chars <= MAX_CHARS
}

static TABLE: LazyLock<Table> = LazyLock::new(|| Table::new(DEFAULT_LIMIT));

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Literal,
    Program,
    Peer,
}

/// An atom's text and its hash.
type Entry = (&'static str, u32);
type Segment = Box<[OnceLock<Entry>]>;

struct Table {
    by_text: DashMap<&'static str, Atom, foldhash::fast::RandomState>,
    /// The index last found for each hash. Every thread decodes the same few names, and would
    /// otherwise contend for their shards' locks.
    recent: [AtomicU32; 1024],
    /// Segment `n` has `2^n` slots. Nothing ever moves, so readers need no lock.
    texts: [OnceLock<Segment>; 32],
    /// Held while an atom is created, so that each text gets one index.
    usage: Mutex<Usage>,
}

struct Usage {
    count: usize,
    from_peers: usize,
    limit: usize,
}

impl Table {
    fn new(limit: usize) -> Self {
        let table = Table {
            by_text: DashMap::default(),
            recent: [const { AtomicU32::new(0) }; _],
            texts: Default::default(),
            usage: Mutex::new(Usage { count: atoms::TEXTS.len(), from_peers: 0, limit }),
        };
        for (index, text) in (0..).zip(atoms::TEXTS) {
            table.publish(Atom(index), text);
        }
        table
    }

    fn find(&self, text: &str) -> Option<Atom> {
        let recent =
            &self.recent[self.by_text.hasher().hash_one(text) as usize % self.recent.len()];
        let guess = Atom(recent.load(Acquire));
        if self.text(guess) == text {
            return Some(guess);
        }
        let atom = *self.by_text.get(text)?;
        recent.store(atom.0, Release);
        Some(atom)
    }

    fn intern(&self, text: &str, source: Source) -> Result<Atom, AtomError> {
        if !fits(text) {
            return Err(AtomError::TooLong);
        }
        if let Some(atom) = self.find(text) {
            return Ok(atom);
        }
        let mut usage = self.usage.lock();
        if let Some(atom) = self.find(text) {
            return Ok(atom);
        }
        if source != Source::Literal && usage.count >= usage.limit {
            return Err(AtomError::TableFull { limit: usage.limit });
        }
        if source == Source::Peer {
            let quota = usage.limit / 2;
            if usage.from_peers >= quota {
                return Err(AtomError::QuotaSpent { quota });
            }
            usage.from_peers += 1;
        }
        let atom = Atom(usage.count as u32);
        usage.count += 1;
        self.publish(atom, String::from(text).leak());
        Ok(atom)
    }

    /// Stores the text first, so whoever finds the atom can read it.
    fn publish(&self, atom: Atom, text: &'static str) {
        self.slot(atom).get_or_init(|| (text, hash_of(text)));
        self.by_text.insert(text, atom);
    }

    fn text(&self, atom: Atom) -> &'static str {
        self.entry(atom).0
    }

    fn entry(&self, atom: Atom) -> &Entry {
        self.slot(atom).get().expect("an atom's text is stored before the atom is handed out")
    }

    fn slot(&self, atom: Atom) -> &OnceLock<Entry> {
        let position = atom.0 as usize + 1;
        let segment = position.ilog2() as usize;
        let len = 1 << segment;
        &self.texts[segment].get_or_init(|| vec![OnceLock::new(); len].into())[position - len]
    }
}

impl Ord for Atom {
    fn cmp(&self, other: &Self) -> Ordering {
        if self == other { Ordering::Equal } else { self.as_str().cmp(other.as_str()) }
    }
}

impl PartialOrd for Atom {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl AsRef<str> for Atom {
    fn as_ref(&self) -> &str {
        self.as_str()
    }
}

impl From<bool> for Atom {
    fn from(value: bool) -> Self {
        if value { atoms::TRUE } else { atoms::FALSE }
    }
}

/// Takes the bare text, as `Display` writes it. Parsed text is input, so it draws on the peers' quota.
impl FromStr for Atom {
    type Err = AtomError;

    fn from_str(text: &str) -> Result<Self, AtomError> {
        atom_from_peer(text)
    }
}

/// The bare text. `Debug` quotes and escapes it, as Erlang does.
impl fmt::Display for Atom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn peers_get_half_the_table_and_literals_always_fit() {
        let table = Table::new(400);
        let fill = |prefix: &str, source| {
            (0..).find_map(|n| Some((n, table.intern(&format!("{prefix}{n}"), source).err()?)))
        };
        assert_eq!(fill("peer", Source::Peer), Some((200, AtomError::QuotaSpent { quota: 200 })));
        let left = 200 - atoms::TEXTS.len();
        assert_eq!(fill("own", Source::Program), Some((left, AtomError::TableFull { limit: 400 })));
        assert_eq!(table.intern("own0", Source::Peer).ok(), table.find("own0"));
        assert_eq!(table.text(table.intern("literal", Source::Literal).unwrap()), "literal");
    }

    #[test]
    fn racing_threads_agree_on_every_atom() {
        let table = Table::new(DEFAULT_LIMIT);
        let intern_all = || -> Vec<u32> {
            (0..2000).map(|n| table.intern(&n.to_string(), Source::Peer).unwrap().0).collect()
        };
        std::thread::scope(|scope| {
            let other = scope.spawn(intern_all);
            assert_eq!(intern_all(), other.join().unwrap());
        });
        assert_eq!(table.usage.lock().from_peers, 2000);
    }

    #[test]
    fn length_is_counted_in_characters() {
        assert!(Atom::new(&"ж".repeat(255)).is_ok());
        assert_eq!(Atom::new(&"ж".repeat(256)), Err(AtomError::TooLong));
        assert_eq!(Atom::new(&"a".repeat(256)), Err(AtomError::TooLong));
    }
}
