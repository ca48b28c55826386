//! From terms to BIFs' arguments, and from their results to terms.

use trapline_term::heap::{Alloc, Bits, Raw, TermBuilder};
use trapline_term::view::{List, Map};
use trapline_term::{Atom, Binary, Pid, Port, Ref, Term, TermRef, View, atoms};

use super::bif::Result;
use super::context::Context;
use super::fault::Fault;

/// What a BIF can take.
pub(crate) trait FromTerm<'h>: Sized {
    fn from_term(term: TermRef<'h>) -> Option<Self>;
}

/// What can be put on a heap.
pub(crate) trait IntoTerm<'h> {
    fn into_term(self, heap: &mut Alloc<'h>) -> TermRef<'h>;
}

/// What a BIF can return: a value, a `Result` of one, or an `Option` whose `None` is a `badarg`.
pub(crate) trait Outcome<'h> {
    fn settle(self, cx: &mut Context<'h>) -> Result<'h>;
}

/// Becomes a list of characters.
pub(crate) struct Chars<T>(pub(crate) T);

/// Becomes a list.
pub(crate) struct Items<I>(pub(crate) I);

/// Becomes `ok` or `{error, Reason}`.
pub(crate) struct Status<E = Atom>(pub(crate) std::result::Result<(), E>);

/// Becomes `{ok, Value}` or `{error, Reason}`.
pub(crate) struct Reply<T, E = Atom>(pub(crate) std::result::Result<T, E>);

/// Pairs that become a map.
pub(crate) struct Entries<I>(pub(crate) I);

#[inline]
pub(crate) fn argument<'h, T: FromTerm<'h>>(term: TermRef<'h>) -> Result<'h, T> {
    T::from_term(term).ok_or(Fault::Badarg)
}

impl<'h, T: IntoTerm<'h>> Outcome<'h> for T {
    #[inline]
    fn settle(self, cx: &mut Context<'h>) -> Result<'h> {
        Ok(cx.make(self))
    }
}

impl<'h, T: IntoTerm<'h>> Outcome<'h> for Option<T> {
    #[inline]
    fn settle(self, cx: &mut Context<'h>) -> Result<'h> {
        self.ok_or(Fault::Badarg).settle(cx)
    }
}

impl<'h, T: IntoTerm<'h>, E: Into<Fault<'h>>> Outcome<'h> for std::result::Result<T, E> {
    #[inline]
    fn settle(self, cx: &mut Context<'h>) -> Result<'h> {
        self.map(|value| cx.make(value)).map_err(Into::into)
    }
}

/// An argument that the BIF's form of a lower arity leaves out, and declares as `None`.
impl<'h, T: FromTerm<'h>> FromTerm<'h> for Option<T> {
    #[inline]
    fn from_term(term: TermRef<'h>) -> Option<Self> {
        T::from_term(term).map(Some)
    }
}

macro_rules! arguments {
    ($($($type:ty),+ => |$term:ident| $value:expr;)*) => {$($(
        impl<'h> FromTerm<'h> for $type {
            #[inline]
            fn from_term($term: TermRef<'h>) -> Option<Self> {
                $value
            }
        }
    )+)*};
}

arguments! {
    TermRef<'h> => |term| Some(term);
    Term => |term| Some(trapline_builtins::guards::cost::copy(term));
    Atom => |term| term.as_atom();
    bool => |term| term.as_bool();
    i64 => |term| term.as_int();
    u8, u16, u32, usize, i32 => |term| term.as_int()?.try_into().ok();
    f64 => |term| term.as_float();
    Pid => |term| term.as_pid();
    Ref => |term| term.as_reference();
    Port => |term| if let View::Port(port) = term.view() { Some(port) } else { None };
    &'h [TermRef<'h>] => |term| term.as_tuple();
    List<'h> => |term| term.as_list();
    Map<'h> => |term| term.as_map();
    Bits<'h> => |term| term.as_bits();
    &'h [u8] => |term| term.as_bytes();
    Binary => |term| term.to_binary();
}

macro_rules! results {
    ($($($type:ty),+ => |$value:pat_param, $heap:pat_param| $term:expr;)*) => {$($(
        impl<'h> IntoTerm<'h> for $type {
            #[inline]
            fn into_term(self, $heap: &mut Alloc<'h>) -> TermRef<'h> {
                let $value = self;
                $term
            }
        }
    )+)*};
}

results! {
    TermRef<'h> => |term, _| term;
    Term => |term, heap| heap.adopt(term);
    TermBuilder<'h> => |builder, heap| heap.adopt_built(builder);
    () => |(), _| atoms::OK.into();
    Atom, u8, u16, u32, i32 => |value, _| value.into();
    bool => |value, _| Atom::from(value).into();
    i64 => |value, heap| heap.int(value);
    u64, usize => |value, heap| match i64::try_from(value) {
        Ok(value) => heap.int(value),
        Err(_) => heap.adopt(value.into()),
    };
    Pid => |pid, heap| heap.pid(pid);
    Ref => |reference, heap| heap.reference(reference);
    Port => |port, heap| heap.adopt(port.into());
    Map<'h> => |map, _| map.term();
    Binary => |binary, heap| heap.binary(binary.into_bytes());
    &[u8] => |bytes, heap| heap.bytes(bytes);
    &[TermRef<'h>] => |items, heap| heap.list(items.iter().copied(), TermRef::nil());
}

impl<'h, T: AsRef<str>> IntoTerm<'h> for Chars<T> {
    fn into_term(self, heap: &mut Alloc<'h>) -> TermRef<'h> {
        heap.list(self.0.as_ref().chars().map(|c| u32::from(c).into()), TermRef::nil())
    }
}

impl<'h, I: IntoIterator<Item: IntoTerm<'h>>> IntoTerm<'h> for Items<I> {
    fn into_term(self, heap: &mut Alloc<'h>) -> TermRef<'h> {
        let items: smallvec::SmallVec<[_; 16]> =
            self.0.into_iter().map(|item| item.into_term(heap)).collect();
        heap.list(items, TermRef::nil())
    }
}

impl<'h, T: IntoTerm<'h>, const N: usize> IntoTerm<'h> for [T; N] {
    fn into_term(self, heap: &mut Alloc<'h>) -> TermRef<'h> {
        Items(self).into_term(heap)
    }
}

impl<'h, K: IntoTerm<'h>, V: IntoTerm<'h>, I: IntoIterator<Item = (K, V)>> IntoTerm<'h>
    for Entries<I>
{
    fn into_term(self, heap: &mut Alloc<'h>) -> TermRef<'h> {
        let entries =
            self.0.into_iter().map(|(key, value)| [key.into_term(heap), value.into_term(heap)]);
        let mut entries: Vec<_> = entries.collect();
        heap.map(&mut entries)
    }
}

impl<'h, E: IntoTerm<'h>> IntoTerm<'h> for Status<E> {
    fn into_term(self, heap: &mut Alloc<'h>) -> TermRef<'h> {
        self.0.map_or_else(|reason| (atoms::ERROR, reason).into_term(heap), |()| atoms::OK.into())
    }
}

impl<'h, T: IntoTerm<'h>, E: IntoTerm<'h>> IntoTerm<'h> for Reply<T, E> {
    fn into_term(self, heap: &mut Alloc<'h>) -> TermRef<'h> {
        match self.0 {
            Ok(value) => (atoms::OK, value).into_term(heap),
            Err(reason) => (atoms::ERROR, reason).into_term(heap),
        }
    }
}

macro_rules! tuples {
    ($(($($T:ident $part:ident),+))*) => {$(
        impl<'h, $($T: FromTerm<'h>),+> FromTerm<'h> for ($($T,)+) {
            fn from_term(term: TermRef<'h>) -> Option<Self> {
                let &[$($part),+] = term.as_tuple()? else { return None };
                Some(($($T::from_term($part)?,)+))
            }
        }

        impl<'h, $($T: IntoTerm<'h>),+> IntoTerm<'h> for ($($T,)+) {
            #[inline]
            fn into_term(self, heap: &mut Alloc<'h>) -> TermRef<'h> {
                let ($($part,)+) = self;
                let parts = [$($part.into_term(heap)),+];
                heap.tuple(&parts)
            }
        }
    )*};
}

tuples!((A a, B b) (A a, B b, C c) (A a, B b, C c, D d) (A a, B b, C c, D d, E e));
