//! No bytes cause a panic, or an allocation out of proportion to their length.

use std::collections::HashMap;

use proptest::prelude::*;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use trapline_term::etf::{self, Limits};
use trapline_term::{Atom, Binary, DecodeError, Pid, Term};

use crate::allocation::measure;
use crate::generate::{encoding, mutated, noise};
use crate::{compress, decode, encode, term};

/// Bytes allocated in all, for each inflated byte.
const MULTIPLE: usize = 128;
/// The same for an untagged enum, whose input serde copies into a tree of its own at each try.
const BUFFERED_MULTIPLE: usize = 1024;
const OVERHEAD: usize = 4 << 10;
const ZLIB_OVERHEAD: usize = 64 << 10;

#[derive(Debug, PartialEq, Deserialize)]
enum Tree {
    Leaf,
    Text(String, Option<Binary>),
    List(Vec<Tree>),
    Map(HashMap<u8, Tree>),
    Node { left: Box<Tree>, name: Atom, owner: Pid, extra: Term },
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(untagged)]
enum Loose {
    Tree(Tree),
    Other(Term),
}

#[derive(Deserialize)]
struct Lists(#[expect(dead_code)] Vec<Lists>);

#[derive(Deserialize)]
struct Maps(#[expect(dead_code)] HashMap<u8, Maps>);

fn inflated_len(bytes: &[u8]) -> usize {
    match bytes {
        [131, 80, _, _, _, _, stream @ ..] => {
            let mut zlib = flate2::read::ZlibDecoder::new(stream);
            let _ = std::io::copy(&mut zlib, &mut std::io::sink());
            bytes.len().max(zlib.total_out() as usize)
        }
        _ => bytes.len(),
    }
}

#[track_caller]
fn bounded<T>(bytes: &[u8], multiple: usize, work: impl Fn() -> T) -> T {
    let overhead = if bytes.get(1) == Some(&80) { ZLIB_OVERHEAD } else { OVERHEAD };
    let allowed = multiple * inflated_len(bytes) + overhead;
    let (result, allocated) = measure(&work);
    // A new atom may have been the one that made the table grow. The second time, it isn't new.
    assert!(allocated <= allowed || measure(&work).1 <= allowed, "{allocated} > {allowed} bytes");
    result
}

#[track_caller]
fn value<T: DeserializeOwned>(bytes: &[u8], multiple: usize) -> Option<T> {
    bounded(bytes, multiple, || etf::from_slice(bytes, Limits::default()).ok())
}

fn check_every_path(bytes: &[u8]) {
    let decoded = bounded(bytes, MULTIPLE, || decode(bytes).ok());
    assert_eq!(value::<Term>(bytes, MULTIPLE), decoded);
    let (ignored, tree) = (value::<IgnoredAny>(bytes, MULTIPLE), value::<Tree>(bytes, MULTIPLE));
    value::<Lists>(bytes, MULTIPLE);
    value::<Maps>(bytes, MULTIPLE);
    value::<serde_json::Value>(bytes, BUFFERED_MULTIPLE);
    if let Some(Loose::Other(term)) = value(bytes, BUFFERED_MULTIPLE) {
        assert_eq!(Some(term), decoded);
    }
    if let Some(term) = decoded {
        assert!(ignored.is_some());
        assert_eq!(term.to::<Tree>().ok(), tree);
    }
}

fn tree() -> impl Strategy<Value = Vec<u8>> {
    let text = r#"{list, [leaf, {text, "abc", <<1>>}, {map, #{1 => {text, <<"a">>, nil}}},
                  {node, #{left => leaf, name => x, owner => <a.1.0.1>, extra => {[1|2]}, new => 1}}]}"#;
    Just(encode(&term(text)))
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1500))]

    #[test]
    fn any_bytes_decode_or_fail(
        bytes in prop_oneof![
            1 => any::<Vec<u8>>(),
            4 => noise(),
            4 => mutated(encoding()),
            4 => mutated(tree()),
            1 => mutated(encoding()).prop_map(|bytes| compress(&bytes)),
            1 => mutated(tree().prop_map(|bytes| compress(&bytes))),
        ]
    ) {
        check_every_path(&bytes);
    }
}

#[test]
fn nested_claims_of_length_allocate_nothing_in_advance() {
    // Each claim is short of the input's length, so none can be refused at sight.
    for level in [&b"l\0\0\xff\xff"[..], b"i\0\0\xff\xff", b"t\0\0\xff\xffa\0"] {
        let bytes = [&[131][..], &level.repeat(120), &[0; 70_000]].concat();
        check_every_path(&bytes);
        assert!(decode(&bytes).is_err());
    }
}

#[test]
fn a_claimed_inflated_size_allocates_nothing_in_advance() {
    let mut bytes = compress(&encode(&term("ok")));
    bytes[2] = 7;
    check_every_path(&bytes);
    assert!(decode(&bytes).is_err());
}

#[test]
fn the_densest_terms_stay_in_proportion() {
    let len = 33_000u32;
    let nested = [&b"h\x01".repeat(len as usize)[..], b"j"].concat();
    let nils = [&b"l"[..], &len.to_be_bytes(), &vec![b'j'; len as usize + 1]].concat();
    let string = [&b"k\xff\xff"[..], &[1; 0xffff]].concat();
    for body in [nested, nils, string] {
        let bytes = [vec![131], body].concat();
        check_every_path(&bytes);
        check_every_path(&compress(&bytes));
        assert!(decode(&bytes).is_ok());
    }
}

#[test]
fn a_term_past_the_decoded_limit_is_refused_before_it_is_built() {
    const LIMIT: usize = 1 << 20;
    let limits = Limits { max_decoded_size: LIMIT, ..Limits::default() };
    let list = |len: u32, element: &[u8]| {
        [&b"\x83l"[..], &len.to_be_bytes(), &element.repeat(len as usize), b"j"].concat()
    };
    let nested = [&[131][..], &b"h\x01".repeat(LIMIT), b"j"].concat();
    let strings = list(1000, &[&b"k\x04\0"[..], &[1; 1024]].concat());
    let refused = Some(DecodeError::TooLargeDecoded { limit: LIMIT });
    for bytes in [list(1 << 20, b"j"), nested, strings.clone()] {
        let (error, allocated) = measure(|| etf::decode(&bytes, limits).err());
        assert!(error == refused && allocated < 4 * LIMIT, "{error:?} after {allocated} bytes");
        assert_eq!(etf::from_slice::<Term>(&compress(&bytes), limits).err(), refused);
    }
    // The terms in one value share the limit, and so does serde's copy for an untagged type.
    assert_eq!(etf::from_slice::<Vec<Term>>(&strings, limits).err(), refused);
    assert_eq!(etf::from_slice::<Loose>(&strings, limits).err(), refused);
    assert!(etf::from_slice::<Vec<Vec<u8>>>(&strings, limits).is_ok());
    assert!(etf::decode(&list(1 << 15, b"j"), limits).is_ok());
}
