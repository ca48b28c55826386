//! Old versions of modules: making them, finding who runs them, and purging them.

use trapline_term::view::List;
use trapline_term::{Atom, Pid, TermRef, atom, atoms};

use super::processes::request;
use crate::bif::code::each;
use crate::loader::{Purge, runs};
use crate::vm::{Context, ProcessView, system_task};

bifs! { "erlang":
    "check_old_code" / 1 => plain has_old,
    "check_process_code" / 2 => traps runs_old,
    "check_process_code" / 3 => traps runs_old_with,
    "delete_module" / 1 => traps delete_module,
    "purge_module" / 1 => traps purge_module,
}

bifs! { "erts_code_purger":
    "purge" / 1 => traps purge,
    "soft_purge" / 1 => traps soft_purge,
}

fn has_old(cx: &mut Context<'_>, module: Atom) -> bool {
    cx.state.beam.code.versions(module).old.is_some()
}

/// Whether there was an old version, and whether a process was killed.
async fn purge(cx: &mut Context<'_>, module: Atom) -> (bool, bool) {
    let had_old = has_old(cx, module);
    (had_old, had_old && cx.loader().purge(module, Purge::Hard).await.unwrap_or(false))
}

async fn soft_purge(cx: &mut Context<'_>, module: Atom) -> bool {
    !has_old(cx, module) || cx.loader().purge(module, Purge::Soft).await.is_ok()
}

async fn runs_old(cx: &mut Context<'_>, pid: Pid, module: Atom) -> Option<bool> {
    (pid.node() == cx.process.pid().node()).then_some(())?;
    let Some(old) = cx.state.beam.code.versions(module).old else { return Some(false) };
    Some(system_task(cx.process.node(), pid, |process| runs(process, old)).await.unwrap_or(false))
}

/// A system task that tells whether its process runs the version of `module` that is old now.
pub(super) fn old_code_check(
    cx: &Context<'_>,
    module: Atom,
) -> impl FnOnce(&mut ProcessView<'_>) -> bool + use<> {
    let old = cx.state.beam.code.versions(module).old;
    move |process| old.is_some_and(|old| runs(process, old))
}

/// No check needs a collection, so `allow_gc` changes nothing.
async fn runs_old_with<'h>(
    cx: &mut Context<'h>,
    pid: Pid,
    module: Atom,
    options: List<'h>,
) -> Option<Atom> {
    let mut async_id = None;
    for (name, value) in each::<(Atom, TermRef<'h>)>(options)? {
        match name.as_str() {
            "async" => async_id = Some(value),
            "allow_gc" if value.as_bool().is_some() => {}
            _ => return None,
        }
    }
    let Some(id) = async_id else { return runs_old(cx, pid, module).await.map(Atom::from) };
    let (kind, check) = (atom!("check_process_code"), old_code_check(cx, module));
    request(cx, (pid, None), (kind, id), false, check).await.ok()?;
    Some(atom!("async"))
}

async fn delete_module(cx: &mut Context<'_>, module: Atom) -> Option<Atom> {
    cx.loader().delete(module).await.ok()?;
    Some(if cx.state.beam.code.was_ever_loaded(module) { atoms::TRUE } else { atoms::UNDEFINED })
}

async fn purge_module(cx: &mut Context<'_>, module: Atom) -> Option<bool> {
    purge(cx, module).await.0.then_some(true)
}
