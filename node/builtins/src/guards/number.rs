//! Erlang's arithmetic: integers of any size up to the limit, and floats that are always finite.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Rem, Sub};

use num_bigint::{BigInt, Sign};
use num_traits::FromPrimitive;
use trapline_runtime::internal::builtins::reductions;
use trapline_term::heap::{FragmentBuilder, MAX_INT_DIGITS};
use trapline_term::{Term, TermRef, View};

use super::GuardError::{self, Badarg, Badarith, SystemLimit};
use super::cost;

const MAX_BITS: u64 = 64 * MAX_INT_DIGITS as u64;
/// How many pairs of 64-bit digits are multiplied for one reduction.
const PRODUCTS_PER_REDUCTION: usize = 256;

type NumberResult = Result<Term, GuardError>;

/// `is_integer/1`.
pub fn is_integer(term: TermRef<'_>) -> bool {
    matches!(term.view(), View::Int(_) | View::BigInt(_))
}

/// `is_integer/3`, whose bounds are inclusive.
pub fn is_integer_within(
    term: TermRef<'_>,
    low: TermRef<'_>,
    high: TermRef<'_>,
) -> Result<bool, GuardError> {
    let within = || is_integer(term) && low.compare(term).is_le() && term.compare(high).is_le();
    (is_integer(low) && is_integer(high)).then(within).ok_or(Badarg)
}

/// `is_number/1`.
pub fn is_number(term: TermRef<'_>) -> bool {
    is_integer(term) || term.as_float().is_some()
}

/// Unary `+`.
pub fn plus(a: TermRef<'_>) -> Result<TermRef<'_>, GuardError> {
    is_number(a).then_some(a).ok_or(Badarith)
}

/// Unary `-`.
pub fn negate(a: TermRef<'_>) -> NumberResult {
    match a.as_float() {
        Some(a) => from_float(-a),
        None => subtract(Term::from(0).as_ref(), a),
    }
}

/// `+`.
pub fn add(a: TermRef<'_>, b: TermRef<'_>) -> NumberResult {
    on_floats(a, b, f64::add).unwrap_or_else(|| on_integers(a, b, i64::checked_add, BigInt::add))
}

/// `-`.
pub fn subtract(a: TermRef<'_>, b: TermRef<'_>) -> NumberResult {
    on_floats(a, b, f64::sub).unwrap_or_else(|| on_integers(a, b, i64::checked_sub, BigInt::sub))
}

/// `*`.
pub fn multiply(a: TermRef<'_>, b: TermRef<'_>) -> NumberResult {
    if digits(a) + digits(b) > MAX_INT_DIGITS + 1 {
        return Err(SystemLimit);
    }
    reductions::spend(digits(a) * digits(b) / PRODUCTS_PER_REDUCTION);
    on_floats(a, b, f64::mul).unwrap_or_else(|| on_integers(a, b, i64::checked_mul, BigInt::mul))
}

/// `/`, which always gives a float.
pub fn divide(a: TermRef<'_>, b: TermRef<'_>) -> NumberResult {
    from_float(to_float(a)? / to_float(b)?)
}

/// `div`, which rounds toward zero.
pub fn div(a: TermRef<'_>, b: TermRef<'_>) -> NumberResult {
    begin_division(a, b)?;
    on_integers(a, b, i64::checked_div, BigInt::div)
}

/// `rem`, which has the sign of `a`.
pub fn rem(a: TermRef<'_>, b: TermRef<'_>) -> NumberResult {
    begin_division(a, b)?;
    on_integers(a, b, i64::checked_rem, BigInt::rem)
}

/// `bnot`.
pub fn bnot(a: TermRef<'_>) -> NumberResult {
    bxor(a, Term::from(-1).as_ref())
}

/// `band`.
pub fn band(a: TermRef<'_>, b: TermRef<'_>) -> NumberResult {
    on_integers(a, b, |a, b| Some(a & b), BigInt::bitand)
}

/// `bor`.
pub fn bor(a: TermRef<'_>, b: TermRef<'_>) -> NumberResult {
    on_integers(a, b, |a, b| Some(a | b), BigInt::bitor)
}

/// `bxor`.
pub fn bxor(a: TermRef<'_>, b: TermRef<'_>) -> NumberResult {
    on_integers(a, b, |a, b| Some(a ^ b), BigInt::bitxor)
}

/// `bsl`.
pub fn bsl(a: TermRef<'_>, bits: TermRef<'_>) -> NumberResult {
    shift_left(a, saturated(bits)?)
}

/// `bsr`.
pub fn bsr(a: TermRef<'_>, bits: TermRef<'_>) -> NumberResult {
    shift_left(a, saturated(bits)?.saturating_neg())
}

/// `abs/1`.
pub fn abs(a: TermRef<'_>) -> NumberResult {
    match a.as_float() {
        Some(a) => from_float(a.abs()),
        None if saturated(a).or(Err(Badarg))? < 0 => negate(a),
        None => Ok(cost::copy(a)),
    }
}

/// `float/1`.
pub fn float(a: TermRef<'_>) -> NumberResult {
    to_float(a).and_then(from_float).or(Err(Badarg))
}

/// `ceil/1`, `floor/1`, `round/1` or `trunc/1`, as `round` says.
pub fn to_integer(a: TermRef<'_>, round: fn(f64) -> f64) -> NumberResult {
    match a.as_float().map(round) {
        Some(whole) => match i64::from_f64(whole) {
            Some(whole) => Ok(whole.into()),
            None => from_big(&BigInt::from_f64(whole).ok_or(Badarg)?),
        },
        None => is_integer(a).then(|| cost::copy(a)).ok_or(Badarg),
    }
}

/// The result if either operand is a float.
#[inline]
fn on_floats(a: TermRef<'_>, b: TermRef<'_>, op: fn(f64, f64) -> f64) -> Option<NumberResult> {
    a.as_float().or(b.as_float()).map(|_| from_float(op(to_float(a)?, to_float(b)?)))
}

#[inline]
fn on_integers(
    a: TermRef<'_>,
    b: TermRef<'_>,
    small: fn(i64, i64) -> Option<i64>,
    big: fn(BigInt, BigInt) -> BigInt,
) -> NumberResult {
    match a.as_int().zip(b.as_int()).and_then(|(a, b)| small(a, b)) {
        Some(result) => Ok(result.into()),
        None => from_big(&big(to_big(a)?, to_big(b)?)),
    }
}

fn begin_division(a: TermRef<'_>, b: TermRef<'_>) -> Result<(), GuardError> {
    let quotient_digits = digits(a).saturating_sub(digits(b));
    reductions::spend(quotient_digits * digits(b) / PRODUCTS_PER_REDUCTION);
    if b.as_int() == Some(0) { Err(Badarith) } else { Ok(()) }
}

fn shift_left(a: TermRef<'_>, bits: i64) -> NumberResult {
    let distance = bits.unsigned_abs();
    match (a.as_int(), bits) {
        (Some(0), _) => Ok(0.into()),
        (Some(a), ..=0) => Ok((a >> distance.min(63)).into()),
        (Some(a), ..64) => Ok((i128::from(a) << distance).into()),
        (_, ..=0) => from_big(&(to_big(a)? >> distance.min(MAX_BITS))),
        _ => match to_big(a)? {
            a if a.bits() + distance <= MAX_BITS => from_big(&(a << distance)),
            _ => Err(SystemLimit),
        },
    }
}

/// The `i64` that is nearest to an integer.
fn saturated(term: TermRef<'_>) -> Result<i64, GuardError> {
    match term.view() {
        View::Int(value) => Ok(value),
        View::BigInt(big) => Ok(if big.is_negative() { i64::MIN } else { i64::MAX }),
        _ => Err(Badarith),
    }
}

fn digits(term: TermRef<'_>) -> usize {
    if let View::BigInt(big) = term.view() { big.digits().len() } else { 1 }
}

fn to_big(term: TermRef<'_>) -> Result<BigInt, GuardError> {
    match term.view() {
        View::Int(value) => Ok(value.into()),
        View::BigInt(big) => {
            let bytes: Vec<u8> =
                big.digits().iter().flat_map(|digit| digit.to_le_bytes()).collect();
            reductions::spend(bytes.len() / reductions::BYTES_PER_REDUCTION);
            let sign = if big.is_negative() { Sign::Minus } else { Sign::Plus };
            Ok(BigInt::from_bytes_le(sign, &bytes))
        }
        _ => Err(Badarith),
    }
}

fn from_big(value: &BigInt) -> NumberResult {
    if value.bits() > MAX_BITS {
        return Err(SystemLimit);
    }
    let (sign, bytes) = value.to_bytes_le();
    reductions::spend(bytes.len() / reductions::BYTES_PER_REDUCTION);
    Ok(FragmentBuilder::build(|builder| builder.big_int(sign == Sign::Minus, &bytes)))
}

/// A number as a float, unless it is too large.
#[inline]
pub fn to_float(term: TermRef<'_>) -> Result<f64, GuardError> {
    const BASE: f64 = (1_u128 << 64) as f64;

    match term.view() {
        View::Float(value) => Ok(value),
        View::Int(value) => Ok(value as f64),
        // Rounding at each digit gives OTP's result, which isn't always the nearest float.
        View::BigInt(big) => {
            let push =
                |high: f64, &digit| Some(high * BASE + digit as f64).filter(|f| f.is_finite());
            let magnitude = big.digits().iter().rev().try_fold(0.0, push).ok_or(Badarith)?;
            Ok(if big.is_negative() { -magnitude } else { magnitude })
        }
        _ => Err(Badarith),
    }
}

fn from_float(value: f64) -> NumberResult {
    Term::float(value).ok_or(Badarith)
}
