//! Match specs and patterns, on tables and on other terms.
//!
//! A continuation is `{Table, Key, [], Limit, Spec, [], Serial, Direction}` for an ordered set, and
//! else `{Table, Serial, Limit, Spec, [Key], 0}`. Those are the shapes of OTP's, which
//! `ets:repair_continuation/2` relies on.

use std::num::NonZeroUsize;
use std::sync::Arc;

use trapline_builtins::ets::raw::{Continuation, Direction, Page, Scan, run_spec};
use trapline_builtins::ets::{Kind, MatchSpec, SpecError, TableError};
use trapline_builtins::guards::cost;
use trapline_runtime::internal::beam::Trap;
use trapline_runtime::internal::beam::reductions::Checkpoint;
use trapline_term::heap::Raw;
use trapline_term::{Atom, Term, TermRef, atom, atoms};

use super::{Table, caller, copies, copy, end_of_table, identifier};
use crate::bif::support::resource;
use crate::vm::{Chars, Context, Fault, FromTerm, Result};

bifs! { "ets":
    "internal_select_delete" / 2 => traps delete,
    "is_compiled_ms" / 1 => plain is_compiled,
    "match" / 1 => traps resume,
    "match" / 2 => traps select(.., MatchSpec::bindings, Direction::Forward),
    "match" / 3 => traps first_page(.., MatchSpec::bindings, Direction::Forward),
    "match_object" / 1 => traps resume,
    "match_object" / 2 => traps select(.., MatchSpec::objects, Direction::Forward),
    "match_object" / 3 => traps first_page(.., MatchSpec::objects, Direction::Forward),
    "match_spec_compile" / 1 => plain compile,
    "match_spec_run_r" / 3 => traps run_reversed,
    "select" / 1 => traps resume,
    "select" / 2 => traps select(.., MatchSpec::new, Direction::Forward),
    "select" / 3 => traps first_page(.., MatchSpec::new, Direction::Forward),
    "select_count" / 2 => traps count,
    "select_replace" / 2 => traps replace,
    "select_reverse" / 1 => traps resume,
    "select_reverse" / 2 => traps select(.., MatchSpec::new, Direction::Backward),
    "select_reverse" / 3 => traps first_page(.., MatchSpec::new, Direction::Backward),
}

bifs! { "erlang":
    "match_spec_test" / 3 => traps test,
}

type Compile = fn(&Term) -> std::result::Result<MatchSpec, SpecError>;

/// A scan that is about to begin, or to go on.
struct Query {
    table: Table,
    spec: MatchSpec,
    direction: Direction,
}

impl Query {
    fn new<'h>(
        cx: &Context<'h>,
        table: TermRef<'h>,
        source: &Term,
        compile: Compile,
        direction: Direction,
    ) -> Result<'h, Self> {
        let table = Table::open(cx, table)?;
        Ok(Self { table, spec: compile(source).map_err(TableError::from)?, direction })
    }

    fn scan(&self) -> Scan {
        Scan::new(Arc::clone(&self.table.raw), self.spec.clone(), self.direction)
    }

    /// `compiled` is the spec's reference, if it has one yet.
    async fn page<'h>(
        self,
        cx: &mut Context<'h>,
        continuation: Option<Continuation>,
        limit: TermRef<'h>,
        compiled: Option<TermRef<'h>>,
    ) -> Result<'h> {
        let count = limit.as_small().and_then(|limit| NonZeroUsize::new(limit.try_into().ok()?));
        let (count, mut scan) = (count.ok_or(Fault::Badarg)?, self.scan());
        // As in OTP, a key's newest rows are on its first page, and each page has them oldest first.
        let is_bag = matches!(self.table.raw.kind(), Kind::Bag | Kind::DuplicateBag);
        (scan.continuation, scan.newest_first) = (continuation, is_bag);
        let Page { mut results, rest } = scan.select(self.table.caller, Some(count)).run().await?;
        if is_bag {
            results.reverse();
        }
        if results.is_empty() {
            return Ok(end_of_table());
        }
        let results = prepend(cx, results.into_iter().rev(), TermRef::nil()).await;
        let Some(Continuation { key, serial }) = rest.and_then(|rest| rest.continuation) else {
            return Ok(cx.make((results, end_of_table())));
        };
        let (table, nil) = (identifier(&mut cx.heap, &self.table.raw), TermRef::nil());
        let (key, serial) = (cx.make(key), cx.make(serial));
        let compiled = compiled.unwrap_or_else(|| reference_to(cx, self.spec));
        let continuation = if self.table.raw.kind() == Kind::OrderedSet {
            let direction = u8::from(self.direction == Direction::Backward).into();
            cx.heap.tuple(&[table, key, nil, limit, compiled, nil, serial, direction])
        } else {
            let keys = cx.heap.cons(key, nil);
            cx.heap.tuple(&[table, serial, limit, compiled, keys, 0_u8.into()])
        };
        Ok(cx.make((results, continuation)))
    }
}

/// Puts each term in turn at the front of a list.
async fn prepend<'h>(
    cx: &mut Context<'h>,
    terms: impl Iterator<Item = Term>,
    mut list: TermRef<'h>,
) -> TermRef<'h> {
    for term in terms {
        Checkpoint::new().await;
        let item = copy(cx, term.as_ref());
        list = cx.heap.cons(item, list);
    }
    list
}

async fn select<'h>(
    cx: &mut Context<'h>,
    table: TermRef<'h>,
    source: Term,
    compile: Compile,
    direction: Direction,
) -> Result<'h> {
    let query = Query::new(cx, table, &source, compile, direction)?;
    let page = query.scan().select(query.table.caller, None).run().await?;
    Ok(prepend(cx, page.results.into_iter().rev(), TermRef::nil()).await)
}

async fn first_page<'h>(
    cx: &mut Context<'h>,
    table: TermRef<'h>,
    source: Term,
    limit: TermRef<'h>,
    compile: Compile,
    direction: Direction,
) -> Result<'h> {
    Query::new(cx, table, &source, compile, direction)?.page(cx, None, limit, None).await
}

async fn resume<'h>(cx: &mut Context<'h>, continuation: TermRef<'h>) -> Result<'h> {
    if continuation == end_of_table() {
        return Ok(continuation);
    }
    let [table, key, limit, compiled, serial, is_backward] = match continuation.as_tuple() {
        Some(&[table, key, _, limit, compiled, _, serial, is_backward]) => {
            [table, key, limit, compiled, serial, is_backward]
        }
        Some(&[table, serial, limit, compiled, keys, is_backward]) => {
            [table, keys.as_cell().ok_or(Fault::Badarg)?[0], limit, compiled, serial, is_backward]
        }
        _ => return Err(Fault::Badarg),
    };
    let (table, spec) = (Table::open(cx, table)?, find(cx, compiled)?);
    let serial = usize::from_term(serial).ok_or(Fault::Badarg)? as u64;
    let direction = match is_backward.as_small() {
        Some(0) => Direction::Forward,
        Some(1) => Direction::Backward,
        _ => return Err(Fault::Badarg),
    };
    let continuation = Continuation { key: cost::copy(key), serial };
    Query { table, spec, direction }.page(cx, Some(continuation), limit, Some(compiled)).await
}

async fn count<'h>(cx: &mut Context<'h>, table: TermRef<'h>, spec: Term) -> Result<'h, usize> {
    let query = Query::new(cx, table, &spec, MatchSpec::new, Direction::Forward)?;
    Ok(query.scan().count(query.table.caller).run().await?)
}

async fn delete<'h>(cx: &mut Context<'h>, table: TermRef<'h>, spec: Term) -> Result<'h, usize> {
    let query = Query::new(cx, table, &spec, MatchSpec::new, Direction::Forward)?;
    Ok(query.scan().delete(query.table.caller).run().await?)
}

async fn replace<'h>(cx: &mut Context<'h>, table: TermRef<'h>, spec: Term) -> Result<'h, usize> {
    let query = Query::new(cx, table, &spec, MatchSpec::new, Direction::Forward)?;
    let replacing = match query.scan().replace(query.table.caller) {
        Err(TableError::KeyChange) => return Err(Fault::Badarg),
        replacing => replacing?,
    };
    Ok(replacing.run().await?)
}

fn reference_to<'h>(cx: &mut Context<'h>, spec: MatchSpec) -> TermRef<'h> {
    // The source weighs as much as the compiled specs in it, so a chain of them needs a bound.
    let bytes = spec.source().memory().min(1 << 20);
    resource::make(cx, spec, bytes)
}

fn find<'h>(cx: &Context<'h>, compiled: TermRef<'h>) -> Result<'h, MatchSpec> {
    resource::find::<MatchSpec>(cx, compiled).map(|spec| spec.clone()).ok_or(Fault::Badarg)
}

fn compile<'h>(cx: &mut Context<'h>, spec: Term) -> Option<TermRef<'h>> {
    Some(reference_to(cx, MatchSpec::new(&spec).ok().filter(|_| !spec.is_nil())?))
}

fn is_compiled<'h>(cx: &mut Context<'h>, term: TermRef<'h>) -> bool {
    find(cx, term).is_ok()
}

async fn run_reversed<'h>(
    cx: &mut Context<'h>,
    terms: TermRef<'h>,
    compiled: TermRef<'h>,
    tail: TermRef<'h>,
) -> Result<'h> {
    let running = run_spec(find(cx, compiled)?, caller(cx), copies(terms));
    let results = running.run().await?;
    Ok(prepend(cx, results.into_iter(), tail).await)
}

async fn test<'h>(cx: &mut Context<'h>, term: Term, spec: Term, purpose: Atom) -> Result<'h> {
    match purpose.as_str() {
        "table" => {}
        "trace" => return Err(atom!("notsup").into()),
        _ => return Err(Fault::Badarg),
    }
    let complaint = match MatchSpec::new(&spec) {
        Ok(_) if spec.is_nil() => "a match spec needs at least one clause".to_owned(),
        Ok(spec) => {
            let mut results = run_spec(spec, caller(cx), [Ok(term)].into_iter()).run().await?;
            let result = results.pop().unwrap_or(atoms::FALSE.into());
            return Ok(cx.make((atoms::OK, result, TermRef::nil(), TermRef::nil())));
        }
        Err(error) => error.to_string(),
    };
    Ok(cx.make((atoms::ERROR, [(atoms::ERROR, Chars(complaint))])))
}
