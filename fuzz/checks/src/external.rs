//! The external term format, to terms and to Rust values.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::net::SocketAddr;
use std::task::Poll;

use bytes::Bytes;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use trapline_term::etf::{self, Decoder, EncodedTerm, Encoder, Limits};
use trapline_term::{Atom, Binary, DecodeError, Pid, Ref, Term};

use crate::text::survives_printing;
use crate::{Verdict, refused};

/// Has every shape that serde knows.
#[derive(Debug, Serialize, Deserialize)]
enum Value {
    Unit,
    Integers(u8, i64, u128, i128),
    Floats(f32, f64),
    Scalars(bool, char, (), Marker),
    Text(String, Binary, Vec<u8>),
    Names(Atom, Pid, Ref),
    Maybe(Option<Meters>),
    Outcome(Result<(), String>, Result<u8, Atom>),
    List(Vec<Value>),
    Map(BTreeMap<i16, Value>),
    Node { left: Box<Value>, pair: [u16; 2], extra: Term },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Marker;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Meters(u32);

/// Has the shapes that serde decodes from a copy of its own.
#[expect(dead_code, reason = "decoding them is the test")]
#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum Loose {
    Value(Value),
    Tagged(Tagged),
    Other(Term),
}

#[expect(dead_code, reason = "decoding them is the test")]
#[derive(Debug, Deserialize)]
#[serde(tag = "kind")]
enum Tagged {
    Stop,
    Move {
        by: Pid,
        to: Option<SocketAddr>,
        #[serde(flatten)]
        rest: BTreeMap<String, Term>,
    },
}

/// Decodes `input` in every way there is. They must agree, and what they give must survive being
/// encoded, printed and converted.
pub fn external(input: &[u8]) -> Verdict {
    // A few compressed bytes could otherwise take most of a run's time.
    let limits = Limits { max_size: 1 << 16, ..Limits::default() };
    let decoded = etf::decode(input, limits);
    let term = decoded.as_ref().ok();

    let sharing = Decoder::sharing(Bytes::copy_from_slice(input), limits);
    assert_eq!(sharing.and_then(|mut decoder| in_slices(&mut decoder)).ok().as_ref(), term);
    assert_eq!(etf::from_slice::<Term>(input, limits).ok().as_ref(), term);
    let skipped = etf::from_slice::<IgnoredAny>(input, limits);
    let value = etf::from_vec::<Value>(input.to_vec(), limits).map_err(refused).ok();
    value.iter().for_each(survives_serde);
    if let Ok(Loose::Other(other)) = etf::from_slice(input, limits) {
        assert_eq!(Some(&other), term);
    }
    if let Ok(encoded) = etf::from_slice::<EncodedTerm>(input, limits)
        && let Some([from, request]) = encoded.fields("$gen_call")
    {
        let _ = request.decode_call::<Loose>(from).map_err(refused);
    }

    let term = match decoded {
        Ok(term) => term,
        Err(error) => return refused(error),
    };
    assert_eq!(skipped, Ok(IgnoredAny));
    // Bytes can mark a `Some` that their term reads as `None`, so they may be the stricter.
    if value.is_some() {
        assert_eq!(format!("{:?}", term.to::<Value>().ok()), format!("{value:?}"), "{term}");
    }
    ends_where_it_should(input, &term);
    survives_encoding(&term);
    survives_printing(&term);
    Verdict::Accepted
}

fn ends_where_it_should(input: &[u8], term: &Term) {
    let limits = Limits::default();
    let longer = [input, b"j"].concat();
    let mut decoder = Decoder::new(&longer, limits).unwrap();
    decoder.allow_rest();
    assert_eq!(in_slices(&mut decoder).as_ref(), Ok(term));
    let (mut without_notes, used) = (input.to_vec(), decoder.used());
    if used < input.len() {
        etf::strip_notes(&mut without_notes);
    }
    assert_eq!(used, without_notes.len());
    assert!(etf::decode(&input[..used - 1], limits).is_err());
    assert!(etf::decode(&[&input[..used], b"j"].concat(), limits).is_err());
}

pub(crate) fn survives_encoding(term: &Term) {
    let bytes = encode(term);
    let again = etf::decode(&bytes, Limits::default()).unwrap();
    assert_eq!(&again, term);
    assert!(again.cmp(term).is_eq() && again.compare(term).is_eq(), "{term}");
    let hasher = RandomState::new();
    assert_eq!(hasher.hash_one(&again), hasher.hash_one(term), "{term}");

    let (mut encoder, mut sliced) = (Encoder::new(again.as_ref()), Vec::new());
    while encoder.step(&mut sliced, &mut 3).is_pending() {}
    assert_eq!(sliced, bytes, "{term}");
}

/// Values are compared as text, in which a NaN equals itself.
fn survives_serde(value: &Value) {
    let limits = Limits::default();
    let bytes = etf::to_noted(value, limits).unwrap_or_else(|error| panic!("{value:?}: {error}"));
    let again: Value = etf::from_slice(&bytes, limits).unwrap();
    assert_eq!(format!("{again:?}"), format!("{value:?}"));
    assert_eq!(etf::decode(&bytes, limits).unwrap(), Term::from_value(value).unwrap());
}

pub(crate) fn encode(term: &Term) -> Vec<u8> {
    let mut bytes = Vec::new();
    etf::encode(term.as_ref(), &mut bytes);
    bytes
}

/// Decodes with a pause at every place that allows one.
fn in_slices(decoder: &mut Decoder<'_>) -> Result<Term, DecodeError> {
    loop {
        if let Poll::Ready(term) = decoder.step(&mut 1) {
            return term;
        }
    }
}
