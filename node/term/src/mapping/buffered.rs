//! Untagged enums, internally tagged enums and flattened structs.
//!
//! For these, serde copies the input into a tree of its own before any type has said what it
//! expects, and then decodes from the copy. That loses two things, which a *session* makes good:
//!
//! - The copy can't tell a tuple from a list, nor hold a pid. So a `Term`, `Atom`, `Pid` or `Ref`
//!   takes the fingerprint of its part of the copy, and decodes the part of the input that has it.
//! - The copy would need `Stop` where the input has `stop`, and a map where it has `{add, 1}`, but
//!   only if an enum is wanted there. serde's errors pass through our error type and name the
//!   variants, so decoding is tried again with those as hints. Each try knows one more of the
//!   program's enums, so the input has no say in how many there can be.
//!
//! A session opens at the first `deserialize_any`. Other types never pay for any of this.

use std::any::type_name;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::hash::RandomState;
use std::mem;
use std::rc::Rc;

use bytes::Bytes;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Expected, Unexpected};
use smallvec::SmallVec;

use super::de::{Deserializer, Result};
use super::fingerprint::{Fingerprinter, Seen};
use super::name;
use crate::etf::Limits;
use crate::etf::budget::Budget;
use crate::etf::decode::read_term;
use crate::etf::read::Reader;
use crate::{DecodeError, Term, atom_from_peer};

type Variants = &'static [&'static str];

/// Decodes a whole encoding, which isn't compressed.
#[inline(always)]
pub(super) fn deserialize<T: DeserializeOwned>(reader: Reader<'_>, limits: Limits) -> Result<T> {
    static NO_HINTS: Hints =
        Hints { bare: Vec::new(), tagged: Vec::new(), ok_is_unit: false, probing: false };
    let mut de = Deserializer::new(reader, limits, Presentation::new(&NO_HINTS));
    let result = whole(&mut de);
    match de.presentation.session {
        None => result,
        Some(session) => retry(de.reader.at(0), limits, result, session.close()),
    }
}

#[inline]
fn whole<T: DeserializeOwned>(de: &mut Deserializer<'_, '_>) -> Result<T> {
    de.reader.version()?;
    let result = T::deserialize(&mut *de);
    if result.is_ok() {
        de.reader.end()?;
    }
    result
}

/// Tries again for as long as there is something to learn. Even a success isn't final, since it
/// may be a catch-all variant standing in for one that only lacked a hint.
#[cold]
fn retry<T: DeserializeOwned>(
    reader: Reader<'_>,
    limits: Limits,
    mut best: Result<T>,
    mut lessons: Lessons,
) -> Result<T> {
    let attempt = |hints: &Hints| {
        let mut de = Deserializer::new(reader, limits, Presentation::new(hints));
        let result = whole::<T>(&mut de);
        (result, de.presentation.session.map(OpenSession::close).unwrap_or_default())
    };
    let mut hints = Hints::default();
    loop {
        let mut learned = learn(&mut hints.bare, lessons.variants);
        learned |= lessons.wanted_unit && !mem::replace(&mut hints.ok_is_unit, true);
        if !learned && lessons.refused_sequence {
            let (_, probe) = attempt(&Hints { probing: true, ..hints.clone() });
            learned = learn(&mut hints.tagged, probe.variants);
        }
        if !learned {
            return best;
        }
        let result;
        (result, lessons) = attempt(&hints);
        if result.is_ok() || best.is_err() {
            best = result;
        }
    }
}

/// Returns whether any of the enums was new.
fn learn(known: &mut Vec<Variants>, enums: impl IntoIterator<Item = Variants>) -> bool {
    let before = known.len();
    for variants in enums {
        if !known.contains(&variants) {
            known.push(variants);
        }
    }
    known.len() > before
}

/// What earlier tries have shown about the type.
#[derive(Clone, Default)]
pub(super) struct Hints {
    /// Enums that were wanted where the input has an atom.
    bare: Vec<Variants>,
    /// Enums that were wanted where the input has a tagged tuple.
    tagged: Vec<Variants>,
    pub(super) ok_is_unit: bool,
    /// Other tagged tuples are shown as a name that no enum has, to make an enum list its variants.
    pub(super) probing: bool,
}

impl Hints {
    pub(super) fn bare_variant(&self, atom: &[u8]) -> Option<(&'static str, Variants)> {
        self.bare.iter().find_map(|&variants| Some((name::variant(atom, variants)?, variants)))
    }

    pub(super) fn tagged_variant(&self, atom: &[u8]) -> Option<&'static str> {
        self.tagged.iter().find_map(|variants| name::variant(atom, variants))
    }
}

/// What serde complained of during one try.
#[derive(Default)]
struct Lessons {
    variants: Vec<Variants>,
    refused_sequence: bool,
    wanted_unit: bool,
}

pub(super) fn note_variants(variants: Variants) {
    if let Some(session) = Session::current() {
        learn(&mut session.lessons.borrow_mut().variants, [variants]);
    }
}

pub(super) fn note_refusal(unexpected: Unexpected<'_>, expected: &dyn Expected) {
    if let Some(session) = Session::current() {
        let wanted_unit =
            unexpected == Unexpected::Str("ok") && expected.to_string().starts_with("unit");
        let mut lessons = session.lessons.borrow_mut();
        lessons.refused_sequence |= unexpected == Unexpected::Seq;
        lessons.wanted_unit |= wanted_unit;
    }
}

/// A deserializer's state for `deserialize_any`.
pub(super) struct Presentation<'p> {
    pub(super) hints: &'p Hints,
    /// Where the latest map key starts.
    pub(super) key_at: usize,
    /// How many terms are being shown, one inside another.
    nesting: usize,
    session: Option<OpenSession>,
    /// Told where each term started once it has been shown. Set only to build an index.
    observer: Option<&'p mut dyn FnMut(usize)>,
}

impl<'p> Presentation<'p> {
    #[inline]
    fn new(hints: &'p Hints) -> Self {
        Self { hints, key_at: 0, nesting: 0, session: None, observer: None }
    }

    /// Opens a session, unless this is part of one already.
    pub(super) fn open(&mut self, input: &Reader<'_>, limits: Limits) {
        if self.session.is_none() && self.observer.is_none() {
            self.session = Some(Session::open(input, limits, self.hints));
        }
    }

    pub(super) fn begin(&mut self, offset: usize) {
        if self.nesting == 0
            && let Some(open) = &self.session
        {
            open.session
                .unindexed
                .borrow_mut()
                .push(Root { offset, is_key: self.key_at == offset });
        }
        self.nesting += 1;
    }

    pub(super) fn end(&mut self, start: usize) {
        self.nesting -= 1;
        if let Some(observer) = &mut self.observer {
            observer(start);
        }
    }
}

/// A term that serde may have copied.
struct Root {
    offset: usize,
    is_key: bool,
}

/// The terms in the input that have one fingerprint.
enum Candidates {
    At(SmallVec<[usize; 2]>),
    Decoded(Result<Term>),
}

struct Session {
    input: Bytes,
    attached: Vec<Bytes>,
    limits: Limits,
    hints: Hints,
    keys: RandomState,
    unindexed: RefCell<Vec<Root>>,
    index: RefCell<HashMap<u64, Candidates>>,
    lessons: RefCell<Lessons>,
}

thread_local! {
    static SESSION: RefCell<Option<Rc<Session>>> = const { RefCell::new(None) };
}

/// Keeps a session current. A `Deserialize` may itself decode something, so sessions nest.
struct OpenSession {
    session: Rc<Session>,
    outer: Option<Rc<Session>>,
}

impl OpenSession {
    fn close(self) -> Lessons {
        self.session.lessons.take()
    }
}

impl Drop for OpenSession {
    fn drop(&mut self) {
        let _ = SESSION.try_with(|current| current.replace(self.outer.take()));
    }
}

impl Session {
    fn open(reader: &Reader<'_>, limits: Limits, hints: &Hints) -> OpenSession {
        let (input, attached) = reader.detach();
        let session = Rc::new(Session {
            input,
            attached,
            limits,
            hints: hints.clone(),
            keys: RandomState::new(),
            unindexed: RefCell::default(),
            index: RefCell::default(),
            lessons: RefCell::default(),
        });
        let outer =
            SESSION.try_with(|current| current.replace(Some(session.clone()))).ok().flatten();
        OpenSession { session, outer }
    }

    fn current() -> Option<Rc<Session>> {
        SESSION.try_with(|current| current.borrow().clone()).ok().flatten()
    }

    fn reader(&self, offset: usize) -> Reader<'_> {
        Reader::sharing(&self.input, &self.attached).at(offset)
    }

    /// Shows the new roots again, to a visitor that fingerprints every term in them.
    fn update_index(&self) -> Result<()> {
        let (mut index, last) = (self.index.borrow_mut(), Cell::new(0));
        let mut record = |offset| {
            let candidates = index.entry(last.get()).or_insert(Candidates::At(SmallVec::new()));
            if let Candidates::Decoded(known) = candidates {
                *known = known.clone().and_then(|term| self.confirm(term, offset));
            } else if let Candidates::At(offsets) = candidates {
                offsets.push(offset);
            }
        };
        for root in self.unindexed.take() {
            let presentation = Presentation {
                key_at: if root.is_key { root.offset } else { 0 },
                observer: Some(&mut record),
                ..Presentation::new(&self.hints)
            };
            let mut de = Deserializer::new(self.reader(root.offset), self.limits, presentation);
            Fingerprinter { keys: &self.keys, last: &last }.deserialize(&mut de)?;
        }
        Ok(())
    }

    fn find(&self, fingerprint: u64) -> Result<Option<Term>> {
        self.update_index()?;
        let mut index = self.index.borrow_mut();
        let Some(candidates) = index.get_mut(&fingerprint) else { return Ok(None) };
        let term = match candidates {
            Candidates::Decoded(term) => term.clone(),
            Candidates::At(offsets) => self.decode(offsets[0]).and_then(|first| {
                offsets[1..].iter().try_fold(first, |term, &offset| self.confirm(term, offset))
            }),
        };
        *candidates = Candidates::Decoded(term.clone());
        term.map(Some)
    }

    fn decode(&self, offset: usize) -> Result<Term> {
        read_term(&mut self.reader(offset), atom_from_peer, &mut Budget::new(self.limits))
    }

    /// Fails rather than guess between terms that serde can't tell apart, such as `{1}` and `[1]`.
    fn confirm(&self, term: Term, offset: usize) -> Result<Term> {
        match self.decode(offset)? {
            other if other == term => Ok(term),
            other => Err(de::Error::custom(format_args!(
                "an untagged or flattened type can't tell {term:.60} from {other:.60}"
            ))),
        }
    }
}

/// Whether a deserializer with this error type is serde's copy of our input, and not some other
/// format that a `Deserialize` is reading on the side.
pub(super) fn is_replaying<E>() -> bool {
    type_name::<E>() == type_name::<DecodeError>() && Session::current().is_some()
}

/// The term that a part of serde's copy was made from.
pub(super) fn recover<'de, D: de::Deserializer<'de>>(
    copy: D,
) -> std::result::Result<Term, D::Error> {
    let lost = || de::Error::custom("an untagged or flattened type took the term apart");
    let (session, last) = (Session::current().ok_or_else(lost)?, Cell::new(0));
    let seen = Fingerprinter { keys: &session.keys, last: &last }.deserialize(copy)?;
    if let Seen::Int(value) = seen {
        return Ok(value.into());
    }
    match (session.find(last.get()).map_err(de::Error::custom)?, seen) {
        (Some(term), _) => Ok(term),
        // The keys of a flattened map are read as names of fields, and so aren't in the index.
        (None, Seen::Name(text)) => atom_from_peer(text).map(Term::atom).map_err(de::Error::custom),
        (None, _) => Err(lost()),
    }
}
