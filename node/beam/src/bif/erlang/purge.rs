//! Old versions of modules: making them, finding who runs them, and purging them.

use trapline_term::view::List;
use trapline_term::{Atom, Pid, TermRef, atom, atoms};

use crate::bif::code::each;
use crate::bif::code::purge::{has_old, purge};
use crate::loader::runs;
use crate::vm::{Context, system_task};

bifs! { "erlang":
    "check_old_code" / 1 => plain has_old,
    "check_process_code" / 2 => traps runs_old,
    "check_process_code" / 3 => traps runs_old_with,
    "delete_module" / 1 => traps delete_module,
    "purge_module" / 1 => traps purge_module,
}

pub(super) async fn runs_old(cx: &mut Context<'_>, pid: Pid, module: Atom) -> Option<bool> {
    (pid.node() == cx.process.pid().node()).then_some(())?;
    let Some(old) = cx.state.beam.code.versions(module).old else { return Some(false) };
    Some(system_task(cx.process.node(), pid, |process| runs(process, old)).await.unwrap_or(false))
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
    cx.process.tell_self(message.to_term());
    Some(atom!("async"))
}

async fn delete_module(cx: &mut Context<'_>, module: Atom) -> Option<Atom> {
    cx.loader().delete(module).await.ok()?;
    Some(if cx.state.beam.code.was_ever_loaded(module) { atoms::TRUE } else { atoms::UNDEFINED })
}

async fn purge_module(cx: &mut Context<'_>, module: Atom) -> Option<bool> {
    has_old(cx, module).then_some(())?;
    purge(cx, module).await;
    Some(true)
}
