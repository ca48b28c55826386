//! A Rust value arrives equal, whatever serde representation its type has.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::net::{IpAddr, SocketAddr, SocketAddrV6};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use proptest::{collection, num, option, result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trapline_term::etf::{self, Limits, Rope};
use trapline_term::{Atom, Binary, EncodeError, Pid, Term};

use crate::generate::any_term;
use crate::{decode, encode, term};

pub(crate) fn message<T: Serialize>(value: &T) -> Vec<u8> {
    let (bytes, splices) = etf::to_spliced(value, Limits::default()).unwrap();
    Rope::new(bytes, splices).take(usize::MAX).into()
}

/// The value arrives equal as a message. A peer that knows no notes gets the term, which is returned.
#[track_caller]
fn arrives<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) -> Term {
    let mut bytes = message(value);
    assert_eq!(etf::from_vec::<T>(bytes.clone(), Limits::default()).as_ref(), Ok(value));
    let term = decode(&bytes).unwrap();
    etf::strip_notes(&mut bytes);
    let mut strict = etf::Decoder::new(&bytes, Limits::default()).unwrap();
    strict.allow_rest();
    assert_eq!(strict.step(&mut { usize::MAX }), Ok(term.clone()).into());
    assert_eq!(strict.used(), bytes.len());
    term
}

/// It also comes back from `to_bytes`.
#[track_caller]
fn is_stored<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) -> Term {
    let bytes = etf::to_vec(value, Limits::default()).unwrap();
    assert_eq!(etf::from_slice::<T>(&bytes, Limits::default()).as_ref(), Ok(value));
    arrives(value)
}

/// And from a `Term`.
#[track_caller]
fn survives<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) -> Term {
    assert_eq!(Term::from_value(value).unwrap().to::<T>().as_ref(), Ok(value));
    is_stored(value)
}

/// Floats that are equal if their bits are.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Floats(f32, f64);

impl PartialEq for Floats {
    fn eq(&self, other: &Self) -> bool {
        (self.0.to_bits(), self.1.to_bits()) == (other.0.to_bits(), other.1.to_bits())
    }
}

/// Names that are hard to tell from something else.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Word {
    Ok,
    Nil,
    Undefined,
    True,
    Nan,
    Add,
    GetAll,
    HTTPGet,
    #[serde(rename = "false")]
    No,
    #[serde(rename = "EXIT")]
    Exit,
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Snake {
    Add(u8),
    GetAll,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Marker;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename = "Elixir.Shop.Item", deny_unknown_fields)]
struct Item {
    size: Option<Option<u8>>,
}

/// Every kind of leaf, and every representation around any of them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Tree {
    Units((), Option<()>, Option<Option<Marker>>),
    Outcomes(Result<(), Word>, Result<Option<()>, ()>, Option<Result<Result<(), u8>, u8>>),
    Options(Option<Option<Option<u8>>>, Option<Word>, Option<Option<bool>>),
    Floats(Floats),
    Integers(i64, u64, Vec<u8>),
    Text(String, Vec<char>, Binary),
    Addresses(SocketAddr, Option<IpAddr>),
    Add((Word, u8), (Option<Word>, bool), Snake),
    Keys(BTreeMap<Word, u8>, BTreeMap<Option<Option<bool>>, ()>),
    Json(Value, Option<Value>),
    Terms(Term, Option<Term>, (Atom, Pid)),
    Elixir(Item),
    Struct { left: Box<Tree>, rest: Vec<Tree> },
    Internal(Box<Internal<Tree>>),
    Adjacent(Box<Adjacent>),
    Untagged(Box<Untagged<Tree>>),
    Flat(Box<Flat<BTreeMap<String, Tree>>>),
    FlatByNumber(Box<Flat<BTreeMap<u16, Tree>>>),
    FlatByWord(Box<Flat<BTreeMap<Word, Tree>>>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
enum Internal<T> {
    Empty,
    Holds { value: T },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "t", content = "c")]
enum Adjacent {
    Nil,
    Pair(Tree, Word),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Untagged<T> {
    Nothing,
    One(T),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Flat<T> {
    id: u8,
    #[serde(flatten)]
    rest: T,
}

fn word() -> impl Strategy<Value = Word> {
    use Word::*;
    prop::sample::select(
        &[Ok, Nil, Undefined, True, Nan, Add, GetAll, HTTPGet, No, Exit, Unknown][..],
    )
}

fn json() -> impl Strategy<Value = Value> {
    let finite = num::f64::NORMAL | num::f64::SUBNORMAL | num::f64::ZERO;
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        finite.prop_map(Value::from),
        "ok|undefined|nil|.{0,3}".prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            collection::vec(("[a-c]?", inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

fn leaf() -> impl Strategy<Value = Tree> {
    let terms = || {
        let alike = "undefined|nil|ok|true|add|\\{add,1\\}|\\[add,1\\]|\\{'\\$some',nil\\}";
        prop_oneof![any_term(), alike.prop_map(|text| term(&text))]
    };
    let floats = (num::f32::ANY | num::f32::SIGNALING_NAN, num::f64::ANY | num::f64::SIGNALING_NAN);
    let size = prop_oneof![0..3usize, Just(70_000)];
    let snake = option::of(any::<u8>()).prop_map(|add| add.map_or(Snake::GetAll, Snake::Add));
    let address = any::<(IpAddr, u16)>().prop_map(SocketAddr::from);
    let pid: Pid = "<a.1.0.2>".parse().unwrap();
    prop_oneof![
        (any::<Option<()>>(), option::of(option::of(Just(Marker)))).prop_map(|(a, b)| Tree::Units(
            (),
            a,
            b
        )),
        (
            result::maybe_ok(Just(()), word()),
            any::<Result<Option<()>, ()>>(),
            any::<Option<Result<Result<(), u8>, u8>>>()
        )
            .prop_map(|(a, b, c)| Tree::Outcomes(a, b, c)),
        (any::<Option<Option<Option<u8>>>>(), option::of(word()), any::<Option<Option<bool>>>())
            .prop_map(|(a, b, c)| Tree::Options(a, b, c)),
        floats.prop_map(|(a, b)| Tree::Floats(Floats(a, b))),
        any::<(i64, u64, Vec<u8>)>().prop_map(|(a, b, c)| Tree::Integers(a, b, c)),
        (any::<String>(), "[a-zж]{0,3}", any::<u8>(), size).prop_map(
            |(text, chars, byte, size)| {
                Tree::Text(text, chars.chars().collect(), vec![byte; size].into())
            }
        ),
        (address, any::<Option<IpAddr>>()).prop_map(|(a, b)| Tree::Addresses(a, b)),
        ((word(), any::<u8>()), (option::of(word()), any::<bool>()), snake)
            .prop_map(|(a, b, c)| Tree::Add(a, b, c)),
        (
            collection::btree_map(word(), any::<u8>(), 0..4),
            any::<BTreeMap<Option<Option<bool>>, ()>>()
        )
            .prop_map(|(a, b)| Tree::Keys(a, b)),
        (json(), option::of(json())).prop_map(|(a, b)| Tree::Json(a, b)),
        (terms(), option::of(terms()), "add|nil|ok|Add").prop_map(move |(a, b, c)| Tree::Terms(
            a,
            b,
            (c.parse().unwrap(), pid)
        )),
        any::<Option<Option<u8>>>().prop_map(|size| Tree::Elixir(Item { size })),
    ]
}

fn tree() -> impl Strategy<Value = Tree> {
    fn flat<T>(rest: T) -> Box<Flat<T>> {
        Box::new(Flat { id: 1, rest })
    }

    leaf().prop_recursive(4, 24, 3, |inner| {
        prop_oneof![
            (inner.clone(), collection::vec(inner.clone(), 0..3))
                .prop_map(|(left, rest)| Tree::Struct { left: left.into(), rest }),
            option::weighted(0.9, inner.clone())
                .prop_map(|value| value.map_or(Internal::Empty, |value| Internal::Holds { value }))
                .prop_map(|internal| Tree::Internal(internal.into())),
            option::weighted(0.9, (inner.clone(), word()))
                .prop_map(|pair| pair.map_or(Adjacent::Nil, |(a, b)| Adjacent::Pair(a, b)))
                .prop_map(|adjacent| Tree::Adjacent(adjacent.into())),
            option::weighted(0.9, inner.clone()).prop_map(|one| Tree::Untagged(
                one.map_or(Untagged::Nothing, Untagged::One).into()
            )),
            collection::btree_map("[a-c]?", inner.clone(), 0..3).prop_map(|m| Tree::Flat(flat(m))),
            collection::btree_map(any::<u16>(), inner.clone(), 0..3)
                .prop_map(|map| Tree::FlatByNumber(flat(map))),
            collection::btree_map(word(), inner, 0..3).prop_map(|m| Tree::FlatByWord(flat(m))),
        ]
    })
}

/// `PROPTEST_RNG_SEED` and `PROPTEST_CASES` choose other values, and more.
fn seeded() -> ProptestConfig {
    let config = ProptestConfig::default();
    let seed = if config.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { config.rng_seed };
    ProptestConfig { rng_seed: seed, cases: config.cases.max(2000), ..config }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_value_arrives_equal(value in tree()) {
        arrives(&value);
    }

    #[test]
    fn json_survives_every_form(value in option::of(json())) {
        survives(&value);
        survives(&Internal::Holds { value });
    }
}

#[test]
fn json_null_is_none_to_erlang_and_a_unit_is_ok() {
    assert_eq!(survives(&json!({"temp": null})), term(r#"#{<<"temp">> => undefined}"#));
    assert_eq!(survives(&((), Ok::<_, ()>(Value::Null))), term("{ok, {ok, undefined}}"));
    assert_eq!(term("#{status => ok}").to(), Ok(json!({"status": "ok"})));
}

#[test]
fn some_of_what_reads_as_none_is_the_same_term_to_erlang() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Sparse {
        Nil,
        Undefined,
    }

    assert_eq!(survives(&Some(None::<u8>)), term("undefined"));
    assert_eq!(survives(&[Some(Word::Nil), Some(Word::Undefined)]), term("{nil, undefined}"));
    assert_eq!(Term::from_value(&Some(None::<u8>)), Ok(term("{'$some', undefined}")));
    survives(&Some(term("{'$some', undefined}")));
    survives(&Internal::Holds { value: ((), Some(()), Some(Some(Marker))) });
    survives(&Untagged::One([Some(())]));
    survives(&Internal::Holds { value: Some(None::<u8>) });
    survives(&Internal::Holds { value: (1, Sparse::Nil, Some(Sparse::Undefined), None::<Sparse>) });
    survives(&Internal::Holds { value: (1, Sparse::Undefined, Marker) });
    is_stored(&Internal::Holds { value: (Word::Nil, Some(Word::Undefined), None::<Word>) });
}

#[test]
fn an_address_keeps_its_shape_in_any_representation() {
    let value: SocketAddr = "127.0.0.1:80".parse().unwrap();
    assert_eq!(survives(&Untagged::One(value)), term("{v4, {{127,0,0,1}, 80}}"));
    survives(&Internal::Holds { value });
    survives(&Flat { id: 1, rest: BTreeMap::from([("to".to_owned(), value)]) });
}

#[test]
fn an_address_keeps_its_scope_id() {
    let [first, second]: [SocketAddrV6; 2] =
        ["[fe80::1%2]:80", "[fe80::1%3]:80"].map(|text| text.parse().unwrap());
    assert_eq!(survives(&SocketAddr::V6(first)), term(r#"{v6, <<"[fe80::1%2]:80">>}"#));
    survives(&BTreeMap::from([(first, 1), (second, 2)]));
    survives(&Internal::Holds { value: (first, SocketAddr::V6(second)) });
}

#[test]
fn a_flattened_map_has_addresses_for_keys() {
    let keys: [IpAddr; 2] = ["127.0.0.1", "::1"].map(|text| text.parse().unwrap());
    let flat = Flat { id: 1, rest: BTreeMap::from(keys.map(|key| (key, 1))) };
    survives(&flat);
    is_stored(&Internal::Holds { value: flat });
}

#[test]
fn a_flattened_map_has_pids_and_terms_for_keys() {
    let pid: Pid = "<a.1.0.2>".parse().unwrap();
    survives(&Flat { id: 1, rest: BTreeMap::from([(pid, 1)]) });
    let keys = ["{1}", "[1]", "a", "-1", r#"<<"text">>"#, "<<255>>"];
    survives(&Flat { id: 1, rest: BTreeMap::from(keys.map(|key| (term(key), 1))) });
}

#[test]
fn a_flattened_map_has_signed_keys() {
    survives(&Flat { id: 1, rest: BTreeMap::from([(i64::MIN, 1), (-1, 2), (1, 3)]) });
}

#[test]
fn a_tuple_variant_with_one_field_left_is_no_newtype() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Cached {
        Value(u8, #[serde(skip)] u8),
    }

    assert_eq!(survives(&Cached::Value(1, 0)), term("{value, 1}"));
    is_stored(&Internal::Holds { value: Cached::Value(1, 0) });
}

/// The manual's exceptions. A serializer is not told that a value is in a tagged type, and the code that
/// reads it there is serde's.
#[test]
fn what_serde_cannot_buffer_is_refused_in_json_too() {
    #[track_caller]
    fn both_refuse<T: Serialize + DeserializeOwned + Debug>(value: T) -> String {
        let value = Internal::Holds { value };
        serde_json::from_str::<Internal<T>>(&serde_json::to_string(&value).unwrap()).unwrap_err();
        let error = etf::from_vec::<Internal<T>>(message(&value), Limits::default()).unwrap_err();
        error.to_string()
    }

    for value in [1, i128::MIN] {
        assert_eq!(both_refuse(value), "i128 is not supported");
    }
    assert_eq!(both_refuse(1_u128), "u128 is not supported");
    both_refuse(Flat { id: 1, rest: BTreeMap::from([(-1, 1)]) });
}

#[test]
fn floats_that_erlang_lacks_are_atoms() {
    let value = Floats(f32::NEG_INFINITY, f64::NAN);
    assert_eq!(survives(&value), term("{neg_infinity, nan}"));
    survives(&Internal::Holds { value });
    assert_eq!(survives(&f64::INFINITY), term("infinity"));
    survives(&Internal::Holds { value: (f32::MAX, f32::MIN_POSITIVE) });
}

#[test]
fn a_float_never_becomes_an_infinite_f32() {
    let bytes = message(&Internal::Holds { value: (1e300, 1e200) });
    let narrow = etf::from_slice::<Internal<(f64, f32)>>(&bytes, Limits::default());
    assert_eq!(narrow.unwrap_err().to_string(), "expected f32, found the float 1e200");
    survives(&Internal::Holds { value: (1e300, 0.1f32, json!(1e200)) });
    // The cast is serde's own, so a format that doesn't look for it gets an infinity.
    let json = serde_json::from_value(json!({"type": "Holds", "value": 1e200}));
    assert_eq!(json.ok(), Some(Internal::Holds { value: f32::INFINITY }));
}

#[test]
fn a_key_that_comes_twice_fails_the_send() {
    #[derive(Serialize)]
    #[serde(tag = "id")]
    enum Tagged<T> {
        Holds(T),
    }
    #[derive(Serialize)]
    struct Row {
        id: u8,
    }
    fn refusal(value: impl Serialize) -> String {
        etf::to_spliced(&value, Limits::default()).unwrap_err().to_string()
    }

    let twice = "comes twice in one map; rename the tag or the flattened field";
    let rest = json!({"a": 1, "id": 2});
    assert_eq!(refusal(Flat { id: 1, rest: &rest }), format!(r#"the key <<"id">> {twice}"#));
    assert_eq!(refusal(Tagged::Holds(&rest)), format!(r#"the key <<"id">> {twice}"#));
    assert_eq!(refusal(Tagged::Holds(Row { id: 1 })), format!("the key id {twice}"));
}

#[test]
fn json_arrives_at_any_depth_that_can_be_sent() {
    let nested = |depth| (0..depth).fold(Value::Null, |inner, _| Value::Array(vec![inner]));
    let small_stack = std::thread::Builder::new().stack_size(2 << 20);
    let test = move || {
        survives(&nested(1024));
        arrives(&Internal::Holds { value: nested(1023) });
        let too_deep = etf::to_spliced(&nested(1025), Limits::default());
        assert_eq!(too_deep, Err(EncodeError::TooDeep { limit: 1024 }));
    };
    small_stack.spawn(test).unwrap().join().unwrap();
}

#[test]
fn a_binary_that_ends_as_notes_do_is_not_taken_for_them() {
    let inner = message(&(1, 2, 3));
    let outer = Term::tuple([term("add"), Term::binary(inner.clone())]);
    let decoded = etf::from_vec(encode(&outer), Limits::default());
    assert_eq!(decoded, Ok(Untagged::One(("add".to_owned(), Binary::from(inner)))));
}

#[test]
fn a_term_from_rust_reads_as_one_from_erlang_does() {
    fn read(value: impl Serialize) -> Untagged<Snake> {
        etf::from_vec(message(&value), Limits::default()).unwrap()
    }
    #[derive(Serialize)]
    enum Camel {
        GetAll,
    }

    assert_eq!(read(term("{add, 1}")), Untagged::One(Snake::Add(1)));
    assert_eq!(read((trapline_term::atom!("add"), 1)), Untagged::One(Snake::Add(1)));
    assert_eq!(read(Camel::GetAll), Untagged::One(Snake::GetAll));
}

#[test]
fn json_null_is_undefined_though_a_type_hides_it() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(transparent)]
    struct Metadata(Value);

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Field<T> {
        Json(T),
        Absent,
    }

    assert_eq!(survives(&Metadata(Value::Null)), term("undefined"));
    assert_eq!(survives(&Field::Json(Value::Null)), term("undefined"));
    assert_eq!(Term::from_value(&Field::<Value>::Absent), Ok(term("ok")));
    is_stored(&Some(Metadata(Value::Null)));
    assert_eq!(etf::to_vec(&&(), Limits::default()), Ok(encode(&term("ok"))));
}

/// Reading all the notes again for each atom would take many minutes.
#[test]
fn a_long_list_of_tagged_values_with_atoms_arrives() {
    let event = Internal::Holds { value: trapline_term::atom!("add") };
    arrives(&vec![event; 100_000]);
}
