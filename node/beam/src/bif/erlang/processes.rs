//! Which processes there are, and when they run and collect.

use crate::vm::outlive;
use std::sync::Arc;
use trapline_runtime::Dest;
use trapline_runtime::internal::beam::Pcb;
use trapline_runtime::internal::beam::{core, reductions};
use trapline_term::{Atom, Pid, Term, TermRef, atom};

use super::purge::runs_old;
use super::send::copy;
use crate::services::{await_service, service_named};
use crate::vm::{Context, Fault, Items, ProcessView, Result, options, system_task};

const PIDS_PER_REDUCTION: usize = 4;

bifs! { "erlang":
    "bump_reductions" / 1 => plain bump_reductions,
    "garbage_collect" / 1 => traps garbage_collect,
    "garbage_collect" / 2 => traps garbage_collect_with,
    "is_process_alive" / 1 => plain is_process_alive_now | traps is_process_alive,
    "processes" / 0 => traps processes,
    "yield" / 0 => sliced yield_now,
}

bifs! { "erts_internal":
    "processes_next" / 1 => traps processes_next,
    "request_system_task" / 3 => traps request_system_task,
}

/// The process that `dest` names, unless it has exited. One that is exiting takes a trap, to wait for
/// that: a program that is told of a death counts on the process doing nothing more.
#[inline]
pub(super) fn find_now<'h>(cx: &Context<'h>, dest: Dest) -> Result<'h, Option<Arc<Pcb>>> {
    match cx.process.core().local(dest) {
        Some(process) if process.is_exiting() => Err(Fault::Trap),
        process => Ok(process),
    }
}

/// Like [`find_now`] for a pid. One of another node is a `badarg`.
pub(super) fn local_now<'h>(cx: &Context<'h>, pid: Pid) -> Result<'h, Option<Arc<Pcb>>> {
    if cx.process.is_here(pid) { find_now(cx, pid.into()) } else { Err(Fault::Badarg) }
}

/// Like [`local_now`], but waits for a process that is exiting.
pub(super) async fn local<'h>(cx: &Context<'h>, pid: Pid) -> Result<'h, Option<Arc<Pcb>>> {
    if !cx.process.is_here(pid) {
        return Err(Fault::Badarg);
    }
    Ok(outlive(cx.process.core(), pid.into()).await)
}

fn is_process_alive_now<'h>(cx: &mut Context<'h>, pid: Pid) -> Result<'h, bool> {
    Ok(local_now(cx, pid)?.is_some())
}

async fn is_process_alive<'h>(cx: &mut Context<'h>, pid: Pid) -> Result<'h, bool> {
    Ok(local(cx, pid).await?.is_some())
}

/// The logger starts whenever some process crashes. If it were missing from one list, a program that
/// compares two would take its processes for a leak.
async fn processes(cx: &mut Context<'_>) -> Items<Vec<Pid>> {
    if let Some(logger) = service_named(&cx.state.beam, atom!("logger")) {
        await_service(cx, logger).await;
    }
    let all = cx.process.all_pids();
    reductions::spend(all.len() / PIDS_PER_REDUCTION);
    Items(all)
}

/// The first batch of an iterator has every process. As in OTP, its last position is the limit on
/// processes.
async fn processes_next<'h>(cx: &mut Context<'h>, position: usize) -> Option<TermRef<'h>> {
    let end = core(cx.process.node()).settings.max_processes;
    if position == 0 {
        let all = processes(cx).await;
        return Some(cx.make((end, all)));
    }
    (position == end).then_some(atom!("none").into())
}

async fn yield_now() -> bool {
    trapline_runtime::yield_now().await;
    true
}

/// No more than a slice can be used up.
fn bump_reductions(cx: &mut Context<'_>, count: usize) -> bool {
    let slice = core(cx.process.node()).settings.reductions;
    reductions::spend(count.min(slice.get() as usize));
    true
}

/// A Rust process has no garbage.
async fn garbage_collect<'h>(cx: &mut Context<'h>, pid: Pid) -> Result<'h, bool> {
    visit(cx, pid, |process| process.requests.collect = true).await
}

/// Has a process run `task` if it is bytecode, and returns whether it was alive.
async fn visit<'h>(
    cx: &mut Context<'h>,
    pid: Pid,
    task: fn(&mut ProcessView<'_>),
) -> Result<'h, bool> {
    let process = local(cx, pid).await?;
    Ok(match process {
        Some(process) if process.is_interpreted() => {
            system_task(cx.process.node(), pid, task).await.is_some()
        }
        process => process.is_some(),
    })
}

async fn garbage_collect_with<'h>(
    cx: &mut Context<'h>,
    pid: Pid,
    list: TermRef<'h>,
) -> Result<'h, Atom> {
    let mut request = None;
    options::each(list, |option| {
        match option {
            ("async", id @ Some(_)) => request = id,
            ("type", Some(sweep)) if is_sweep(sweep) => {}
            _ => return None,
        }
        Some(())
    })
    .ok_or(Fault::Badarg)?;
    let result = Atom::from(garbage_collect(cx, pid).await?);
    let Some(id) = request else { return Ok(result) };
    cx.process.tell_self(Term::tuple([atom!("garbage_collect").into(), copy(id), result.into()]));
    Ok(atom!("async"))
}

/// Has a process do a task, and answers `{Kind, Id, Result}`. The caller waits for it, and lends the
/// process its own priority meanwhile.
async fn request_system_task<'h>(
    cx: &mut Context<'h>,
    pid: Pid,
    priority: Atom,
    request: TermRef<'h>,
) -> Result<'h, Atom> {
    let is_priority = matches!(priority.as_str(), "low" | "normal" | "high" | "max" | "inherit");
    let Some(&[kind, id, ref args @ ..]) = request.as_tuple().filter(|_| is_priority) else {
        return Err(Fault::Badarg);
    };
    let kind = kind.as_atom().ok_or(Fault::Badarg)?;
    let result = match (kind.as_str(), args) {
        ("garbage_collect", &[sweep]) if is_sweep(sweep) => garbage_collect(cx, pid).await?,
        ("check_process_code", &[module]) => {
            let module = module.as_atom().ok_or(Fault::Badarg)?;
            runs_old(cx, pid, module).await.ok_or(Fault::Badarg)?
        }
        // The empty task.
        ("system_task_test", []) => visit(cx, pid, |_| ()).await?,
        _ => return Err(Fault::Badarg),
    };
    cx.process.tell_self(Term::tuple([kind.into(), copy(id), Atom::from(result).into()]));
    Ok(atom!("ok"))
}

fn is_sweep(term: TermRef<'_>) -> bool {
    term == atom!("major") || term == atom!("minor")
}
