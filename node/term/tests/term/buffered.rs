//! Types for which serde buffers the input: untagged, internally tagged and flattened ones.

use std::collections::BTreeMap;

use proptest::prelude::*;
use serde::{Deserialize, Serialize};
use trapline_term::{Atom, Binary, Pid, Ref, Term, atom};

use crate::generate::any_term;
use crate::mapping::{maps, reads, refusal};
use crate::term;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Address(Pid);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Counter {
    Reset,
    AddTo(Atom, u64),
    Get(Address),
    Done(Result<(), Level>),
    Set { value: Term },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Level {
    Low,
    VeryHigh,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Mixed {
    Counter(Counter),
    Level(Level),
    Pair(Atom, Ref),
    Nothing,
    Name(Atom),
    Payload(Binary),
    Other(Term),
}

#[test]
fn an_untagged_enum_finds_the_right_variant() {
    let counter = |message, text| maps(Mixed::Counter(message), text);
    counter(Counter::Reset, "reset");
    counter(Counter::AddTo(atom!("reset"), u64::MAX), "{add_to, reset, 18446744073709551615}");
    counter(Counter::Get(Address("<a.1.0.2>".parse().unwrap())), "{get, <a.1.0.2>}");
    counter(Counter::Done(Ok(())), "{done, ok}");
    counter(Counter::Done(Err(Level::Low)), "{done, {error, low}}");
    counter(Counter::Set { value: term("{get, [{}|x]}") }, "{set, #{value => {get, [{}|x]}}}");
    maps(Mixed::Level(Level::VeryHigh), "very_high");
    maps(Mixed::Pair(atom!("tag"), "#Ref<a.1/2>".parse().unwrap()), "{tag, #Ref<a.1/2>}");
    maps(Mixed::Nothing, "ok");
    maps(Mixed::Name(atom!("true")), "true");
    maps(Mixed::Payload("text".into()), r#"<<"text">>"#);
    maps(Mixed::Payload(vec![255; 1000].into()), "<<-1:8000>>");
    for text in ["{get, 1}", "[1, 2]", "{1, 2}", "[alias|#Ref<a.1/2>]", r#"#{a => <<"a">>}"#] {
        maps(Mixed::Other(term(text)), text);
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Envelope<T> {
    id: u8,
    #[serde(flatten)]
    rest: T,
}

#[test]
fn tagged_and_flattened_types_work() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Internal {
        Alarm { level: Level, from: Option<Pid> },
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "t", content = "c")]
    enum Adjacent {
        GetAll(Pid),
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Flat {
        Route(Pid, Atom),
    }

    let pid = "<a.1.0.2>".parse().unwrap();
    let alarm = || Internal::Alarm { level: Level::VeryHigh, from: Some(pid) };
    maps(alarm(), r#"#{type => <<"Alarm">>, level => very_high, from => <a.1.0.2>}"#);
    reads("#{type => alarm, level => very_high, from => <a.1.0.2>}", alarm());
    maps(Adjacent::GetAll(pid), "#{t => get_all, c => <a.1.0.2>}");
    let rest = BTreeMap::from([(atom!("k"), term("{1}"))]);
    maps(Envelope { id: 1, rest }, r#"#{<<"id">> => 1, k => {1}}"#);
    let rest = Flat::Route(pid, atom!("A b"));
    maps(Envelope { id: 1, rest }, r#"#{<<"id">> => 1, <<"Route">> => [<a.1.0.2>, 'A b']}"#);
}

#[test]
fn terms_that_serde_cannot_tell_apart_are_refused_not_confused() {
    let error = refusal::<Envelope<BTreeMap<Atom, Term>>>("#{id => 1, a => {1}, b => [1]}");
    assert_eq!(error, "an untagged or flattened type can't tell {1} from [1]");
}

#[test]
fn a_unit_in_options_is_never_read_as_none() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Only<T> {
        It(T),
    }

    maps(Only::It(Some(Some(()))), "ok");
    maps(Only::It(((), Some(()), Some(Some(())), None::<()>)), "{ok, ok, ok, undefined}");
    let many = format!("[{}]", ["ok"; 100].join(","));
    maps(Only::It(vec![Some(Some(())); 100]), &many);
    let error = refusal::<Only<((), Vec<Option<()>>)>>(&format!("{{ok, {many}}}"));
    assert!(error.contains("can't tell `Some` from `None`"), "{error}");
}

proptest! {
    #[test]
    fn a_catch_all_gets_the_very_term(original in any_term()) {
        #[derive(Debug, PartialEq, Deserialize)]
        #[serde(untagged)]
        enum Any {
            Counter(Counter),
            Other(Term),
        }

        prop_assert_eq!(original.to(), Ok(Any::Other(original)));
    }
}
