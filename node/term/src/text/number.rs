//! Reading numbers.

use num_bigint::{BigInt, BigUint};

use super::lexer::{Lexer, Result};
use crate::heap::MAX_INT_DIGITS;

const MAX_INT_BITS: u64 = 64 * MAX_INT_DIGITS as u64;

pub(super) enum Number {
    Int(BigInt),
    Float(f64),
}

pub(super) fn starts_number(c: char) -> bool {
    matches!(c, '0'..='9' | '-' | '+' | '$')
}

impl Lexer<'_> {
    pub(super) fn number(&mut self) -> Result<Number> {
        let negative = !self.eat("+") && self.eat("-");
        Ok(match self.unsigned()? {
            Number::Int(value) if negative => Number::Int(-value),
            Number::Float(value) if negative => Number::Float(-value),
            number => number,
        })
    }

    /// Reads an integer that fits in a `T`.
    pub(super) fn integer<T: TryFrom<BigInt>>(&mut self, what: &str) -> Result<T> {
        let start = self.start();
        let value = match self.number()? {
            Number::Int(value) => value.try_into().ok(),
            Number::Float(_) => None,
        };
        value.ok_or_else(|| self.error_at(start, format_args!("this number can't be {what}")))
    }

    fn unsigned(&mut self) -> Result<Number> {
        let start = self.start();
        if self.eat("$") {
            return Ok(Number::Int(u32::from(self.character()?).into()));
        }
        let (mut radix, mut whole) = (10, self.digits(10)?);
        let based = self.eat_adjacent("#");
        if based {
            radix = (whole.parse().ok().filter(|radix| (2..=36).contains(radix)))
                .ok_or_else(|| self.error_at(start, "a base is from 2 to 36"))?;
            whole = self.digits(radix)?;
        }
        let is_digit = |c: char| c.is_digit(radix);
        if !self.rest.strip_prefix('.').is_some_and(|rest| rest.starts_with(is_digit)) {
            return integer(&whole, radix)
                .map(|value| Number::Int(value.into()))
                .ok_or_else(|| self.error_at(start, "this integer is larger than Erlang allows"));
        }
        self.take(1);
        let fraction = self.digits(radix)?;
        let exponent = self.exponent(if based { ["#e", "#E"] } else { ["e", "E"] })?;
        let value = float(&whole, &fraction, exponent, radix).filter(|value| value.is_finite());
        value.map(Number::Float).ok_or_else(|| self.error_at(start, "this float is out of range"))
    }

    fn exponent(&mut self, markers: [&str; 2]) -> Result<i32> {
        if !markers.iter().any(|marker| self.eat_adjacent(marker)) {
            return Ok(0);
        }
        let negative = !self.eat_adjacent("+") && self.eat_adjacent("-");
        let magnitude = self.digits(10)?.parse().unwrap_or(i32::MAX);
        Ok(if negative { -magnitude } else { magnitude })
    }

    /// Reads digits, with single underscores between them.
    fn digits(&mut self, radix: u32) -> Result<String> {
        let mut digits = String::new();
        loop {
            match self.take_while(|c| c.is_digit(radix)) {
                "" => return Err(self.expected("a digit")),
                group => digits += group,
            }
            if !self.eat_adjacent("_") {
                return Ok(digits);
            }
        }
    }
}

fn integer(digits: &str, radix: u32) -> Option<BigUint> {
    let digits = digits.trim_start_matches('0').as_bytes();
    let least_bits = digits.len().saturating_sub(1) as f64 * f64::from(radix).log2();
    if least_bits > MAX_INT_BITS as f64 {
        return None;
    }
    Some(by_halves(digits, radix)).filter(|value| value.bits() <= MAX_INT_BITS)
}

/// Digit by digit would take quadratic time. The recursion is as deep as the length's logarithm.
fn by_halves(digits: &[u8], radix: u32) -> BigUint {
    const SHORT: usize = 2048;
    if digits.len() <= SHORT || radix.is_power_of_two() {
        return BigUint::parse_bytes(digits, radix).unwrap_or_default();
    }
    let (high, low) = digits.split_at(digits.len() / 2);
    by_halves(high, radix) * BigUint::from(radix).pow(low.len() as u32) + by_halves(low, radix)
}

fn float(whole: &str, fraction: &str, exponent: i32, radix: u32) -> Option<f64> {
    if radix == 10 {
        return format!("{whole}.{fraction}e{exponent}").parse().ok();
    }
    // Digits that don't fit in 128 bits are far below a float's precision, and only scale it.
    let (mut mantissa, mut scale) = (0u128, f64::from(exponent) - fraction.len() as f64);
    for digit in whole.chars().chain(fraction.chars()).filter_map(|c| c.to_digit(radix)) {
        if mantissa >> 120 == 0 {
            mantissa = mantissa * u128::from(radix) + u128::from(digit);
        } else {
            scale += 1.0;
        }
    }
    // In two steps, since the whole power can be out of range when the result isn't.
    let half = (scale / 2.0).trunc();
    let scaled = [half, scale - half].into_iter().fold(mantissa as f64, |value, power| {
        let factor = f64::from(radix).powf(power.abs());
        if power < 0.0 { value / factor } else { value * factor }
    });
    Some(if mantissa == 0 { 0.0 } else { scaled })
}
