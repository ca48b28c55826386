//! Between binaries or bitstrings and the lists that stand for them.

use std::task::{Poll, ready};

use trapline_builtins::iodata;
use trapline_builtins::slices::{burn, in_slices};
use trapline_term::etf::BYTES_PER_FUEL;
use trapline_term::heap::{Bits, Raw};
use trapline_term::{TermRef, View};

use crate::bif::support::walk;
use crate::interpreter::BitWriter;
use crate::vm::{Context, Fault, Result};

bifs! { "erlang":
    "binary_to_list" / 1 => builds binary_to_list,
    "bitstring_to_list" / 1 => builds bitstring_to_list,
    "iolist_size" / 1 => computes size,
    "iolist_to_binary" / 1 => builds to_binary,
    "iolist_to_iovec" / 1 => builds to_iovec,
    "list_to_binary" / 1 => builds list_to_binary,
    "list_to_bitstring" / 1 => builds list_to_bitstring,
}

async fn binary_to_list<'h>(cx: &mut Context<'h>, bytes: &'h [u8]) -> TermRef<'h> {
    walk::list(&"binary_to_list", cx, bytes.iter().copied(), TermRef::nil()).await
}

async fn bitstring_to_list<'h>(cx: &mut Context<'h>, bits: Bits<'h>) -> TermRef<'h> {
    let (whole, partial) = bits.bytes.split_at((bits.len / 8) as usize);
    let last = (!partial.is_empty()).then(|| cx.heap.bits(partial, bits.len % 8));
    let tail = cx.heap.list(last, TermRef::nil());
    walk::list(&"bitstring_to_list", cx, whole.iter().copied(), tail).await
}

async fn size(data: TermRef<'_>) -> Result<'_, usize> {
    Ok(iodata::size(data).await?)
}

async fn to_binary<'h>(cx: &mut Context<'h>, data: TermRef<'h>) -> Result<'h> {
    match data.as_bytes() {
        Some(_) => Ok(data),
        None => Ok(cx.make(iodata::to_binary(data).await?)),
    }
}

/// Any list of binaries with the same bytes will do.
async fn to_iovec<'h>(cx: &mut Context<'h>, data: TermRef<'h>) -> Result<'h> {
    let binary = Some(to_binary(cx, data).await?).filter(|binary| binary.bit_size() != Some(0));
    Ok(cx.heap.list(binary, TermRef::nil()))
}

pub(crate) async fn list_to_binary<'h>(cx: &mut Context<'h>, list: TermRef<'h>) -> Result<'h> {
    let View::List(_) = list.view() else { return Err(Fault::Badarg) };
    to_binary(cx, list).await
}

async fn list_to_bitstring<'h>(cx: &mut Context<'h>, list: TermRef<'h>) -> Result<'h> {
    let View::List(_) = list.view() else { return Err(Fault::Badarg) };
    let (mut joined, mut pending) = (BitWriter::default(), vec![list]);
    let mut bits = Bits { bytes: &[], len: 0 };
    let step = |fuel: &mut usize| loop {
        ready!(burn(fuel));
        if bits.len > 0 {
            let len = bits.len.min(8 * BYTES_PER_FUEL as u64);
            let (now, later) = bits.bytes.split_at(len.div_ceil(8) as usize);
            // A small term can name one large bitstring many times.
            joined.bytes.try_reserve(now.len() + 1).or(Err(Fault::SYSTEM_LIMIT))?;
            joined.bits(Bits { bytes: now, len });
            bits = Bits { bytes: later, len: bits.len - len };
            continue;
        }
        let Some(next) = pending.pop() else { return Poll::Ready(Result::Ok(())) };
        match next.as_cell() {
            Some(&[head, tail]) => {
                pending.push(tail);
                match walk::byte(head) {
                    Some(byte) => {
                        joined.bytes.try_reserve(2).or(Err(Fault::SYSTEM_LIMIT))?;
                        joined.bits(Bits { bytes: &[byte], len: 8 });
                    }
                    None => pending.push(head),
                }
            }
            None if next.is_nil() => {}
            None => bits = next.as_bits().ok_or(Fault::Badarg)?,
        }
    };
    in_slices(&"list_to_bitstring", step).await?;
    Ok(cx.heap.owned_bits(joined.bytes, joined.len))
}
