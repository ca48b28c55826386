//! Taking the [notes](crate::etf::notes) on a value as it is written.

use serde::Serialize;

use super::{Purpose, Serializer};
use crate::etf::notes::{self, Note, NoteKind};
use crate::etf::rope::Sharing;
use crate::etf::write::{HEADER_LEN, Put};
use crate::etf::{Limits, tag};
use crate::mapping::{address, name};

impl Serializer<'_> {
    fn takes_notes(&self) -> bool {
        matches!(self.purpose, Purpose::Message | Purpose::Bytes)
    }

    #[inline]
    pub(super) fn note(&mut self, kind: NoteKind, offset: usize) {
        self.note_with(kind, offset, &[]);
    }

    #[inline]
    pub(super) fn note_with(&mut self, kind: NoteKind, offset: usize, data: &[u8]) {
        if self.takes_notes() {
            self.notes.push(Note { kind, offset, data: data.into() });
        }
    }

    #[inline]
    pub(super) fn last_note_at(&self, offset: usize) -> Option<NoteKind> {
        self.notes.last().filter(|note| note.offset == offset).map(|note| note.kind)
    }

    #[inline]
    pub(super) fn has_notes_from(&self, offset: usize) -> bool {
        self.notes.last().is_some_and(|note| note.offset >= offset)
    }

    /// Notes the term from `start` on, unless it could be nothing else. `left_out` more of its bytes
    /// are spliced.
    #[inline]
    pub(super) fn note_term(&mut self, start: usize, left_out: usize) {
        let is_evident =
            matches!(self.out[start], tag::SMALL_INT | tag::INT | tag::PID | tag::PORT | tag::REF);
        if !is_evident && self.takes_notes() {
            let len = (self.out.len() - start + left_out) as u32;
            self.note_with(NoteKind::Term, start, &len.to_be_bytes());
        }
    }

    /// Notes an atom at `start` that is a map's key, and not the name of a field.
    pub(super) fn note_key(&mut self, start: usize) {
        let is_atom = matches!(self.out[start], tag::SMALL_ATOM | tag::ATOM);
        if is_atom && self.last_note_at(start) != Some(NoteKind::Term) {
            self.note(NoteKind::Value, start);
        }
    }

    /// Notes a variant at `start` that is a plain tuple's first element, and not its tag.
    #[inline]
    pub(super) fn note_first(&mut self, start: usize) {
        if matches!(self.out[start], tag::SMALL_ATOM | tag::ATOM) {
            let is_variant = match self.last_note_at(start) {
                None => !name::is_reserved(&self.out[start + 2..]),
                Some(kind) => matches!(kind, NoteKind::Verbatim | NoteKind::Variant),
            };
            if is_variant {
                self.note(NoteKind::Value, start);
            }
        }
    }

    /// Notes the text of a value that has another form for people, as an IP address has. serde's copy
    /// of a message says that it is human-readable, whatever the format is. The text of a
    /// [scoped address](address) replaces its term.
    #[cold]
    pub(super) fn note_text<T: Serialize + ?Sized>(&mut self, start: usize, value: &T) {
        let is_v6_socket = self.out[start..].starts_with(address::COMPACT_V6_SOCKET);
        if !self.takes_notes() && !is_v6_socket {
            return;
        }
        let limits = Limits { max_size: self.max_size, max_depth: 0, ..Limits::default() };
        match Serializer::run(value, limits, Purpose::Text, &mut Sharing::Nothing).as_deref() {
            Ok([_, text @ ..]) if is_v6_socket && address::is_scoped(text) => {
                while self.notes.pop_if(|note| note.offset >= start).is_some() {}
                self.out.truncate(start);
                self.out.bytes(text);
            }
            Ok(text @ [_, tag::BINARY, ..]) => {
                self.note_with(NoteKind::Text, start, &text[1 + HEADER_LEN..]);
            }
            _ => {}
        }
    }

    /// Follows the bytes from `start` on, which have `moved`. They are the last value written.
    pub(super) fn relocate(&mut self, start: usize, moved: impl Fn(usize) -> usize) {
        let notes = self.notes.iter_mut().rev().take_while(|note| note.offset >= start);
        notes.for_each(|note| note.offset = moved(note.offset));
        if self.sharing.left_out() > 0 {
            self.sharing.relocate(|offset| if offset < start { offset } else { moved(offset) });
        }
    }

    #[inline]
    pub(super) fn write_notes(&mut self) {
        if self.purpose == Purpose::Message || self.purpose == Purpose::Bytes && self.is_doubtful()
        {
            if self.sharing.left_out() > 0 {
                self.notes.sort_by_key(|note| note.offset);
                self.sharing.count_in(self.notes.iter_mut().map(|note| &mut note.offset));
            }
            notes::write(&self.notes, &mut self.out);
        }
    }

    /// Whether the notes say something that a reader can't find out by trying.
    fn is_doubtful(&self) -> bool {
        let count = |kind| self.notes.iter().filter(|note| note.kind == kind).count();
        let has_two_oks = (1..count(NoteKind::Unit)).contains(&count(NoteKind::Ok));
        let kinds = [
            NoteKind::Some,
            NoteKind::Char,
            NoteKind::Value,
            NoteKind::Float,
            NoteKind::Text,
            NoteKind::Fields,
        ];
        self.needs_notes || has_two_oks || self.notes.iter().any(|note| kinds.contains(&note.kind))
    }
}
