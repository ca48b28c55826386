//! Matching bitstrings. A step that fails leaves the match context where it was.

use std::hint::cold_path;

use trapline_runtime::internal::beam::reductions::{self, BYTES_PER_REDUCTION};
use trapline_term::heap::{Bits, Raw};
use trapline_term::{TermRef, atom, atoms};

use super::bits::{BitWriter, from_half, small_at};
use super::frame::Frame;
use super::{Fallible, failure};
use crate::vm::{Context, Exception, Label, Layout, Reg, SegmentType, Src};

/// What is left to match.
#[derive(Clone, Copy)]
struct Rest<'h> {
    binary: TermRef<'h>,
    bytes: &'h [u8],
    start: u64,
    len: u64,
}

impl<'h> Rest<'h> {
    #[inline(always)]
    fn of(f: Frame<'h>, context: Reg) -> Self {
        let (binary, start) = f.match_context(context);
        let Bits { bytes, len } = f.bits(context);
        Self { binary, bytes, start, len: len - start }
    }

    /// The number in the `len` bits that follow `skipped` others, if there are as many.
    #[inline(always)]
    fn small(self, skipped: u64, len: u8) -> Option<u64> {
        (skipped + u64::from(len) <= self.len)
            .then(|| small_at(self.bytes, self.start + skipped, len))
    }

    /// Like [`Rest::small`] for whole bytes, in either order.
    fn unit(self, skipped: u64, len: u8, little: bool) -> Option<u64> {
        let value = match len {
            64 => self.small(skipped, 32)? << 32 | self.small(skipped + 32, 32)?,
            _ => self.small(skipped, len)?,
        };
        Some(if little { value.swap_bytes() >> (64 - len) } else { value })
    }

    fn copy(self, len: u64) -> BitWriter {
        reductions::spend((len / 8) as usize / BYTES_PER_REDUCTION);
        BitWriter::part(self.bytes, self.start, len)
    }

    fn binary(self, cx: &mut Context<'h>, len: u64) -> TermRef<'h> {
        match self.start % 8 {
            0 => cx.heap.slice(self.binary, (self.start / 8) as usize, len),
            _ => cx.heap.owned_bits(self.copy(len).bytes, len),
        }
    }

    fn integer(self, cx: &mut Context<'h>, len: u64, layout: Layout) -> Option<TermRef<'h>> {
        let value = match (len, layout.little) {
            (1..=56, false) | (8 | 16 | 24 | 32 | 40 | 48 | 56 | 64, _) => {
                self.unit(0, len as u8, layout.little)?
            }
            _ => {
                return Some(
                    cx.heap.adopt(self.copy(len).into_integer(layout.little, layout.signed)?),
                );
            }
        };
        Some(match layout.signed {
            true => cx.heap.int((value << (64 - len)).cast_signed() >> (64 - len)),
            false => cx.make(value),
        })
    }

    fn float(self, len: u64, little: bool) -> Option<f64> {
        Some(match len {
            0 => 0.0,
            16 => from_half(self.unit(0, 16, little)? as u16),
            32 => f32::from_bits(self.unit(0, 32, little)? as u32).into(),
            64 => f64::from_bits(self.unit(0, 64, little)?),
            _ => return None,
        })
    }

    /// A character, and its length in bits.
    fn character(self, layout: Layout) -> Option<(char, u64)> {
        let character = match layout.kind {
            SegmentType::Utf8 => {
                let len = (self.small(0, 8)? as u8).leading_ones().clamp(1, 4) as u8;
                let bytes = self.small(0, 8 * len)?.to_be_bytes();
                str::from_utf8(&bytes[usize::from(8 - len)..]).ok()?.chars().next()?
            }
            SegmentType::Utf16 => {
                let units = [0, 16].into_iter().map_while(|at| self.unit(at, 16, layout.little));
                char::decode_utf16(units.map(|unit| unit as u16)).next()?.ok()?
            }
            _ => char::from_u32(self.unit(0, 32, layout.little)? as u32)?,
        };
        let bytes = match layout.kind {
            SegmentType::Utf8 => character.len_utf8(),
            SegmentType::Utf16 => 2 * character.len_utf16(),
            _ => 4,
        };
        Some((character, 8 * bytes as u64))
    }

    /// The bits that `size` stands for, if there are as many.
    fn measure(self, size: TermRef<'_>, unit: u16) -> Option<u64> {
        match size.as_small() {
            Some(size) => {
                u64::try_from(size).ok()?.checked_mul(unit.into()).filter(|len| *len <= self.len)
            }
            None => {
                (size == atom!("all") && self.len.is_multiple_of(unit.into())).then_some(self.len)
            }
        }
    }
}

/// A match context in `term`, which may be one already.
#[inline(always)]
pub(super) fn start<'h>(cx: &mut Context<'h>, term: TermRef<'h>, fail: Label) -> Fallible<'h> {
    match term {
        context if context.as_match_context().is_some() => Ok(context),
        binary if binary.as_bits().is_some() => Ok(cx.heap.match_context(binary, 0)),
        _ => failure(fail, || Exception::error(atoms::BADARG.into())),
    }
}

#[inline(always)]
pub(super) fn ensure(f: Frame<'_>, context: Reg, bits: u64, unit: u16) -> bool {
    let (unit, mask) = (u64::from(unit), u64::from(unit).wrapping_sub(1));
    // Nearly every unit is a power of two or zero, and then needs no division.
    let fits =
        |rest: u64| if unit & mask == 0 { rest & mask == 0 } else { rest.is_multiple_of(unit) };
    Rest::of(f, context).len.checked_sub(bits).is_some_and(fits)
}

/// [`take_small`] of 8 bits, which is quicker where they are a whole byte.
#[inline(always)]
pub(super) fn take_byte<'h>(f: Frame<'h>, context: Reg) -> Option<TermRef<'h>> {
    let Rest { bytes, start, len, .. } = Rest::of(f, context);
    if len < 8 || start % 8 != 0 {
        cold_path();
        return take_small(f, context, 8);
    }
    let byte = bytes[(start / 8) as usize];
    f.seek(context, start + 8);
    Some(byte.into())
}

#[inline(always)]
pub(super) fn take_small<'h>(f: Frame<'h>, context: Reg, bits: u8) -> Option<TermRef<'h>> {
    let rest = Rest::of(f, context);
    let value = rest.small(0, bits)?;
    f.seek(context, rest.start + u64::from(bits));
    TermRef::from_small(value as i64)
}

#[inline(always)]
pub(super) fn match_small(f: Frame<'_>, context: Reg, bits: u8, value: u64) -> bool {
    let rest = Rest::of(f, context);
    let matches = bits == 0 || rest.small(0, bits) == Some(value);
    if matches {
        f.seek(context, rest.start + u64::from(bits));
    }
    matches
}

pub(super) fn match_bits(f: Frame<'_>, context: Reg, bits: Src) -> Option<()> {
    let rest = Rest::of(f, context);
    let Bits { bytes, len } = f.constant(bits).as_bits().filter(|bits| bits.len <= rest.len)?;
    let matches = match (rest.start | len) % 8 {
        0 => rest.bytes[(rest.start / 8) as usize..].starts_with(bytes),
        _ => rest.copy(len).bytes == bytes,
    };
    matches.then(|| f.seek(context, rest.start + len))
}

pub(super) fn skip(f: Frame<'_>, context: Reg, unit: u16, size: Src) -> Option<()> {
    // Only the compiler may say `all`, and not a variable.
    if size.register().is_some_and(|size| f.get(size).as_small().is_none()) {
        return None;
    }
    let rest = Rest::of(f, context);
    rest.measure(f.read(size), unit).map(|len| f.seek(context, rest.start + len))
}

#[inline(never)]
pub(super) fn take<'h>(
    cx: &mut Context<'h>,
    f: Frame<'h>,
    context: Reg,
    layout: Layout,
    size: Src,
) -> Option<TermRef<'h>> {
    let rest = Rest::of(f, context);
    let (value, len) = match layout.kind {
        SegmentType::Utf8 | SegmentType::Utf16 | SegmentType::Utf32 => {
            rest.character(layout).map(|(character, len)| (u32::from(character).into(), len))?
        }
        // The compiler's `all` has become a `Rest`, so a size that is no integer fails the match.
        kind if kind != SegmentType::Rest && f.read(size).as_small().is_none() => return None,
        kind => {
            let len = rest.measure(f.read(size), layout.unit)?;
            let value = match kind {
                SegmentType::Integer => rest.integer(cx, len, layout)?,
                SegmentType::Float => cx.heap.float(rest.float(len, layout.little)?)?,
                _ => rest.binary(cx, len),
            };
            (value, len)
        }
    };
    f.seek(context, rest.start + len);
    Some(value)
}

#[inline(never)]
pub(super) fn tail<'h>(cx: &mut Context<'h>, f: Frame<'h>, context: Reg) -> TermRef<'h> {
    let rest = Rest::of(f, context);
    rest.binary(cx, rest.len)
}
