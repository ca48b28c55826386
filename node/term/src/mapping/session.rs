//! Getting terms back out of serde's [copy](super::retry) of the input.
//!
//! The copy can't tell a tuple from a list, nor hold a pid. So a `Term`, `Atom`, `Pid` or `Ref` takes
//! the fingerprint of its part of the copy, and decodes the part of the input that has it.

use std::any::type_name;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::hash::RandomState;
use std::rc::Rc;

use bytes::Bytes;
use serde::de::{self, DeserializeSeed};
use smallvec::SmallVec;

use super::any_state::{AnyState, Position};
use super::de::{Deserializer, Result};
use super::fingerprint::{Fingerprinter, Seen};
use super::hints::{Feedback, Hints};
use crate::etf::Limits;
use crate::etf::budget::Budget;
use crate::etf::decode::read_term;
use crate::etf::notes::Notes;
use crate::etf::read::Reader;
use crate::{DecodeError, Term, atom_from_peer};

/// A term that serde may have copied.
pub(super) struct Root {
    pub(super) offset: usize,
    pub(super) position: Position,
    pub(super) is_noted: bool,
}

/// The terms in the input that have one fingerprint.
enum Candidates {
    At(SmallVec<[usize; 2]>),
    Decoded(Result<Term>),
}

pub(super) struct Session {
    input: Bytes,
    attached: Vec<Bytes>,
    limits: Limits,
    hints: Hints,
    notes: Option<Rc<Notes>>,
    keys: RandomState,
    pub(super) unindexed: RefCell<Vec<Root>>,
    index: RefCell<HashMap<u64, Candidates>>,
    pub(super) feedback: RefCell<Feedback>,
}

thread_local! {
    static SESSION: RefCell<Option<Rc<Session>>> = const { RefCell::new(None) };
}

/// Keeps a session current. A `Deserialize` may itself decode something, so sessions nest.
pub(super) struct OpenSession {
    pub(super) session: Rc<Session>,
    outer: Option<Rc<Session>>,
}

impl OpenSession {
    pub(super) fn close(self) -> Feedback {
        self.session.feedback.take()
    }
}

impl Drop for OpenSession {
    fn drop(&mut self) {
        let _ = SESSION.try_with(|current| current.replace(self.outer.take()));
    }
}

impl Session {
    pub(super) fn open(
        reader: &Reader<'_>,
        limits: Limits,
        hints: &Hints,
        notes: Option<Rc<Notes>>,
    ) -> OpenSession {
        let (input, attached) = reader.detach();
        let session = Rc::new(Session {
            input,
            attached,
            limits,
            hints: hints.clone(),
            notes,
            keys: RandomState::new(),
            unindexed: RefCell::default(),
            index: RefCell::default(),
            feedback: RefCell::default(),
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
            let reader = self.reader(root.offset);
            let any = AnyState::observing(&self.hints, root, self.notes.clone(), &mut record);
            let mut de = Deserializer::new(reader, self.limits, any);
            Fingerprinter { keys: &self.keys, last: &last, is_outermost: false }
                .deserialize(&mut de)?;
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
        self.feedback.borrow_mut().was_ambiguous |= term.is_err();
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
    let seen =
        Fingerprinter { keys: &session.keys, last: &last, is_outermost: true }.deserialize(copy)?;
    if let Seen::Int(value) = seen {
        return Ok(value.into());
    }
    match (session.find(last.get()).map_err(de::Error::custom)?, seen) {
        (Some(term), _) => Ok(term),
        // The keys of a flattened map are read as names of fields, and so aren't in the index.
        (None, Seen::Name(text)) => atom_from_peer(text).map(Term::atom).map_err(de::Error::custom),
        (None, Seen::Text(binary)) => Ok(binary),
        (None, _) => Err(lost()),
    }
}

/// Adds one of serde's errors to the feedback on the try that is under way, if one is.
pub(super) fn learn(note: impl FnOnce(&mut Feedback)) {
    if let Some(session) = Session::current() {
        note(&mut session.feedback.borrow_mut());
    }
}
