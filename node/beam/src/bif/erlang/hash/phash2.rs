//! `phash2`, which stirs a term's parts in with the mixing step of Bob Jenkins's `lookup2`.

use std::task::{Poll, ready};

use smallvec::{SmallVec, smallvec};
use trapline_builtins::slices::burn;
use trapline_term::heap::{Bits, Raw};
use trapline_term::view::Map;
use trapline_term::{TermRef, View, atom_hash, atoms};

use super::{halves_of, partial_byte};
use crate::bif::support::walk::byte;

const GOLDEN_RATIO: u32 = 0x9E37_79B9;
/// The hash of `[]`, if nothing comes before it.
const LONE_NIL: u32 = 3_468_870_702;
const BLOCK: usize = 12;

/// Each kind of term is salted with its own multiple of the golden ratio.
#[derive(Clone, Copy)]
enum Salt {
    Plain = 1,
    Nil = 2,
    Atom = 3,
    String = 4,
    Pid = 5,
    Port = 6,
    Ref = 7,
    Tuple = 9,
    Negative = 10,
    Positive = 11,
    Float = 12,
    Binary = 13,
    Export = 14,
    Bits = 15,
    Map = 16,
    Entries = 19,
    Record = 23,
}

impl Salt {
    fn value(self) -> u32 {
        GOLDEN_RATIO.wrapping_mul(self as u32)
    }
}

enum Work<'h> {
    Term(TermRef<'h>),
    Terms(&'h [TermRef<'h>]),
    /// A bitstring from the byte `at`, with the state that goes with the hash.
    Blocks {
        bits: Bits<'h>,
        at: usize,
        state: [u32; 2],
    },
    /// A map's entries from `at`. Each is hashed by itself, so that their order doesn't matter.
    Entries {
        map: Map<'h>,
        at: usize,
        combined: u32,
        before: u32,
    },
}

pub(super) struct Phash2<'h> {
    hash: u32,
    /// The next is last.
    work: SmallVec<[Work<'h>; 8]>,
}

fn mix(mut state: [u32; 3]) -> [u32; 3] {
    for [first, second, third] in [[13, 8, 13], [12, 16, 5], [3, 10, 15]] {
        let [a, b, c] = &mut state;
        *a = a.wrapping_sub(*b).wrapping_sub(*c) ^ *c >> first;
        *b = b.wrapping_sub(*c).wrapping_sub(*a) ^ *a << second;
        *c = c.wrapping_sub(*a).wrapping_sub(*b) ^ *b >> third;
    }
    state
}

impl<'h> Phash2<'h> {
    pub(super) fn new(term: TermRef<'h>) -> Self {
        Self { hash: 0, work: smallvec![Work::Term(term)] }
    }

    pub(super) fn step(&mut self, fuel: &mut usize) -> Poll<u32> {
        loop {
            ready!(burn(fuel));
            match self.work.pop() {
                None => return Poll::Ready(self.hash),
                Some(Work::Term(term)) => self.outermost(term, fuel),
                Some(Work::Terms([])) => {}
                Some(Work::Terms([first, rest @ ..])) => {
                    self.work.push(Work::Terms(rest));
                    self.outermost(*first, fuel);
                }
                Some(Work::Blocks { bits, at, state }) => self.block(bits, at, state),
                Some(Work::Entries { map, at, combined, before }) => {
                    let combined = combined ^ std::mem::take(&mut self.hash);
                    if let Some((key, value)) = map.iter().nth(at) {
                        let rest = Work::Entries { map, at: at + 1, combined, before };
                        self.work.extend([rest, Work::Term(value), Work::Term(key)]);
                    } else {
                        self.hash = before;
                        self.add(Salt::Entries, [combined, 0]);
                    }
                }
            }
        }
    }

    fn add(&mut self, salt: Salt, words: [u32; 2]) {
        let [a, b] = words.map(|word| word.wrapping_add(salt.value()));
        self.hash = mix([a, b, self.hash])[2];
    }

    fn outermost(&mut self, term: TermRef<'h>, fuel: &mut usize) {
        match term.view() {
            View::Atom(atom) if self.hash == 0 => self.hash = atom_hash(atom),
            View::Atom(atom) => self.add(Salt::Atom, [atom_hash(atom), 0]),
            View::Int(value @ -0x800_0000..0x800_0000) => {
                if value < 0 {
                    self.add(Salt::Plain, [-value as u32, 0]);
                }
                self.add(Salt::Plain, [value as u32, 0]);
            }
            View::Int(value) => self.digits(value < 0, &[value.unsigned_abs()]),
            View::BigInt(big) => {
                *fuel = fuel.saturating_sub(big.digits().len());
                self.digits(big.is_negative(), big.digits());
            }
            View::Float(value) => self.add(Salt::Float, halves_of(value)),
            View::Pid(pid) => self.add(Salt::Pid, [pid.id() as u32, 0]),
            View::Port(port) => self.add(Salt::Port, [port.id() as u32, (port.id() >> 32) as u32]),
            View::Ref(reference) => self.add(Salt::Ref, [reference.words()[0], 0]),
            View::List(_) => self.list(term),
            View::Tuple(elements) => {
                self.add(Salt::Tuple, [elements.len() as u32, 0]);
                self.work.push(Work::Terms(elements));
            }
            View::Map(map) => {
                self.add(Salt::Map, [map.len() as u32, 0]);
                if !map.is_empty() {
                    let before = std::mem::take(&mut self.hash);
                    self.work.push(Work::Entries { map, at: 0, combined: 0, before });
                }
            }
            View::Export(export) => {
                self.add(Salt::Plain, [export.arity(), atom_hash(export.module())]);
                self.add(Salt::Export, [atom_hash(export.function()), 0]);
            }
            View::Fun(fun) => {
                let head = term.fun_head().expect("this is a fun");
                self.add(Salt::Plain, [fun.captured().len() as u32, atom_hash(head.module)]);
                self.add(Salt::Plain, [head.index, head.old_uniq as u32]);
                self.work.push(Work::Terms(fun.captured()));
            }
            View::Record(record) => {
                let mut fields: Vec<_> = record.fields().collect();
                let mut definition = Self { hash: 0, work: SmallVec::new() };
                definition.add(Salt::Tuple, [3 + fields.len() as u32, 0]);
                let names = [record.module(), record.name(), record.is_exported().into()];
                for name in names.into_iter().chain(fields.iter().map(|(name, _)| *name)) {
                    definition.outermost(name.into(), fuel);
                }
                self.add(Salt::Record, [fields.len() as u32, definition.hash]);
                // OTP takes the values in the order in which it made their names. Its first atoms are
                // `false` and `true`, and it makes a record's new ones as they are declared.
                fields.sort_by_key(|&(name, _)| (name != atoms::FALSE, name != atoms::TRUE));
                self.work.extend(fields.into_iter().rev().map(|(_, value)| Work::Term(value)));
            }
            _ => {
                self.hash = self.hash.wrapping_add(Salt::Binary.value());
                let blocks = |bits| Work::Blocks { bits, at: 0, state: [GOLDEN_RATIO; 2] };
                self.work.extend(term.as_bits().filter(|bits| bits.len > 0).map(blocks));
            }
        }
    }

    fn digits(&mut self, is_negative: bool, digits: &[u64]) {
        let salt = if is_negative { Salt::Negative } else { Salt::Positive };
        digits.iter().for_each(|&digit| self.add(salt, [digit as u32, (digit >> 32) as u32]));
    }

    /// Bytes are taken up to four at a time.
    fn list(&mut self, list: TermRef<'h>) {
        let (mut rest, mut word) = (list, None);
        for _ in 0..4 {
            let Some(&[head, tail]) = rest.as_cell() else { break };
            let Some(byte) = byte(head) else { break };
            (rest, word) = (tail, Some(word.unwrap_or(0) << 8 | u32::from(byte)));
        }
        match (word, list.as_cell()) {
            (Some(word), _) => {
                self.add(Salt::String, [word, 0]);
                self.work.push(Work::Term(rest));
            }
            (None, Some(&[head, tail])) => self.work.extend([tail, head].map(Work::Term)),
            (None, None) if self.hash == 0 => self.hash = LONE_NIL,
            (None, None) => self.add(Salt::Nil, [2, 0]),
        }
    }

    fn block(&mut self, bits: Bits<'h>, at: usize, [a, b]: [u32; 2]) {
        let whole = &bits.bytes[..(bits.len / 8) as usize];
        let (len, mut block) = ((whole.len() - at).min(BLOCK), [0; BLOCK]);
        block[..len].copy_from_slice(&whole[at..at + len]);
        let [x, y, mut z] = std::array::from_fn(|n| u32::from_le_bytes(block.as_chunks().0[n]));
        if len < BLOCK {
            z = (z << 8).wrapping_add(whole.len() as u32);
        }
        let [a, b, c] = mix([a.wrapping_add(x), b.wrapping_add(y), self.hash.wrapping_add(z)]);
        self.hash = c;
        if len == BLOCK {
            self.work.push(Work::Blocks { bits, at: at + BLOCK, state: [a, b] });
        } else if let Some(partial) = partial_byte(bits) {
            self.add(Salt::Bits, partial);
        }
    }
}
