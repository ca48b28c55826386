//! Arrays of 64-bit integers that change atomically: what `atomics` and `counters` rest on.
//!
//! A counter with `write_concurrency` is the sum of a cell for `put` and one for each scheduler, so
//! that schedulers add without sharing a cache line.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use trapline_runtime::internal::core;
use trapline_runtime::internal::reductions::{self, BYTES_PER_REDUCTION, Checkpoint};
use trapline_term::{TermRef, View, atom};

use super::resource::{self, Found};
use crate::native::{Context, Entries, Fault, FromTerm, Result};

const CELLS_PER_STEP: usize = 4096;
const CELLS_PER_LINE: usize = 8;

natives! { "atomics":
    "add" / 3 => plain add,
    "add_get" / 3 => plain add_get,
    "compare_exchange" / 4 => plain compare_exchange,
    "exchange" / 3 => plain exchange,
    "get" / 2 => plain get,
    "info" / 1 => plain info,
    "put" / 3 => plain put,
}

natives! { "erts_internal":
    "atomics_new" / 2 => traps new,
    "counters_add" / 3 => plain counters_add,
    "counters_get" / 2 => plain counters_get,
    "counters_info" / 1 => plain counters_info,
    "counters_new" / 1 => traps new_counters,
    "counters_put" / 3 => plain counters_put,
}

struct Array {
    cells: Vec<AtomicU64>,
    is_signed: bool,
}

struct Counters {
    len: usize,
    /// One row after another, each of whole cache lines.
    rows: Vec<AtomicU64>,
}

/// An integer that fits in 64 bits, with a sign or without.
#[derive(Clone, Copy)]
struct Integer(i128);

impl<'h> FromTerm<'h> for Integer {
    #[inline]
    fn from_term(term: TermRef<'h>) -> Option<Self> {
        match term.view() {
            View::Int(value) => Some(Self(value.into())),
            View::BigInt(big) => u64::try_from(big.to_u128()?).ok().map(|value| Self(value.into())),
            _ => None,
        }
    }
}

impl Integer {
    fn bits(self) -> u64 {
        self.0 as u64
    }
}

impl Array {
    fn cell(&self, position: usize) -> Option<&AtomicU64> {
        self.cells.get(position.checked_sub(1)?)
    }

    /// The bits of an integer that a cell can hold.
    fn encode(&self, Integer(value): Integer) -> Option<u64> {
        match self.is_signed {
            true => i64::try_from(value).ok().map(i64::cast_unsigned),
            false => value.try_into().ok(),
        }
    }

    fn decode<'h>(&self, cx: &mut Context<'h>, bits: u64) -> TermRef<'h> {
        if self.is_signed { cx.make(bits.cast_signed()) } else { cx.make(bits) }
    }

    fn memory(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.cells)
    }
}

impl Counters {
    /// The cells of one counter.
    fn column(&self, position: usize) -> Option<impl Iterator<Item = &AtomicU64>> {
        let index = position.checked_sub(1).filter(|index| *index < self.len)?;
        Some(self.rows[index..].iter().step_by(self.len.next_multiple_of(CELLS_PER_LINE)))
    }

    fn memory(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.rows)
    }
}

fn sum<'a>(cells: impl Iterator<Item = &'a AtomicU64>) -> u64 {
    cells.fold(0, |sum, cell| sum.wrapping_add(cell.load(SeqCst)))
}

fn find<'h>(cx: &Context<'h>, array: TermRef<'h>) -> Option<Found<'h, Array>> {
    resource::find(cx, array)
}

fn length(size: TermRef<'_>) -> Result<'_, usize> {
    match size.view() {
        View::Int(len @ 1..) => Ok(len as usize),
        View::BigInt(len) if !len.is_negative() => Ok(usize::MAX),
        _ => Err(Fault::Badarg),
    }
}

async fn zeros<'h>(len: usize) -> Result<'h, Vec<AtomicU64>> {
    let mut cells = Vec::new();
    cells.try_reserve_exact(len).or(Err(Fault::SYSTEM_LIMIT))?;
    while cells.len() < len {
        Checkpoint::new().await;
        let more = CELLS_PER_STEP.min(len - cells.len());
        cells.resize_with(cells.len() + more, AtomicU64::default);
        reductions::spend(more * size_of::<AtomicU64>() / BYTES_PER_REDUCTION);
    }
    Ok(cells)
}

/// The lowest bit of `options` asks for a sign.
async fn new<'h>(cx: &mut Context<'h>, size: TermRef<'h>, options: u8) -> Result<'h> {
    let cells = zeros(length(size)?).await?;
    let array = Array { cells, is_signed: options & 1 == 1 };
    let bytes = array.memory();
    Ok(resource::make(cx, array, bytes))
}

async fn new_counters<'h>(cx: &mut Context<'h>, size: TermRef<'h>) -> Result<'h> {
    let (len, rows) = (length(size)?, 1 + core(cx.guest.node()).settings().schedulers.get());
    let row = len.checked_next_multiple_of(CELLS_PER_LINE).ok_or(Fault::SYSTEM_LIMIT)?;
    let counters = Counters { len, rows: zeros(row.saturating_mul(rows)).await? };
    let bytes = counters.memory();
    Ok(resource::make(cx, counters, bytes))
}

fn counters_get<'h>(cx: &mut Context<'h>, counters: TermRef<'h>, position: usize) -> Option<i64> {
    let counters = resource::find::<Counters>(cx, counters)?;
    let total = sum(counters.column(position)?);
    Some(total.cast_signed())
}

fn counters_add<'h>(
    cx: &mut Context<'h>,
    counters: TermRef<'h>,
    position: usize,
    step: Integer,
) -> Option<()> {
    let counters = resource::find::<Counters>(cx, counters)?;
    counters.column(position)?.nth(1 + cx.guest.scheduler())?.fetch_add(step.bits(), SeqCst);
    Some(())
}

fn counters_put<'h>(
    cx: &mut Context<'h>,
    counters: TermRef<'h>,
    position: usize,
    new: i64,
) -> Option<()> {
    let counters = resource::find::<Counters>(cx, counters)?;
    let mut cells = counters.column(position)?;
    let base = cells.next()?;
    base.store(new.cast_unsigned().wrapping_sub(sum(cells)), SeqCst);
    Some(())
}

fn get<'h>(cx: &mut Context<'h>, array: TermRef<'h>, position: usize) -> Option<TermRef<'h>> {
    let array = find(cx, array)?;
    Some(array.decode(cx, array.cell(position)?.load(SeqCst)))
}

fn put<'h>(cx: &mut Context<'h>, array: TermRef<'h>, position: usize, new: Integer) -> Option<()> {
    let array = find(cx, array)?;
    array.cell(position)?.store(array.encode(new)?, SeqCst);
    Some(())
}

fn add<'h>(cx: &mut Context<'h>, array: TermRef<'h>, position: usize, step: Integer) -> Option<()> {
    find(cx, array)?.cell(position)?.fetch_add(step.bits(), SeqCst);
    Some(())
}

fn add_get<'h>(
    cx: &mut Context<'h>,
    array: TermRef<'h>,
    position: usize,
    step: Integer,
) -> Option<TermRef<'h>> {
    let array = find(cx, array)?;
    let old = array.cell(position)?.fetch_add(step.bits(), SeqCst);
    Some(array.decode(cx, old.wrapping_add(step.bits())))
}

fn exchange<'h>(
    cx: &mut Context<'h>,
    array: TermRef<'h>,
    position: usize,
    new: Integer,
) -> Option<TermRef<'h>> {
    let array = find(cx, array)?;
    Some(array.decode(cx, array.cell(position)?.swap(array.encode(new)?, SeqCst)))
}

fn compare_exchange<'h>(
    cx: &mut Context<'h>,
    array: TermRef<'h>,
    position: usize,
    expected: Integer,
    new: Integer,
) -> Option<TermRef<'h>> {
    let array = find(cx, array)?;
    let (expected, new) = (array.encode(expected)?, array.encode(new)?);
    Some(match array.cell(position)?.compare_exchange(expected, new, SeqCst, SeqCst) {
        Ok(_) => cx.make(()),
        Err(actual) => array.decode(cx, actual),
    })
}

fn info<'h>(cx: &mut Context<'h>, array: TermRef<'h>) -> Option<TermRef<'h>> {
    let array = find(cx, array)?;
    let min = if array.is_signed { i64::MIN.cast_unsigned() } else { 0 };
    let entries = [
        (atom!("min"), array.decode(cx, min)),
        (atom!("max"), array.decode(cx, min.wrapping_sub(1))),
        (atom!("size"), cx.make(array.cells.len())),
        (atom!("memory"), cx.make(array.memory())),
    ];
    Some(cx.make(Entries(entries)))
}

fn counters_info<'h>(cx: &mut Context<'h>, counters: TermRef<'h>) -> Option<TermRef<'h>> {
    let counters = resource::find::<Counters>(cx, counters)?;
    Some(cx.make(Entries([(atom!("size"), counters.len), (atom!("memory"), counters.memory())])))
}
