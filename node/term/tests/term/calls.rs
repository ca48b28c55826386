//! Calls, whose `From` moves between the request and the envelope.

use std::fmt::Debug;
use std::net::IpAddr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};
use trapline_term::etf::{self, Call, CallFrom, EncodedTerm, Limits};
use trapline_term::{Atom, Binary, DecodeError, Pid, Term};

use crate::values::message;
use crate::{decode, term};

const FROM: &str = "{<a.1.0.2>, [alias|#Ref<a.1/2>]}";

#[derive(Debug, PartialEq, Deserialize)]
struct Reply(Pid, Term);

impl Serialize for Reply {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        CallFrom(self.0, self.1.clone()).serialize(serializer)
    }
}

fn reply() -> Reply {
    term(FROM).to().unwrap()
}

/// Returns the request that Erlang sees.
#[track_caller]
fn request<C: Serialize + DeserializeOwned + PartialEq + Debug>(call: C) -> Term {
    let bytes = message(&Call(&call));
    let encoded: EncodedTerm = etf::from_vec(bytes.clone(), Limits::default()).unwrap();
    let [from, request] = encoded.fields("$gen_call").unwrap();
    assert_eq!(request.decode_call(from), Ok(call));
    let (_, from, request): (Atom, Term, Term) = decode(&bytes).unwrap().to().unwrap();
    assert_eq!(from, term(FROM));
    request
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
enum Route {
    Via { before: Binary, first: IpAddr, reply: Reply, after: Binary, last: Option<Option<char>> },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Request {
    Size(Reply),
    Put(u8, Option<Option<u8>>, Reply),
    Find { reply: Reply, forward: (u8, Reply) },
    Route(Route),
}

#[test]
fn from_leaves_the_request_and_comes_back() {
    assert_eq!(request(reply()), term("{}"));
    assert_eq!(request(Request::Size(reply())), term("size"));
    assert_eq!(request(Request::Put(1, Some(None), reply())), term("{put, 1, undefined}"));
    assert_eq!(request((term("{1}"), reply())), term("{1}"));
    let find = Request::Find { reply: reply(), forward: (1, reply()) };
    assert_eq!(request(find), term(&format!("{{find, #{{forward => {{1, {FROM}}}}}}}")));
}

#[test]
fn notes_and_large_binaries_keep_their_places() {
    let route = || Route::Via {
        before: vec![1; 70_000].into(),
        first: [10, 0, 0, 1].into(),
        reply: reply(),
        after: vec![2; 80_000].into(),
        last: Some(Some('x')),
    };
    request(route());
    request(Request::Route(route()));
    request((route(), reply()));
}

#[test]
fn a_call_without_its_reply_in_place_is_refused() {
    let error = etf::to_spliced(&Call(&(reply(), 1)), Limits::default()).unwrap_err();
    let rule = "a call's Reply must be its last field, or `reply` if its fields have names";
    assert_eq!(error.to_string(), rule);
}

#[test]
fn a_message_past_the_decoded_limit_is_refused_before_it_is_opened() {
    let limits = Limits { max_decoded_size: 1000, ..Limits::default() };
    let refusal = etf::from_vec::<EncodedTerm>(message(&vec![0.5; 1000]), limits).unwrap_err();
    assert_eq!(refusal, DecodeError::TooLargeDecoded { limit: 1000 });
}
