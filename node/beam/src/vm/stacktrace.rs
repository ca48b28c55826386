//! Stack traces.
//!
//! Most exceptions are caught by code that never looks at the trace. So raising makes only a *raw*
//! one, `{Class, Above, Args, Info, Address...}`, whose parts are those of [`Origin::Here`].

use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;
use trapline_term::heap::{Alloc, Raw};
use trapline_term::{TermRef, atom, atoms};

use super::context::Context;
use super::convert::{Chars, IntoTerm};
use super::exception::{Exception, Origin};
use super::instruction::Label;
use super::module::{Location, locate};
use super::stack::Stack;

/// The most entries that a trace has by default, and by any setting, as in OTP.
pub(crate) const DEPTH: usize = 8;
pub(crate) const DEEPEST: usize = 64;
/// How many return addresses are searched for a trace's entries. OTP searches all, which makes a
/// recursion that catches at each level quadratic.
const SEARCHED: usize = 10_000;

/// The most entries that an exception's trace has on this node. It always has the running function.
#[inline]
pub(crate) fn depth(cx: &Context<'_>) -> usize {
    cx.state.beam.backtrace_depth.load(Relaxed).max(1)
}

/// The instruction before `pc`, and those of the calls that led there. A function that calls itself
/// is there once.
pub(crate) fn addresses(pc: Label, stack: &Stack, depth: usize) -> impl Iterator<Item = Label> {
    let mut last = Label::NONE;
    let calls = stack
        .returns()
        .take(SEARCHED)
        .filter(move |address| std::mem::replace(&mut last, *address) != *address);
    std::iter::once(pc).chain(calls).take(depth).map(|address| address.offset(-1))
}

pub(crate) fn raw<'h>(
    cx: &mut Context<'h>,
    exception: &Exception<'h>,
    pc: Label,
    stack: &Stack,
) -> TermRef<'h> {
    let (class, none) = (exception.class.name().into(), atoms::UNDEFINED.into());
    match exception.origin {
        Origin::Given(entries) => cx.heap.tuple(&[class, entries, none, TermRef::nil()]),
        Origin::Raw(raw) => match raw.as_tuple() {
            Some([_, rest @ ..]) => cx.heap.tuple_of(&[&[class], rest]),
            _ => cx.heap.tuple(&[class, raw, none, TermRef::nil()]),
        },
        Origin::Here { above, args, info } => {
            let addresses = addresses(pc, stack, depth(cx))
                .filter_map(|address| TermRef::from_small(address.0 as i64));
            let addresses: SmallVec<[_; DEPTH]> = addresses.collect();
            cx.heap.tuple_of(&[&[class, above, args.unwrap_or(none), info], &addresses])
        }
    }
}

/// The trace that Erlang code sees.
#[inline(never)]
pub(crate) fn build<'h>(cx: &mut Context<'h>, raw: TermRef<'h>) -> TermRef<'h> {
    let Some(&[_, above, args, info, ref addresses @ ..]) = raw.as_tuple() else { return raw };
    let mut entries: SmallVec<[_; DEPTH]> = above.as_list().into_iter().flatten().collect();
    let mut details = Some((Some(args).filter(|args| *args != atoms::UNDEFINED), info));
    for location in
        addresses.iter().filter_map(|address| locate(Label(address.as_small()? as usize)))
    {
        let (args, info) = details.take().unwrap_or((None, TermRef::nil()));
        entries.push(entry(&mut cx.heap, &location, args, info));
    }
    entries.truncate(depth(cx));
    cx.make(&entries[..])
}

/// `{Module, Function, ArityOrArgs, [{file, _}, {line, _} | Info]}`.
pub(crate) fn entry<'h>(
    heap: &mut Alloc<'h>,
    Location { function, line }: &Location,
    args: Option<TermRef<'h>>,
    info: TermRef<'h>,
) -> TermRef<'h> {
    let location = line.map_or(info, |(source, line)| {
        let location =
            [(atom!("file"), Chars(source)).into_term(heap), (atom!("line"), line).into_term(heap)];
        heap.list(location, info)
    });
    (function.module, function.function, args.unwrap_or(function.arity.into()), location)
        .into_term(heap)
}
