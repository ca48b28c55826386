//! Runs of bits that needn't start or end with a byte, and the numbers in them.

use num_bigint::{BigInt, Sign};
use trapline_term::heap::{Bits, FragmentBuilder, MAX_INT_DIGITS};
use trapline_term::{Term, TermRef, View};

/// The `len` bits from `start` as a number. `len` is 1 to 56, and `bytes` must have them all.
#[inline(always)]
pub(super) fn small_at(bytes: &[u8], start: u64, len: u8) -> u64 {
    let rest = &bytes[(start / 8) as usize..];
    let word = rest.first_chunk().map_or_else(|| padded(rest), |chunk| u64::from_be_bytes(*chunk));
    word << (start % 8) >> (64 - len)
}

#[inline]
fn padded(bytes: &[u8]) -> u64 {
    bytes.iter().zip((0..8).rev()).fold(0, |word, (byte, at)| word | u64::from(*byte) << (8 * at))
}

/// A growing bitstring, whose padding is zero.
#[derive(Default)]
pub(crate) struct BitWriter {
    pub(crate) bytes: Vec<u8>,
    pub(crate) len: u64,
}

impl BitWriter {
    /// The `len` bits of `bytes` from `start`.
    pub(super) fn part(bytes: &[u8], start: u64, len: u64) -> Self {
        let mut part = Self::default();
        let head = (start.wrapping_neg() % 8).min(len);
        if head > 0 {
            part.small(small_at(bytes, start, head as u8), head as u8);
        }
        part.bits(Bits { bytes: &bytes[start.div_ceil(8) as usize..], len: len - head });
        part
    }

    /// Adds the low `len` bits of `value`, which are at most 64.
    #[inline]
    pub(super) fn small(&mut self, value: u64, len: u8) {
        let bytes = value.unbounded_shl(64 - u32::from(len)).to_be_bytes();
        self.bits(Bits { bytes: &bytes, len: len.into() });
    }

    /// Adds the first `len` bits of `bytes`, whatever follows them.
    #[inline]
    pub(crate) fn bits(&mut self, Bits { bytes, len }: Bits<'_>) {
        let (bytes, shift) = (&bytes[..len.div_ceil(8) as usize], self.len % 8);
        if shift == 0 {
            self.bytes.extend_from_slice(bytes);
        } else {
            let mut carry = self.bytes.pop().unwrap_or_default();
            let shifted = bytes
                .iter()
                .map(|byte| std::mem::replace(&mut carry, byte << (8 - shift)) | byte >> shift);
            self.bytes.extend(shifted);
            self.bytes.push(carry);
        }
        self.len += len;
        self.bytes.truncate(self.len.div_ceil(8) as usize);
        if let Some(last) = self.bytes.last_mut() {
            *last &= u8::MAX << (self.len.wrapping_neg() % 8);
        }
    }

    /// Adds the low `len` bits of an integer. In little-endian order a partial byte comes last.
    pub(super) fn integer(&mut self, value: TermRef<'_>, len: u64, little: bool) -> Option<()> {
        let (whole, partial) = ((len / 8) as usize, (len % 8) as u8);
        let (mut bytes, negative) = match value.view() {
            View::Int(value) if len <= 64 && !little => {
                self.small(value as u64, len as u8);
                return Some(());
            }
            View::Int(value) => (value.to_le_bytes().to_vec(), value < 0),
            View::BigInt(big) => {
                let magnitude: Vec<u8> =
                    big.digits().iter().flat_map(|digit| digit.to_le_bytes()).collect();
                let sign = if big.is_negative() { Sign::Minus } else { Sign::Plus };
                (BigInt::from_bytes_le(sign, &magnitude).to_signed_bytes_le(), big.is_negative())
            }
            _ => return None,
        };
        bytes.resize(whole + 1, if negative { u8::MAX } else { 0 });
        let top = bytes[whole].into();
        if !little {
            bytes[..whole].reverse();
            self.small(top, partial);
        }
        self.bits(Bits { bytes: &bytes, len: 8 * whole as u64 });
        if little {
            self.small(top, partial);
        }
        Some(())
    }

    /// The bits as an integer, unless that would be too large.
    pub(super) fn into_integer(mut self, little: bool, signed: bool) -> Option<Term> {
        let padding = self.len.wrapping_neg() % 8;
        let mut value = if little {
            self.bytes.last_mut().into_iter().for_each(|top| *top >>= padding);
            BigInt::from_bytes_le(Sign::Plus, &self.bytes)
        } else {
            BigInt::from_bytes_be(Sign::Plus, &self.bytes) >> padding
        };
        if signed && self.len > 0 && value.bit(self.len - 1) {
            value -= BigInt::from(1) << self.len;
        }
        let (sign, magnitude) = value.to_bytes_le();
        (magnitude.len() <= 8 * MAX_INT_DIGITS).then(|| {
            FragmentBuilder::build(|builder| builder.big_int(sign == Sign::Minus, &magnitude))
        })
    }
}

/// The bits of the nearest float of 16 bits. What is too large becomes an infinity.
///
/// It rounds once, as OTP does. The crate `half` goes by way of an `f32`, and so rounds twice.
pub(super) fn to_half(value: f64) -> u16 {
    let exponent = ((value.to_bits() >> 52 & 0x7FF) as i32 - 1023).clamp(-14, 16);
    // With its leading bit, which carries into the exponent's place.
    let mantissa = (value.abs() * 2_f64.powi(10 - exponent)).round_ties_even().min(4096.0) as u32;
    let magnitude = ((((exponent + 14) as u32) << 10) + mantissa).min(0x7C00) as u16;
    u16::from(value.is_sign_negative()) << 15 | magnitude
}

pub(super) fn from_half(bits: u16) -> f64 {
    let (exponent, mantissa) = (i32::from(bits >> 10 & 0x1F), f64::from(bits & 0x3FF));
    let magnitude = match exponent {
        0 => mantissa * 2_f64.powi(-24),
        0x1F => f64::INFINITY,
        _ => (1024.0 + mantissa) * 2_f64.powi(exponent - 25),
    };
    if bits >> 15 == 1 { -magnitude } else { magnitude }
}
