//! Reading a term out of its heap.
//!
//! A `TermRef<'h>` always holds a word that is valid for `'h`, in the sense of the parent module:
//! the only way to make one is `from_word`, whose caller vouches for it, and the terms found inside
//! a valid word are valid by definition. Every dereference here follows from that.
#![expect(unsafe_code)]

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::{ptr, slice};

use bytes::Bytes;

use super::buffer::Buffer;
use super::resource::Resource;
use super::word::{Kind, Word};
use super::{Bits, FunHead, local_pid};
use crate::view::{BigInt, Bitstring, Export, Fun, List, Map, Record};
use crate::{Atom, Pid, Port, Ref, View};

/// A borrowed term: one word, which can't outlive the heap it points into.
///
/// It is to [`Term`](crate::Term) what `&str` is to `String`. The parts of a term are `TermRef`s.
///
/// ```
/// # use trapline_term as trapline;
/// use trapline::{Term, atom};
///
/// let reply: Term = "{ok, 42}".parse()?;
/// let Some(&[tag, value]) = reply.as_tuple() else { panic!("not a pair") };
/// assert_eq!(tag, atom!("ok"));
/// assert_eq!(value.as_int(), Some(42));
/// # Ok::<(), trapline_term::ParseError>(())
/// ```
///
/// ```compile_fail,E0597
/// # use trapline_term as trapline;
/// let part = {
///     let term = trapline::Term::tuple([1.into()]);
///     term.as_tuple().unwrap()[0]
/// };
/// println!("{part}");
/// ```
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct TermRef<'h> {
    word: Word,
    heap: PhantomData<&'h [Word]>,
}

/// What a boxed word points at.
#[derive(Clone, Copy)]
pub(crate) struct Object<'h> {
    kind: Kind,
    /// The header, then the payload.
    words: &'h [Word],
}

impl<'h> TermRef<'h> {
    /// # Safety
    /// The word must be valid for `'h`.
    #[inline]
    pub(super) const unsafe fn from_word(word: Word) -> Self {
        Self { word, heap: PhantomData }
    }

    #[inline]
    pub(super) fn word(self) -> Word {
        self.word
    }

    /// The empty list, `[]`.
    #[inline]
    pub const fn nil() -> Self {
        // SAFETY: an immediate is valid for any lifetime.
        unsafe { TermRef::from_word(Word::NIL) }
    }

    /// An atom.
    #[inline]
    pub const fn atom(atom: Atom) -> Self {
        // SAFETY: an immediate is valid for any lifetime.
        unsafe { TermRef::from_word(Word::atom(atom)) }
    }

    #[inline]
    pub(crate) fn object(self) -> Option<Object<'h>> {
        let start = ptr::with_exposed_provenance::<Word>(self.word.as_boxed()?);
        // SAFETY: a valid boxed word points at a header.
        let (kind, len) = unsafe { *start }.as_header()?;
        // SAFETY: the header is followed by `len` words that stay unchanged for `'h`.
        Some(Object { kind, words: unsafe { slice::from_raw_parts(start, 1 + len) } })
    }

    /// A quicker [`TermRef::object`], for one kind.
    #[inline(always)]
    pub(super) fn object_of(self, kind: Kind) -> Option<Object<'h>> {
        let start = ptr::with_exposed_provenance::<Word>(self.word.as_boxed()?);
        // SAFETY: a valid boxed word points at a header.
        let len = unsafe { *start }.len_if(kind)?;
        // SAFETY: the header is followed by `len` words that stay unchanged for `'h`.
        Some(Object { kind, words: unsafe { slice::from_raw_parts(start, 1 + len) } })
    }

    /// The elements, if this is a tuple.
    #[inline(always)]
    pub fn as_tuple(self) -> Option<&'h [TermRef<'h>]> {
        Some(self.object_of(Kind::Tuple)?.terms())
    }

    /// The entries, if this is a map.
    #[inline]
    pub fn as_map(self) -> Option<Map<'h>> {
        let object = self.object_of(Kind::Map).or_else(|| self.object_of(Kind::Tree))?;
        Some(Map::new(self, object.terms()))
    }

    /// The pid, if this is one.
    #[inline]
    pub fn as_pid(self) -> Option<Pid> {
        match self.word.as_local_pid() {
            Some(bits) => Some(local_pid::unpack(bits)),
            None => self.object_of(Kind::Pid).map(Object::pid),
        }
    }

    /// The reference, if this is one.
    #[inline]
    pub fn as_reference(self) -> Option<Ref> {
        self.object_of(Kind::Ref).map(Object::reference)
    }

    /// The value, if this is a float.
    #[inline]
    pub fn as_float(self) -> Option<f64> {
        Some(f64::from_bits(self.object_of(Kind::Float)?.words[1].0))
    }

    /// The bytes of a large binary or bitstring, without a copy.
    pub(crate) fn shared_bytes(self) -> Option<Bytes> {
        let (buffer, bytes) = self.object()?.shared()?;
        // SAFETY: these are the binary's bytes in that buffer.
        Some(unsafe { Arc::clone(&buffer).share(bytes) })
    }

    /// The atom, if this is one.
    #[inline]
    pub fn as_atom(self) -> Option<Atom> {
        self.word.as_atom()
    }

    /// Whether this is `[]`.
    #[inline]
    pub fn is_nil(self) -> bool {
        self.word == Word::NIL
    }

    /// Opens the outermost layer of the term, for matching.
    #[inline]
    pub fn view(self) -> View<'h> {
        if let Some(object) = self.object() {
            object.view(self)
        } else if let Some(value) = self.word.as_small() {
            View::Int(value)
        } else if let Some(atom) = self.word.as_atom() {
            View::Atom(atom)
        } else if let Some(bits) = self.word.as_local_pid() {
            View::Pid(local_pid::unpack(bits))
        } else {
            View::List(List::new(self))
        }
    }
}

impl<'h> Object<'h> {
    #[inline(always)]
    pub(super) fn kind(self) -> Kind {
        self.kind
    }

    #[inline(always)]
    pub(super) fn words(self) -> &'h [Word] {
        self.words
    }

    /// The terms that the object holds, if any.
    #[inline]
    pub(super) fn terms(self) -> &'h [TermRef<'h>] {
        let payload = if self.kind.holds_terms() { &self.words[1..] } else { &[] };
        // SAFETY: these kinds hold only valid terms, and `TermRef` is a transparent word.
        unsafe { slice::from_raw_parts(payload.as_ptr().cast(), payload.len()) }
    }

    /// The buffer behind a large binary or bitstring, and its bytes there.
    pub(super) fn shared(self) -> Option<(ManuallyDrop<Arc<Buffer>>, &'h [u8])> {
        let buffer = ptr::with_exposed_provenance(self.buffer_word()?.0 as usize);
        // SAFETY: the word came from an `Arc` that lives as long as the object. This one is not
        // dropped, and callers keep only clones of it.
        Some((ManuallyDrop::new(unsafe { Arc::from_raw(buffer) }), self.bits()?.bytes))
    }

    /// The buffer that must outlive the object, and how many bytes the object has in it.
    #[inline]
    pub(super) fn kept(self) -> Option<(ManuallyDrop<Arc<Buffer>>, usize)> {
        let Some((address, resource)) = self.resource() else {
            return self.shared().map(|(buffer, bytes)| (buffer, bytes.len()));
        };
        // SAFETY: as in `shared`.
        Some((ManuallyDrop::new(unsafe { Arc::from_raw(address) }), resource.bytes))
    }

    /// The address of a reference's buffer, and what that holds.
    #[inline]
    pub(super) fn resource(self) -> Option<(*const Buffer, &'h Resource)> {
        let (Kind::Ref, [_, _, _, _, _, word]) = (self.kind, self.words) else { return None };
        let address = ptr::with_exposed_provenance::<Buffer>(word.0 as usize);
        // SAFETY: the word came from an `Arc` that lives as long as the object.
        let Buffer::Resource(resource) = (unsafe { &*address }) else { return None };
        Some((address, resource))
    }

    pub(super) fn buffer_word(self) -> Option<Word> {
        (self.kind == Kind::SharedBits).then(|| self.words[3])
    }

    /// The node and the creation of a pid, a port or a reference.
    #[inline]
    fn origin(self) -> (Atom, u32) {
        let [node, creation] = self.words[1].halves();
        (Atom::from_index(node), creation)
    }

    #[inline]
    fn pid(self) -> Pid {
        let (node, creation) = self.origin();
        Pid::new(node, self.words[2].0, creation)
    }

    #[inline]
    fn reference(self) -> Ref {
        let ((node, creation), words) = (self.origin(), self.words);
        let ([len, a], [b, c], [d, e]) = (words[2].halves(), words[3].halves(), words[4].halves());
        Ref::padded(node, creation, [a, b, c, d, e], len)
    }

    #[inline]
    fn view(self, term: TermRef<'h>) -> View<'h> {
        let payload = &self.words[1..];
        match self.kind {
            Kind::Tuple => View::Tuple(self.terms()),
            Kind::Map | Kind::Tree => View::Map(Map::new(term, self.terms())),
            Kind::MatchContext => view_of_binary(self.terms()[0]),
            Kind::Fun => View::Fun(Fun::new(self)),
            Kind::Record => View::Record(Record::new(self.terms())),
            Kind::Positive | Kind::Negative => {
                // SAFETY: `Word` is a transparent `u64`.
                let digits =
                    unsafe { slice::from_raw_parts(payload.as_ptr().cast(), payload.len()) };
                BigInt::view(self.kind == Kind::Negative, digits)
            }
            Kind::Float => View::Float(f64::from_bits(payload[0].0)),
            Kind::InlineBits | Kind::SharedBits => view_of_binary(term),
            Kind::Pid => View::Pid(self.pid()),
            Kind::Port => {
                let (node, creation) = self.origin();
                View::Port(Port::new(node, payload[1].0, creation))
            }
            Kind::Ref => View::Ref(self.reference()),
            Kind::Export => {
                let [module, function] = payload[0].halves().map(Atom::from_index);
                View::Export(Export::new(module, function, payload[1].0 as u32))
            }
            Kind::FunHead => unreachable!("a fun's head is never handed out as a term"),
        }
    }

    #[inline(always)]
    pub(super) fn bits(self) -> Option<Bits<'h>> {
        // SAFETY: the object is of one of the two kinds, and stays unchanged for `'h`.
        matches!(self.kind, Kind::InlineBits | Kind::SharedBits)
            .then(|| unsafe { bits_behind(self.words.as_ptr(), self.kind == Kind::InlineBits) })
    }

    /// The parts of a fun.
    pub(crate) fn fun(self) -> (FunHead, &'h [TermRef<'h>]) {
        let (head, captured) = self.terms().split_first().expect("a fun has a head");
        let raw = &head.object().expect("a fun's head is boxed").words[1..];
        let [[module, arity], [index, old_index], [old_uniq, _], [node, creation]] =
            [0, 1, 2, 3].map(|at| raw[at].halves());
        let head = FunHead {
            module: Atom::from_index(module),
            arity: arity as u8,
            index,
            old_index: old_index as i32,
            old_uniq: old_uniq as i32,
            creator: Pid::new(Atom::from_index(node), raw[4].0, creation),
            uniq: u128::from(raw[5].0) | u128::from(raw[6].0) << 64,
        };
        (head, captured)
    }
}

/// # Safety
/// `header` must begin an object of inline or shared bits, as `is_inline` says, that is valid for `'h`.
#[inline(always)]
pub(super) unsafe fn bits_behind<'h>(header: *const Word, is_inline: bool) -> Bits<'h> {
    // SAFETY: both kinds hold a length in bits, and then that many bits or their address.
    unsafe {
        let (len, rest) = ((*header.add(1)).0, header.add(2));
        let data =
            if is_inline { rest.cast() } else { ptr::with_exposed_provenance((*rest).0 as usize) };
        Bits { bytes: slice::from_raw_parts(data, ((len + 7) >> 3) as usize), len }
    }
}

#[inline]
fn view_of_binary(term: TermRef<'_>) -> View<'_> {
    match term.object().and_then(Object::bits).expect("this is a bitstring") {
        Bits { bytes, len } if len.is_multiple_of(8) => View::Binary(bytes),
        Bits { bytes, len } => View::Bitstring(Bitstring::new(bytes, len)),
    }
}

impl From<Atom> for TermRef<'_> {
    #[inline]
    fn from(atom: Atom) -> Self {
        Self::atom(atom)
    }
}

macro_rules! from_small_integers {
    ($($source:ty),*) => {$(
        impl From<$source> for TermRef<'_> {
            #[inline]
            fn from(value: $source) -> Self {
                let word = Word::small(value.into()).expect("32 bits fit in a word");
                // SAFETY: an immediate is valid for any lifetime.
                unsafe { TermRef::from_word(word) }
            }
        }
    )*};
}

from_small_integers!(i8, i16, i32, u8, u16, u32);
