//! The module `binary`.

mod search;
mod unsigned;

use std::ops::Range;

use trapline_builtins::slices::{TrapName, for_each};
use trapline_term::TermRef;
use trapline_term::etf::BYTES_PER_FUEL;
use trapline_term::heap::Raw;

use super::erlang::iodata::list_to_binary;
use super::support::walk;
use crate::vm::{Context, Fault, Result};

bifs! { "binary":
    "at" / 2 => pure at,
    "copy" / 1 => builds repeat(.., 1),
    "copy" / 2 => builds repeat,
    "first" / 1 => pure first,
    "last" / 1 => pure last,
    "list_to_bin" / 1 => builds list_to_binary,
    "longest_common_prefix" / 1 => computes longest_common_prefix,
    "longest_common_suffix" / 1 => computes longest_common_suffix,
    "part" / 2 => plain part_2,
    "part" / 3 => plain part_3,
    "referenced_byte_size" / 1 => pure referenced_byte_size,
}

fn at(bytes: &[u8], position: usize) -> Option<u8> {
    bytes.get(position).copied()
}

fn first(bytes: &[u8]) -> Option<u8> {
    bytes.first().copied()
}

fn last(bytes: &[u8]) -> Option<u8> {
    bytes.last().copied()
}

fn referenced_byte_size(binary: TermRef<'_>) -> Option<usize> {
    Some(binary.as_bits()?.bytes.len().max(binary.buffer_len()))
}

/// The part of `bytes` with this start and length. A negative length counts back from the start.
pub(super) fn range(bytes: &[u8], (start, len): (usize, i64)) -> Option<Range<usize>> {
    let end = start.checked_add_signed(len.try_into().ok()?)?;
    Some(start.min(end)..start.max(end)).filter(|range| range.end <= bytes.len())
}

pub(super) fn cut<'h>(
    cx: &mut Context<'h>,
    binary: TermRef<'h>,
    part: Range<usize>,
) -> TermRef<'h> {
    cx.heap.slice(binary, part.start, 8 * part.len() as u64)
}

pub(super) fn part_2<'h>(
    cx: &mut Context<'h>,
    binary: TermRef<'h>,
    part: (usize, i64),
) -> Option<TermRef<'h>> {
    Some(cut(cx, binary, range(binary.as_bytes()?, part)?))
}

pub(super) fn part_3<'h>(
    cx: &mut Context<'h>,
    binary: TermRef<'h>,
    start: usize,
    len: i64,
) -> Option<TermRef<'h>> {
    part_2(cx, binary, (start, len))
}

async fn repeat<'h>(cx: &mut Context<'h>, bytes: &'h [u8], times: usize) -> Result<'h> {
    let (size, mut all) = (bytes.len().checked_mul(times).ok_or(Fault::SYSTEM_LIMIT)?, Vec::new());
    all.try_reserve_exact(size).or(Err(Fault::SYSTEM_LIMIT))?;
    for_each(&"copy", (0..size).step_by(BYTES_PER_FUEL), |start| {
        let end = size.min(start + BYTES_PER_FUEL);
        all.extend_from_slice(bytes.get(start..end.min(bytes.len())).unwrap_or_default());
        // What is there repeats, so it can be doubled.
        while all.len() < end {
            let from = all.len() % bytes.len();
            all.extend_from_within(from..all.len().min(from + end - all.len()));
        }
    })
    .await;
    Ok(cx.heap.owned_bits(all, 8 * size as u64))
}

async fn longest_common_prefix(binaries: TermRef<'_>) -> Result<'_, usize> {
    longest_common(&"longest_common_prefix", binaries, |bytes, at| bytes[at]).await
}

async fn longest_common_suffix(binaries: TermRef<'_>) -> Result<'_, usize> {
    longest_common(&"longest_common_suffix", binaries, |bytes, at| bytes[bytes.len() - 1 - at])
        .await
}

async fn longest_common(
    name: TrapName,
    binaries: TermRef<'_>,
    byte: impl Fn(&[u8], usize) -> u8,
) -> Result<'_, usize> {
    let mut all = Vec::new();
    walk::each(name, binaries, |item| item.as_bytes().map(|bytes| all.push(bytes))).await?;
    let (first, others) = all.split_first().ok_or(Fault::Badarg)?;
    let mut longest = first.len();
    for other in others {
        let same =
            (0..longest.min(other.len())).take_while(|&at| byte(first, at) == byte(other, at));
        longest = 0;
        for_each(name, same, |_| longest += 1).await;
    }
    Ok(longest)
}
