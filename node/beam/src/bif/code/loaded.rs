//! Which modules are loaded, and what their files hold.

use trapline_term::{Atom, Binary, Term, TermRef, atom, atoms};

use super::{Name, or, with_files};
use crate::bif::erlang::module_info::current;
use crate::file;
use crate::vm::{Context, Items, Result, bif_table};

bifs! { "code":
    "all_loaded" / 0 => plain all_loaded,
    "coverage_support" / 0 => pure counts_coverage,
    "get_chunk" / 2 => traps chunk,
    "is_loaded" / 1 => plain file_now | traps file,
    "module_md5" / 1 => traps md5,
}

/// There is no native coverage. As on OTP's interpreter, `cover` then compiles counters into the
/// code.
fn counts_coverage() -> bool {
    false
}

fn file_now<'h>(cx: &mut Context<'h>, name: Atom) -> Result<'h> {
    let file = current(cx, name)?.map(|module| (atom!("file"), module.file.clone()));
    Ok(or(cx, file, atoms::FALSE))
}

async fn file(cx: &mut Context<'_>, name: Atom) -> (Atom, Term) {
    let module = cx.loader().ensure_loaded(name).await;
    (atom!("file"), module.map_or(atom!("preloaded").into(), |module| module.file.clone()))
}

pub(crate) fn all_loaded(cx: &mut Context<'_>) -> Items<Vec<(Atom, Term)>> {
    let code = &cx.state.beam.code;
    let unread = bif_table::modules().filter(|&name| code.versions(name).current.is_none());
    let files = code.all_loaded().into_iter().map(|module| (module.name, module.file.clone()));
    Items(files.chain(unread.map(|name| (name, atom!("preloaded").into()))).collect())
}

async fn md5<'h>(cx: &mut Context<'h>, file: Binary) -> TermRef<'h> {
    let md5 = with_files(cx, move |_| file::md5(&file).ok()).await;
    or(cx, md5.as_ref().map(|md5| &md5[..]), atoms::UNDEFINED)
}

async fn chunk<'h>(cx: &mut Context<'h>, file: Binary, name: Name) -> Option<TermRef<'h>> {
    let name = name.0.as_bytes().try_into().ok()?;
    let chunk = with_files(cx, move |_| file::chunk(&file, name)).await;
    Some(or(cx, chunk.map(Binary::from), atoms::UNDEFINED))
}
