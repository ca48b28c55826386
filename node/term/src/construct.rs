//! Making terms out of Rust values.

use bytes::Bytes;
use serde::Serialize;

use crate::heap::FragmentBuilder;
use crate::{Atom, Binary, EncodeError, Port, Ref, Term, TermRef, etf};

impl Term {
    /// A tuple.
    pub fn tuple(elements: impl IntoIterator<Item = Term>) -> Term {
        FragmentBuilder::build(|builder| {
            let len = push_all(builder, elements);
            builder.tuple(len);
        })
    }

    /// A proper list.
    pub fn list(items: impl IntoIterator<Item = Term>) -> Term {
        Term::improper_list(items, Term::nil())
    }

    /// `[Items... | Tail]`, which is a proper list if the tail is one.
    pub fn improper_list(items: impl IntoIterator<Item = Term>, tail: Term) -> Term {
        FragmentBuilder::build(|builder| {
            let len = push_all(builder, items);
            builder.term(tail);
            builder.list_with_tail(len);
        })
    }

    /// A map. A key that repeats has its last value.
    pub fn map(entries: impl IntoIterator<Item = (Term, Term)>) -> Term {
        FragmentBuilder::build(|builder| {
            let len = push_all(builder, entries.into_iter().flat_map(<[Term; 2]>::from));
            let _last_wins = builder.map(len / 2);
        })
    }

    /// A binary. A large one is shared, not copied.
    pub fn binary(bytes: impl Into<Bytes>) -> Term {
        FragmentBuilder::build(|builder| builder.binary(bytes.into()))
    }

    /// What Erlang writes as `"text"`: a list of code points.
    pub fn charlist(text: &str) -> Term {
        Term::list(text.chars().map(|c| u32::from(c).into()))
    }

    /// A float, or `None` for NaN and the infinities, which Erlang doesn't have.
    pub fn float(value: f64) -> Option<Term> {
        value.is_finite().then(|| FragmentBuilder::build(|builder| builder.float(value)))
    }

    /// Converts a Rust value to the term that an Erlang programmer would write for it.
    ///
    /// ```
    /// # use trapline_term as trapline;
    /// use trapline::Term;
    ///
    /// #[derive(serde::Serialize)]
    /// enum Request { GetAll(u32, String) }
    ///
    /// let term = Term::from_value(&Request::GetAll(7, "keys".into()))?;
    /// assert_eq!(term.to_string(), r#"{get_all,7,<<"keys">>}"#);
    /// # Ok::<(), trapline_term::EncodeError>(())
    /// ```
    pub fn from_value<T: Serialize + ?Sized>(value: &T) -> Result<Term, EncodeError> {
        etf::to_term(value, etf::Limits::default())
    }
}

fn push_all(builder: &mut FragmentBuilder, terms: impl IntoIterator<Item = Term>) -> usize {
    terms.into_iter().fold(0, |len, term| {
        builder.term(term);
        len + 1
    })
}

macro_rules! conversions {
    ($($($source:ty),+ => |$value:ident| $term:expr;)*) => {$($(
        impl From<$source> for Term {
            #[inline]
            fn from($value: $source) -> Term {
                $term
            }
        }
    )+)*};
}

conversions! {
    Atom => |atom| Term::atom(atom);
    bool => |value| Term::atom(value.into());
    Ref => |reference| FragmentBuilder::build(|builder| builder.reference(reference));
    Port => |port| FragmentBuilder::build(|builder| builder.port(port));
    i8, i16, i32, u8, u16, u32 => |value| i64::from(value).into();
    isize => |value| (value as i64).into();
    u64, usize, u128 => |value| integer(false, value as _);
    i128 => |value| integer(value < 0, value.unsigned_abs());
    &str, &String => |text| FragmentBuilder::build(|builder| builder.bytes(text.as_bytes()));
    String, Binary, Bytes => |bytes| Term::binary(bytes);
    TermRef<'_> => |term| term.to_term();
    &Term => |term| term.clone();
}

macro_rules! tuples {
    ($(($($field:ident: $type:ident),+))*) => {$(
        impl<$($type: Into<Term>),+> From<($($type),+)> for Term {
            fn from(($($field),+): ($($type),+)) -> Term {
                Term::tuple([$($field.into()),+])
            }
        }
    )*};
}

tuples! { (a: A, b: B) (a: A, b: B, c: C) (a: A, b: B, c: C, d: D) }

fn integer(negative: bool, magnitude: u128) -> Term {
    match i64::try_from(magnitude) {
        Ok(value) => Term::from(if negative { -value } else { value }),
        Err(_) => {
            FragmentBuilder::build(|builder| builder.big_int(negative, &magnitude.to_le_bytes()))
        }
    }
}

impl<'h> From<&'h Term> for TermRef<'h> {
    fn from(term: &'h Term) -> Self {
        term.as_ref()
    }
}
