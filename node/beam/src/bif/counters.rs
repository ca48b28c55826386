//! What `counters` rests on with `write_concurrency`. Without that option it uses `atomics`.
//!
//! A counter is the sum of a cell for `put` and one for each scheduler, so that schedulers add without
//! sharing a cache line.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use trapline_runtime::internal::beam::index_among;

use trapline_runtime::internal::beam::core;
use trapline_term::{TermRef, atom};

use super::atomics::{Integer, length, zeros};
use super::support::resource;
use crate::vm::{Context, Entries, Fault, Result};

const CELLS_PER_LINE: usize = 8;

bifs! { "erts_internal":
    "counters_add" / 3 => plain counters_add,
    "counters_get" / 2 => plain counters_get,
    "counters_info" / 1 => plain counters_info,
    "counters_new" / 1 => traps new_counters,
    "counters_put" / 3 => plain counters_put,
}

struct Counters {
    len: usize,
    /// One row after another, each of whole cache lines.
    rows: Vec<AtomicU64>,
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

async fn new_counters<'h>(cx: &mut Context<'h>, size: TermRef<'h>) -> Result<'h> {
    let (len, rows) = (length(size)?, 1 + core(cx.process.node()).settings.schedulers.get());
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
    counters
        .column(position)?
        .nth(1 + index_among(&cx.process.core().schedulers).unwrap_or(0))?
        .fetch_add(step.bits(), SeqCst);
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

fn counters_info<'h>(cx: &mut Context<'h>, counters: TermRef<'h>) -> Option<TermRef<'h>> {
    let counters = resource::find::<Counters>(cx, counters)?;
    Some(cx.make(Entries([(atom!("size"), counters.len), (atom!("memory"), counters.memory())])))
}
