//! Tests and choices.

use trapline_term::heap::{Kind, Raw};
use trapline_term::{Atom, TermRef};

use super::frame::Frame;
use crate::vm::{Choices, Label, Type};

#[inline(always)]
pub(super) fn is(kind: Type, term: TermRef<'_>) -> bool {
    let is_integer = || {
        term.as_small().is_some() || matches!(term.kind(), Some(Kind::Positive | Kind::Negative))
    };
    match kind {
        Type::Atom => term.as_atom().is_some(),
        Type::Binary => term.bit_size().is_some_and(|bits| bits.is_multiple_of(8)),
        Type::Bitstring => term.bit_size().is_some(),
        Type::Boolean => term.as_bool().is_some(),
        Type::Float => term.as_float().is_some(),
        Type::Function => matches!(term.kind(), Some(Kind::Fun | Kind::Export)),
        Type::Integer => is_integer(),
        Type::List => term.is_nil() || term.as_cell().is_some(),
        Type::Map => term.as_map().is_some(),
        Type::NativeRecord => term.kind() == Some(Kind::Record),
        Type::Number => is_integer() || term.as_float().is_some(),
        Type::Pid => term.is_pid(),
        Type::Port => term.kind() == Some(Kind::Port),
        Type::Reference => term.kind() == Some(Kind::Ref),
        Type::Tuple => term.as_tuple().is_some(),
    }
}

#[inline(always)]
pub(super) fn has_size(term: TermRef<'_>, size: u32) -> bool {
    term.as_tuple_of(size).is_some()
}

#[inline(always)]
pub(super) fn is_record(term: TermRef<'_>, size: u32, tag: Atom) -> bool {
    matches!(term.as_tuple_of(size), Some([first, ..]) if first.is_same(tag.into()))
}

#[inline(always)]
pub(super) fn is_function<'h>(f: Frame<'h>, term: TermRef<'h>, arity: TermRef<'h>) -> bool {
    match f.lambda(term) {
        Some((lambda, _)) => arity.is_same(lambda.arity().into()),
        None => trapline_builtins::guards::data::is_function(term, arity) == Ok(true),
    }
}

#[inline(always)]
pub(super) fn is_equal<'h>(a: TermRef<'h>, b: TermRef<'h>, exact: bool) -> bool {
    if exact { a == b } else { a.is_same(b) || a.compare(b).is_eq() }
}

#[inline(always)]
pub(super) fn is_less(a: TermRef<'_>, b: TermRef<'_>) -> bool {
    if let Some((a, b)) = a.as_small().zip(b.as_small()) {
        return a < b;
    }
    std::hint::cold_path();
    a.compare(b).is_lt()
}

#[inline(always)]
pub(super) fn select<'h>(f: Frame<'h>, choices: &Choices, term: TermRef<'h>) -> Option<Label> {
    match term.is_simple() {
        true => choose(choices, term.word_value()),
        false => {
            choices.boxed.iter().find(|(value, _)| f.constant(*value) == term).map(|(_, to)| *to)
        }
    }
}

#[inline(always)]
pub(super) fn select_size(choices: &Choices, term: TermRef<'_>) -> Option<Label> {
    choose(choices, term.as_tuple()?.len() as u64)
}

#[inline(always)]
pub(super) fn choose(Choices { simple, .. }: &Choices, key: u64) -> Option<Label> {
    const FEW: usize = 8;

    let at = match simple.len() {
        ..=FEW => simple.iter().position(|(other, _)| *other == key)?,
        _ => simple.binary_search_by_key(&key, |(other, _)| *other).ok()?,
    };
    Some(simple[at].1)
}
