//! From a term to bytes.

use std::task::Poll;

use smallvec::{SmallVec, smallvec};

use super::rope::Sharing;
use super::write::{Put, Versioned, big_int_len, fill_header};
use super::{BYTES_PER_FUEL, tag};
use crate::heap::Raw;
use crate::view::{Fun, List, Map, Record};
use crate::{TermRef, View};

/// Appends what `term_to_binary` gives for the term. Map keys go in ascending order.
///
/// The format has no room for a binary of 4 GiB or more, so that gives bytes that no decoder
/// accepts. [`to_vec`](super::to_vec) enforces a size limit.
pub fn encode(term: TermRef<'_>, out: &mut Vec<u8>) {
    let mut encoder = Encoder::new(term);
    while encoder.step(out, &mut { usize::MAX }).is_pending() {}
}

/// An [`encode`] that can be paused.
#[derive(Debug)]
pub struct Encoder<'h> {
    /// The next thing to write is last.
    work: SmallVec<[Work<'h>; 8]>,
    minor_version: u8,
    /// The bytes of the binaries that have been spliced.
    left_out: usize,
}

#[derive(Debug)]
enum Work<'h> {
    Term(TermRef<'h>),
    Terms(&'h [TermRef<'h>]),
    Entries {
        keys: &'h [TermRef<'h>],
        values: &'h [TermRef<'h>],
    },
    /// A map's entries from this one on.
    Map(Map<'h>, usize),
    /// The rest of a list whose header, at `start`, waits for the length.
    List {
        rest: TermRef<'h>,
        start: usize,
        len: usize,
    },
    Bytes(&'h [u8]),
    /// The end of a fun whose header, at `start`, waits for the size.
    FunEnd {
        start: usize,
        left_out_before: usize,
    },
}

impl<'h> Encoder<'h> {
    /// Prepares to encode a term, with the version byte.
    pub fn new(term: TermRef<'h>) -> Self {
        let mut encoder = Self::part(term);
        encoder.work.push(Work::Bytes(&[tag::VERSION]));
        encoder
    }

    /// Prepares to encode a term that is part of another.
    pub(crate) fn part(term: TermRef<'h>) -> Self {
        Self { work: smallvec![Work::Term(term)], minor_version: 2, left_out: 0 }
    }

    /// Writes an older form: below 2, atoms are in Latin-1 where they can be, and at 0, floats are text.
    pub fn set_minor_version(&mut self, minor_version: u8) {
        self.minor_version = minor_version;
    }

    /// Appends to `out` until the term is written or the fuel is spent.
    ///
    /// Lengths are filled in afterwards, so every step must get the buffer as the last one left it.
    pub fn step(&mut self, out: &mut Vec<u8>, fuel: &mut usize) -> Poll<()> {
        self.step_sharing(out, &mut Sharing::Nothing, fuel)
    }

    /// Adds to `size` what [`step`](Self::step) would write, and keeps none of it.
    pub fn measure(&mut self, size: &mut u64, fuel: &mut usize) -> Poll<()> {
        let mut out = Vec::new();
        while *fuel > 0 {
            let uncopied = match self.work.pop() {
                None => break,
                Some(Work::Bytes(bytes)) => bytes.len(),
                Some(Work::FunEnd { .. }) => 0,
                Some(Work::List { rest, .. }) if rest.as_cell().is_none() => {
                    self.work.push(Work::Term(rest));
                    0
                }
                Some(work) => match self.advance(work, &mut out, *fuel).map(TermRef::view) {
                    Some(View::BigInt(big)) => big_int_len(big.byte_len()),
                    Some(view) => {
                        let minor_version = self.minor_version;
                        self.outermost(view, &mut Versioned { buffer: &mut out, minor_version });
                        0
                    }
                    None => 0,
                },
            };
            *size += (out.len() + uncopied) as u64;
            *fuel = fuel.saturating_sub(1 + out.len() / BYTES_PER_FUEL);
            out.clear();
        }
        if self.work.is_empty() { Poll::Ready(()) } else { Poll::Pending }
    }

    /// As `step`, but copies only the binaries that `sharing` doesn't want.
    pub(crate) fn step_sharing(
        &mut self,
        out: &mut Vec<u8>,
        sharing: &mut Sharing,
        fuel: &mut usize,
    ) -> Poll<()> {
        while *fuel > 0 {
            let Some(work) = self.work.pop() else { break };
            let before = out.len();
            if let Some(term) = self.advance(work, out, *fuel) {
                match term.view() {
                    View::Binary(bytes)
                        if sharing.wants(bytes.len())
                            && let Some(binary) = term.shared_bytes() =>
                    {
                        let left_out = sharing.left_out();
                        sharing.put(binary, out);
                        self.left_out += sharing.left_out() - left_out;
                    }
                    view => {
                        let minor_version = self.minor_version;
                        self.outermost(view, &mut Versioned { buffer: out, minor_version });
                    }
                }
            }
            *fuel = fuel.saturating_sub(((out.len() - before) / BYTES_PER_FUEL).max(1));
        }
        if self.work.is_empty() { Poll::Ready(()) } else { Poll::Pending }
    }

    /// Does the first step of some work, and returns the term to write next, if that is the step.
    fn advance(&mut self, work: Work<'h>, out: &mut Vec<u8>, fuel: usize) -> Option<TermRef<'h>> {
        match work {
            Work::Term(term) => Some(term),
            Work::Terms(terms) => {
                let (first, rest) = terms.split_first()?;
                if !rest.is_empty() {
                    self.work.push(Work::Terms(rest));
                }
                Some(*first)
            }
            Work::Entries { keys, values } => {
                let ((key, keys), (value, values)) =
                    keys.split_first().zip(values.split_first())?;
                self.work.push(Work::Entries { keys, values });
                self.work.push(Work::Term(*value));
                Some(*key)
            }
            Work::Map(map, index) => {
                let (keys, values) = map.run_from(index);
                if !keys.is_empty() {
                    self.work.push(Work::Map(map, index + keys.len()));
                    self.work.push(Work::Entries { keys, values });
                }
                None
            }
            Work::List { rest, start, len } => match rest.as_cell() {
                Some(&[head, rest]) => {
                    self.work.push(Work::List { rest, start, len: len + 1 });
                    Some(head)
                }
                None => {
                    fill_header(out, start, tag::LIST, len);
                    Some(rest)
                }
            },
            Work::Bytes(bytes) => {
                let affordable = bytes.len().min(fuel.saturating_mul(BYTES_PER_FUEL));
                let (now, later) = bytes.split_at(affordable);
                out.bytes(now);
                if !later.is_empty() {
                    self.work.push(Work::Bytes(later));
                }
                None
            }
            Work::FunEnd { start, left_out_before } => {
                let size = out.len() - start - 1 + self.left_out - left_out_before;
                fill_header(out, start, tag::FUN, size);
                None
            }
        }
    }

    fn outermost(&mut self, view: View<'h>, out: &mut Versioned<'_>) {
        match view {
            View::Int(value) => out.int(value),
            View::BigInt(big) => out.big_int(big.is_negative(), &big.to_bytes()),
            View::Float(value) => out.float(value),
            View::Atom(atom) => out.atom(atom.as_str()),
            View::Ref(reference) => out.reference(reference),
            View::Port(port) => out.port(port),
            View::Pid(pid) => out.pid(pid),
            View::Fun(fun) => self.fun(fun, out),
            View::Record(record) => self.record(record, out),
            View::List(list) => self.list(list, out.buffer),
            View::Export(export) => {
                out.buffer.push(tag::EXPORT);
                out.atom(export.module().as_str());
                out.atom(export.function().as_str());
                out.int(export.arity().into());
            }
            View::Tuple(elements) => {
                out.tuple(elements.len());
                self.work.push(Work::Terms(elements));
            }
            View::Map(map) => {
                out.header(tag::MAP, map.len());
                self.work.push(Work::Map(map, 0));
            }
            View::Binary(bytes) => {
                out.header(tag::BINARY, bytes.len());
                self.work.push(Work::Bytes(bytes));
            }
            View::Bitstring(bits) => {
                out.header(tag::BITSTRING, bits.bytes.len());
                out.buffer.push(bits.last_bits());
                self.work.push(Work::Bytes(bits.bytes));
            }
        }
    }

    fn list(&mut self, list: List<'h>, out: &mut Vec<u8>) {
        if list.rest().is_nil() {
            out.push(tag::NIL);
        } else if let Some(len) = string_len(list.clone()) {
            out.push(tag::STRING);
            out.bytes(&len.to_be_bytes());
            out.extend(list.filter_map(byte));
        } else {
            self.work.push(Work::List { rest: list.rest(), start: out.len(), len: 0 });
            out.header(tag::LIST, 0);
        }
    }

    fn fun(&mut self, fun: Fun<'h>, out: &mut Versioned<'_>) {
        let head = fun.head();
        self.work.push(Work::FunEnd { start: out.buffer.len(), left_out_before: self.left_out });
        self.work.push(Work::Terms(fun.captured()));
        out.header(tag::FUN, 0);
        out.buffer.push(head.arity);
        out.bytes(&head.uniq.to_be_bytes());
        out.u32(head.index);
        out.u32(fun.captured().len() as u32);
        out.atom(head.module.as_str());
        out.int(head.old_index.into());
        out.int(head.old_uniq.into());
        out.pid(head.creator);
    }

    fn record(&mut self, record: Record<'h>, out: &mut Versioned<'_>) {
        out.header(tag::RECORD, record.names().len());
        out.buffer.push(record.is_exported().into());
        out.atom(record.module().as_str());
        out.atom(record.name().as_str());
        self.work.push(Work::Terms(record.values()));
        self.work.push(Work::Terms(record.names()));
    }
}

/// The length of a proper list of bytes that is short enough for the compact form.
fn string_len(mut list: List<'_>) -> Option<u16> {
    let len = list.try_fold(0u16, |len, item| byte(item).and(len.checked_add(1)))?;
    list.rest().is_nil().then_some(len)
}

fn byte(term: TermRef<'_>) -> Option<u8> {
    term.as_small()?.try_into().ok()
}
