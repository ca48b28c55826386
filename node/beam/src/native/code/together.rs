//! Loading several modules with one call.

use trapline_term::view::List;
use trapline_term::{Atom, Binary, Term, TermRef, atom, atoms};

use super::loading::{ensure, reason};
use super::{each, or_error};
use crate::code::{Failures, Source};
use crate::native::{Context, FromTerm, Items};

natives! { "code":
    "atomic_load" / 1 => traps atomic_load,
    "ensure_modules_loaded" / 1 => traps ensure_all,
    "finish_loading" / 1 => traps finish,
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
    Items(named.map(|(name, error)| (name, reason(name, error))).collect())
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
    let loaded = cx.loader().load_all(sources, None, false).await;
    Some(or_error(cx, loaded.map(drop).map_err(|failures| reasons(&names, failures))))
}

/// What is prepared is only checked, and [`finish`] translates it again. So it holds no code, which
/// nothing would free.
async fn prepare<'h>(cx: &mut Context<'h>, modules: List<'h>) -> Option<TermRef<'h>> {
    let (names, sources) = split(modules.clone())?;
    let checked = cx.loader().check_all(sources).await;
    let prepared = (atoms::OK, (atom!("$prepared$"), modules.rest()));
    Some(or_error(cx, checked.map(|()| prepared).map_err(|failures| reasons(&names, failures))))
}

async fn finish<'h>(cx: &mut Context<'h>, prepared: (Atom, List<'h>)) -> Option<TermRef<'h>> {
    (prepared.0 == atom!("$prepared$")).then_some(())?;
    atomic_load(cx, prepared.1).await
}
