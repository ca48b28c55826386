//! The operators: here on small integers and on floats, and by the guard functions on all else.

use trapline_builtins::guards::number;
use trapline_term::TermRef;
use trapline_term::heap::Raw;

use super::frame::Frame;
use super::{Fallible, calls};
use crate::vm::Instruction::{self, Add, Arithmetic, Increment};
use crate::vm::{Context, Label, Operator};

impl Operator {
    /// `a` and `b` are small integers, of at most 60 bits, so their sum cannot overflow.
    #[inline(always)]
    fn on_small(self, a: i64, b: i64) -> Option<i64> {
        match self {
            Self::Add => Some(a + b),
            Self::Subtract => Some(a - b),
            Self::Multiply => a.checked_mul(b),
            Self::Divide => None,
            Self::Div => a.checked_div(b),
            Self::Rem => a.checked_rem(b),
            Self::And => Some(a & b),
            Self::Or => Some(a | b),
            Self::Xor => Some(a ^ b),
            Self::ShiftLeft => a.checked_mul((0..63).contains(&b).then(|| 1 << b)?),
            Self::ShiftRight => (b >= 0).then(|| a >> b.min(63)),
        }
    }

    /// The result, if this operator takes floats and that is finite.
    #[inline(always)]
    pub(super) fn on_floats(self, a: f64, b: f64) -> Option<f64> {
        let result = match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            _ => return None,
        };
        result.is_finite().then_some(result)
    }
}

/// The result, if it and both operands are small integers.
#[inline(always)]
pub(super) fn fast_path(operator: Operator, a: TermRef<'_>, b: Option<i64>) -> Option<TermRef<'_>> {
    TermRef::from_small(operator.on_small(a.as_small()?, b?)?)
}

/// The result of an instruction, and its `fail`. Reading the operands again here keeps them out of
/// the processor's registers in the quick case.
#[inline(never)]
pub(super) fn slow_path<'h>(
    cx: &mut Context<'h>,
    f: Frame<'h>,
    instruction: &Instruction,
) -> (Fallible<'h>, Label) {
    let (operator, a, b, fail) = match *instruction {
        Add { a, b, fail, .. } => (Operator::Add, f.get(a), f.get(b), fail),
        Increment { src, by, is_subtraction: false, fail, .. } => {
            (Operator::Add, f.get(src), cx.heap.int(by), fail)
        }
        Increment { src, by, is_subtraction: true, fail, .. } => {
            (Operator::Subtract, f.get(src), cx.heap.int(-by), fail)
        }
        Arithmetic { operator, a, b, fail, .. } => (operator, f.read(a), f.read(b), fail),
        _ => unreachable!("{instruction:?} is no operator"),
    };
    (in_full(cx, operator, a, b, fail), fail)
}

fn in_full<'h>(
    cx: &mut Context<'h>,
    operator: Operator,
    a: TermRef<'h>,
    b: TermRef<'h>,
    fail: Label,
) -> Fallible<'h> {
    let is_float = operator == Operator::Divide || a.as_float().or(b.as_float()).is_some();
    let mut on_floats = || cx.heap.float(operator.on_floats(to_float(a)?, to_float(b)?)?);
    if let Some(result) = is_float.then(&mut on_floats).flatten() {
        return Ok(result);
    }
    let function = match operator {
        Operator::Add => number::add,
        Operator::Subtract => number::subtract,
        Operator::Multiply => number::multiply,
        Operator::Divide => number::divide,
        Operator::Div => number::div,
        Operator::Rem => number::rem,
        Operator::And => number::band,
        Operator::Or => number::bor,
        Operator::Xor => number::bxor,
        Operator::ShiftLeft => number::bsl,
        Operator::ShiftRight => number::bsr,
    };
    match function(a, b) {
        Ok(result) => Ok(cx.heap.adopt(result)),
        Err(_) => calls::by_name(cx, operator.name(), &[a, b], fail),
    }
}

/// A number as a float, unless it is too large.
#[inline(always)]
pub(super) fn to_float(term: TermRef<'_>) -> Option<f64> {
    let small = || term.as_small().map(|value| value as f64);
    term.as_float().or_else(small).or_else(|| number::float(term).ok()?.as_float())
}
