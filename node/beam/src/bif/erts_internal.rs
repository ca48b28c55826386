//! The BIFs of `erts_internal` that look at terms as the runtime has them. Its others lie with the
//! module that they serve.

use trapline_builtins::guards::cost;
use trapline_runtime::internal::beam::reductions;
use trapline_term::heap::{Kind, Raw};
use trapline_term::view::Map;
use trapline_term::{Atom, TermRef, View, atom, atom_from_literal};

use crate::vm::{Chars, Context, FromTerm};

bifs! { "erts_internal":
    "cmp_term" / 2 => pure compare_exactly,
    "map_to_tuple_keys" / 1 => plain tuple_of_keys,
    "term_to_string" / 2 => pure to_string,
    "term_type" / 1 => pure type_of,
}

fn to_string(term: TermRef<'_>, limit: TermRef<'_>) -> Option<Chars<String>> {
    cost::walk(term);
    Some(Chars(match limit == atom!("undefined") {
        true => term.to_string(),
        // A formatter's precision has 16 bits.
        false => format!("{term:.*}", usize::from_term(limit)?.min(u16::MAX.into())),
    }))
}

/// The order of a map's keys, as -1, 0 or 1.
fn compare_exactly<'h>(a: TermRef<'h>, b: TermRef<'h>) -> i32 {
    cost::comparing(|| a.cmp(&b)) as i32
}

fn tuple_of_keys<'h>(cx: &mut Context<'h>, map: Map<'h>) -> TermRef<'h> {
    reductions::spend(map.len() / 16);
    cx.heap.tuple(&Vec::from_iter(map.iter().map(|(key, _)| key)))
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
