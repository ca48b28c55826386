//! Looking at terms as the runtime has them.

use std::io::{self, Write};
use std::task::{Poll, ready};

use trapline_builtins::guards::cost;
use trapline_builtins::slices::{burn, in_slices};
use trapline_builtins::unicode::{self, Encoding};
use trapline_runtime::blocking;
use trapline_runtime::internal::reductions;
use trapline_term::heap::{Kind, Raw};
use trapline_term::view::Map;
use trapline_term::{Atom, TermRef, View, atom, atom_from_literal};

use crate::native::{Chars, Context, Fault, FromTerm, Result};

natives! { "erlang":
    "display" / 1 => sliced display,
    "display_string" / 2 => sliced display_string,
}

natives! { "erts_debug":
    "copy_shared" / 2 => plain copy,
    "flat_size" / 1 => computes flat_size,
    "same" / 2 => pure same,
}

natives! { "erts_internal":
    "cmp_term" / 2 => pure compare_exactly,
    "map_to_tuple_keys" / 1 => plain tuple_of_keys,
    "term_to_string" / 2 => pure to_string,
    "term_type" / 1 => pure type_of,
}

/// Both the printing and a full pipe can take long.
async fn display(term: TermRef<'_>) -> bool {
    let term = cost::copy(term);
    // As in OTP, output that has nowhere to go is no error.
    blocking(move || _ = io::stdout().write_all(format!("{term}\n").as_bytes())).await;
    true
}

async fn display_string(device: Atom, text: TermRef<'_>) -> Result<'_, bool> {
    let mut out: Box<dyn Write + Send> = match device.as_str() {
        "stdout" => Box::new(io::stdout()),
        "stderr" => Box::new(io::stderr()),
        _ => return Err(Fault::Badarg),
    };
    let bytes = match text.to_binary() {
        Some(bytes) => bytes,
        None => (unicode::characters_to_binary(text, Encoding::Utf8, Encoding::Utf8).await)
            .or(Err(Fault::Badarg))?,
    };
    blocking(move || _ = out.write_all(&bytes).and_then(|()| out.flush())).await;
    Ok(true)
}

fn to_string(term: TermRef<'_>, limit: TermRef<'_>) -> Option<Chars<String>> {
    cost::walk(term);
    Some(Chars(match limit == atom!("undefined") {
        true => term.to_string(),
        // A formatter's precision has 16 bits.
        false => format!("{term:.*}", usize::from_term(limit)?.min(u16::MAX.into())),
    }))
}

/// A part that the term has twice is copied twice.
fn copy<'h>(cx: &mut Context<'h>, term: TermRef<'h>, _with_literals: bool) -> TermRef<'h> {
    cx.make(cost::copy(term))
}

fn same<'h>(a: TermRef<'h>, b: TermRef<'h>) -> bool {
    a.is_same(b)
}

/// The order of a map's keys, as -1, 0 or 1.
fn compare_exactly<'h>(a: TermRef<'h>, b: TermRef<'h>) -> i32 {
    cost::comparing(|| a.cmp(&b)) as i32
}

fn tuple_of_keys<'h>(cx: &mut Context<'h>, map: Map<'h>) -> TermRef<'h> {
    reductions::spend(map.len() / 16);
    cx.heap.tuple(&Vec::from_iter(map.iter().map(|(key, _)| key)))
}

/// The words that a copy of a term takes on a heap.
async fn flat_size(term: TermRef<'_>) -> usize {
    let (mut pending, mut words) = (vec![std::slice::from_ref(&term)], 0);
    let step = |fuel: &mut usize| loop {
        ready!(burn(fuel));
        let Some(run) = pending.pop() else { return Poll::Ready(words) };
        let Some((first, rest)) = run.split_first() else { continue };
        let (own, parts) = first.layout();
        words += own;
        pending.extend([rest, parts].into_iter().filter(|run| !run.is_empty()));
    };
    in_slices(&"flat_size", step).await
}

/// OTP's name for a term's representation. Every map is a `flatmap`, since none is hashed.
fn type_of(term: TermRef<'_>) -> Atom {
    atom_from_literal(match term.view() {
        View::Int(_) if term.is_simple() => "fixnum",
        View::Int(_) | View::BigInt(_) => "bignum",
        View::Float(_) => "hfloat",
        View::Atom(_) => "atom",
        View::Ref(_) => "reference",
        View::Fun(_) => "fun",
        View::Export(_) => "export",
        View::Port(_) => "port",
        View::Pid(_) => "pid",
        View::Tuple(_) => "tuple",
        View::Map(_) => "flatmap",
        View::List(_) if term.is_nil() => "nil",
        View::List(_) => "list",
        View::Record(_) => "record",
        _ if term.kind() == Some(Kind::InlineBits) => "heap_binary",
        _ => "refc_binary",
    })
}
