//! Deleting and purging modules, and the sticky ones that may not be replaced.

use trapline_term::{Atom, atoms};

use super::path::modules_in;
use super::{Name, with_files};
use crate::loader::Purge;
use crate::vm::Context;

bifs! { "erts_code_purger":
    "purge" / 1 => traps purge_and_tell,
    "soft_purge" / 1 => traps soft_purge,
}

bifs! { "code":
    "delete" / 1 => traps delete,
    "is_sticky" / 1 => traps is_sticky,
    "purge" / 1 => traps purge,
    "soft_purge" / 1 => traps soft_purge,
    "stick_dir" / 1 => traps set_sticky(.., true),
    "stick_mod" / 1 => plain stick(.., true),
    "unstick_dir" / 1 => traps set_sticky(.., false),
    "unstick_mod" / 1 => plain stick(.., false),
}

pub(crate) fn has_old(cx: &mut Context<'_>, module: Atom) -> bool {
    cx.state.beam.code.versions(module).old.is_some()
}

async fn delete(cx: &mut Context<'_>, module: Atom) -> bool {
    cx.loader().delete(module).await.unwrap_or(false)
}

pub(crate) async fn purge(cx: &mut Context<'_>, module: Atom) -> bool {
    has_old(cx, module) && cx.loader().purge(module, Purge::Hard).await.unwrap_or(false)
}

/// Whether there was an old version, and whether a process was killed.
async fn purge_and_tell(cx: &mut Context<'_>, module: Atom) -> (bool, bool) {
    (has_old(cx, module), purge(cx, module).await)
}

async fn soft_purge(cx: &mut Context<'_>, module: Atom) -> bool {
    !has_old(cx, module) || cx.loader().purge(module, Purge::Soft).await.is_ok()
}

async fn is_sticky(cx: &mut Context<'_>, module: Atom) -> bool {
    with_files(cx, move |code| code.is_sticky(module)).await
}

fn stick(cx: &mut Context<'_>, module: Atom, is_sticky: bool) -> bool {
    cx.state.beam.code.set_sticky(module, is_sticky);
    true
}

async fn set_sticky(cx: &mut Context<'_>, folder: Name, is_sticky: bool) -> Atom {
    let folder = folder.path();
    with_files(cx, move |code| {
        let names = modules_in(&folder).filter_map(|(name, _)| Atom::new(&name).ok());
        names.for_each(|name| code.set_sticky(name, is_sticky));
        if folder.is_dir() { atoms::OK } else { atoms::ERROR }
    })
    .await
}
