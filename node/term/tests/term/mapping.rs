//! The serde mapping.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::Debug;

use proptest::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};
use trapline_term::etf::{self, Limits};
use trapline_term::{Atom, Binary, EncodeError, Nilable, Pid, Port, Ref, Term, atom};

use crate::generate::any_term;
use crate::{decode, encode, term};

/// The value maps to the term and back, by way of bytes or not.
#[track_caller]
pub(crate) fn maps<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: T, text: &str) {
    let bytes = etf::to_vec(&value, Limits::default()).unwrap();
    assert_eq!(decode(&bytes), Ok(term(text)));
    assert_eq!(Term::from_value(&value), Ok(term(text)));
    assert_eq!(etf::from_vec::<T>(bytes, Limits::default()).as_ref(), Ok(&value));
    reads(text, value);
}

#[track_caller]
pub(crate) fn reads<T: DeserializeOwned + PartialEq + Debug>(text: &str, value: T) {
    assert_eq!(term(text).to::<T>().as_ref(), Ok(&value));
    assert_eq!(etf::from_slice(&encode(&term(text)), Limits::default()), Ok(value));
}

#[track_caller]
pub(crate) fn refusal<T: DeserializeOwned + Debug>(text: &str) -> String {
    term(text).to::<T>().unwrap_err().to_string()
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Message {
    Stop,
    Ping(Pid),
    GetAll(u8, String),
    Move {
        x: i32,
    },
    HTTPGet2Now,
    A,
    V2,
    #[serde(rename = "EXIT")]
    Exit(Pid, Term),
    #[serde(rename = "$gen_call")]
    Call(Ref),
    #[serde(rename = "Elixir.Done", alias = "Finished")]
    Done,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Config {
    name: Atom,
    port: Option<u16>,
}

#[test]
fn variants_are_atoms_and_tagged_tuples() {
    let pid = "<a@h.1.0.2>".parse().unwrap();
    maps(Message::Stop, "stop");
    maps(Message::Ping(pid), "{ping, <a@h.1.0.2>}");
    maps(Message::GetAll(1, "é".into()), r#"{get_all, 1, <<"é"/utf8>>}"#);
    maps(Message::Move { x: -1 }, "{move, #{x => -1}}");
    maps([Message::HTTPGet2Now, Message::A, Message::V2], "{http_get2_now, a, v2}");
    maps(Message::Exit(pid, term("{a, [b|c]}")), "{'EXIT', <a@h.1.0.2>, {a, [b|c]}}");
    maps(Message::Call("#Ref<a.1/2>".parse().unwrap()), "{'$gen_call', #Ref<a.1/2>}");
    maps(Message::Done, "'Elixir.Done'");
    reads("finished", Message::Done);
}

#[test]
fn standard_types_map_as_erlang_would_write_them() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct TimeOut;
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Meters(f32);

    maps(((), true, 'ж', TimeOut, Meters(1.5)), "{ok, true, 1078, time_out, 1.5}");
    maps(vec![None, Some(1)], "[undefined, 1]");
    maps((u64::MAX, i128::MIN), "{16#FFFFFFFFFFFFFFFF, -16#80000000000000000000000000000000}");
    maps(u128::MAX, "16#FFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFF");
    maps((vec![1u8, 2], Binary::from_static(&[1, 2]), Vec::<u8>::new()), "{[1,2], <<1,2>>, []}");
    maps(BTreeMap::from([((1, 2), atom!("x"))]), "#{{1, 2} => x}");
    maps::<[Result<u8, Atom>; 2]>([Ok(1), Err(atom!("no"))], "{{ok, 1}, {error, no}}");
    maps::<Result<(), u8>>(Ok(()), "ok");
    maps::<Result<Option<()>, u8>>(Ok(Some(())), "ok");
    maps::<Result<Atom, u8>>(Ok(atom!("ok")), "{ok, ok}");
    maps::<Result<Result<(), u8>, u8>>(Ok(Ok(())), "{ok, ok}");
    reads::<Result<(), u8>>("{ok, ok}", Ok(()));
    reads(
        r#"{nil, "é", "ж", [], 2}"#,
        (None::<u8>, "é".to_owned(), "ж".to_owned(), String::new(), 2.0),
    );
}

#[test]
fn two_builds_can_talk() {
    #[derive(Debug, PartialEq, Deserialize)]
    enum Older {
        Stop,
        #[serde(other)]
        Unknown,
    }

    maps(Config { name: atom!("a"), port: Some(1) }, "#{name => a, port => 1}");
    reads(
        "#{name => a, new => {[x|y]}, 1 => 2, {k} => v}",
        Config { name: atom!("a"), port: None },
    );
    reads("[stop, pause, {move, 1, 2}]", vec![Older::Stop, Older::Unknown, Older::Unknown]);
}

#[test]
fn fields_that_an_older_build_lacks_take_their_defaults() {
    #[derive(Debug, PartialEq, Deserialize)]
    enum Newer {
        Put(u8, u8, #[serde(default)] Option<u8>),
        Add(u8, #[serde(default)] u8),
        Stop(#[serde(default)] u8, #[serde(default)] u8),
        Flush {
            #[serde(default)]
            sync: bool,
        },
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Pair(u8, #[serde(default)] u8);

    reads("{put, 1, 2}", Newer::Put(1, 2, None));
    reads("{add, 1}", Newer::Add(1, 0));
    reads("stop", Newer::Stop(0, 0));
    reads("flush", Newer::Flush { sync: false });
    reads("{1}", Pair(1, 0));
    let expected = "expected a tuple of size 4 for 'put', found a tuple of size";
    assert_eq!(refusal::<Newer>("{put, 1}"), format!("{expected} 2"));
    assert_eq!(refusal::<Newer>("{put, 1, 2, 3, 4}"), format!("{expected} 5"));
}

#[test]
fn a_list_reads_the_same_however_it_is_encoded() {
    let chained = b"\x83l\0\0\0\x01a\x01l\0\0\0\x01l\0\0\0\0a\x02k\0\x01\x03";
    assert_eq!(etf::from_slice(chained, Limits::default()), Ok(vec![1, 2, 3]));
    assert_eq!(etf::from_slice(chained, Limits::default()), Ok("\x01\x02\x03".to_owned()));
    reads("[1, 2]", vec![Some(term("1")), Some(term("2"))]);
}

#[test]
fn a_mismatch_names_its_cause_in_one_short_line() {
    assert_eq!(refusal::<Message>("{ping, 1}"), "expected a pid, found the integer 1");
    assert_eq!(
        refusal::<Message>("ping"),
        "expected a tuple of size 2 for 'ping', found the bare atom"
    );
    assert_eq!(
        refusal::<Message>("{stop, 1}"),
        "expected a bare atom for 'stop', found a tuple of size 2"
    );
    assert_eq!(refusal::<Result<u8, u8>>(r"'x\ny'"), r"'x\ny' is none of the variants Ok, Err");
    assert_eq!(refusal::<Vec<u8>>("[1|2]"), "expected a proper list, found an improper one");
    assert_eq!(
        refusal::<(u8, u8)>("{1,2,3}"),
        "expected a tuple of size 2, found a tuple of size 3"
    );
    assert_eq!(refusal::<String>("<<255>>"), "expected a string, found a binary that isn't UTF-8");
    assert_eq!(refusal::<Config>("#{}"), "missing field `name`");
    assert_eq!(refusal::<f32>("-3.5e38"), "expected f32, found the float -3.5e38");
    assert!(refusal::<u8>("256").contains("256"));
    assert!(refusal::<u8>(&"a".repeat(255)).len() < 210);
}

#[test]
fn names_of_variants_and_fields_become_no_atoms() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Private {
        NeverInterned { nor_this_field: u8 },
    }

    let value = Private::NeverInterned { nor_this_field: 1 };
    let bytes = etf::to_vec(&value, Limits::default()).unwrap();
    assert!(etf::from_slice::<Message>(&bytes, Limits::default()).is_err());
    assert_eq!(etf::from_slice(&bytes, Limits::default()), Ok(value));
    assert_eq!(["never_interned", "nor_this_field"].map(Atom::existing), [None, None]);
}

#[test]
fn large_binaries_are_not_copied() {
    let payload = Binary::from(vec![7; 5000]);
    let value = (payload.clone(), Term::from(payload.clone()));
    let addresses =
        |(binary, term): (Binary, Term)| [binary.as_ptr(), term.as_bytes().unwrap().as_ptr()];
    assert_eq!(addresses(Term::from_value(&value).unwrap().to().unwrap()), [payload.as_ptr(); 2]);

    let bytes = etf::to_vec(&value, Limits::default()).unwrap();
    let buffer = bytes.as_ptr_range();
    let decoded = addresses(etf::from_vec(bytes, Limits::default()).unwrap());
    assert!(decoded.iter().all(|address| buffer.contains(address)));
}

#[test]
fn encoding_stops_at_the_size_limit() {
    struct Endless(Cell<usize>);

    impl Serialize for Endless {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq(std::iter::repeat_with(|| self.0.update(|count| count + 1)))
        }
    }

    let (limits, endless) = (Limits { max_size: 100, ..Limits::default() }, Endless(Cell::new(0)));
    let too_large = Err(EncodeError::TooLarge { limit: 100 });
    assert_eq!(etf::to_vec(&endless, limits), too_large);
    assert!(endless.0.get() < 30);
    assert_eq!(etf::to_vec(&"a".repeat(94), limits).unwrap().len(), 100);
    assert_eq!(etf::to_vec(&"a".repeat(95), limits), too_large);

    let huge = Term::binary(vec![0; 10 << 20]);
    let (result, allocated) = crate::allocation::measure(|| etf::to_vec(&huge, limits));
    assert_eq!(result, too_large);
    assert!(allocated < 1 << 20);
}

#[test]
fn a_port_is_itself_and_in_json_its_text() {
    let (text, port) = ("#Port<a@h.4.2>", Port::new(atom!("a@h"), 4, 2));
    maps(port, text);
    assert_eq!((text.parse(), term(text).as_port()), (Ok(port), Some(port)));
    assert_eq!(serde_json::to_value(port).unwrap(), text);
    assert_eq!(serde_json::from_value::<Port>(text.into()).unwrap(), port);
    assert_eq!(refusal::<Port>("<a@h.1.0.2>"), "expected a port, found a pid");
}

#[test]
fn a_borrowed_string_or_term_converts_as_an_owned_one_does() {
    assert_eq!(Term::from(&"key".to_owned()), Term::from("key"));
    assert_eq!(Term::from(&term("{key,1}")), term("{key,1}"));
}

#[test]
fn json_gets_readable_text() {
    let json = r##"["a b","<a@h.1.0.2>","#Ref<a.1/2>","{ok,[1]}","text",[255]]"##;
    let value: (Atom, Pid, Ref, Term, Binary, Binary) = serde_json::from_str(json).unwrap();
    assert_eq!(serde_json::to_string(&value).unwrap(), json);
    maps(value, r#"{'a b', <a@h.1.0.2>, #Ref<a.1/2>, {ok,[1]}, <<"text">>, <<255>>}"#);
    reads(r#"#{a => [1, true, nil, <<"b">>]}"#, serde_json::json!({"a": [1, true, null, "b"]}));
}

proptest! {
    #[test]
    fn a_term_passes_through_unchanged(original in any_term()) {
        prop_assert_eq!(etf::to_vec(&original, Limits::default()), Ok(encode(&original)));
        prop_assert_eq!(Term::from_value(&original).unwrap().to(), Ok(original));
    }

    #[test]
    fn values_encode_as_their_terms_do(value: (i64, u128, i128, Vec<u8>, Vec<i16>, Option<String>)) {
        let bytes = etf::to_vec(&value, Limits::default()).unwrap();
        prop_assert_eq!(&bytes, &encode(&Term::from_value(&value).unwrap()));
        prop_assert_eq!(etf::from_vec(bytes, Limits::default()), Ok(value));
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename = "Elixir.Shop.Item", deny_unknown_fields)]
struct Item {
    note: Option<String>,
    part: Option<Box<Item>>,
    size: Option<u8>,
}

#[test]
fn a_struct_that_is_named_after_an_elixir_module_is_its_struct() {
    let bare = || Item { note: None, part: None, size: None };
    let text = "#{'__struct__' => 'Elixir.Shop.Item', note => nil, part => nil, size => nil}";
    maps(bare(), text);
    maps((bare(), None::<u8>), &format!("{{{text}, undefined}}"));
    maps(
        Item { note: Some("é".into()), part: Some(Box::new(bare())), size: None },
        &format!(
            r#"#{{'__struct__' => 'Elixir.Shop.Item', note => ~"é", part => {text}, size => nil}}"#
        ),
    );
    reads("#{note => nil}", bare());
    reads("#{'__struct__' => 'Elixir.Shop.Item'}", bare());
    assert_eq!(
        refusal::<Item>("#{'__struct__' => 'Elixir.Date'}"),
        "expected a struct of Elixir.Shop.Item, found one of Elixir.Date"
    );
}

#[test]
fn none_is_nil_only_inside_a_nilable() {
    maps((Nilable(vec![Some(1), None]), None::<u8>), "{[1, nil], undefined}");
}
