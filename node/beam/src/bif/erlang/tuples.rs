//! Making tuples, and taking them apart.

use trapline_runtime::internal::beam::reductions;
use trapline_term::view::List;
use trapline_term::{Atom, TermRef, View};

use crate::vm::{Context, FromTerm};

type Tuple<'h> = &'h [TermRef<'h>];

/// The most elements that a tuple may have, as in OTP.
const LARGEST: usize = (1 << 24) - 1;
const ELEMENTS_PER_REDUCTION: usize = 64;

bifs! { "erlang":
    "append_element" / 2 => plain append_element,
    "delete_element" / 2 => plain delete_element,
    "insert_element" / 3 => plain insert_element,
    "is_record" / 1 => pure is_native_record,
    "is_record" / 2 => pure is_record,
    "list_to_tuple" / 1 => plain list_to_tuple,
    "make_tuple" / 2 => plain make_tuple,
    "make_tuple" / 3 => plain make_tuple_with,
    "setelement" / 3 => plain setelement,
    "tuple_to_list" / 1 => pure tuple_to_list,
}

fn join<'h>(cx: &mut Context<'h>, runs: &[&[TermRef<'h>]]) -> Option<TermRef<'h>> {
    let len = runs.iter().map(|run| run.len()).sum::<usize>();
    reductions::spend(len / ELEMENTS_PER_REDUCTION);
    (len <= LARGEST).then(|| cx.heap.tuple_of(runs))
}

/// The result is always new, since the code may go on to overwrite it.
fn setelement<'h>(
    cx: &mut Context<'h>,
    position: usize,
    tuple: Tuple<'h>,
    value: TermRef<'h>,
) -> Option<TermRef<'h>> {
    join(cx, &[tuple.get(..position.checked_sub(1)?)?, &[value], tuple.get(position..)?])
}

fn insert_element<'h>(
    cx: &mut Context<'h>,
    position: usize,
    tuple: Tuple<'h>,
    value: TermRef<'h>,
) -> Option<TermRef<'h>> {
    let (before, after) = tuple.split_at_checked(position.checked_sub(1)?)?;
    join(cx, &[before, &[value], after])
}

fn delete_element<'h>(
    cx: &mut Context<'h>,
    position: usize,
    tuple: Tuple<'h>,
) -> Option<TermRef<'h>> {
    join(cx, &[tuple.get(..position.checked_sub(1)?)?, tuple.get(position..)?])
}

fn append_element<'h>(
    cx: &mut Context<'h>,
    tuple: Tuple<'h>,
    value: TermRef<'h>,
) -> Option<TermRef<'h>> {
    join(cx, &[tuple, &[value]])
}

fn make_tuple<'h>(cx: &mut Context<'h>, len: usize, filler: TermRef<'h>) -> Option<TermRef<'h>> {
    make_tuple_with(cx, len, filler, TermRef::nil().as_list()?)
}

fn make_tuple_with<'h>(
    cx: &mut Context<'h>,
    len: usize,
    filler: TermRef<'h>,
    exceptions: List<'h>,
) -> Option<TermRef<'h>> {
    let mut elements = (len <= LARGEST).then(|| vec![filler; len])?;
    for exception in exceptions {
        let (position, value) = <(usize, TermRef<'h>)>::from_term(exception)?;
        *elements.get_mut(position.checked_sub(1)?)? = value;
    }
    join(cx, &[&elements])
}

fn is_native_record(term: TermRef<'_>) -> bool {
    matches!(term.view(), View::Record(_))
}

fn is_record(term: TermRef<'_>, name: Atom) -> bool {
    match term.view() {
        View::Tuple([tag, ..]) => *tag == name,
        View::Record(record) => record.name() == name,
        _ => false,
    }
}

fn list_to_tuple<'h>(cx: &mut Context<'h>, list: List<'h>) -> Option<TermRef<'h>> {
    join(cx, &[&Vec::from_iter(list)])
}

fn tuple_to_list(tuple: Tuple<'_>) -> Tuple<'_> {
    reductions::spend(tuple.len() / ELEMENTS_PER_REDUCTION);
    tuple
}
