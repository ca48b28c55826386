//! Integers to and from text and bytes.
//!
//! Text that doesn't fit in 64 bits is answered with `big`. OTP's `erlang` then reads it in pieces,
//! as bytecode that can be preempted.

use num_bigint::BigUint;
use smallvec::SmallVec;
use trapline_builtins::slices::for_each;
use trapline_runtime::internal::reductions::{self, BYTES_PER_REDUCTION};
use trapline_runtime::{blocking, yield_now};
use trapline_term::heap::{FragmentBuilder, MAX_INT_DIGITS};
use trapline_term::view::BigInt;
use trapline_term::{Atom, Term, TermRef, View, atom, atoms};

use super::walk;
use crate::native::{Context, Fault, FromTerm, Result};

/// Printing takes about as long as multiplying each 64-bit digit with each other.
const PRODUCTS_PER_REDUCTION: usize = 256;
/// An integer with more such digits is printed in the blocking pool.
const MOST_PRINTED_IN_PLACE: usize = 512;

natives! { "erlang":
    "integer_to_binary" / 1 => builds to_decimal_binary,
    "integer_to_binary" / 2 => builds to_binary,
    "integer_to_list" / 1 => builds to_decimal_list,
    "integer_to_list" / 2 => builds to_list,
}

natives! { "erts_internal":
    "binary_to_integer" / 2 => builds from_binary,
    "list_to_integer" / 2 => builds from_list,
}

natives! { "binary":
    "decode_unsigned" / 1 => pure decode_big_endian,
    "decode_unsigned" / 2 => pure decode,
    "encode_unsigned" / 1 => plain encode_big_endian,
    "encode_unsigned" / 2 => plain encode,
}

#[derive(Clone, Copy)]
struct Base(u32);

impl Base {
    const DECIMAL: Self = Self(10);
}

impl FromTerm<'_> for Base {
    fn from_term(term: TermRef<'_>) -> Option<Self> {
        u32::from_term(term).filter(|base| (2..=36).contains(base)).map(Self)
    }
}

fn little_endian(big: BigInt<'_>) -> Vec<u8> {
    big.digits().iter().flat_map(|digit| digit.to_le_bytes()).collect()
}

async fn text(integer: TermRef<'_>, Base(base): Base) -> Option<SmallVec<[u8; 24]>> {
    let mut text = SmallVec::new();
    let is_negative = match integer.view() {
        View::Int(value) => {
            let mut rest = value.unsigned_abs();
            while rest > 0 || text.is_empty() {
                text.push((rest % u64::from(base)) as u8);
                rest /= u64::from(base);
            }
            value < 0
        }
        View::BigInt(big) => {
            reductions::spend(big.digits().len().pow(2) / PRODUCTS_PER_REDUCTION);
            let magnitude = BigUint::from_bytes_le(&little_endian(big));
            text = SmallVec::from_vec(if big.digits().len() <= MOST_PRINTED_IN_PLACE {
                magnitude.to_radix_le(base)
            } else {
                // This ends a first try, which would start the job only to drop it.
                yield_now().await;
                blocking(move || magnitude.to_radix_le(base)).await
            });
            big.is_negative()
        }
        _ => return None,
    };
    text.iter_mut().for_each(|digit| *digit += if *digit < 10 { b'0' } else { b'A' - 10 });
    text.extend(is_negative.then_some(b'-'));
    text.reverse();
    Some(text)
}

async fn to_decimal_binary<'h>(cx: &mut Context<'h>, integer: TermRef<'h>) -> Option<TermRef<'h>> {
    to_binary(cx, integer, Base::DECIMAL).await
}

async fn to_binary<'h>(
    cx: &mut Context<'h>,
    integer: TermRef<'h>,
    base: Base,
) -> Option<TermRef<'h>> {
    text(integer, base).await.map(|text| cx.heap.bytes(&text))
}

async fn to_decimal_list<'h>(cx: &mut Context<'h>, integer: TermRef<'h>) -> Option<TermRef<'h>> {
    to_list(cx, integer, Base::DECIMAL).await
}

async fn to_list<'h>(
    cx: &mut Context<'h>,
    integer: TermRef<'h>,
    base: Base,
) -> Option<TermRef<'h>> {
    let text = text(integer, base).await?;
    Some(walk::list(&"integer_to_list", cx, text.into_iter(), TermRef::nil()).await)
}

/// A sign, perhaps, and digits.
#[derive(Default)]
struct Reader {
    sign: Option<i64>,
    magnitude: Option<i64>,
    is_big: bool,
}

impl Reader {
    /// Whether `byte` belongs to the integer, and there is room for it.
    fn take(&mut self, byte: u8, Base(base): Base) -> bool {
        match (char::from(byte).to_digit(base), byte, self.sign, self.magnitude) {
            (Some(digit), .., so_far) => {
                let shifted = so_far.unwrap_or(0).checked_mul(base.into());
                self.magnitude = shifted.and_then(|shifted| shifted.checked_add(digit.into()));
                self.is_big = self.magnitude.is_none();
            }
            (None, b'+', None, None) => self.sign = Some(1),
            (None, b'-', None, None) => self.sign = Some(-1),
            _ => return false,
        }
        !self.is_big
    }

    fn value(&self) -> Option<i64> {
        Some(self.sign.unwrap_or(1) * self.magnitude?)
    }
}

/// The integer, `big` or `badarg`.
async fn from_binary<'h>(
    cx: &mut Context<'h>,
    text: TermRef<'h>,
    base: TermRef<'h>,
) -> TermRef<'h> {
    let Some((text, base)) = text.as_bytes().zip(Base::from_term(base)) else {
        return atoms::BADARG.into();
    };
    let (mut reader, mut taken) = (Reader::default(), 0);
    let digits = text.iter().take_while(|&&byte| reader.take(byte, base));
    for_each(&"binary_to_integer", digits.fuse(), |_| taken += 1).await;
    match reader.value() {
        Some(value) if taken == text.len() => cx.make(value),
        None if reader.is_big => atom!("big").into(),
        _ => atoms::BADARG.into(),
    }
}

/// The integer that starts the list and the rest, or an atom that says why not.
async fn from_list<'h>(cx: &mut Context<'h>, list: TermRef<'h>, base: TermRef<'h>) -> TermRef<'h> {
    if !walk::is_list(list) {
        return atom!("not_a_list").into();
    }
    let Some(base) = Base::from_term(base) else { return atoms::BADARG.into() };
    let mut reader = Reader::default();
    let take = |item| walk::byte(item).is_some_and(|byte| reader.take(byte, base));
    let rest = walk::take_while(&"list_to_integer", list, take).await;
    match reader.value() {
        Some(value) => cx.make((value, rest)),
        None if reader.is_big => atom!("big").into(),
        None => atom!("no_integer").into(),
    }
}

/// Turns little-endian bytes into those of `order`, or back.
fn reorder(bytes: &mut [u8], order: Atom) -> Option<()> {
    reductions::spend(bytes.len() / BYTES_PER_REDUCTION);
    match order.as_str() {
        "big" => bytes.reverse(),
        "little" => {}
        _ => return None,
    }
    Some(())
}

fn drop_high_zeros(bytes: &mut Vec<u8>) {
    bytes.truncate(1 + bytes.iter().rposition(|&byte| byte != 0).unwrap_or(0));
}

fn encode_big_endian<'h>(cx: &mut Context<'h>, integer: TermRef<'h>) -> Option<TermRef<'h>> {
    encode(cx, integer, atom!("big"))
}

fn encode<'h>(cx: &mut Context<'h>, integer: TermRef<'h>, order: Atom) -> Option<TermRef<'h>> {
    let mut bytes = match integer.view() {
        View::Int(value @ 0..) => value.to_le_bytes().into(),
        View::BigInt(big) if !big.is_negative() => little_endian(big),
        _ => return None,
    };
    drop_high_zeros(&mut bytes);
    reorder(&mut bytes, order)?;
    Some(cx.heap.bytes(&bytes))
}

fn decode_big_endian(bytes: &[u8]) -> Result<'static, Term> {
    decode(bytes, atom!("big"))
}

fn decode(bytes: &[u8], order: Atom) -> Result<'static, Term> {
    let mut bytes = bytes.to_vec();
    reorder(&mut bytes, order).ok_or(Fault::Badarg)?;
    drop_high_zeros(&mut bytes);
    if bytes.len() > 8 * MAX_INT_DIGITS {
        return Err(Fault::SYSTEM_LIMIT);
    }
    Ok(FragmentBuilder::build(|builder| builder.big_int(false, &bytes)))
}
