//! Reading a term out of its heap.
//!
//! A `TermRef<'h>` always holds a word that is valid for `'h`, in the sense of the parent module:
//! the only way to make one is `from_word`, whose caller vouches for it, and the terms found inside
//! a valid word are valid by definition. Every dereference here follows from that.
#![expect(unsafe_code)]

use std::marker::PhantomData;
use std::{ptr, slice};

use bytes::Bytes;

use super::local;
use super::word::{Kind, Word};
use crate::view::{BigInt, Bitstring, Export, Fun, FunHead, List, Map, Record};
use crate::{Atom, Pid, Port, Ref, View};

/// A borrowed term: one word, which can't outlive the heap it points into.
///
/// It is to [`Term`](crate::Term) what `&str` is to `String`. The parts of a term are `TermRef`s.
///
/// ```
/// use trapline_term::{Term, atom};
///
/// let reply: Term = "{ok, 42}".parse()?;
/// let Some(&[tag, value]) = reply.as_tuple() else { panic!("not a pair") };
/// assert_eq!(tag, atom!("ok"));
/// assert_eq!(value.as_int(), Some(42));
/// # Ok::<(), trapline_term::ParseError>(())
/// ```
///
/// ```compile_fail,E0597
/// let part = {
///     let term = trapline_term::Term::tuple([1.into()]);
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

    /// Whether the two are the same word, and so certainly equal.
    #[inline]
    pub(crate) fn is(self, other: TermRef<'_>) -> bool {
        self.word == other.word
    }

    #[inline]
    pub(crate) fn small(self) -> Option<i64> {
        self.word.as_small()
    }

    /// The head and tail, if this is a list that isn't empty.
    #[inline]
    pub(crate) fn cell(self) -> Option<&'h [TermRef<'h>; 2]> {
        let cell = ptr::with_exposed_provenance::<[TermRef<'h>; 2]>(self.word.as_cell()?);
        // SAFETY: a valid list word points at two valid terms, and `TermRef` is a transparent word.
        Some(unsafe { &*cell })
    }

    #[inline]
    pub(crate) fn object(self) -> Option<Object<'h>> {
        let start = ptr::with_exposed_provenance::<Word>(self.word.as_boxed()?);
        // SAFETY: a valid boxed word points at a header.
        let (kind, len) = unsafe { *start }.as_header()?;
        // SAFETY: the header is followed by `len` words that stay unchanged for `'h`.
        Some(Object { kind, words: unsafe { slice::from_raw_parts(start, 1 + len) } })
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
            object.view()
        } else if let Some(value) = self.word.as_small() {
            View::Int(value)
        } else if let Some(atom) = self.word.as_atom() {
            View::Atom(atom)
        } else if let Some(bits) = self.word.as_local_pid() {
            View::Pid(local::unpack(bits))
        } else {
            View::List(List::new(self))
        }
    }
}

impl<'h> Object<'h> {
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

    /// The buffer behind a large binary or bitstring.
    pub(crate) fn shared(self) -> Option<&'h Bytes> {
        (self.kind == Kind::SharedBits).then(|| {
            // SAFETY: this kind holds the address of a `Bytes` that lives as long as the object.
            unsafe { &*ptr::with_exposed_provenance::<Bytes>(self.words[2].0 as usize) }
        })
    }

    #[inline]
    fn view(self) -> View<'h> {
        let payload = &self.words[1..];
        let origin = || {
            let [node, creation] = payload[0].halves();
            (Atom::from_index(node), creation)
        };
        match self.kind {
            Kind::Tuple => View::Tuple(self.terms()),
            Kind::Map => View::Map(Map::new(self.terms())),
            Kind::Fun => View::Fun(Fun::new(self)),
            Kind::Record => View::Record(Record::new(self.terms())),
            Kind::Positive | Kind::Negative => {
                // SAFETY: `Word` is a transparent `u64`.
                let digits =
                    unsafe { slice::from_raw_parts(payload.as_ptr().cast(), payload.len()) };
                BigInt::view(self.kind == Kind::Negative, digits)
            }
            Kind::Float => View::Float(f64::from_bits(payload[0].0)),
            Kind::InlineBits | Kind::SharedBits => self.bits(),
            Kind::Pid => {
                let (node, creation) = origin();
                View::Pid(Pid::new(node, payload[1].0, creation))
            }
            Kind::Port => {
                let (node, creation) = origin();
                View::Port(Port::new(node, payload[1].0, creation))
            }
            Kind::Ref => {
                let (node, creation) = origin();
                let [[len, a], [b, c], [d, e]] = [1, 2, 3].map(|at| payload[at].halves());
                let reference = Ref::new(node, creation, &[a, b, c, d, e][..len as usize]);
                View::Ref(reference.expect("one to five words"))
            }
            Kind::Export => {
                let [module, function] = payload[0].halves().map(Atom::from_index);
                View::Export(Export::new(module, function, payload[1].0 as u32))
            }
            Kind::FunHead => unreachable!("a fun's head is never handed out as a term"),
        }
    }

    fn bits(self) -> View<'h> {
        let bit_len = self.words[1].0;
        let bytes = self.shared().map(|bytes| &bytes[..]).unwrap_or_else(|| {
            let data = &self.words[2..];
            // SAFETY: any initialised words can be read as bytes.
            let padded = unsafe { slice::from_raw_parts(data.as_ptr().cast(), size_of_val(data)) };
            &padded[..bit_len.div_ceil(8) as usize]
        });
        if bit_len.is_multiple_of(8) {
            View::Binary(bytes)
        } else {
            View::Bitstring(Bitstring::new(bytes, bit_len))
        }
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

impl From<Atom> for TermRef<'_> {
    #[inline]
    fn from(atom: Atom) -> Self {
        // SAFETY: an immediate is valid for any lifetime.
        unsafe { TermRef::from_word(Word::atom(atom)) }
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
