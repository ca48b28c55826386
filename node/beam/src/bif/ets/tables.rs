//! Making, finding, passing on and deleting tables.

use std::sync::Arc;
use trapline_runtime::internal::beam::core;

use trapline_builtins::ets::raw::{NewOwner, Options, RawTable};
use trapline_builtins::ets::{Access, Kind, TableError};
use trapline_builtins::guards::cost;
use trapline_runtime::internal::beam::Trap;
use trapline_term::heap::Heap;
use trapline_term::view::List;
use trapline_term::{Atom, Pid, Term, TermRef, atom, atoms};

use super::{Table, caller, identifier};
use crate::vm::{Context, Fault, FromTerm, Result};

bifs! { "ets":
    "all" / 0 => plain all,
    "delete" / 1 => traps delete,
    "give_away" / 3 => plain give_away,
    "internal_delete_all" / 2 => traps clear,
    "new" / 2 => plain new,
    "rename" / 2 => plain rename,
    "safe_fixtable" / 2 => plain fix,
    "setopts" / 2 => plain set_options,
    "whereis" / 1 => plain whereis,
}

/// What Erlang calls a table by: its name if it can be found by that.
fn handle<'h>(cx: &mut Context<'h>, table: &Arc<RawTable>) -> Result<'h> {
    Ok(if table.is_named() { table.name()?.into() } else { identifier(&mut cx.heap, table) })
}

/// An atom's text, or that of the atom at the start of a tuple, with the tuple's other elements.
fn option(term: TermRef<'_>) -> Option<(&'static str, &[TermRef<'_>])> {
    match term.as_tuple() {
        Some([tag, values @ ..]) if !values.is_empty() => Some((tag.as_atom()?.as_str(), values)),
        _ => Some((term.as_atom()?.as_str(), &[])),
    }
}

fn access(name: &str) -> Option<Access> {
    match name {
        "public" => Some(Access::Public),
        "protected" => Some(Access::Protected),
        "private" => Some(Access::Private),
        _ => None,
    }
}

fn new<'h>(cx: &mut Context<'h>, name: Atom, options: List<'h>) -> Result<'h> {
    let (options, heir) = read_options(cx, name, options).ok_or(Fault::Badarg)?;
    let table = RawTable::create(&cx.process.pcb, options)?;
    if heir.is_some() {
        table.set_heir(caller(cx), heir)?;
    }
    Ok(if options.named { name.into() } else { identifier(&mut cx.heap, &table) })
}

fn read_options<'h>(
    cx: &Context<'h>,
    name: Atom,
    list: List<'h>,
) -> Option<(Options, Option<NewOwner>)> {
    let mut options = Options { name, ..Options::default() };
    let hints = &mut options.hints;
    let (mut heir, mut is_decentralized, mut names_order) = (None, None, false);
    for item in list {
        match option(item)? {
            // As in OTP, naming a default undoes no earlier option.
            ("set" | "protected", []) => {}
            ("ordered_set", []) => (options.kind, names_order) = (Kind::OrderedSet, true),
            ("bag", []) => options.kind = Kind::Bag,
            ("duplicate_bag", []) => options.kind = Kind::DuplicateBag,
            ("named_table", []) => options.named = true,
            ("compressed", []) => hints.compressed = true,
            (name, []) => options.access = access(name)?,
            ("keypos", &[at]) => {
                options.key_position = usize::from_term(at).filter(|&at| at > 0)?;
            }
            ("heir", values) => heir = read_heir(cx, values)?,
            ("read_concurrency", [flag]) => hints.read_concurrency = flag.as_bool()?,
            ("write_concurrency", &[flag]) => {
                hints.is_automatic = flag == atom!("auto");
                hints.write_concurrency = hints.is_automatic || flag.as_bool()?;
            }
            ("decentralized_counters", [flag]) => is_decentralized = Some(flag.as_bool()?),
            _ => return None,
        }
    }
    if options.access == Access::Private {
        (hints.read_concurrency, hints.write_concurrency, hints.is_automatic) = Default::default();
    }
    let by_default = hints.is_automatic || names_order;
    hints.decentralized_counters =
        hints.write_concurrency && is_decentralized.unwrap_or(by_default);
    Some((options, heir))
}

/// What follows the tag in `{heir, none}`, `{heir, Pid}` or `{heir, Pid, Data}`. A process that has
/// exited is no heir.
fn read_heir<'h>(cx: &Context<'h>, values: &[TermRef<'h>]) -> Option<Option<NewOwner>> {
    let (pid, data) = match *values {
        [none] | [none, _] if none == atom!("none") => return Some(None),
        [pid] => (pid, None),
        [pid, data] => (pid, Some(cost::copy(data))),
        _ => return None,
    };
    let pid = pid.as_pid().filter(|pid| pid.node() == cx.process.pid().node())?;
    Some(recipient(cx, pid, data))
}

/// A live process, which is told of its table unless there is no `data`.
fn recipient(cx: &Context<'_>, pid: Pid, data: Option<Term>) -> Option<NewOwner> {
    let process = core(cx.process.node()).local(pid.into()).filter(|it| !it.is_exiting())?;
    Some(NewOwner::new(process, move |table, from| {
        let Some(data) = data.clone() else { return };
        let handle = match table.name() {
            Ok(name) if table.is_named() => name.into(),
            _ => identifier(&mut Heap::default().alloc(), table).to_term(),
        };
        let message = Term::tuple([atom!("ETS-TRANSFER").into(), handle, from.into(), data]);
        // If the process has exited meanwhile, the table has ended or passed on with it.
        let _ = table.node().addr(pid).force_send(message);
    }))
}

fn give_away<'h>(
    cx: &mut Context<'h>,
    table: TermRef<'h>,
    to: TermRef<'h>,
    data: Term,
) -> Result<'h, bool> {
    let table = Table::open(cx, table)?;
    table.raw.check_owner(table.caller)?;
    let to = to.as_pid().ok_or(Fault::Badarg)?;
    let recipient = recipient(cx, to, Some(data)).ok_or(Fault::Badarg)?;
    match table.raw.give_away(table.caller, &recipient) {
        Err(TableError::BadOwner) if to == cx.process.pid() => Err(Fault::Cause(atom!("owner"))),
        given => Ok(given.map(|()| true)?),
    }
}

fn set_options<'h>(
    cx: &mut Context<'h>,
    table: TermRef<'h>,
    options: TermRef<'h>,
) -> Result<'h, bool> {
    let Table { raw, caller } = Table::open(cx, table)?;
    let (mut heir, mut protection) = (None, None);
    let mut read = |item| {
        match option(item)? {
            ("heir", values) if heir.is_none() => heir = Some(read_heir(cx, values)?),
            ("protection", [name]) if protection.is_none() => {
                protection = Some(access(name.as_atom()?.as_str())?);
            }
            _ => return None,
        }
        Some(())
    };
    match options.as_list() {
        Some(mut list) => list.try_for_each(read),
        None => read(options),
    }
    .ok_or(Fault::Badarg)?;
    raw.check_owner(caller)?;
    heir.map(|heir| raw.set_heir(caller, heir)).transpose()?;
    protection.map(|access| raw.set_access(caller, access)).transpose()?;
    Ok(true)
}

fn all<'h>(cx: &mut Context<'h>) -> TermRef<'h> {
    let tables = RawTable::all(cx.process.node());
    let handles: Vec<_> = tables.iter().filter_map(|table| handle(cx, table).ok()).collect();
    cx.make(&handles[..])
}

fn whereis<'h>(cx: &mut Context<'h>, name: Atom) -> TermRef<'h> {
    let table = RawTable::with_name(cx.process.node(), name);
    table.map_or(atoms::UNDEFINED.into(), |table| identifier(&mut cx.heap, &table))
}

fn rename<'h>(cx: &mut Context<'h>, table: TermRef<'h>, name: TermRef<'h>) -> Result<'h> {
    let Table { raw, caller } = Table::open(cx, table)?;
    let name = name.as_atom().ok_or(Fault::Badarg)?;
    match raw.rename(caller, name) {
        Err(TableError::NameTaken(_)) => return Err(Fault::Badarg),
        renamed => renamed?,
    }
    Ok(if raw.is_named() { name.into() } else { table })
}

fn fix<'h>(cx: &mut Context<'h>, table: TermRef<'h>, is_more: TermRef<'h>) -> Result<'h, bool> {
    let Table { raw, caller } = Table::open(cx, table)?;
    let is_more = is_more.as_bool().ok_or(Fault::Badarg)?;
    raw.fix(caller, Arc::clone(&cx.process.pcb), is_more, cx.process.uptime())?;
    Ok(true)
}

async fn delete<'h>(cx: &mut Context<'h>, table: TermRef<'h>) -> Result<'h, bool> {
    let Table { raw, caller } = Table::open(cx, table)?;
    let sweep = raw.delete(caller)?;
    sweep.run().await;
    Ok(true)
}

async fn clear<'h>(cx: &mut Context<'h>, table: TermRef<'h>, _: TermRef<'h>) -> Result<'h, usize> {
    let Table { raw, caller } = Table::open(cx, table)?;
    Ok(raw.clear(caller).run().await?)
}
