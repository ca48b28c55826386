//! Integers to and from text and bytes.
//!
//! Text that doesn't fit in 64 bits is answered with `big`. OTP's `erlang` then reads it in pieces,
//! as bytecode that can be preempted.

use num_bigint::BigUint;
use smallvec::SmallVec;
use trapline_builtins::blocking;
use trapline_builtins::slices::for_each;
use trapline_runtime::internal::beam::reductions;
use trapline_runtime::yield_now;
use trapline_term::view::BigInt;
use trapline_term::{TermRef, View, atom, atoms};

use crate::bif::support::walk;
use crate::vm::{Context, FromTerm};

/// Printing takes about as long as multiplying each 64-bit digit with each other.
const PRODUCTS_PER_REDUCTION: usize = 256;
/// An integer with more 64-bit digits than this is printed in the blocking pool.
const MOST_PRINTED_IN_PLACE: usize = 512;

bifs! { "erlang":
    "integer_to_binary" / 1 => builds to_binary(.., Base::DECIMAL),
    "integer_to_binary" / 2 => builds to_binary,
    "integer_to_list" / 1 => builds to_list(.., Base::DECIMAL),
    "integer_to_list" / 2 => builds to_list,
}

bifs! { "erts_internal":
    "binary_to_integer" / 2 => builds from_binary,
    "list_to_integer" / 2 => builds from_list,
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

pub(crate) fn little_endian(big: BigInt<'_>) -> Vec<u8> {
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
                // A BIF that `builds` is first polled once, and starts again if it waits. Yielding
                // here keeps that poll from starting a job only to drop it.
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

async fn to_binary<'h>(
    cx: &mut Context<'h>,
    integer: TermRef<'h>,
    base: Base,
) -> Option<TermRef<'h>> {
    text(integer, base).await.map(|text| cx.heap.bytes(&text))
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
