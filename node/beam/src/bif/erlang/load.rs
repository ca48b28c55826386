//! Loading as the emulator offers it below the module `code`: in one step, or in two.

use trapline_term::view::List;
use trapline_term::{Atom, Binary, Term, TermRef, atom, atoms};

use crate::bif::code::load::{load, reason};
use crate::bif::code::path::modules_in;
use crate::bif::code::{or_error, with_files};
use crate::bif::support::resource;
use crate::loader::{Policy, Prepared, Source};
use crate::vm::{Context, Fault, Items, Result};

/// The policy of `erlang`, which replaces sticky modules, since only `code` knows of those.
pub(super) const UNCHECKED: Policy =
    Policy { purge: None, replaces_sticky: true, refuses_pending_on_load: false };

bifs! { "erlang":
    "call_on_load_function" / 1 => plain call_on_load,
    "finish_after_on_load" / 2 => traps finish_after_on_load,
    "finish_loading" / 1 => traps finish_loading,
    "has_prepared_code_on_load" / 1 => plain has_on_load,
    "load_module" / 2 => traps load_module,
    "pre_loaded" / 0 => traps pre_loaded,
    "prepare_loading" / 2 => traps prepare,
}

pub(crate) fn reference_to<'h>(cx: &mut Context<'h>, module: Prepared) -> TermRef<'h> {
    let bytes = module.bytes;
    resource::make(cx, module, bytes)
}

/// The module that a reference stands for, unless that has been loaded.
pub(crate) fn find<'h>(cx: &Context<'h>, reference: TermRef<'h>) -> Option<Prepared> {
    resource::find::<Prepared>(cx, reference).map(|it| it.clone()).filter(|it| !it.is_used())
}

async fn prepare<'h>(cx: &mut Context<'h>, name: Atom, bytes: Binary) -> TermRef<'h> {
    let source = Source::Bytes { module: Some(name), file: Term::nil(), bytes };
    let prepared = cx.loader().prepare(source).await;
    let reference = prepared.map(|module| reference_to(cx, module));
    or_error(cx, reference.map_err(|error| reason(name, &error)))
}

fn has_on_load<'h>(cx: &mut Context<'h>, reference: TermRef<'h>) -> Option<bool> {
    find(cx, reference).map(|module| module.has_on_load)
}

async fn finish_loading<'h>(cx: &mut Context<'h>, references: List<'h>) -> Result<'h> {
    let modules: Option<Vec<_>> = references.map(|reference| find(cx, reference)).collect();
    let (mut modules, loader) = (modules.ok_or(Fault::Badarg)?, cx.loader());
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

async fn load_module<'h>(cx: &mut Context<'h>, name: Atom, bytes: Binary) -> TermRef<'h> {
    load(cx, name, Source::Bytes { module: Some(name), file: Term::nil(), bytes }, UNCHECKED).await
}

async fn pre_loaded(cx: &mut Context<'_>) -> Items<Vec<Atom>> {
    with_files(cx, |code| {
        let modules = code.path.preloaded().into_iter().flat_map(modules_in);
        Items(modules.filter_map(|(name, _)| Atom::new(&name).ok()).collect())
    })
    .await
}
