//! Building bitstrings.

use std::cell::Cell;

use trapline_builtins::guards::number;
use trapline_runtime::internal::beam::reductions::{self, BYTES_PER_REDUCTION};
use trapline_term::heap::{Bits, Raw};
use trapline_term::{Atom, TermRef, View, atom, atoms};

use super::arithmetic::to_float;
use super::bits::{BitWriter, to_half};
use super::frame::Frame;
use super::{Fallible, failure};
use crate::vm::{Context, Entries, Exception, Label, Layout, Segment, SegmentType};

/// The longest segment, in bits. The external format has no room for more.
const LONGEST: u64 = 8 << 32;
/// The largest scratch buffer that a thread keeps. A larger one becomes the binary.
const KEPT: usize = 4096;

thread_local! {
    static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// What is wrong with a segment, in the words that OTP explains it from.
enum SegmentError<'h> {
    Type,
    Size(TermRef<'h>),
    TooLarge(TermRef<'h>),
    FloatSize(TermRef<'h>),
    /// An integer is too large for a float.
    NoFloat,
    Short,
    Unit,
}

#[inline(never)]
pub(super) fn build<'h>(
    cx: &mut Context<'h>,
    f: Frame<'h>,
    segments: &[Segment],
    fail: Label,
) -> Fallible<'h> {
    let mut out = BitWriter { bytes: SCRATCH.take(), len: 0 };
    // The bits of a first segment that can stay where they are.
    let mut kept = None;
    for (at, segment) in segments.iter().enumerate() {
        let (value, size) = (f.read(segment.value), f.read(segment.size));
        let written = match segment.layout.kind {
            SegmentType::Append | SegmentType::PrivateAppend | SegmentType::AppendInPlace
                if at == 0 =>
            {
                whole(value, segment.layout).map(|Bits { bytes, len }| {
                    out.bits(Bits { bytes: &bytes[(len / 8) as usize..], len: len % 8 });
                    kept = Some(len - len % 8);
                })
            }
            _ => write(&mut out, segment.layout, value, size),
        };
        if let Err(error) = written {
            return failure(fail, || explain(cx, segment, value, error));
        }
    }
    reductions::spend(out.bytes.len() / BYTES_PER_REDUCTION);
    let binary = match kept {
        Some(kept) => {
            let Segment { value, layout, .. } = segments[0];
            f.append(&mut cx.heap, value, &out.bytes, kept + out.len, layout.kind)
        }
        None if out.bytes.capacity() > KEPT => return Ok(cx.heap.owned_bits(out.bytes, out.len)),
        None => cx.heap.bits(&out.bytes, out.len),
    };
    if out.bytes.capacity() <= KEPT {
        out.bytes.clear();
        SCRATCH.set(out.bytes);
    }
    Ok(binary)
}

fn whole<'h>(value: TermRef<'h>, layout: Layout) -> Result<Bits<'h>, SegmentError<'h>> {
    let bits = value.as_bits().ok_or(SegmentError::Type)?;
    if bits.len.is_multiple_of(layout.unit.max(1).into()) {
        Ok(bits)
    } else {
        Err(SegmentError::Unit)
    }
}

fn write<'h>(
    out: &mut BitWriter,
    layout: Layout,
    value: TermRef<'h>,
    size: TermRef<'h>,
) -> Result<(), SegmentError<'h>> {
    let len = || match size.view() {
        View::Int(units @ 0..) => {
            let len = (units as u64).checked_mul(layout.unit.into());
            len.filter(|len| *len < LONGEST).ok_or(SegmentError::TooLarge(size))
        }
        View::BigInt(big) if !big.is_negative() => Err(SegmentError::TooLarge(size)),
        _ => Err(SegmentError::Size(size)),
    };
    let character = || {
        value
            .as_small()
            .and_then(|code| char::from_u32(code.try_into().ok()?))
            .ok_or(SegmentError::Type)
    };
    let mut unit = |value: u64, len: u8| {
        out.small(if layout.little { value.swap_bytes() >> (64 - len) } else { value }, len);
    };
    match layout.kind {
        SegmentType::Integer => match (value.as_small(), len()?) {
            (Some(value), len @ (8 | 16 | 32 | 64)) => unit(value as u64, len as u8),
            (_, len) => out.integer(value, len, layout.little).ok_or(SegmentError::Type)?,
        },
        SegmentType::Float => match (len()?, to_float(value)) {
            (16, Some(value)) => unit(to_half(value).into(), 16),
            (32, Some(value)) => unit((value as f32).to_bits().into(), 32),
            (64, Some(value)) => unit(value.to_bits(), 64),
            (16 | 32 | 64, None) if number::is_integer(value) => return Err(SegmentError::NoFloat),
            (16 | 32 | 64, None) => return Err(SegmentError::Type),
            _ => return Err(SegmentError::FloatSize(size)),
        },
        SegmentType::Binary => match (len()?, value.as_bits().ok_or(SegmentError::Type)?) {
            (len, bits) if len <= bits.len => out.bits(Bits { len, ..bits }),
            _ => return Err(SegmentError::Short),
        },
        SegmentType::Rest
        | SegmentType::Append
        | SegmentType::PrivateAppend
        | SegmentType::AppendInPlace => {
            out.bits(whole(value, layout)?);
        }
        SegmentType::Utf8 => {
            let mut buffer = [0; 4];
            let bytes = character()?.encode_utf8(&mut buffer).as_bytes();
            out.bits(Bits { bytes, len: 8 * bytes.len() as u64 });
        }
        SegmentType::Utf16 => {
            character()?.encode_utf16(&mut [0; 2]).iter().for_each(|half| unit((*half).into(), 16));
        }
        SegmentType::Utf32 => unit(character()?.into(), 32),
    }
    Ok(())
}

#[cold]
fn explain<'h>(
    cx: &mut Context<'h>,
    segment: &Segment,
    value: TermRef<'h>,
    error: SegmentError<'h>,
) -> Box<Exception<'h>> {
    let kind: Atom = match segment.layout.kind {
        SegmentType::Integer => atom!("integer"),
        SegmentType::Float => atom!("float"),
        SegmentType::Utf8 => atom!("utf8"),
        SegmentType::Utf16 => atom!("utf16"),
        SegmentType::Utf32 => atom!("utf32"),
        _ => atom!("binary"),
    };
    let (reason, tag, culprit) = match error {
        SegmentError::Type => (atoms::BADARG, atom!("type"), value),
        SegmentError::Size(size) => (atoms::BADARG, atom!("size"), size),
        SegmentError::TooLarge(size) => (atoms::SYSTEM_LIMIT, atom!("size"), size),
        SegmentError::FloatSize(size) => (atoms::BADARG, atom!("invalid"), size),
        SegmentError::NoFloat => (atoms::BADARG, atom!("no_float"), value),
        SegmentError::Short => (atoms::BADARG, atom!("short"), value),
        SegmentError::Unit => (atoms::BADARG, atom!("unit"), value),
    };
    let info = Entries([
        (atom!("cause"), cx.make((segment.number, kind, tag, culprit))),
        (atom!("function"), atom!("format_bs_fail").into()),
        (atom!("module"), atom!("erl_erts_errors").into()),
    ]);
    Exception::error(reason.into()).with_info(cx.make([(atom!("error_info"), info)]))
}
