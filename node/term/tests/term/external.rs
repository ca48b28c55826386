//! The external format, between terms and bytes.

use std::task::Poll;

use bytes::Bytes;
use proptest::prelude::*;
use trapline_term::etf::{self, Decoder, Encoder, Limits};
use trapline_term::{DecodeError, Term};

use crate::generate::any_term;
use crate::{compress, decode, encode, term};

/// Encodes and decodes with this much fuel a step, and counts the steps of each.
fn in_slices(term: &Term, fuel: usize, pack: fn(&[u8]) -> Vec<u8>) -> (Vec<u8>, Term, [usize; 2]) {
    let (mut encoder, mut bytes, mut steps) = (Encoder::new(term.as_ref()), Vec::new(), [1, 1]);
    while encoder.step(&mut bytes, &mut { fuel }).is_pending() {
        steps[0] += 1;
    }
    let packed = pack(&bytes);
    let mut decoder = Decoder::new(&packed, Limits::default()).unwrap();
    loop {
        match decoder.step(&mut { fuel }) {
            Poll::Ready(term) => return (bytes, term.unwrap(), steps),
            Poll::Pending => steps[1] += 1,
        }
    }
}

proptest! {
    #[test]
    fn any_term_survives(term in any_term()) {
        let bytes = encode(&term);
        let decoded = decode(&bytes).unwrap();
        prop_assert_eq!(&decoded, &term);
        prop_assert_eq!(&encode(&decoded), &bytes);
        prop_assert_eq!(decode(&compress(&bytes)), Ok(term));
    }

    #[test]
    fn pausing_changes_nothing(term in any_term(), fuel in 1..5usize, compressed: bool) {
        let (bytes, decoded, _) = in_slices(&term, fuel, if compressed { compress } else { <[u8]>::to_vec });
        prop_assert_eq!(bytes, encode(&term));
        prop_assert_eq!(decoded, term);
    }
}

#[test]
fn fuel_is_spent_by_the_work_done() {
    let list = Term::list((0..10_000).map(Term::from));
    let (.., steps) = in_slices(&list, 100, <[u8]>::to_vec);
    assert!(steps.iter().all(|steps| (100..110).contains(steps)), "{steps:?}");

    let (.., steps) =
        in_slices(&Term::binary(vec![0; 10_000 * etf::BYTES_PER_FUEL]), 100, compress);
    assert!(steps.iter().all(|steps| (100..110).contains(steps)), "{steps:?}");
}

/// Bytes that OTP 29 doesn't write, each with the term that it means, if it is valid.
pub(crate) fn unusual_encodings() -> Vec<(Vec<u8>, Option<&'static str>)> {
    let float = |text: &str| [b"c", text.as_bytes(), &[0; 31][text.len()..]].concat();
    let big = |len: u32| [&b"o"[..], &len.to_be_bytes(), &[0], &vec![1; len as usize]].concat();
    let cases: [(&[u8], _); _] = [
        (b"d\0\x01\xe9", Some("é")),
        (b"s\x02ok", Some("ok")),
        (b"v\0\x02ok", Some("ok")),
        (b"w\x01\xe9", None),
        (&[&b"d\x01\0"[..], &[b'a'; 256]].concat(), None),
        (b"n\0\0", Some("0")),
        (b"n\x03\x02\x05\0\0", Some("-5")),
        (&big(524_281), None),
        (&float("1.50000000000000000000e+00"), Some("1.5")),
        (&float("-1,5"), Some("-1.5")),
        (&float("1e5"), None),
        (&float("1.0e999"), None),
        (b"F\x7f\xf8\0\0\0\0\0\0", None),
        (b"F\x7f\xf0\0\0\0\0\0\0", None),
        (b"gs\x01a\0\0\0\x07\0\0\0\x08\x03", Some("<a.7.8.3>")),
        (b"gs\x01a\0\0\0\x07\0\0\0\x08\x04", None),
        (b"fs\x01a\0\0\0\x07\x01", Some("#Port<a.7.1>")),
        (b"Ys\x01a\0\0\0\x07\0\0\0\x09", Some("#Port<a.7.9>")),
        (b"es\x01a\0\0\0\x07\x01", Some("#Ref<a.1/7>")),
        (b"es\x01a\0\x04\0\0\x01", None),
        (b"r\0\x02s\x01a\x01\0\0\0\x07\0\0\0\x08", Some("#Ref<a.1/8.7>")),
        (b"Z\0\0s\x01a\0\0\0\x01", None),
        (&[&b"Z\0\x06s\x01a"[..], &[1; 28]].concat(), None),
        (b"M\0\0\0\x01\x08\x07", Some("<<7>>")),
        (b"M\0\0\0\x01\x03\xff", Some("<<7:3>>")),
        (b"M\0\0\0\x01\0\x07", None),
        (b"l\0\0\0\0a\x07", Some("7")),
        (b"l\0\0\0\x01a\x01l\0\0\0\x01a\x02k\0\x01\x03", Some("[1,2,3]")),
        (b"k\0\0", Some("[]")),
        (b"i\0\0\0\x01j", Some("{[]}")),
        (b"t\0\0\0\x02a\x02ja\x01j", Some("#{1 => [],2 => []}")),
        (b"t\0\0\0\x02a\x01jb\0\0\0\x01j", None),
        (b"C\0\0\0\0\x02w\x01mw\x01r", None),
        (b"\x01\0\0\0\0", None),
        (b"jj", None),
        (b"", None),
    ];
    cases.into_iter().map(|(body, meaning)| ([&[131], body].concat(), meaning)).collect()
}

#[test]
fn unusual_encodings_mean_the_same_on_both_paths() {
    for (bytes, meaning) in unusual_encodings() {
        assert_eq!(decode(&bytes).ok(), meaning.map(term), "{bytes:?}");
        assert_eq!(etf::from_slice(&bytes, Limits::default()).ok(), meaning.map(term));
    }
}

#[test]
fn the_size_limit_counts_inflated_bytes() {
    let plain = encode(&Term::binary(vec![0; 1000]));
    for bytes in [&plain, &compress(&plain)] {
        let limits = |max_size| Limits { max_size, ..Limits::default() };
        assert!(etf::decode(bytes, limits(1006)).is_ok());
        let too_large = Err(DecodeError::TooLarge { limit: 1005 });
        assert_eq!(etf::decode(bytes, limits(1005)), too_large);
        assert_eq!(etf::from_slice(bytes, limits(1005)), too_large);
    }
}

#[test]
fn a_compressed_term_must_be_just_what_its_header_says() {
    let good = compress(&encode(&term("{a, b}")));
    let cause = |edit: fn(&mut Vec<u8>)| {
        let mut bytes = good.clone();
        edit(&mut bytes);
        decode(&bytes).unwrap_err().to_string()
    };
    assert!(cause(|bytes| bytes[5] -= 1).ends_with("longer than its header says"));
    assert!(cause(|bytes| bytes[5] += 1).ends_with("ends early"));
    assert!(cause(|bytes| bytes.truncate(bytes.len() - 1)).ends_with("ends early"));
    assert!(cause(|bytes| bytes.push(0)).ends_with("bytes follow the compressed data"));
    assert!(cause(|bytes| *bytes.last_mut().unwrap() ^= 1).ends_with("corrupt"));
}

#[test]
fn a_sharing_decoder_leaves_large_binaries_in_the_buffer() {
    let buffer = Bytes::from(encode(&Term::binary(vec![7; 5000])));
    let mut decoder = Decoder::sharing(buffer.clone(), Limits::default()).unwrap();
    let Poll::Ready(Ok(term)) = decoder.step(&mut 1000) else { panic!("not decoded") };
    assert!(std::ptr::eq(term.as_bytes().unwrap(), &buffer[6..]));
    assert!(matches!(decoder.step(&mut 1000), Poll::Ready(Err(_))));
}
