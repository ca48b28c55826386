//! `phash`, by which `dict` and the older `sets` place their keys. Each step multiplies the hash by
//! a prime, and adds a part of the term.

use std::task::{Poll, ready};

use smallvec::{SmallVec, smallvec};
use trapline_builtins::slices::burn;
use trapline_term::heap::Raw;
use trapline_term::{TermRef, View, atom_hash};

use super::phash2::Phash2;
use super::{halves_of, partial_byte};
use crate::bif::support::walk::byte;

// Several kinds of term share a prime, which is named after the first of them.
const ATOM: u32 = 268_440_163;
const DIGIT: u32 = 268_439_161;
const POSITIVE: u32 = 268_435_459;
const NEGATIVE: u32 = 268_436_141;
const PID: u32 = 268_438_633;
const FLOAT: u32 = 268_437_017;
const LIST: u32 = 268_437_511;
const TUPLE: u32 = 268_439_627;
const FUN: u32 = 268_440_479;
const EXPORT: u32 = 268_440_577;
const BITS: u32 = 268_440_581;
const MAP: u32 = 268_440_593;
const MAP_OFFSET: u32 = 268_440_611;

const BYTES_PER_FUEL: usize = 16;

enum Work<'h> {
    Terms(&'h [TermRef<'h>]),
    Term(TermRef<'h>),
    /// What is left of a list.
    Tail(TermRef<'h>),
    Bytes(&'h [u8]),
    /// A prime, and what to add.
    Add(u32, u32),
    /// A map or a native record, which this hash leaves to the newer one.
    Newer(Box<Phash2<'h>>),
}

pub(super) struct Phash<'h> {
    hash: u32,
    /// The next is last.
    work: SmallVec<[Work<'h>; 8]>,
}

impl<'h> Phash<'h> {
    pub(super) fn new(term: TermRef<'h>) -> Self {
        Self { hash: 0, work: smallvec![Work::Term(term)] }
    }

    pub(super) fn step(&mut self, fuel: &mut usize) -> Poll<u32> {
        loop {
            ready!(burn(fuel));
            let Some(work) = self.work.pop() else { return Poll::Ready(self.hash) };
            match work {
                Work::Term(term) => self.outermost(term, fuel),
                Work::Terms([]) | Work::Bytes([]) => {}
                Work::Terms([first, rest @ ..]) => {
                    self.work.push(Work::Terms(rest));
                    self.outermost(*first, fuel);
                }
                Work::Tail(list) => self.work.extend(match list.as_cell() {
                    Some(&[head, tail]) => {
                        let head = byte(head)
                            .map_or(Work::Term(head), |byte| Work::Add(DIGIT, byte.into()));
                        [Work::Tail(tail), head]
                    }
                    None => [Work::Add(LIST, 0), Work::Term(list)],
                }),
                Work::Bytes(bytes) => {
                    let (now, later) = bytes.split_at(bytes.len().min(BYTES_PER_FUEL));
                    self.add_bytes(ATOM, now);
                    self.work.push(Work::Bytes(later));
                }
                Work::Add(prime, value) => self.add(prime, value),
                Work::Newer(mut newer) => match newer.step(fuel) {
                    Poll::Ready(hash) => self.add(MAP, hash.wrapping_add(MAP_OFFSET)),
                    Poll::Pending => self.work.push(Work::Newer(newer)),
                },
            }
        }
    }

    fn add(&mut self, prime: u32, value: u32) {
        self.hash = self.hash.wrapping_mul(prime).wrapping_add(value);
    }

    fn add_bytes(&mut self, prime: u32, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.add(prime, byte.into()));
    }

    fn outermost(&mut self, term: TermRef<'h>, fuel: &mut usize) {
        match term.view() {
            View::Atom(atom) => self.add(ATOM, atom_hash(atom)),
            View::Int(value) => self.digits(value < 0, &[value.unsigned_abs()]),
            View::BigInt(big) => {
                *fuel = fuel.saturating_sub(big.digits().len());
                self.digits(big.is_negative(), big.digits());
            }
            View::Float(value) => self.add(FLOAT, halves_of(value)[0] ^ halves_of(value)[1]),
            View::Pid(pid) => self.identifier([PID, FLOAT], pid.id() as u32),
            View::Port(port) => {
                if let high @ 1.. = (port.id() >> 32) as u32 {
                    self.add_bytes(EXPORT, &high.to_le_bytes());
                }
                self.identifier([TUPLE, FUN], port.id() as u32);
            }
            View::Ref(reference) => self.identifier([TUPLE, FUN], reference.words()[0]),
            View::List(_) if term.is_nil() => self.add(POSITIVE, 1),
            View::List(_) => self.work.push(Work::Tail(term)),
            View::Tuple(elements) => {
                self.work.extend([Work::Add(TUPLE, elements.len() as u32), Work::Terms(elements)]);
            }
            View::Export(export) => {
                self.add(EXPORT, export.arity());
                self.add(ATOM, atom_hash(export.module()));
                self.add(ATOM, atom_hash(export.function()));
            }
            View::Fun(fun) => {
                let head = term.fun_head().expect("this is a fun");
                self.add(FUN, fun.captured().len() as u32);
                self.add(ATOM, atom_hash(head.module));
                self.add(DIGIT, head.index);
                self.add(DIGIT, head.old_uniq as u32);
                self.work.push(Work::Terms(fun.captured()));
            }
            _ if let Some(bits) = term.as_bits() => {
                let whole = &bits.bytes[..(bits.len / 8) as usize];
                self.work.push(Work::Add(NEGATIVE, whole.len() as u32));
                if let Some([count, value]) = partial_byte(bits) {
                    self.work.extend([Work::Add(BITS, count), Work::Add(ATOM, value)]);
                }
                self.work.push(Work::Bytes(whole));
            }
            _ => self.work.push(Work::Newer(Box::new(Phash2::new(term)))),
        }
    }

    /// An integer counts in units of 32 bits.
    fn digits(&mut self, is_negative: bool, digits: &[u64]) {
        for (at, digit) in digits.iter().enumerate() {
            let is_half = at + 1 == digits.len() && digit >> 32 == 0;
            self.add_bytes(DIGIT, &digit.to_le_bytes()[..if is_half { 4 } else { 8 }]);
        }
        self.add(if is_negative { NEGATIVE } else { POSITIVE }, 0);
    }

    fn identifier(&mut self, [each, last]: [u32; 2], number: u32) {
        self.add_bytes(each, &number.to_le_bytes());
        self.add(last, 0);
    }
}
