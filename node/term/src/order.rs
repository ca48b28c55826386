//! Order, equality and hashing.
//!
//! Erlang has two orders, which differ only on numbers. The *exact* one sorts map keys and agrees
//! with `=:=`: every integer is below every float, and `-0.0` is below `0.0`. The *arithmetic* one
//! is that of `<` and `==`.

use std::cell::Cell;
use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::hash::{Hash, Hasher};
use std::task::Poll;

use num_bigint::{BigInt as Integer, Sign};
use num_traits::FromPrimitive;
use smallvec::SmallVec;

use crate::etf::BYTES_PER_FUEL;
use crate::heap::Raw;
use crate::view::{BigInt, Fun, Map, Record};
use crate::{Atom, Term, TermRef, View};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Exact,
    Arithmetic,
}

type Terms<'h> = &'h [TermRef<'h>];

/// Runs of terms still to be compared pairwise, the most significant last. None is empty.
#[derive(Debug, Default)]
struct Pending<'h>(SmallVec<[(Terms<'h>, Terms<'h>, Mode); 8]>);

#[inline]
pub(crate) fn exact(a: TermRef<'_>, b: TermRef<'_>) -> Ordering {
    compare(a, b, Mode::Exact)
}

#[inline]
pub(crate) fn arithmetic(a: TermRef<'_>, b: TermRef<'_>) -> Ordering {
    compare(a, b, Mode::Arithmetic)
}

#[inline]
fn compare(a: TermRef<'_>, b: TermRef<'_>, mode: Mode) -> Ordering {
    match (a.as_small(), b.as_small()) {
        (Some(a), Some(b)) => a.cmp(&b),
        _ => compare_shallow(a, b).unwrap_or_else(|| compare_deep(a, b, mode)),
    }
}

/// The order of two simple terms of one type, or of tuples that differ first in such terms. Most
/// keys are like that.
fn compare_shallow(a: TermRef<'_>, b: TermRef<'_>) -> Option<Ordering> {
    let simple = |a: TermRef<'_>, b: TermRef<'_>| match (a.as_small(), b.as_small()) {
        (Some(a), Some(b)) => Some(a.cmp(&b)),
        _ => Some(a.as_atom()?.cmp(&b.as_atom()?)),
    };
    let Some((a, b)) = a.as_tuple().zip(b.as_tuple()) else {
        // A receive matches its reference in every call.
        let is_same_reference = || a.as_reference().is_some_and(|a| Some(a) == b.as_reference());
        return simple(a, b).or_else(|| is_same_reference().then_some(Equal));
    };
    if a.len() != b.len() {
        return Some(a.len().cmp(&b.len()));
    }
    a.iter().zip(b).find(|(a, b)| !a.is_same(**b)).map_or(Some(Equal), |(a, b)| simple(*a, *b))
}

fn compare_deep<'h>(mut a: TermRef<'h>, mut b: TermRef<'h>, mut mode: Mode) -> Ordering {
    let (mut pending, mut parts) = (Pending::default(), 0);
    let order = loop {
        parts += 1;
        if !a.is_same(b) {
            parts += bytes_cost(a).min(bytes_cost(b));
            let order = pending.compare_outermost(a, b, mode);
            if order != Equal {
                break order;
            }
        }
        let Some(next) = pending.pop() else { break Equal };
        (a, b, mode) = next;
    };
    COMPARED.set(COMPARED.get().wrapping_add(parts));
    order
}

thread_local! {
    static COMPARED: Cell<usize> = const { Cell::new(0) };
}

/// Runs `work`, and returns the fuel that its comparisons took. A part that two terms share is not
/// looked into, so that can be far less than their size.
#[inline]
pub fn metering_comparisons<T>(work: impl FnOnce() -> T) -> (T, usize) {
    let before = COMPARED.get();
    (work(), COMPARED.get().wrapping_sub(before))
}

/// A test for equality that can be paused.
#[derive(Debug)]
pub struct Equality<'h> {
    next: (TermRef<'h>, TermRef<'h>, Mode),
    pending: Pending<'h>,
}

impl<'h> Equality<'h> {
    /// Erlang's `=:=`.
    #[inline]
    pub fn exact(a: TermRef<'h>, b: TermRef<'h>) -> Self {
        Self { next: (a, b, Mode::Exact), pending: Pending::default() }
    }

    /// Erlang's `==`.
    #[inline]
    pub fn arithmetic(a: TermRef<'h>, b: TermRef<'h>) -> Self {
        Self { next: (a, b, Mode::Arithmetic), pending: Pending::default() }
    }

    /// Compares until the answer is known or the fuel is spent.
    pub fn step(&mut self, fuel: &mut usize) -> Poll<bool> {
        while *fuel > 0 {
            let (a, b, mode) = self.next;
            *fuel = fuel.saturating_sub(outermost_cost(a).min(outermost_cost(b)));
            if !a.is_same(b) && self.pending.compare_outermost(a, b, mode) != Equal {
                return Poll::Ready(false);
            }
            let Some(next) = self.pending.pop() else { return Poll::Ready(true) };
            self.next = next;
        }
        Poll::Pending
    }
}

/// The fuel for looking at a term, but not at the terms inside it.
#[inline]
fn outermost_cost(term: TermRef<'_>) -> usize {
    1 + bytes_cost(term)
}

#[inline]
fn bytes_cost(term: TermRef<'_>) -> usize {
    term.as_bits().map_or(0, |bits| bits.bytes.len() / BYTES_PER_FUEL)
}

impl<'h> Pending<'h> {
    /// The next two terms to compare, and how.
    #[inline(always)]
    fn pop(&mut self) -> Option<(TermRef<'h>, TermRef<'h>, Mode)> {
        let (a, b, mode) = self.0.pop()?;
        self.defer(&a[1..], &b[1..], mode);
        Some((a[0], b[0], mode))
    }

    /// Orders two runs by length, and if that is the same, leaves their terms for later.
    fn defer(&mut self, a: Terms<'h>, b: Terms<'h>, mode: Mode) -> Ordering {
        if a.len() == b.len() && !a.is_empty() {
            self.0.push((a, b, mode));
        }
        a.len().cmp(&b.len())
    }

    /// The same for maps, whose keys all count before any value. Their leaves needn't line up.
    fn defer_maps(&mut self, a: Map<'h>, b: Map<'h>, mode: Mode) -> Ordering {
        let (mut runs, mut index) = (SmallVec::<[_; 1]>::new(), 0);
        while a.len() == b.len() && index < a.len() {
            let (a, b) = (a.run_from(index), b.run_from(index));
            let len = a.0.len().min(b.0.len());
            if !(std::ptr::eq(a.0, b.0) && std::ptr::eq(a.1, b.1)) {
                runs.push([a.0, b.0, a.1, b.1].map(|run| &run[..len]));
            }
            index += len;
        }
        self.0.extend(runs.iter().rev().map(|&[_, _, a, b]| (a, b, mode)));
        self.0.extend(runs.iter().rev().map(|&[a, b, _, _]| (a, b, Mode::Exact)));
        a.len().cmp(&b.len())
    }

    fn compare_outermost(&mut self, a: TermRef<'h>, b: TermRef<'h>, mode: Mode) -> Ordering {
        match (a.view(), b.view()) {
            (View::Int(a), View::Int(b)) => a.cmp(&b),
            (View::BigInt(a), View::BigInt(b)) => compare_big(a, b),
            (View::BigInt(a), View::Int(_)) => sign(a),
            (View::Int(_), View::BigInt(b)) => sign(b).reverse(),
            (View::Float(a), View::Float(b)) if mode == Mode::Arithmetic && a == b => Equal,
            (View::Float(a), View::Float(b)) => a.total_cmp(&b),
            (View::Int(a), View::Float(b)) if mode == Mode::Arithmetic => int_to_float(a, b),
            (View::Float(a), View::Int(b)) if mode == Mode::Arithmetic => {
                int_to_float(b, a).reverse()
            }
            (View::BigInt(a), View::Float(b)) if mode == Mode::Arithmetic => big_to_float(a, b),
            (View::Float(a), View::BigInt(b)) if mode == Mode::Arithmetic => {
                big_to_float(b, a).reverse()
            }
            (View::Atom(a), View::Atom(b)) => a.cmp(&b),
            (View::Ref(a), View::Ref(b)) => a.cmp(&b),
            (View::Export(a), View::Export(b)) => a.cmp(&b),
            (View::Port(a), View::Port(b)) => a.cmp(&b),
            (View::Pid(a), View::Pid(b)) => a.cmp(&b),
            (View::Tuple(a), View::Tuple(b)) => self.defer(a, b, mode),
            (View::Fun(a), View::Fun(b)) => {
                let order = fun_key(a).cmp(&fun_key(b));
                order.then_with(|| self.defer(a.captured(), b.captured(), mode))
            }
            (View::Record(a), View::Record(b)) => {
                self.defer(a.values(), b.values(), mode);
                record_key(a).cmp(&record_key(b)).then(self.defer(a.names(), b.names(), mode))
            }
            (View::Map(a), View::Map(b)) => self.defer_maps(a, b, mode),
            (View::List(_), View::List(_)) => self.defer(cell(a), cell(b), mode),
            (a, b) => rank(&a).cmp(&rank(&b)).then_with(|| bits(&a).cmp(&bits(&b))),
        }
    }
}

fn cell(list: TermRef<'_>) -> Terms<'_> {
    list.as_cell().map_or(&[], |cell| cell)
}

fn rank(view: &View<'_>) -> u8 {
    match view {
        View::Int(_) | View::BigInt(_) => 0,
        View::Float(_) => 1,
        View::Atom(_) => 2,
        View::Ref(_) => 3,
        View::Fun(_) => 4,
        View::Export(_) => 5,
        View::Port(_) => 6,
        View::Pid(_) => 7,
        View::Tuple(_) => 8,
        View::Record(_) => 9,
        View::Map(_) => 10,
        View::List(_) => 11,
        View::Binary(_) | View::Bitstring(_) => 12,
    }
}

/// Padding is zero, so comparing bytes and then lengths is comparing bit by bit.
fn bits<'h>(view: &View<'h>) -> Option<(&'h [u8], u64)> {
    match *view {
        View::Binary(bytes) => Some((bytes, 8 * bytes.len() as u64)),
        View::Bitstring(bits) => Some((bits.bytes, bits.bit_len())),
        _ => None,
    }
}

/// The process that made a fun is no part of its identity.
fn fun_key(fun: Fun<'_>) -> impl Ord + Hash + use<> {
    let head = fun.head();
    let captured = fun.captured().len();
    (head.module, head.index, head.old_uniq, captured, head.uniq, head.arity, head.old_index)
}

fn record_key(record: Record<'_>) -> (Atom, Atom, bool) {
    (record.module(), record.name(), record.is_exported())
}

/// How a big integer compares with anything nearer to zero.
fn sign(big: BigInt<'_>) -> Ordering {
    if big.is_negative() { Less } else { Greater }
}

fn compare_big(a: BigInt<'_>, b: BigInt<'_>) -> Ordering {
    if a.is_negative() != b.is_negative() {
        return sign(a);
    }
    let (x, y) = (a.digits(), b.digits());
    let magnitudes = x.len().cmp(&y.len()).then_with(|| x.iter().rev().cmp(y.iter().rev()));
    if a.is_negative() { magnitudes.reverse() } else { magnitudes }
}

/// Compares whole parts as integers, since not every `i64` is a float.
fn int_to_float(int: i64, float: f64) -> Ordering {
    let fraction = 0.0.partial_cmp(&float.fract()).unwrap_or(Equal);
    i128::from(int).cmp(&(float as i128)).then(fraction)
}

fn big_to_float(big: BigInt<'_>, float: f64) -> Ordering {
    const MAX_FLOAT_DIGITS: usize = 1024 / 64;

    if big.digits().len() > MAX_FLOAT_DIGITS {
        return sign(big);
    }
    // A float with a fraction is nearer to zero than any big integer, so the fraction has no say.
    let float = Integer::from_f64(float).expect("a term's float is finite");
    let big_sign = if big.is_negative() { Sign::Minus } else { Sign::Plus };
    Integer::from_bytes_le(big_sign, &big.to_bytes()).cmp(&float)
}

/// A term's [`Hash`] that can be paused.
#[derive(Debug)]
pub struct Hashing<'h> {
    pending: SmallVec<[TermRef<'h>; 16]>,
}

impl<'h> Hashing<'h> {
    /// Prepares to hash a term.
    #[inline]
    pub fn new(term: TermRef<'h>) -> Self {
        Self { pending: SmallVec::from_slice(&[term]) }
    }

    /// Feeds `state` until the term is hashed or the fuel is spent.
    pub fn step(&mut self, state: &mut impl Hasher, fuel: &mut usize) -> Poll<()> {
        while *fuel > 0
            && let Some(term) = self.pending.pop()
        {
            *fuel = fuel.saturating_sub(outermost_cost(term));
            self.hash_outermost(term, state);
        }
        if self.pending.is_empty() { Poll::Ready(()) } else { Poll::Pending }
    }

    #[inline]
    fn hash_outermost(&mut self, term: TermRef<'h>, state: &mut impl Hasher) {
        let view = term.view();
        state.write_u8(rank(&view));
        let mut runs: [Terms<'_>; 2] = [&[], &[]];
        match view {
            View::Int(value) => (0u8, value).hash(state),
            View::BigInt(big) => (1u8, big.is_negative(), big.digits()).hash(state),
            View::Float(value) => value.to_bits().hash(state),
            View::Atom(atom) => atom.hash(state),
            View::Ref(reference) => reference.hash(state),
            View::Export(export) => export.hash(state),
            View::Port(port) => port.hash(state),
            View::Pid(pid) => pid.hash(state),
            View::Binary(_) | View::Bitstring(_) => bits(&view).hash(state),
            View::Tuple(elements) => runs[0] = elements,
            View::List(_) => runs[0] = cell(term),
            View::Map(map) => {
                state.write_usize(map.len());
                self.pending.extend(map.iter().flat_map(<[_; 2]>::from));
            }
            View::Fun(fun) => {
                fun_key(fun).hash(state);
                runs[0] = fun.captured();
            }
            View::Record(record) => {
                record_key(record).hash(state);
                runs = [record.names(), record.values()];
            }
        }
        state.write_usize(runs[0].len());
        self.pending.extend(runs.into_iter().flatten().rev().copied());
    }
}

impl Hash for TermRef<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let mut hashing = Hashing::new(*self);
        while let Some(term) = hashing.pending.pop() {
            hashing.hash_outermost(term, state);
        }
    }
}

impl Hash for Term {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_ref().hash(state);
    }
}

impl PartialEq for TermRef<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.is_same(*other)
            || (!self.is_simple() && !other.is_simple() && exact(*self, *other) == Equal)
    }
}

impl PartialEq for Term {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.as_ref() == other.as_ref()
    }
}

impl PartialEq<Atom> for TermRef<'_> {
    #[inline]
    fn eq(&self, atom: &Atom) -> bool {
        self.as_atom() == Some(*atom)
    }
}

impl PartialEq<Atom> for Term {
    #[inline]
    fn eq(&self, atom: &Atom) -> bool {
        self.as_atom() == Some(*atom)
    }
}

impl Eq for TermRef<'_> {}

impl Eq for Term {}

impl Ord for TermRef<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        exact(*self, *other)
    }
}

impl Ord for Term {
    fn cmp(&self, other: &Self) -> Ordering {
        exact(self.as_ref(), other.as_ref())
    }
}

impl PartialOrd for TermRef<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialOrd for Term {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
