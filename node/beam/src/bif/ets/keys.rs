//! Reading, inserting and deleting by key, and stepping from one key to the next.

use smallvec::SmallVec;
use trapline_builtins::ets::raw::{Direction, OnConflict, Store};
use trapline_builtins::ets::{Kind, TableError};
use trapline_builtins::guards::cost;
use trapline_runtime::internal::beam::Trap;
use trapline_term::heap::Raw;
use trapline_term::{Term, TermRef, atom};

use super::{Table, copy, end_of_table};
use crate::bif::ets;
use crate::vm::{Context, Fault, Result};

at_once! {
    "delete" / 2 => delete,
    "delete_object" / 2 => delete_object,
    "first" / 1 => step(.., None, Direction::Forward, Wanted::Key),
    "first_lookup" / 1 => step(.., None, Direction::Forward, Wanted::KeyAndRows),
    "last" / 1 => step(.., None, Direction::Backward, Wanted::Key),
    "last_lookup" / 1 => step(.., None, Direction::Backward, Wanted::KeyAndRows),
    "lookup" / 2 => lookup,
    "lookup_element" / 3 => lookup_element(.., None),
    "lookup_element" / 4 => lookup_element,
    "member" / 2 => member,
    "next" / 2 => step(.., Direction::Forward, Wanted::Key),
    "next_lookup" / 2 => step(.., Direction::Forward, Wanted::KeyAndRows),
    "prev" / 2 => step(.., Direction::Backward, Wanted::Key),
    "prev_lookup" / 2 => step(.., Direction::Backward, Wanted::KeyAndRows),
    "slot" / 2 => slot,
    "take" / 2 => take,
}

bifs! { "ets":
    "insert" / 2 => plain insert | traps insert_all(.., OnConflict::Allow),
    "insert_new" / 2 => plain insert_new | traps insert_all(.., OnConflict::Refuse),
}

#[inline]
fn list_of<'h, 'r>(cx: &mut Context<'h>, rows: impl Iterator<Item = &'r Term>) -> TermRef<'h> {
    let rows: SmallVec<[_; 4]> = rows.map(|row| copy(cx, row.as_ref())).collect();
    cx.make(&rows[..])
}

fn lookup<'h>(cx: &mut Context<'h>, table: TermRef<'h>, key: TermRef<'h>) -> Result<'h> {
    Table::open(cx, table)?.read(|store| Ok(list_of(cx, store.rows_with(key))))
}

fn member<'h>(cx: &mut Context<'h>, table: TermRef<'h>, key: TermRef<'h>) -> Result<'h, bool> {
    Table::open(cx, table)?.read(|store| Ok(store.member(key)))
}

/// A set's element, or the list of a bag's.
fn lookup_element<'h>(
    cx: &mut Context<'h>,
    table: TermRef<'h>,
    key: TermRef<'h>,
    position: TermRef<'h>,
    default: Option<TermRef<'h>>,
) -> Result<'h> {
    let table = Table::open(cx, table)?;
    table.read(|store| {
        let Some(position @ 1..) = position.as_small() else { return Err(Fault::Badarg) };
        let element = |row: &Term| Some(copy(cx, *row.as_tuple()?.get(position as usize - 1)?));
        let found: Option<SmallVec<[_; 4]>> = store.rows_with(key).map(element).collect();
        Ok(match (&found.ok_or(Fault::Badarg)?[..], table.raw.kind()) {
            ([], _) => default.ok_or_else(|| Fault::Cause(atom!("badkey")))?,
            (&[only], Kind::Set | Kind::OrderedSet) => only,
            (all, _) => cx.make(all),
        })
    })
}

fn slot<'h>(cx: &mut Context<'h>, table: TermRef<'h>, index: TermRef<'h>) -> Result<'h> {
    Table::open(cx, table)?.read(|store| {
        let Some(index @ 0..) = index.as_small() else { return Err(Fault::Badarg) };
        match store.slot(index as usize) {
            Ok(rows) => Ok(list_of(cx, rows)),
            Err(count) if count == index as usize => Ok(end_of_table()),
            Err(_) => Err(Fault::Badarg),
        }
    })
}

/// What a step gives of the key that it comes to.
#[derive(Clone, Copy)]
enum Wanted {
    Key,
    KeyAndRows,
}

fn step<'h>(
    cx: &mut Context<'h>,
    table: TermRef<'h>,
    from: Option<TermRef<'h>>,
    direction: Direction,
    wanted: Wanted,
) -> Result<'h> {
    let table = Table::open(cx, table)?;
    let is_ordered = table.raw.kind() == Kind::OrderedSet;
    let (next, is_from_nowhere) = table.read(|store| {
        // A step from `'$end_of_table'` fails, or a loop that overlooks the end would run for ever.
        if from == Some(end_of_table()) && (is_ordered || !store.member(end_of_table())) {
            return Err(Fault::Badarg);
        }
        let next = store.key_after(from, direction).map(|key| match wanted {
            Wanted::Key => cx.make(key),
            Wanted::KeyAndRows => {
                let rows = list_of(cx, store.rows_with(key.as_ref()));
                cx.make((key, rows))
            }
        });
        Ok((next, !is_ordered && from.is_some_and(|from| !store.member(from))))
    })?;
    if is_from_nowhere && table.raw.fixation().is_none() {
        return Err(Fault::Badarg);
    }
    Ok(next.unwrap_or_else(end_of_table))
}

/// Changes a table with a row, which is copied before the lock is taken. Leaves a list to a trap.
#[inline]
fn with_row<'h, T>(
    cx: &mut Context<'h>,
    table: TermRef<'h>,
    row: TermRef<'h>,
    change: impl FnOnce(&mut Store, Term) -> std::result::Result<T, TableError>,
) -> Result<'h, T> {
    let row = match row.as_cell() {
        Some(&[only, rest]) if rest.is_nil() => only,
        None if !row.is_nil() => row,
        _ => return Err(Fault::Trap),
    };
    let (table, row) = (Table::open(cx, table)?, cost::copy(row));
    table.write(|store| Ok(change(store, row)?))
}

fn insert<'h>(cx: &mut Context<'h>, table: TermRef<'h>, row: TermRef<'h>) -> Result<'h, bool> {
    with_row(cx, table, row, Store::insert).map(|()| true)
}

fn insert_new<'h>(cx: &mut Context<'h>, table: TermRef<'h>, row: TermRef<'h>) -> Result<'h, bool> {
    with_row(cx, table, row, Store::insert_new)
}

async fn insert_all<'h>(
    cx: &mut Context<'h>,
    table: TermRef<'h>,
    rows: TermRef<'h>,
    on_conflict: OnConflict,
) -> Result<'h, bool> {
    let Table { raw, caller } = Table::open(cx, table)?;
    Ok(match rows.as_tuple() {
        Some(_) => {
            raw.insert_all(caller, [Ok(cost::copy(rows))].into_iter(), on_conflict).run().await?
        }
        None => raw.insert_all(caller, ets::copies(rows), on_conflict).run().await?,
    })
}

fn delete<'h>(cx: &mut Context<'h>, table: TermRef<'h>, key: TermRef<'h>) -> Result<'h, bool> {
    Table::open(cx, table)?.write(|store| Ok(store.take(key))).map(|_| true)
}

fn take<'h>(cx: &mut Context<'h>, table: TermRef<'h>, key: TermRef<'h>) -> Result<'h> {
    let rows = Table::open(cx, table)?.write(|store| Ok(store.take(key)))?;
    Ok(list_of(cx, rows.iter()))
}

fn delete_object<'h>(cx: &mut Context<'h>, table: TermRef<'h>, row: Term) -> Result<'h, bool> {
    Table::open(cx, table)?.write(|store| Ok(store.delete_object(&row)?)).map(|_| true)
}
