//! Loading several modules with one call.

use trapline_term::view::List;
use trapline_term::{Atom, Binary, Term, TermRef, atom, atoms};

use super::load::{ensure, reason};
use super::{each, or_error};
use crate::bif::erlang::load;
use crate::error::LoadError;
use crate::loader::{Failures, Policy, Prepared, Source};
use crate::vm::{Context, FromTerm, Items};

const ATOMIC: Policy =
    Policy { purge: None, replaces_sticky: false, refuses_pending_on_load: true };

bifs! { "code":
    "atomic_load" / 1 => traps atomic_load,
    "ensure_modules_loaded" / 1 => traps ensure_all,
    "finish_loading" / 1 => traps finish_loading,
    "prepare_loading" / 1 => traps prepare,
}

/// A module's name, or `{Module, File, Binary}`.
struct Wanted(Atom, Source);

impl<'h> FromTerm<'h> for Wanted {
    fn from_term(term: TermRef<'h>) -> Option<Self> {
        if let Some(name) = term.as_atom() {
            return Some(Self(name, Source::Path(name)));
        }
        let (name, file, bytes) = <(Atom, Term, Binary)>::from_term(term)?;
        file.as_list()?;
        Some(Self(name, Source::Bytes { module: Some(name), file, bytes }))
    }
}

fn split(modules: List<'_>) -> Option<(Vec<Atom>, Vec<Source>)> {
    Some(each(modules)?.into_iter().map(|Wanted(name, source)| (name, source)).unzip())
}

fn reasons(names: &[Atom], failures: Failures) -> Items<Vec<(Atom, Atom)>> {
    let named = failures.iter().filter_map(|(at, error)| Some((*names.get(*at)?, error)));
    let reasons = named.map(|(name, error)| match error {
        LoadError::OnLoadPending(_) => (name, atom!("pending_on_load")),
        _ => (name, reason(name, error)),
    });
    let mut seen = foldhash::HashSet::default();
    Items(reasons.filter(|reason| seen.insert(*reason)).collect())
}

async fn ensure_all<'h>(cx: &mut Context<'h>, modules: List<'h>) -> Option<TermRef<'h>> {
    let mut failures = Vec::new();
    for name in each(modules)? {
        trapline_runtime::bump_reductions(1).await;
        failures.extend(ensure(cx, name).await.err().map(|reason| (name, reason)));
    }
    Some(or_error(cx, if failures.is_empty() { Ok(()) } else { Err(Items(failures)) }))
}

async fn atomic_load<'h>(cx: &mut Context<'h>, modules: List<'h>) -> Option<TermRef<'h>> {
    let (names, sources) = split(modules)?;
    let loaded = cx.loader().load_all(sources, ATOMIC, false).await;
    Some(or_error(cx, loaded.map(drop).map_err(|failures| reasons(&names, failures))))
}

/// Gives `{ok, {'$prepared$', [{Module, {Code, File}}]}}`.
async fn prepare<'h>(cx: &mut Context<'h>, modules: List<'h>) -> Option<TermRef<'h>> {
    let (names, sources) = split(modules)?;
    let prepared = cx.loader().prepare_all(sources, false).await.map(|modules| {
        let entry = |it: Prepared| (it.name, (load::reference_to(cx, it.clone()), it.file));
        let entries: Vec<_> = modules.into_iter().map(entry).collect();
        (atoms::OK, (atom!("$prepared$"), Items(entries)))
    });
    Some(or_error(cx, prepared.map_err(|failures| reasons(&names, failures))))
}

async fn finish_loading<'h>(
    cx: &mut Context<'h>,
    (tag, entries): (Atom, List<'h>),
) -> Option<TermRef<'h>> {
    (tag == atom!("$prepared$")).then_some(())?;
    let module = |(_, (code, _)): (Atom, (TermRef<'h>, TermRef<'h>))| {
        load::find(cx, code).filter(|module| !module.has_on_load)
    };
    let modules: Vec<_> = each(entries)?.into_iter().map(module).collect::<Option<_>>()?;
    let names: Vec<_> = modules.iter().map(|module| module.name).collect();
    let loaded = cx.loader().finish(modules, ATOMIC).await;
    Some(or_error(cx, loaded.map(drop).map_err(|failures| reasons(&names, failures))))
}
