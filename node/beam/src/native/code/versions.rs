//! Old versions: making them, finding who runs them, and purging them.

use trapline_term::view::List;
use trapline_term::{Atom, Pid, TermRef, atom, atoms};

use super::paths::modules_in;
use super::{Name, each, with_files};
use crate::code::{Purge, runs};
use crate::native::Context;
use crate::process::glance;

natives! { "erlang":
    "check_old_code" / 1 => plain has_old,
    "check_process_code" / 2 => traps runs_old,
    "check_process_code" / 3 => traps runs_old_with,
    "delete_module" / 1 => traps delete_module,
    "purge_module" / 1 => traps purge_module,
}

natives! { "erts_code_purger":
    "purge" / 1 => traps purge_and_tell,
    "soft_purge" / 1 => traps soft_purge,
}

natives! { "code":
    "delete" / 1 => traps delete,
    "is_sticky" / 1 => traps is_sticky,
    "purge" / 1 => traps purge,
    "soft_purge" / 1 => traps soft_purge,
    "stick_dir" / 1 => traps stick_dir,
    "stick_mod" / 1 => plain stick,
    "unstick_dir" / 1 => traps unstick_dir,
    "unstick_mod" / 1 => plain unstick,
}

fn has_old(cx: &mut Context<'_>, module: Atom) -> bool {
    cx.state.beam.code.versions(module).old.is_some()
}

pub(crate) async fn runs_old(cx: &mut Context<'_>, pid: Pid, module: Atom) -> Option<bool> {
    (pid.node() == cx.guest.pid().node()).then_some(())?;
    let Some(old) = cx.state.beam.code.versions(module).old else { return Some(false) };
    Some(glance(cx.guest.node(), pid, |process| runs(process, old)).await.unwrap_or(false))
}

/// No check needs a collection, so `allow_gc` changes nothing.
async fn runs_old_with<'h>(
    cx: &mut Context<'h>,
    pid: Pid,
    module: Atom,
    options: List<'h>,
) -> Option<Atom> {
    let mut request = None;
    for (name, value) in each::<(Atom, TermRef<'h>)>(options)? {
        match name.as_str() {
            "async" => request = Some(value),
            "allow_gc" if value.as_bool().is_some() => {}
            _ => return None,
        }
    }
    let answer = Atom::from(runs_old(cx, pid, module).await?);
    let Some(request) = request else { return Some(answer) };
    let message = cx.make((atom!("check_process_code"), request, answer));
    cx.guest.tell_self(message.to_term());
    Some(atom!("async"))
}

async fn delete_module(cx: &mut Context<'_>, module: Atom) -> Option<Atom> {
    cx.loader().delete(module).await.ok()?;
    Some(if cx.state.beam.code.has_known(module) { atoms::TRUE } else { atoms::UNDEFINED })
}

async fn delete(cx: &mut Context<'_>, module: Atom) -> bool {
    cx.loader().delete(module).await.unwrap_or(false)
}

async fn purge_module(cx: &mut Context<'_>, module: Atom) -> Option<bool> {
    has_old(cx, module).then_some(())?;
    purge(cx, module).await;
    Some(true)
}

async fn purge(cx: &mut Context<'_>, module: Atom) -> bool {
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

fn stick(cx: &mut Context<'_>, module: Atom) -> bool {
    cx.state.beam.code.set_sticky(module, true);
    true
}

fn unstick(cx: &mut Context<'_>, module: Atom) -> bool {
    cx.state.beam.code.set_sticky(module, false);
    true
}

async fn stick_dir(cx: &mut Context<'_>, folder: Name) -> Atom {
    set_sticky(cx, folder, true).await
}

async fn unstick_dir(cx: &mut Context<'_>, folder: Name) -> Atom {
    set_sticky(cx, folder, false).await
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
