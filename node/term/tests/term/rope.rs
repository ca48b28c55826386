//! Encodings whose large binaries are left out, and put back as they are read.

use std::collections::BTreeMap;

use serde::Serialize;
use trapline_term::etf::{self, Limits, Rope, Splices};
use trapline_term::{Binary, EncodeError, Term};

use crate::{decode, encode, term};

const LARGE: usize = Splices::ABOVE + 1;

fn binary(len: usize) -> Binary {
    Vec::from_iter((0..len).map(|at| (at % 251) as u8)).into()
}

/// The value leaves out `left_out` bytes, and reads as its plain encoding in pieces of any size.
#[track_caller]
fn splices(value: &impl Serialize, left_out: usize) {
    let plain = etf::to_vec(value, Limits::default()).unwrap();
    for size in [1, 7, LARGE - 1, LARGE, usize::MAX] {
        let (mut bytes, splices) = etf::to_spliced(value, Limits::default()).unwrap();
        etf::strip_notes(&mut bytes);
        assert_eq!((splices.len(), bytes.len()), (left_out, plain.len() - left_out));
        let mut rope = Rope::new(bytes, splices);
        assert!(plain.chunks(size).all(|piece| rope.take(size) == piece));
        assert!(rope.is_empty());
    }
}

#[test]
fn large_binaries_are_left_out_wherever_they_are() {
    let (large, small) = (binary(LARGE), binary(LARGE - 1));
    splices(&(1, &small), 0);
    splices(&large, LARGE);
    splices(&(&large, &small, [&large, &large], "end"), 3 * LARGE);
    let nested = BTreeMap::from([(1, vec![&large]), (2, vec![]), (3, vec![&small, &large])]);
    splices(&nested, 2 * LARGE);
    splices(&(&large, Term::from_value(&nested).unwrap(), vec![1, 2, 3]), 3 * LARGE);
}

#[test]
fn a_funs_size_counts_the_binaries_that_it_has_captured() {
    let large = Term::from_value(&binary(LARGE)).unwrap();
    let part = |term: &Term| encode(term)[1..].to_vec();
    let body = [
        &[0; 21][..],
        &1_u32.to_be_bytes(),
        &part(&term("module")),
        &part(&term("0")),
        &part(&term("0")),
        b"Xw\x03a@b\0\0\0\x01\0\0\0\0\0\0\0\x01",
        &part(&large),
    ]
    .concat();
    let size = (body.len() as u32 + 4).to_be_bytes();
    let fun = decode(&[b"\x83p", &size[..], &body].concat()).unwrap();
    splices(&Term::tuple([large, fun.clone(), fun]), 3 * LARGE);
}

#[test]
fn the_inside_of_a_binary_is_not_copied() {
    let large = binary(3 * LARGE);
    let (bytes, splices) = etf::to_spliced(&large, Limits::default()).unwrap();
    let mut rope = Rope::new(bytes, splices);
    assert_eq!(rope.take(10).len(), 10);
    assert_eq!(rope.take(LARGE).as_ptr(), large[4..].as_ptr());
}

#[test]
fn the_size_limit_counts_what_is_left_out() {
    let value = (binary(LARGE), Term::from_value(&binary(LARGE)).unwrap());
    let size = crate::values::message(&value).len();
    let within = |max_size| etf::to_spliced(&value, Limits { max_size, ..Limits::default() });
    assert!(within(size).is_ok());
    assert_eq!(within(size - 1), Err(EncodeError::TooLarge { limit: size - 1 }));
}
