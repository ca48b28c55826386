//! Strategies for terms and for bytes that are almost terms.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use trapline_term::{Atom, Pid, Port, Ref, Term, atom, register_local_node};

use crate::{encode, term};

/// The same values on every run, for tests that hand a whole batch to OTP.
pub(crate) fn samples<S: Strategy>(strategy: S, count: usize) -> Vec<S::Value> {
    let mut runner = TestRunner::deterministic();
    (0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

fn text() -> impl Strategy<Value = String> {
    prop_oneof!["[a-c]{0,2}", "[ -~]{0,9}", "[\\x00-ÿ]{0,4}", "[a-zéжあ😀]{0,5}", "[aж]{250,255}"]
}

fn atom() -> impl Strategy<Value = Atom> {
    let known = vec!["ok", "error", "true", "undefined", "fun", "maybe", "EXIT", "a@b", "ß", "é÷"];
    prop_oneof![select(known).prop_map(String::from), text()].prop_map(|t| Atom::new(&t).unwrap())
}

/// Integers on both sides of every change of representation, and floats that equal some of them.
fn number() -> BoxedStrategy<Term> {
    let edge = || (select(vec![0, 8, 31, 32, 53, 59, 60, 63, 64, 100]), -1..=1i128, any::<bool>());
    let value = |(power, offset, negative): (u32, i128, bool)| {
        ((1 << power) + offset) * if negative { -1 } else { 1 }
    };
    prop_oneof![
        (-2..300).prop_map(Term::from),
        any::<i64>().prop_map(Term::from),
        edge().prop_map(move |edge| value(edge).into()),
        edge().prop_map(move |edge| Term::float(value(edge) as f64).unwrap()),
        "-?16#[0-9A-F]{1,40}|-?16#[0-9A-F]{505,515}".prop_map(|digits| term(&digits)),
        any::<f64>().prop_filter_map("finite", Term::float),
        "-?[0-9]{1,3}\\.[05](e-?[0-9])?|-?0\\.0".prop_map(|digits| term(&digits)),
    ]
    .boxed()
}

fn identifier() -> BoxedStrategy<Term> {
    register_local_node(atom!("local@host"), 1);
    let names = vec!["local@host", "a@127.0.0.1:7400", "b@[::1]", "1.2", "odd > '\n", ""];
    let origin = || (select(names.clone()).prop_map(|name| Atom::new(name).unwrap()), 1..3u32);
    let id = || prop_oneof![0..3u64, (0..3u64).prop_map(|serial| serial << 32), any::<u64>()];
    let words = vec(prop_oneof![0..2u32, any::<u32>()], 1..=5);
    prop_oneof![
        (origin(), id()).prop_map(|((node, creation), id)| Pid::new(node, id, creation).into()),
        (origin(), id()).prop_map(|((node, creation), id)| Port::new(node, id, creation).into()),
        (origin(), words)
            .prop_map(|((node, creation), words)| Ref::new(node, creation, &words).unwrap().into()),
    ]
    .boxed()
}

fn leaf() -> BoxedStrategy<Term> {
    let bytes = || prop_oneof![vec(0..2u8, 0..3), vec(any::<u8>(), 0..80), vec(Just(7), 510..514)];
    prop_oneof![
        4 => number(),
        3 => atom().prop_map(Term::atom),
        2 => identifier(),
        1 => text().prop_map(Term::from),
        1 => text().prop_map(|text| Term::charlist(&text)),
        1 => bytes().prop_map(Term::binary),
        1 => (bytes(), any::<u8>(), 1..8).prop_map(|(bytes, last, bits)| {
            let whole: String = bytes.iter().take(70).map(|byte| format!("{byte},")).collect();
            term(&format!("<<{whole}{last}:{bits}>>"))
        }),
        1 => (atom(), atom(), 0..3).prop_map(|(m, f, arity)| term(&format!("fun {m:?}:{f:?}/{arity}"))),
    ].boxed()
}

pub(crate) fn any_term() -> BoxedStrategy<Term> {
    leaf().prop_recursive(4, 24, 4, |inner| {
        let parts = || vec(inner.clone(), 0..4);
        prop_oneof![
            6 => parts().prop_map(Term::tuple),
            6 => parts().prop_map(Term::list),
            2 => (parts(), inner.clone()).prop_map(|(items, tail)| Term::improper_list(items, tail)),
            6 => vec((inner.clone(), inner.clone()), 0..4).prop_map(Term::map),
            1 => vec(number(), 30..40).prop_map(|keys| Term::map(keys.into_iter().zip((0..).map(Term::from)))),
            1 => (254..258).prop_map(|len| Term::tuple((0..len).map(Term::from))),
            2 => (0..3, parts()).prop_map(|(index, captured)| {
                // OTP keeps one entry for each index, and writes this pid for every fun.
                let head = format!("m,1,{index},16#ABC,{index},77,<nonode@nohost.0.0.0>");
                let captured: String = captured.iter().map(|value| format!(",{value}")).collect();
                term(&format!("#Fun<{head}{captured}>"))
            }),
            2 => ("#[ab]:[ab](/private)?", "[x-z]{3}", parts()).prop_map(|(head, names, values)| {
                let field = |(at, (name, value))| format!("{name}{at} = {value}");
                let fields: Vec<_> = names.chars().zip(values).enumerate().map(field).collect();
                term(&format!("{head}{{{}}}", fields.join(",")))
            }),
        ]
    }).boxed()
}

/// Pairs that often agree for a while, so that comparison has to go deep.
pub(crate) fn pair() -> impl Strategy<Value = (Term, Term)> {
    let close = prop_oneof![
        (number(), number()),
        (identifier(), identifier()),
        (leaf(), leaf()),
        (any_term(), any_term()),
        any_term().prop_map(|term| (term.as_ref().to_term(), term)),
    ];
    (close, leaf(), 0..5).prop_map(|((a, b), shared, shape)| {
        let wrap = |part| match shape {
            0 => Term::tuple([shared.clone(), part]),
            1 => Term::improper_list([shared.clone()], part),
            2 => Term::map([(part, shared.clone())]),
            3 => Term::map([(shared.clone(), part)]),
            _ => part,
        };
        (wrap(a), wrap(b))
    })
}

/// Mostly tags and small lengths, which get further than uniform bytes do.
pub(crate) fn telling_byte() -> impl Strategy<Value = u8> + Clone {
    prop_oneof![3 => 0..4u8, 3 => 97..=120u8, 1 => select(vec![67, 70, 77, 80, 88, 89, 90, 255]), 1 => any::<u8>()]
}

/// Replaces, inserts and removes a few bytes, or cuts the end off.
pub(crate) fn mutated(valid: impl Strategy<Value = Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    (valid, vec((0..8, any::<Index>(), telling_byte()), 1..4)).prop_map(|(mut bytes, edits)| {
        for (edit, at, byte) in edits {
            let at = at.index(bytes.len());
            match edit {
                0 => bytes.truncate(at + 1),
                1 => bytes.insert(at, byte),
                2 if at > 0 => _ = bytes.remove(at),
                _ => bytes[at] = byte,
            }
        }
        bytes
    })
}

pub(crate) fn encoding() -> impl Strategy<Value = Vec<u8>> {
    any_term().prop_map(|term| encode(&term))
}

pub(crate) fn noise() -> impl Strategy<Value = Vec<u8>> {
    vec(telling_byte(), 0..24).prop_map(|bytes| [vec![131], bytes].concat())
}
