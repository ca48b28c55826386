//! The module `atomics`: arrays of 64-bit integers that change atomically.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use trapline_runtime::internal::beam::reductions::{self, BYTES_PER_REDUCTION, Checkpoint};
use trapline_term::{TermRef, View, atom};

use super::support::resource::{self, Found};
use crate::vm::{Context, Entries, Fault, FromTerm, Result};

const CELLS_PER_STEP: usize = 4096;

bifs! { "atomics":
    "add" / 3 => plain add,
    "add_get" / 3 => plain add_get,
    "compare_exchange" / 4 => plain compare_exchange,
    "exchange" / 3 => plain exchange,
    "get" / 2 => plain get,
    "info" / 1 => plain info,
    "put" / 3 => plain put,
}

struct Array {
    cells: Vec<AtomicU64>,
    is_signed: bool,
}

/// An integer that fits in 64 bits, with a sign or without.
#[derive(Clone, Copy)]
pub(super) struct Integer(i128);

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
    pub(super) fn bits(self) -> u64 {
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

fn find<'h>(cx: &Context<'h>, array: TermRef<'h>) -> Option<Found<'h, Array>> {
    resource::find(cx, array)
}

pub(super) fn length(size: TermRef<'_>) -> Result<'_, usize> {
    match size.view() {
        View::Int(len @ 1..) => Ok(len as usize),
        View::BigInt(len) if !len.is_negative() => Ok(usize::MAX),
        _ => Err(Fault::Badarg),
    }
}

pub(super) async fn zeros<'h>(len: usize) -> Result<'h, Vec<AtomicU64>> {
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

bifs! { "erts_internal":
    "atomics_new" / 2 => traps new,
}
