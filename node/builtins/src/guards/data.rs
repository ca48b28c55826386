//! The guard functions that look inside tuples, lists, maps, binaries and funs.

use trapline_runtime::internal::builtins::reductions;
use trapline_term::heap::{FragmentBuilder, Raw};
use trapline_term::{Atom, Term, TermRef, View};

use super::GuardError::{self, Badarg, Badmap};
use super::cost::{self, PARTS_PER_REDUCTION};

type Result<T> = std::result::Result<T, GuardError>;

/// The value of `true` or `false`.
pub fn boolean(term: TermRef<'_>) -> Result<bool> {
    term.as_bool().ok_or(Badarg)
}

/// `length/1`, in one go.
pub fn length(list: TermRef<'_>) -> Result<usize> {
    let View::List(mut list) = list.view() else { return Err(Badarg) };
    let len = list.by_ref().count();
    reductions::spend(len / PARTS_PER_REDUCTION);
    list.rest().is_nil().then_some(len).ok_or(Badarg)
}

/// `element/2`.
pub fn element<'h>(position: TermRef<'_>, tuple: TermRef<'h>) -> Result<TermRef<'h>> {
    let find = || tuple.as_tuple()?.get(natural(position)?.checked_sub(1)?).copied();
    find().ok_or(Badarg)
}

/// The value of a key in a map, if it has one.
pub fn map_find<'h>(key: TermRef<'_>, map: TermRef<'h>) -> Result<Option<TermRef<'h>>> {
    let map = map.as_map().ok_or(Badmap)?;
    Ok(cost::comparing(|| map.get(key)))
}

/// `size/1`: a tuple's elements, or a bitstring's whole bytes.
pub fn size(term: TermRef<'_>) -> Result<usize> {
    term.as_tuple().map_or_else(|| Ok(bit_size(term)? / 8), |elements| Ok(elements.len()))
}

/// `bit_size/1`.
pub fn bit_size(bits: TermRef<'_>) -> Result<usize> {
    bits.bit_size().ok_or(Badarg)?.try_into().or(Err(GuardError::SystemLimit))
}

/// `binary_part/3`. A negative length counts back from `start`. A large part is shared.
pub fn binary_part(binary: TermRef<'_>, start: TermRef<'_>, len: TermRef<'_>) -> Result<Term> {
    let cut = || {
        let (bytes, start) = (binary.as_bytes()?, natural(start)?);
        let end = start.checked_add_signed(len.as_int()?.try_into().ok()?)?;
        let range = start.min(end)..start.max(end);
        (range.end <= bytes.len()).then(|| FragmentBuilder::build(|it| it.part(binary, range)))
    };
    cut().ok_or(Badarg)
}

/// `node/1`.
pub fn node(term: TermRef<'_>) -> Result<Atom> {
    match term.view() {
        View::Pid(pid) => Ok(pid.node()),
        View::Port(port) => Ok(port.node()),
        View::Ref(reference) => Ok(reference.node()),
        _ => Err(Badarg),
    }
}

/// `is_function/2`.
pub fn is_function(term: TermRef<'_>, arity: TermRef<'_>) -> Result<bool> {
    match (term.view(), arity.view()) {
        (_, View::Int(..0)) => Err(Badarg),
        (View::Fun(fun), View::Int(arity)) => Ok(arity == fun.arity().into()),
        (View::Export(export), View::Int(arity)) => Ok(arity == export.arity().into()),
        (_, View::Int(_)) => Ok(false),
        (_, View::BigInt(arity)) if !arity.is_negative() => Ok(false),
        _ => Err(Badarg),
    }
}

/// `is_record/3`: a tuple with this tag and size, or a native record with this module and name.
pub fn is_record(term: TermRef<'_>, tag: TermRef<'_>, size: TermRef<'_>) -> Result<bool> {
    /// The integers that OTP keeps in one word.
    const SMALL: std::ops::Range<i64> = -(1 << 59)..1 << 59;

    let tag = tag.as_atom().ok_or(Badarg)?;
    match (term.view(), size.view()) {
        (_, View::Int(size)) if !SMALL.contains(&size) => Err(Badarg),
        (View::Tuple(all @ [first, ..]), View::Int(size)) => {
            Ok(*first == tag && size.try_into() == Ok(all.len()))
        }
        (View::Record(record), View::Atom(name)) => {
            Ok(record.module() == tag && record.name() == name)
        }
        (_, View::Int(_) | View::Atom(_)) => Ok(false),
        _ => Err(Badarg),
    }
}

fn natural(term: TermRef<'_>) -> Option<usize> {
    term.as_int()?.try_into().ok()
}
