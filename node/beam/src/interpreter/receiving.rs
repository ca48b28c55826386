//! Passing over the messages that a receive has no clause for.
//!
//! A long mailbox mostly holds messages of another shape than the one awaited. The first tests of
//! the receive show that without a register, so they are run here on many messages in one go.

use trapline_term::TermRef;
use trapline_term::heap::Raw;

use super::frame::Frame;
use super::predicates;
use crate::vm::Instruction::*;
use crate::vm::{Context, Label, Reg};

/// Runs the `Skip` at `skip`, for the receive that starts at `peek`.
#[inline(never)]
pub(super) fn skip<'h>(cx: &mut Context<'h>, f: Frame<'h>, peek: Label, skip: Label) {
    let Peek { dst, .. } = *peek.fetch() else { return cx.skip_messages(|_| false) };
    let first = peek.offset(1);
    match *first.fetch() {
        // The commonest receive has one clause, for a tagged tuple.
        IsRecord { src, size, tag, fail } if (src, fail) == (dst, skip) => {
            cx.skip_messages(|term| !predicates::is_record(term, size, tag));
        }
        _ => cx.skip_messages(|term| leads_to(f, term, dst, first, skip)),
    }
}

/// Whether the code at `pc` would come to `end` by tests alone, with `term` in `held`.
#[inline(never)]
fn leads_to(f: Frame<'_>, term: TermRef<'_>, message: Reg, mut pc: Label, end: Label) -> bool {
    while pc != end {
        let (holds, fail) = match *pc.fetch() {
            IsRecord { src, size, tag, fail } if src == message => {
                (predicates::is_record(term, size, tag), fail)
            }
            IsTupleOf { src, size, fail } if src == message => {
                (predicates::has_size(term, size), fail)
            }
            MatchTuple { tuple, size, fail, .. }
                if tuple == message && !predicates::has_size(term, size) =>
            {
                (false, fail)
            }
            Is { kind, src, fail } if src == message => (predicates::is(kind, term), fail),
            IsSame { src, value, fail } if src == message => {
                (term.is_same(f.constant(value)), fail)
            }
            Select { src, ref choices, fail } if src == message && term.is_simple() => {
                (false, predicates::choose(choices, term.word_value()).unwrap_or(fail))
            }
            SelectSize { tuple, ref choices, fail } if tuple == message => {
                (false, predicates::select_size(choices, term).unwrap_or(fail))
            }
            _ => return false,
        };
        pc = if holds { pc.offset(1) } else { fail };
    }
    true
}
