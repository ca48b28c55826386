//! Building terms without recursion.
//!
//! Every word on the builder's stack is an immediate or points into the builder's own fragment, at
//! an object whose term slots came off that stack. No safe method takes a word from outside
//! without copying what it points at or taking over its memory. So the stack's words are valid for
//! as long as the fragment lives.
#![expect(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use smallvec::SmallVec;

use super::buffer::Buffer;
use super::fragment::Fragment;
use super::word::{Kind, Word};
use super::{FunHead, MAX_INLINE_BYTES, Term, TermRef, local_pid, map_tree};
use crate::view::Export;
use crate::{Atom, Pid, Port, Ref};

/// Copying a term this small is cheaper than keeping its chunks.
const MAX_COPIED_WORDS: usize = 32;

/// Builds a term from the inside out, on a stack: push the parts, then say what they make.
///
/// A method that takes more terms than have been pushed panics.
///
/// ```
/// use trapline_term::{atoms, heap::FragmentBuilder};
///
/// let term = FragmentBuilder::build(|builder| {
///     builder.atom(atoms::OK);
///     builder.int(1);
///     builder.int(2);
///     builder.list(2);
///     builder.tuple(2);
/// });
/// assert_eq!(term.to_string(), "{ok,[1,2]}");
/// ```
#[derive(Debug, Default)]
pub struct FragmentBuilder {
    fragment: Fragment,
    stack: SmallVec<[Word; 16]>,
}

/// A map was given the same key twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DuplicateKey;

impl FragmentBuilder {
    /// The term that `fill` leaves on top of a new builder's stack.
    pub fn build(fill: impl FnOnce(&mut FragmentBuilder)) -> Term {
        let mut builder = FragmentBuilder::default();
        fill(&mut builder);
        builder.finish()
    }

    /// The term on top of the stack.
    pub fn finish(mut self) -> Term {
        let root = self.pop();
        // SAFETY: the root came off the stack, so it is valid while the fragment lives.
        unsafe { Term::from_parts(root, self.fragment) }
    }

    /// Pushes a copy of a term. Large binaries are shared.
    pub fn copy(&mut self, term: TermRef<'_>) {
        let word = self.fragment.copy(term);
        self.stack.push(word);
    }

    /// Pushes a term, without copying it if it is large and has no clone.
    pub fn term(&mut self, term: Term) {
        match term.into_parts(MAX_COPIED_WORDS) {
            Ok((root, fragment)) => {
                self.fragment.absorb(fragment);
                self.stack.push(root);
            }
            Err(term) => self.copy(term.as_ref()),
        }
    }

    /// Pushes an atom.
    pub fn atom(&mut self, atom: Atom) {
        self.stack.push(Word::atom(atom));
    }

    /// Pushes `[]`.
    pub fn nil(&mut self) {
        self.stack.push(Word::NIL);
    }

    /// Pushes an integer.
    pub fn int(&mut self, value: i64) {
        match Word::small(value) {
            Some(word) => self.stack.push(word),
            None => self.big_int(value < 0, &value.unsigned_abs().to_le_bytes()),
        }
    }

    /// Pushes the integer with this sign and little-endian magnitude, of at most
    /// [`MAX_INT_DIGITS`](super::MAX_INT_DIGITS) digits.
    pub fn big_int(&mut self, negative: bool, magnitude: &[u8]) {
        let mut digits: SmallVec<[Word; 4]> = words_of(magnitude, u64::from_le_bytes).collect();
        while digits.last() == Some(&Word(0)) {
            digits.pop();
        }
        let small = match digits[..] {
            [] => Word::small(0),
            [Word(digit)] => i64::try_from(digit)
                .ok()
                .and_then(|value| Word::small(if negative { -value } else { value })),
            _ => None,
        };
        match small {
            Some(word) => self.stack.push(word),
            None => self.raw(if negative { Kind::Negative } else { Kind::Positive }, &digits),
        }
    }

    /// Pushes a float, which must be finite.
    pub(crate) fn float(&mut self, value: f64) {
        self.raw(Kind::Float, &[Word(value.to_bits())]);
    }

    /// Pushes a pid.
    pub fn pid(&mut self, pid: Pid) {
        match local_pid::pack(pid) {
            Some(word) => self.stack.push(word),
            None => self.raw(Kind::Pid, &Word::of_id(pid.node, pid.creation(), pid.id())),
        }
    }

    /// Pushes a port.
    pub fn port(&mut self, port: Port) {
        self.raw(Kind::Port, &Word::of_id(port.node, port.creation(), port.id()));
    }

    /// Pushes a reference.
    pub fn reference(&mut self, reference: Ref) {
        self.raw(Kind::Ref, &Word::of_reference(reference));
    }

    /// Pushes `fun Module:Function/Arity`.
    pub fn export(&mut self, export: Export) {
        let name = Word::pair(export.module().index(), export.function().index());
        self.raw(Kind::Export, &[name, Word(export.arity().into())]);
    }

    /// Pushes a binary with a copy of the bytes.
    pub fn bytes(&mut self, bytes: &[u8]) {
        if bytes.len() <= MAX_INLINE_BYTES {
            self.inline_bits(bytes, 0);
        } else {
            self.binary(Bytes::copy_from_slice(bytes));
        }
    }

    /// Pushes a binary, which shares the bytes if there are many.
    pub fn binary(&mut self, bytes: Bytes) {
        self.bits(bytes, 0);
    }

    /// Pushes a part of a binary. A large part lies in the binary's buffer, so that the collector
    /// knows how much memory it keeps alive.
    ///
    /// # Panics
    /// If the term is no binary, or ends before the range does.
    pub fn part(&mut self, binary: TermRef<'_>, range: Range<usize>) {
        let bytes = &binary.as_bytes().expect("a binary")[range];
        match binary.object().and_then(|object| object.shared()) {
            Some((buffer, _)) if bytes.len() > MAX_INLINE_BYTES => {
                let address = Word(bytes.as_ptr().expose_provenance() as u64);
                self.fragment.keep(Arc::clone(&buffer), bytes.len());
                self.raw(Kind::SharedBits, &[bit_len(bytes, 0), address, Word::of_buffer(&buffer)]);
            }
            _ => self.bytes(bytes),
        }
    }

    /// Pushes a bitstring: the bytes without their last `unused` bits, of which there are under 8.
    pub(crate) fn bitstring(&mut self, mut bytes: Vec<u8>, unused: u8) {
        if let Some(last) = bytes.last_mut() {
            *last &= u8::MAX << unused;
        }
        self.bits(bytes.into(), unused);
    }

    /// Replaces the top `len` terms with a tuple of them.
    pub fn tuple(&mut self, len: usize) {
        self.gather(Kind::Tuple, len);
    }

    /// Replaces the top `len` terms with a list of them.
    pub fn list(&mut self, len: usize) {
        self.nil();
        self.list_with_tail(len);
    }

    /// Replaces `len` terms, and a tail above them, with a list.
    pub fn list_with_tail(&mut self, len: usize) {
        let tail = self.pop();
        let start = self.start_of(len);
        let list = self.fragment.list(&self.stack[start..], tail);
        self.replace(start, list);
    }

    /// Replaces `len` keys, each with its value above it, with a map.
    ///
    /// The map is made even if a key repeats, and then has that key's last value.
    pub fn map(&mut self, len: usize) -> Result<(), DuplicateKey> {
        let start = self.start_of(len.saturating_mul(2));
        let (pairs, _) = self.stack[start..].as_chunks_mut::<2>();
        // SAFETY: these words are on the stack, and the fragment outlives each comparison.
        let entries = map_tree::normalize(pairs, |key| unsafe { TermRef::from_word(key) });
        let count = |len| Word::small(len as i64).expect("a map fits in memory");
        let map = map_tree::build(entries, count, |kind, parts| self.fragment.object(kind, parts));
        let outcome = if entries.len() == len { Ok(()) } else { Err(DuplicateKey) };
        self.replace(start, map);
        outcome
    }

    /// Replaces the top `captured` terms with a fun that holds them.
    pub(crate) fn fun(&mut self, head: &FunHead, code: usize, captured: usize) {
        let raw = [
            Word::pair(head.module.index(), head.arity.into()),
            Word::pair(head.index, head.old_index as u32),
            Word::pair(head.old_uniq as u32, 0),
            Word::pair(head.creator.node.index(), head.creator.creation()),
            Word(head.creator.id()),
            Word(head.uniq as u64),
            Word((head.uniq >> 64) as u64),
            Word(code as u64),
        ];
        let head = self.fragment.object(Kind::FunHead, &raw);
        self.stack.insert(self.start_of(captured), head);
        self.gather(Kind::Fun, 1 + captured);
    }

    /// Replaces the top terms with a native record of them. `header` is its module, its name and
    /// whether it is exported; `fields` has one name for each term.
    pub(crate) fn record(&mut self, header: [Atom; 3], fields: &[Atom]) {
        let names = header.iter().chain(fields).copied().map(Word::atom);
        self.stack.insert_many(self.start_of(fields.len()), names);
        self.gather(Kind::Record, header.len() + 2 * fields.len());
    }

    /// Pushes a term without copying it.
    ///
    /// # Safety
    /// Unless the term is an immediate, the builder must not outlive it, or be finished.
    #[inline]
    pub(super) unsafe fn push_borrowed(&mut self, term: TermRef<'_>) {
        self.stack.push(term.word());
    }

    /// Exchanges the top two terms.
    #[inline]
    pub(super) fn swap(&mut self) {
        let start = self.start_of(2);
        self.stack.swap(start, start + 1);
    }

    pub(super) fn into_parts(mut self) -> (Word, Fragment) {
        (self.pop(), self.fragment)
    }

    pub(super) fn top(&self) -> TermRef<'_> {
        // SAFETY: the word is on the stack, and the borrow keeps the fragment alive.
        unsafe { TermRef::from_word(self.stack[self.start_of(1)]) }
    }

    fn bits(&mut self, bytes: Bytes, unused: u8) {
        if bytes.len() <= MAX_INLINE_BYTES {
            self.inline_bits(&bytes, unused);
        } else {
            let (len, size) = (bit_len(&bytes, unused), bytes.len());
            let buffer = Arc::new(Buffer::fixed(bytes));
            let payload = [len, Word(buffer.address() as u64), Word::of_buffer(&buffer)];
            self.fragment.keep(buffer, size);
            self.raw(Kind::SharedBits, &payload);
        }
    }

    fn inline_bits(&mut self, bytes: &[u8], unused: u8) {
        let mut payload = SmallVec::<[Word; 1 + MAX_INLINE_BYTES / 8]>::new();
        payload.push(bit_len(bytes, unused));
        payload.extend(words_of(bytes, u64::from_ne_bytes));
        self.raw(Kind::InlineBits, &payload);
    }

    fn raw(&mut self, kind: Kind, payload: &[Word]) {
        let word = self.fragment.object(kind, payload);
        self.stack.push(word);
    }

    fn gather(&mut self, kind: Kind, len: usize) {
        let start = self.start_of(len);
        let object = self.fragment.object(kind, &self.stack[start..]);
        self.replace(start, object);
    }

    fn start_of(&self, len: usize) -> usize {
        self.stack.len().checked_sub(len).expect("too few terms were pushed")
    }

    fn pop(&mut self) -> Word {
        self.stack.pop().expect("too few terms were pushed")
    }

    fn replace(&mut self, start: usize, word: Word) {
        self.stack.truncate(start);
        self.stack.push(word);
    }
}

fn bit_len(bytes: &[u8], unused: u8) -> Word {
    Word(8 * bytes.len() as u64 - u64::from(unused))
}

/// Packs bytes into words, padding the last with zeros.
fn words_of(bytes: &[u8], read: fn([u8; 8]) -> u64) -> impl Iterator<Item = Word> {
    bytes.chunks(8).map(move |chunk| {
        let mut padded = [0; 8];
        padded[..chunk.len()].copy_from_slice(chunk);
        Word(read(padded))
    })
}
