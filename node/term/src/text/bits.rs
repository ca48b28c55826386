//! Reading `<<...>>`: Erlang's bit syntax, with literals for values.

use num_bigint::{BigInt, Sign};

use super::lexer::{Lexer, Result};
use super::number::{Number, starts_number};

/// A size can ask for any number of bits in a few characters. So the binaries in a text may hold
/// this many bytes, and a few more for each byte of the text.
const SPARE_BYTES: u64 = 1 << 20;
const BYTES_PER_TEXT_BYTE: u64 = 8;

/// How many bits the binaries in a text may hold in all.
pub(super) fn budget(text: &str) -> u64 {
    8 * (SPARE_BYTES + BYTES_PER_TEXT_BYTE * text.len() as u64)
}

/// Bits, from the most significant of each byte. Those past the end are zero.
#[derive(Default)]
pub(super) struct BitWriter {
    pub(super) bytes: Vec<u8>,
    /// How many bits of the last byte are past the end.
    pub(super) unused: u8,
}

impl BitWriter {
    /// Appends the low `len` bits of a byte, where `len` is from 1 to 8.
    fn push(&mut self, byte: u8, len: u8) {
        let aligned = u16::from(byte << (8 - len)) << self.unused;
        if let Some(last) = self.bytes.last_mut() {
            *last |= (aligned >> 8) as u8;
        }
        if len > self.unused {
            self.bytes.push(aligned as u8);
        }
        self.unused = (self.unused + 8 - len) % 8;
    }

    /// Appends the low `len` bits of an integer in two's complement.
    fn push_int(&mut self, value: &BigInt, len: u64, little: bool) {
        let bytes = value.to_signed_bytes_le();
        let extension = if value.sign() == Sign::Minus { u8::MAX } else { 0 };
        let count = len.div_ceil(8);
        for step in 0..count {
            let at = if little { step } else { count - 1 - step };
            self.push(
                bytes.get(at as usize).copied().unwrap_or(extension),
                (len - 8 * at).min(8) as u8,
            );
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum SegmentType {
    Integer,
    Float,
    Utf8,
    Utf16,
    Utf32,
}

/// What follows a value: `:Size/Specifiers`.
struct Segment {
    kind: SegmentType,
    bits: Option<u64>,
    little: bool,
}

impl Lexer<'_> {
    /// Reads what follows `<<`, up to and including `>>`.
    pub(super) fn bits(&mut self, budget: &mut u64) -> Result<BitWriter> {
        let mut bits = BitWriter::default();
        if self.eat(">>") {
            return Ok(bits);
        }
        loop {
            self.segment(&mut bits, budget)?;
            if self.eat(">>") {
                return Ok(bits);
            } else if !self.eat(",") {
                return Err(self.expected("`,` or `>>`"));
            }
        }
    }

    fn segment(&mut self, bits: &mut BitWriter, budget: &mut u64) -> Result<()> {
        let start = self.start();
        let (text, number) = match self.peek() {
            Some('"') => (self.strings()?, None),
            Some(c) if starts_number(c) => (String::new(), Some(self.number()?)),
            _ => return Err(self.expected("a number or a string")),
        };
        let layout = self.layout()?;
        // Erlang would keep the low byte of each character, which is never what was meant.
        if layout.kind == SegmentType::Integer
            && layout.bits.is_none()
            && text.chars().any(|c| c > 'ÿ')
        {
            return Err(self.error_at(start, "this string isn't Latin-1; add /utf8 after it"));
        }
        let characters = text.chars().map(|c| Number::Int(u32::from(c).into()));
        (characters.chain(number).try_for_each(|value| layout.write(value, bits, budget)))
            .map_err(|cause| self.error_at(start, cause))
    }

    fn layout(&mut self) -> Result<Segment> {
        let size: Option<u32> = self.eat(":").then(|| self.integer("a size")).transpose()?;
        let (mut kind, mut little, mut unit) = (SegmentType::Integer, false, 1u8);
        let mut more = self.eat("/");
        while more {
            let start = self.start();
            match self.take_while(|c| c.is_ascii_alphanumeric()) {
                "integer" => kind = SegmentType::Integer,
                "float" => kind = SegmentType::Float,
                "utf8" => kind = SegmentType::Utf8,
                "utf16" => kind = SegmentType::Utf16,
                "utf32" => kind = SegmentType::Utf32,
                "big" => little = false,
                "little" => little = true,
                "native" => little = cfg!(target_endian = "little"),
                "signed" | "unsigned" => {}
                "unit" => unit = self.expect(":").and_then(|()| self.integer("a unit"))?,
                _ => {
                    let known = "integer, float, utf8, utf16, utf32, big, little, native, \
                                 signed, unsigned or unit";
                    return Err(self.error_at(start, format_args!("expected {known}")));
                }
            }
            more = self.eat("-");
        }
        Ok(Segment { kind, little, bits: size.map(|size| u64::from(size) * u64::from(unit)) })
    }
}

impl Segment {
    fn write(
        &self,
        value: Number,
        out: &mut BitWriter,
        budget: &mut u64,
    ) -> std::result::Result<(), &'static str> {
        let mut push = |value: BigInt, len: u64| {
            *budget =
                budget.checked_sub(len).ok_or("this size is too large for a binary in text")?;
            out.push_int(&value, len, self.little);
            Ok(())
        };
        match (self.kind, value) {
            (SegmentType::Integer, Number::Int(value)) => push(value, self.bits.unwrap_or(8)),
            (SegmentType::Float, value) => {
                let value = match value {
                    Number::Float(value) => value,
                    Number::Int(value) => {
                        i128::try_from(value).map_err(|_| "write this as a float")? as f64
                    }
                };
                match self.bits.unwrap_or(64) {
                    64 => push(value.to_bits().into(), 64),
                    32 => push((value as f32).to_bits().into(), 32),
                    _ => Err("a float has 32 or 64 bits"),
                }
            }
            (_, Number::Float(_)) => Err("a float needs /float after it"),
            _ if self.bits.is_some() => Err("a UTF segment has no size"),
            (utf, Number::Int(code)) => {
                let c =
                    code.try_into().ok().and_then(char::from_u32).ok_or("this is no character")?;
                match utf {
                    SegmentType::Utf8 => {
                        c.encode_utf8(&mut [0; 4]).bytes().try_for_each(|unit| push(unit.into(), 8))
                    }
                    SegmentType::Utf16 => c
                        .encode_utf16(&mut [0; 2])
                        .iter()
                        .try_for_each(|&unit| push(unit.into(), 16)),
                    _ => push(u32::from(c).into(), 32),
                }
            }
        }
    }
}
