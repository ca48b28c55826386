//! `ets`, on the tables that Rust processes use too.

/// Declares BIFs of `ets` that need no trap, unless they find a long insert into their table half
/// done. They then return [`Fault::Trap`], and are called again once it has ended.
macro_rules! at_once {
    ($($name:literal / $arity:tt => $function:ident $((.., $($extra:expr),+))?,)*) => {
        inventory::submit!($crate::vm::bif::Declaration { file: file!(), bifs: &[$(
            $crate::vm::bif::Bif {
                module: "ets",
                function: $name,
                arity: $arity,
                body: $crate::vm::bif::Body::Either(
                    bifs!(@quick $arity plain [$function; $($($extra),+)?]),
                    |cx, args| {
                        let again: $crate::vm::PlainFn =
                            bifs!(@quick $arity plain [$function; $($($extra),+)?]);
                        Box::pin(super::after_insert(cx, args, again))
                    },
                ),
            }
        ),*] });
    };
}

mod info;
mod keys;
mod select;
mod tables;
mod update;

use std::sync::{Arc, Weak};
use std::task::Poll;

use trapline_builtins::ets::raw::{CallingProcess, RawTable, Store};
use trapline_builtins::ets::{SpecError, TableError};
use trapline_builtins::guards::cost;
use trapline_runtime::internal::beam::{Trap, reductions};
use trapline_term::heap::{Alloc, Raw};
use trapline_term::{Atom, Term, TermRef, atom};

use crate::vm::{CauseFinder, Context, Fault, PlainFn, Result};

/// How many words are copied out of a table for one reduction.
const WORDS_PER_REDUCTION: usize = 32;

fn end_of_table<'h>() -> TermRef<'h> {
    atom!("$end_of_table").into()
}

/// A table, and the process that is about to use it.
struct Table {
    raw: Arc<RawTable>,
    caller: CallingProcess,
}

impl Table {
    /// The table that a name or an identifier stands for.
    #[inline]
    fn open<'h>(cx: &Context<'h>, table: TermRef<'h>) -> Result<'h, Self> {
        let (node, no_table) = (cx.process.node(), || Fault::Cause(atom!("type")));
        let raw = if let Some(name) = table.as_atom() {
            RawTable::with_name(node, name)
        } else if let Some(held) = table.as_resource() {
            held.downcast_ref::<Weak<RawTable>>().ok_or_else(no_table)?.upgrade()
        } else {
            let id = table.as_reference().ok_or_else(no_table)?;
            Some(RawTable::with_id(node, id).ok_or_else(no_table)?)
        };
        Ok(Self { raw: raw.ok_or(TableError::Deleted)?, caller: caller(cx) })
    }

    #[inline]
    fn read<'h, T>(&self, look: impl FnOnce(&Store) -> Result<'h, T>) -> Result<'h, T> {
        or_trap(self.raw.try_read(self.caller, look))?
    }

    #[inline]
    fn write<'h, T>(&self, change: impl FnOnce(&mut Store) -> Result<'h, T>) -> Result<'h, T> {
        or_trap(self.raw.try_write(self.caller, change))?
    }
}

inventory::submit!(CauseFinder {
    module: "ets",
    find: |cx, function, args, given| table_cause(cx, function, args).or(given)
});

/// What is wrong with the table in a call that has failed, which comes before any other cause.
fn table_cause<'h>(cx: &Context<'h>, function: &str, args: &[TermRef<'h>]) -> Option<Atom> {
    let writes = match (function, args.len()) {
        ("info" | "match_spec_compile" | "match_spec_run_r" | "new" | "whereis", _)
        | ("match" | "match_object" | "select" | "select_reverse", 1) => return None,
        ("give_away" | "rename" | "select_replace" | "setopts" | "take", _) => true,
        _ => ["delete", "insert", "internal", "update"].iter().any(|it| function.starts_with(it)),
    };
    let tried = Table::open(cx, *args.first()?)
        .and_then(|table| if writes { table.write(|_| Ok(())) } else { table.read(|_| Ok(())) });
    if let Err(Fault::Cause(cause)) = tried { Some(cause) } else { None }
}

fn caller(cx: &Context<'_>) -> CallingProcess {
    let pid = cx.process.pid();
    CallingProcess { pid: Some(pid), node: pid.node() }
}

/// A table's identifier leads straight to the table, and still tells when that has been deleted.
fn identifier<'h>(heap: &mut Alloc<'h>, table: &Arc<RawTable>) -> TermRef<'h> {
    heap.resource(table.id(), Arc::new(Arc::downgrade(table)), size_of::<RawTable>())
}

/// Brings a term out of a table.
#[inline]
fn copy<'h>(cx: &mut Context<'h>, term: TermRef<'_>) -> TermRef<'h> {
    let (copy, words) = cx.heap.copy(term);
    reductions::spend(words / WORDS_PER_REDUCTION);
    copy
}

/// Copies of a list's items, and an error if its end is improper.
fn copies(mut list: TermRef<'_>) -> impl Iterator<Item = std::result::Result<Term, TableError>> {
    std::iter::from_fn(move || match list.as_cell() {
        Some(&[item, rest]) => {
            list = rest;
            Some(Ok(cost::copy(item)))
        }
        None => (!list.is_nil()).then(|| Err(SpecError::NotList(cost::copy(list)).into())),
    })
}

#[inline]
fn or_trap<'h, T>(attempt: Poll<std::result::Result<T, TableError>>) -> Result<'h, T> {
    let Poll::Ready(result) = attempt else { return Err(Fault::Trap) };
    Ok(result?)
}

async fn after_insert<'h>(
    cx: &mut Context<'h>,
    args: &[TermRef<'h>],
    again: PlainFn,
) -> Result<'h> {
    loop {
        let table = Table::open(cx, args[0])?;
        table.raw.finish_insert(table.caller).run().await?;
        match again(cx, args) {
            Err(Fault::Trap) => {}
            result => return result,
        }
    }
}

/// The causes are those that OTP's `erl_stdlib_errors` can explain.
impl From<TableError> for Fault<'_> {
    fn from(error: TableError) -> Self {
        let cause: Atom = match error {
            TableError::Deleted => atom!("id"),
            TableError::Denied(_) => atom!("access"),
            TableError::NotOwner => atom!("not_owner"),
            TableError::NameTaken(_) => atom!("already_exists"),
            TableError::BadPosition(_) => atom!("position"),
            TableError::KeyChange => atom!("keypos"),
            TableError::NoRow(_) => atom!("badkey"),
            TableError::WrongKind(_) => atom!("table_type"),
            TableError::Overflow => return Self::SYSTEM_LIMIT,
            _ => return Self::Badarg,
        };
        Self::Cause(cause)
    }
}
