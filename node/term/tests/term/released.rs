//! What a release has encoded opens in every later one.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trapline_term::Term;
use trapline_term::etf::{self, Limits};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Order {
    Stop,
    Put(String, Option<u64>),
    HTTPGet { peer: SocketAddr, ratio: f32 },
    Done(Result<(), i128>, char, Marker),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Marker;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
enum Event {
    Seen {
        order: Loose,
        unit: (),
        #[serde(flatten)]
        rest: BTreeMap<String, Value>,
    },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Loose {
    Order(Order),
    Other(Term),
}

fn values() -> (Vec<Order>, Vec<Event>) {
    let put = || Order::Put("é".into(), None);
    let get = Order::HTTPGet { peer: ([10, 0, 0, 1], 80).into(), ratio: 0.1 };
    let rest = || BTreeMap::from([("tags".into(), json!([1.5, "a", true]))]);
    let seen = |order| Event::Seen { order, unit: (), rest: rest() };
    let other = Loose::Other("{<a.1.0.2>, [x]}".parse().unwrap());
    let orders = vec![Order::Stop, put(), get, Order::Done(Ok(()), 'ж', Marker)];
    (orders, vec![seen(Loose::Order(put())), seen(other)])
}

/// Commit bb39755 wrote the file, from `values`.
#[test]
fn version_1_opens() {
    assert_eq!(etf::from_slice(include_bytes!("version_1.etf"), Limits::default()), Ok(values()));
}
