//! Building bitstrings.

use std::cell::Cell;

use trapline_builtins::guards::number;
use trapline_runtime::internal::reductions::{self, BYTES_PER_REDUCTION};
use trapline_term::heap::{Bits, Raw};
use trapline_term::{Atom, TermRef, View, atom, atoms};

use super::arithmetic::to_float;
use super::bits::{BitWriter, to_half};
use super::frame::Frame;
use super::{Fallible, failure};
use crate::vm::{Context, Entries, Exception, Label, Layout, Piece, Segment};

/// The longest segment, in bits. The external format has no room for more.
const LONGEST: u64 = 8 << 32;
/// The largest scratch buffer that a thread keeps. A larger one becomes the binary.
const KEPT: usize = 4096;

thread_local! {
    static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// What is wrong with a segment, in the words that OTP explains it from.
enum Flaw<'h> {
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
    pieces: &[Piece],
    fail: Label,
) -> Fallible<'h> {
    let mut out = BitWriter { bytes: SCRATCH.take(), len: 0 };
    // The bits of a first segment that can stay where they are.
    let mut kept = None;
    for (at, piece) in pieces.iter().enumerate() {
        let (value, size) = (f.read(piece.value), f.read(piece.size));
        let written = match piece.layout.kind {
            Segment::Append | Segment::PrivateAppend | Segment::AppendInPlace if at == 0 => {
                whole(value, piece.layout).map(|Bits { bytes, len }| {
                    out.bits(Bits { bytes: &bytes[(len / 8) as usize..], len: len % 8 });
                    kept = Some(len - len % 8);
                })
            }
            _ => write(&mut out, piece.layout, value, size),
        };
        if let Err(flaw) = written {
            return failure(fail, || explain(cx, piece, value, flaw));
        }
    }
    reductions::spend(out.bytes.len() / BYTES_PER_REDUCTION);
    let binary = match kept {
        Some(kept) => {
            let Piece { value, layout, .. } = pieces[0];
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

fn whole<'h>(value: TermRef<'h>, layout: Layout) -> Result<Bits<'h>, Flaw<'h>> {
    let bits = value.as_bits().ok_or(Flaw::Type)?;
    if bits.len.is_multiple_of(layout.unit.max(1).into()) { Ok(bits) } else { Err(Flaw::Unit) }
}

fn write<'h>(
    out: &mut BitWriter,
    layout: Layout,
    value: TermRef<'h>,
    size: TermRef<'h>,
) -> Result<(), Flaw<'h>> {
    let len = || match size.view() {
        View::Int(units @ 0..) => {
            let len = (units as u64).checked_mul(layout.unit.into());
            len.filter(|len| *len < LONGEST).ok_or(Flaw::TooLarge(size))
        }
        View::BigInt(big) if !big.is_negative() => Err(Flaw::TooLarge(size)),
        _ => Err(Flaw::Size(size)),
    };
    let character = || {
        value.as_small().and_then(|code| char::from_u32(code.try_into().ok()?)).ok_or(Flaw::Type)
    };
    let mut unit = |value: u64, len: u8| {
        out.small(if layout.little { value.swap_bytes() >> (64 - len) } else { value }, len);
    };
    match layout.kind {
        Segment::Integer => match (value.as_small(), len()?) {
            (Some(value), len @ (8 | 16 | 32 | 64)) => unit(value as u64, len as u8),
            (_, len) => out.integer(value, len, layout.little).ok_or(Flaw::Type)?,
        },
        Segment::Float => match (len()?, to_float(value)) {
            (16, Some(value)) => unit(to_half(value).into(), 16),
            (32, Some(value)) => unit((value as f32).to_bits().into(), 32),
            (64, Some(value)) => unit(value.to_bits(), 64),
            (16 | 32 | 64, None) if number::is_integer(value) => return Err(Flaw::NoFloat),
            (16 | 32 | 64, None) => return Err(Flaw::Type),
            _ => return Err(Flaw::FloatSize(size)),
        },
        Segment::Binary => match (len()?, value.as_bits().ok_or(Flaw::Type)?) {
            (len, bits) if len <= bits.len => out.bits(Bits { len, ..bits }),
            _ => return Err(Flaw::Short),
        },
        Segment::Rest | Segment::Append | Segment::PrivateAppend | Segment::AppendInPlace => {
            out.bits(whole(value, layout)?);
        }
        Segment::Utf8 => {
            let mut buffer = [0; 4];
            let bytes = character()?.encode_utf8(&mut buffer).as_bytes();
            out.bits(Bits { bytes, len: 8 * bytes.len() as u64 });
        }
        Segment::Utf16 => {
            character()?.encode_utf16(&mut [0; 2]).iter().for_each(|half| unit((*half).into(), 16));
        }
        Segment::Utf32 => unit(character()?.into(), 32),
    }
    Ok(())
}

#[cold]
fn explain<'h>(
    cx: &mut Context<'h>,
    piece: &Piece,
    value: TermRef<'h>,
    flaw: Flaw<'h>,
) -> Box<Exception<'h>> {
    let kind: Atom = match piece.layout.kind {
        Segment::Integer => atom!("integer"),
        Segment::Float => atom!("float"),
        Segment::Utf8 => atom!("utf8"),
        Segment::Utf16 => atom!("utf16"),
        Segment::Utf32 => atom!("utf32"),
        _ => atom!("binary"),
    };
    let (reason, tag, culprit) = match flaw {
        Flaw::Type => (atoms::BADARG, atom!("type"), value),
        Flaw::Size(size) => (atoms::BADARG, atom!("size"), size),
        Flaw::TooLarge(size) => (atoms::SYSTEM_LIMIT, atom!("size"), size),
        Flaw::FloatSize(size) => (atoms::BADARG, atom!("invalid"), size),
        Flaw::NoFloat => (atoms::BADARG, atom!("no_float"), value),
        Flaw::Short => (atoms::BADARG, atom!("short"), value),
        Flaw::Unit => (atoms::BADARG, atom!("unit"), value),
    };
    let info = Entries([
        (atom!("cause"), cx.make((piece.number, kind, tag, culprit))),
        (atom!("function"), atom!("format_bs_fail").into()),
        (atom!("module"), atom!("erl_erts_errors").into()),
    ]);
    Exception::error(reason.into()).with_info(cx.make([(atom!("error_info"), info)]))
}
