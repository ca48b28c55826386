//! Loading one module.

use std::path::Path;

use trapline_term::{Atom, Binary, Term, TermRef, atom};

use super::{Name, or_error};
use crate::error::LoadError;
use crate::loader::{Policy, Purge, Source};
use crate::vm::{Context, Fault, Result, bif_table};

bifs! { "code":
    "ensure_loaded" / 1 => plain loaded_already | traps ensure_loaded,
    "get_mode" / 0 => pure mode,
    "load_abs" / 1 => traps load_abs,
    "load_abs" / 2 => traps load_abs_as,
    "load_binary" / 3 => traps load_binary,
    "load_file" / 1 => traps load_file,
}

// OTP's `error_handler` calls this on a node that has no `code_server` process.
bifs! { "init":
    "ensure_loaded" / 1 => plain loaded_already | traps ensure_loaded,
}

fn mode() -> Atom {
    atom!("interactive")
}

fn loaded_already<'h>(cx: &mut Context<'h>, name: Atom) -> Result<'h, (Atom, Atom)> {
    cx.state.beam.code.versions(name).current.map(|_| (atom!("module"), name)).ok_or(Fault::Trap)
}

async fn ensure_loaded<'h>(cx: &mut Context<'h>, name: Atom) -> TermRef<'h> {
    let loaded = ensure(cx, name).await;
    or_error(cx, loaded.map(|()| (atom!("module"), name)))
}

/// A module that has BIFs needs no file.
pub(super) async fn ensure(cx: &mut Context<'_>, name: Atom) -> std::result::Result<(), Atom> {
    match cx.loader().ensure_loaded(name).await {
        Err(LoadError::NotFound(_)) if bif_table::has_module(name) => Ok(()),
        loaded => loaded.map(drop).map_err(|error| reason(name, &error)),
    }
}

/// Of the ways to load, only this one purges an old version.
async fn load_binary<'h>(
    cx: &mut Context<'h>,
    name: Atom,
    file: Term,
    bytes: Binary,
) -> Option<TermRef<'h>> {
    (file.as_atom().is_some() || file.as_list().is_some()).then_some(())?;
    let policy = Policy { purge: Some(Purge::Hard), ..Policy::default() };
    Some(load(cx, name, Source::Bytes { module: Some(name), file, bytes }, policy).await)
}

async fn load_file<'h>(cx: &mut Context<'h>, name: Atom) -> TermRef<'h> {
    load(cx, name, Source::Path(name), Policy::default()).await
}

async fn load_abs<'h>(cx: &mut Context<'h>, file: Name) -> Option<TermRef<'h>> {
    let name = Path::new(&file.0).file_name().unwrap_or_default();
    let name = Atom::new(name.to_str()?).ok()?;
    Some(load_abs_as(cx, file, name).await)
}

async fn load_abs_as<'h>(cx: &mut Context<'h>, file: Name, name: Atom) -> TermRef<'h> {
    load(cx, name, Source::File(name, (file.0 + ".beam").into()), Policy::default()).await
}

pub(crate) async fn load<'h>(
    cx: &mut Context<'h>,
    name: Atom,
    source: Source,
    policy: Policy,
) -> TermRef<'h> {
    let loaded = cx.loader().load(source, policy).await;
    or_error(cx, loaded.map(|name| (atom!("module"), name)).map_err(|error| reason(name, &error)))
}

/// The caller gets only an atom, so the log has the rest.
pub(crate) fn reason(module: Atom, error: &LoadError) -> Atom {
    error.log(module);
    error.reason()
}
