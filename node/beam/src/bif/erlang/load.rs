//! Loading as the emulator offers it to OTP's code server: a module is prepared, and then made current.

use trapline_term::view::List;
use trapline_term::{Atom, Binary, Term, TermRef, atom, atoms};

use crate::bif::support::resource;
use crate::loader::{Policy, Prepared, Source};
use crate::services::{Service, is_part};
use crate::vm::{Context, Fault, Items, PRELOADED, Result};

/// The policy of `erlang`, which replaces sticky modules, since only `code` knows of those.
const UNCHECKED: Policy = Policy { purge: None, replaces_sticky: true };

bifs! { "erts_code_purger":
    "finish_after_on_load" / 2 => traps finish_after_on_load,
}

bifs! { "erlang":
    "call_on_load_function" / 1 => plain call_on_load,
    "finish_after_on_load" / 2 => traps finish_after_on_load,
    "finish_loading" / 1 => traps finish_loading,
    "has_prepared_code_on_load" / 1 => plain has_on_load,
    "pre_loaded" / 0 => pure pre_loaded,
    "prepare_loading" / 2 => traps prepare,
}

/// The module that a reference stands for, unless that has been loaded.
fn find<'h>(cx: &Context<'h>, reference: TermRef<'h>) -> Option<Prepared> {
    resource::find::<Prepared>(cx, reference).map(|it| it.clone()).filter(|it| !it.is_used())
}

async fn prepare<'h>(cx: &mut Context<'h>, name: Atom, bytes: Binary) -> TermRef<'h> {
    let source = Source::Bytes { module: Some(name), file: Term::nil(), bytes };
    let prepared = cx.loader().prepare(source).await;
    // The caller gets only an atom, so the log has the rest.
    match prepared.inspect_err(|error| error.log(name)) {
        Ok(module) => resource::make(cx, module.clone(), module.bytes),
        Err(error) => cx.make((atoms::ERROR, error.reason())),
    }
}

fn has_on_load<'h>(cx: &mut Context<'h>, reference: TermRef<'h>) -> Option<bool> {
    find(cx, reference).map(|module| module.has_on_load)
}

async fn finish_loading<'h>(cx: &mut Context<'h>, references: List<'h>) -> Result<'h> {
    let modules: Option<Vec<_>> = references.map(|reference| find(cx, reference)).collect();
    let (mut modules, loader) = (modules.ok_or(Fault::Badarg)?, cx.loader());
    // While the kernel boots beside a program, the loader may have got to a module first.
    if !cx.state.beam.kernel().is_up(Service::Kernel) && is_part(cx, Service::Kernel) {
        modules.retain(|module| loader.beam.code.versions(module.name).current.is_none());
    }
    let names: Vec<_> = modules.iter().map(|module| module.name).collect();
    let mut twice = names.clone();
    twice.sort_unstable();
    let twice: Vec<_> = twice.chunk_by(Atom::eq).filter_map(|same| same.get(1).copied()).collect();
    let outcome = match modules.iter().any(|module| module.has_on_load) {
        true if modules.len() > 1 => return Err(Fault::SYSTEM_LIMIT),
        _ if !twice.is_empty() => return Ok(cx.make((atom!("duplicated"), Items(twice)))),
        true => (loader.await_on_load(modules.remove(0), UNCHECKED).await)
            .map(|()| cx.make((atom!("on_load"), [names[0]]))),
        false => loader.finish(modules, UNCHECKED).await.map(|_| atoms::OK.into()),
    };
    Ok(outcome.unwrap_or_else(|failures| {
        cx.make((failures[0].1.reason(), Items(failures.iter().map(|(at, _)| names[*at]))))
    }))
}

fn call_on_load<'h>(cx: &mut Context<'h>, name: Atom) -> Result<'h> {
    let fun = cx.state.beam.code.awaited_on_load(name).ok_or(Fault::Badarg)?;
    Err(cx.apply(atom!("erlang"), atom!("apply"), [fun, Term::nil()]))
}

async fn finish_after_on_load(cx: &mut Context<'_>, name: Atom, is_accepted: bool) -> Option<bool> {
    cx.loader().end_on_load(name, is_accepted, UNCHECKED).await.map(|()| true)
}

fn pre_loaded() -> [Atom; PRELOADED.len()] {
    PRELOADED.map(trapline_term::atom_from_literal)
}
