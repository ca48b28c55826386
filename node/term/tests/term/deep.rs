//! No depth overflows the stack, and no shape takes quadratic time: at these sizes it would not end.

use std::hash::{BuildHasher, RandomState};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use trapline_term::etf::{self, Limits};
use trapline_term::{DecodeError, EncodeError, Term};

use crate::{decode, encode, term};

#[test]
fn every_operation_takes_a_million_levels() {
    let shapes = [("{", "}"), ("[", "]"), ("#{", " => 1}"), ("#{1 => ", "}")];
    let repeats = 1_000_000 / shapes.len();
    let opening: String = shapes.iter().map(|shape| shape.0).collect();
    let closing: String = shapes.iter().rev().map(|shape| shape.1).collect();
    let text = format!("{}x{}", opening.repeat(repeats), closing.repeat(repeats));

    let deep = term(&text);
    assert!(deep.to_string() == text);
    let bytes = encode(&deep);
    let copy = decode(&bytes).unwrap().as_ref().to_term();
    assert!(copy == deep);
    let keys = RandomState::new();
    assert_eq!(keys.hash_one(&copy), keys.hash_one(&deep));
    assert!(etf::from_slice::<IgnoredAny>(&bytes, Limits::default()).is_ok());
}

#[test]
fn a_term_grows_in_a_loop_and_passes_through_serde_whole() {
    let deep = (0..100_000).fold(Term::nil(), |inner, n| Term::tuple([n.into(), inner]));
    assert!(deep.memory() < 2 * 100_000 * 3 * 8);
    let bytes = etf::to_vec(&(1, &deep), Limits::default()).unwrap();
    assert!(etf::from_vec(bytes, Limits::default()) == Ok((1, deep)));
}

#[test]
fn maps_nested_in_keys_are_sorted_once() {
    let levels = 30_000;
    let text = format!("{}x{}", "#{#{a => 1,b => 2} => 1,".repeat(levels), " => 2}".repeat(levels));
    let nested = term(&text);
    assert!(decode(&encode(&nested)).unwrap() == nested);
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Node {
    name: String,
    next: Option<Box<Node>>,
}

#[test]
fn rust_values_stop_at_the_depth_limit_within_a_small_stack() {
    #[derive(Debug, Deserialize)]
    struct Endless(#[expect(dead_code)] Option<Box<Endless>>);

    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Buffered {
        Node(Box<Node>),
        #[expect(dead_code)]
        Other(Term),
    }

    let check = || {
        let chain =
            |len| (0..len).fold(None, |next, _| Some(Box::new(Node { name: "n".into(), next })));
        let (limits, limit) = (Limits::default(), 1024);
        let deepest = Term::from_value(&chain(limit)).unwrap();
        assert_eq!(deepest.to(), Ok(chain(limit)));
        assert!(matches!(deepest.to(), Ok(Buffered::Node(node)) if node.next.is_some()));
        let lists = term(&format!("{}{}", "[".repeat(limit), "]".repeat(limit)));
        assert!(matches!(lists.to(), Ok(Buffered::Other(_))));

        assert_eq!(etf::to_vec(&chain(limit + 1), limits), Err(EncodeError::TooDeep { limit }));
        let bytes = etf::to_vec(&chain(limit + 1), Limits { max_depth: 2000, ..limits }).unwrap();
        assert_eq!(etf::from_vec::<Node>(bytes, limits), Err(DecodeError::TooDeep { limit }));
        assert_eq!(term("1").to::<Endless>().unwrap_err(), DecodeError::TooDeep { limit });
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn the_deepest_nesting_that_a_node_allows_fits_a_threads_stack() {
    const DEEPEST: usize = 2048;
    let check = || {
        let limits = Limits { max_depth: DEEPEST, ..Limits::default() };
        let link = |next, _| Some(Box::new(Node { name: "n".into(), next }));
        let bytes = etf::to_vec(&(0..DEEPEST).fold(None, link), limits).unwrap();
        assert!(etf::from_slice::<Node>(&bytes, limits).is_ok());
        assert!(etf::from_slice::<serde_json::Value>(&bytes, limits).is_ok());
    };
    // tokio's threads have 2 MiB.
    std::thread::Builder::new().stack_size(3 << 19).spawn(check).unwrap().join().unwrap();
}
