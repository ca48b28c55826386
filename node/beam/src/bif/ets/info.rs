//! `ets:info`.

use std::time::{Duration, SystemTime};

use trapline_builtins::ets::raw::{Direction, Fixation, Scan};
use trapline_builtins::ets::{MatchSpec, TableError, TableInfo};
use trapline_builtins::guards::cost;
use trapline_runtime::internal::beam::Trap;
use trapline_term::heap::Raw;
use trapline_term::{Atom, Term, TermRef, atom, atom_from_literal, atoms};

use super::{Table, identifier};
use crate::vm::{Context, Fault, Items, Result};

bifs! { "ets":
    "info" / 1 => traps all,
    "info" / 2 => traps one,
}

const ITEMS: [&str; 15] = [
    "id",
    "decentralized_counters",
    "read_concurrency",
    "write_concurrency",
    "compressed",
    "memory",
    "owner",
    "heir",
    "name",
    "size",
    "node",
    "named_table",
    "type",
    "keypos",
    "protection",
];

struct Snapshot {
    table: Table,
    name: Atom,
    info: TableInfo,
}

async fn all<'h>(cx: &mut Context<'h>, table: TermRef<'h>) -> Result<'h> {
    let Some(snapshot) = Snapshot::take(cx, table).await? else {
        return Ok(atoms::UNDEFINED.into());
    };
    let pair = |item| Ok((atom_from_literal(item), snapshot.item(cx, item)?));
    let pairs: Result<'h, Vec<_>> = ITEMS.into_iter().map(pair).collect();
    Ok(cx.make(Items(pairs?)))
}

async fn one<'h>(cx: &mut Context<'h>, table: TermRef<'h>, item: TermRef<'h>) -> Result<'h> {
    match Snapshot::take(cx, table).await? {
        Some(snapshot) if item == atom!("binary") => binaries(cx, snapshot.table).await,
        Some(snapshot) => snapshot.item(cx, item.as_atom().ok_or(Fault::Badarg)?.as_str()),
        None => Ok(atoms::UNDEFINED.into()),
    }
}

/// `{Address, Size, Holders}` of the buffer behind each large binary in the rows.
async fn binaries<'h>(cx: &mut Context<'h>, Table { raw, caller }: Table) -> Result<'h> {
    let mut found = Vec::new();
    let see = |row: &Term| {
        cost::walk(row.as_ref());
        let mut pending = vec![row.as_ref()];
        while let Some(part) = pending.pop() {
            found.extend(part.buffer_use().map(|(at, holders)| (at, part.buffer_len(), holders)));
            pending.extend(part.layout().1);
        }
    };
    let all = MatchSpec::objects(&atom!("_").into()).map_err(TableError::from)?;
    match Scan::new(raw, all, Direction::Forward).inspect(caller, see).run().await {
        Err(TableError::Deleted) => Ok(atoms::UNDEFINED.into()),
        outcome => Ok(outcome.map(|()| cx.make(Items(found)))?),
    }
}

impl Snapshot {
    /// `None` if there is no such table, though there could be.
    async fn take<'h>(cx: &mut Context<'h>, table: TermRef<'h>) -> Result<'h, Option<Self>> {
        let table = match Table::open(cx, table) {
            Err(Fault::Cause(cause)) if cause == atom!("id") => return Ok(None),
            table => table?,
        };
        let info = table.raw.info(table.caller).run().await;
        match info.and_then(|info| Ok((info, table.raw.name()?))) {
            Ok((info, name)) => Ok(Some(Self { table, name, info })),
            Err(TableError::Deleted) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    fn item<'h>(&self, cx: &mut Context<'h>, item: &str) -> Result<'h> {
        let Self { table: Table { raw, .. }, name, info } = self;
        let hints = raw.hints();
        Ok(match item {
            "id" => identifier(&mut cx.heap, raw),
            "name" => cx.make(*name),
            "named_table" => cx.make(raw.is_named()),
            "node" => cx.make(info.owner.node()),
            "owner" => cx.make(info.owner),
            "heir" => info.heir.map_or(atom!("none").into(), |heir| cx.make(heir)),
            "size" => cx.make(info.len),
            "memory" => cx.make((size_of_val(&**raw) + info.memory) / size_of::<usize>()),
            "keypos" => cx.make(info.key_position),
            "type" => atom_from_literal(info.kind.name()).into(),
            "protection" => atom_from_literal(info.access.name()).into(),
            "compressed" => cx.make(hints.compressed),
            "read_concurrency" => cx.make(hints.read_concurrency),
            "write_concurrency" if hints.is_automatic => atom!("auto").into(),
            "write_concurrency" => cx.make(hints.write_concurrency),
            "decentralized_counters" => cx.make(hints.decentralized_counters),
            "fixed" => cx.make(raw.fixation().is_some()),
            "safe_fixed" => self.fixation(cx, timestamp),
            "safe_fixed_monotonic_time" => self.fixation(cx, monotonic_time),
            "stats" => return Err(atom!("notsup").into()),
            _ => return Err(Fault::Badarg),
        })
    }

    fn fixation<'h>(
        &self,
        cx: &mut Context<'h>,
        time: fn(&mut Context<'h>, (Duration, SystemTime)) -> TermRef<'h>,
    ) -> TermRef<'h> {
        let Some(Fixation { since, holders }) = self.table.raw.fixation() else {
            return atoms::FALSE.into();
        };
        let since = time(cx, since);
        cx.make((since, Items(holders.iter().map(|(process, count)| (process.pid(), *count)))))
    }
}

fn timestamp<'h>(cx: &mut Context<'h>, (_, at): (Duration, SystemTime)) -> TermRef<'h> {
    let time = at.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    cx.make((time.as_secs() / 1_000_000, time.as_secs() % 1_000_000, time.subsec_micros()))
}

fn monotonic_time<'h>(cx: &mut Context<'h>, (uptime, _): (Duration, SystemTime)) -> TermRef<'h> {
    cx.make(uptime.as_nanos() as i64)
}
