//! What a deserializer keeps for `deserialize_any`. A [`Session`] opens at the first, so other types
//! never pay for one.

use std::cell::Cell;
use std::rc::Rc;

use super::any_noted::is_bare_term;
use super::hints::{Feedback, Hints, NoteUse};
use super::session::{OpenSession, Root, Session};
use crate::etf::notes::{NoteKind, Notes};
use crate::etf::read::Reader;
use crate::etf::{Limits, tag};

/// What the types around the next term have said of it.
#[derive(Clone, Default)]
pub(super) struct Position {
    /// Where the latest map key starts.
    pub(super) key_at: usize,
    /// Whether that key is a plain struct's.
    pub(super) key_is_field: bool,
    /// Where the latest key starts that is no scalar, and may be a flattened map's.
    pub(super) compound_key_at: usize,
    /// Where a type last asked if the format is human-readable, and so expects the compact form.
    pub(super) asked_at: Cell<usize>,
    /// Where the value of the latest marked `Some` starts.
    pub(super) marked_at: usize,
    /// Where the latest `Some`s and `Ok`s that leave no trace were entered, and how many.
    unwrapped: (usize, usize),
}

impl Position {
    #[inline]
    pub(super) fn unwrapped(&self, offset: usize) -> usize {
        if self.unwrapped.0 == offset { self.unwrapped.1 } else { 0 }
    }

    #[inline]
    pub(super) fn unwrap(&mut self, offset: usize) {
        self.unwrapped = (offset, self.unwrapped(offset) + 1);
    }
}

/// A deserializer's state for `deserialize_any`.
pub(super) struct AnyState<'p> {
    pub(super) hints: &'p Hints,
    pub(super) position: Position,
    /// The limit, which this stack may have no room for.
    pub(super) max_depth: usize,
    may_have_notes: bool,
    /// Read as the session opens.
    notes: Option<Rc<Notes>>,
    /// Whether the outermost term that is being shown goes by them.
    is_noted: bool,
    /// How many terms are being shown, one inside another.
    nesting: usize,
    pub(super) session: Option<OpenSession>,
    /// Set only to build an index.
    observer: Option<&'p mut dyn FnMut(usize)>,
}

impl<'p> AnyState<'p> {
    #[inline]
    pub(super) fn new(hints: &'p Hints, max_depth: usize, may_have_notes: bool) -> Self {
        Self {
            hints,
            position: Position::default(),
            max_depth,
            may_have_notes: may_have_notes && hints.notes != NoteUse::Nothing,
            notes: None,
            is_noted: false,
            nesting: 0,
            session: None,
            observer: None,
        }
    }

    /// Shows a root again, and tells `observer` where each term in it started once it has been shown.
    pub(super) fn observing(
        hints: &'p Hints,
        root: Root,
        notes: Option<Rc<Notes>>,
        observer: &'p mut dyn FnMut(usize),
    ) -> Self {
        let Root { position, is_noted, .. } = root;
        Self {
            position,
            is_noted,
            notes,
            observer: Some(observer),
            ..Self::new(hints, usize::MAX, false)
        }
    }

    pub(super) fn has_notes(&self) -> bool {
        self.notes.is_some()
    }

    /// Adds to what this try has met.
    pub(super) fn learn(&self, note: impl FnOnce(&mut Feedback)) {
        if let Some(open) = &self.session {
            note(&mut open.session.feedback.borrow_mut());
        }
    }

    fn open(&mut self, input: &Reader<'_>, limits: Limits) -> &Session {
        let open = self.session.get_or_insert_with(|| {
            self.notes =
                self.may_have_notes.then(|| Notes::read(input.input)).flatten().map(Rc::new);
            let open = Session::open(input, limits, self.hints, self.notes.clone());
            open.session.feedback.borrow_mut().has_notes = self.notes.is_some();
            open
        });
        &open.session
    }

    /// Starts to show the next term.
    #[inline]
    pub(super) fn begin(&mut self, input: &Reader<'_>, limits: Limits) {
        if self.nesting == 0 && self.observer.is_none() {
            self.begin_root(input, limits);
        }
        self.nesting += 1;
    }

    fn begin_root(&mut self, input: &Reader<'_>, limits: Limits) {
        self.open(input, limits);
        let trusts =
            |notes: &Rc<_>| self.hints.notes == NoteUse::All || !is_bare_term(notes, *input);
        self.is_noted = self.notes.as_ref().is_some_and(trusts);
        let root = Root {
            offset: input.offset(),
            position: self.position.clone(),
            is_noted: self.is_noted,
        };
        let session = self.open(input, limits);
        session.feedback.borrow_mut().saw_bare_term |= !root.is_noted;
        // A byte of a compact list has no offset, and an integer needs no index.
        if !matches!(input.rest, [tag::SMALL_INT, _]) {
            session.unindexed.borrow_mut().push(root);
        }
    }

    /// The notes to show the next term by.
    #[inline]
    pub(super) fn notes(&self) -> Option<Rc<Notes>> {
        self.notes.as_ref().filter(|_| self.is_noted).cloned()
    }

    /// What the notes have for the next term if it is a float, or else nothing.
    pub(super) fn float_bits(&mut self, input: &Reader<'_>, limits: Limits) -> &[u8] {
        self.open(input, limits);
        let mut notes = self.notes.iter().flat_map(|notes| notes.at(input.offset()));
        notes.find(|note| note.kind == NoteKind::Float).map_or(&[], |note| &note.data)
    }

    pub(super) fn end(&mut self, start: usize) {
        self.end_unrecorded();
        if let Some(observer) = &mut self.observer {
            observer(start);
        }
    }

    pub(super) fn end_unrecorded(&mut self) {
        self.nesting -= 1;
    }
}
