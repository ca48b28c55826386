//! Which processes there are, and when they run and collect.

use std::sync::Arc;
use trapline_runtime::internal::beam::{Message, Pcb, core, reductions};
use trapline_runtime::{Dest, Priority};
use trapline_term::{Atom, Pid, Term, TermRef, atom};

use super::purge::old_code_check;
use super::send::copy;
use crate::services::{await_service, service_named};
use crate::vm::{Context, Fault, FromTerm, Items, ProcessView, Result};
use crate::vm::{interrupt, options, outlive, system_task};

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

/// The kernel may boot at any time. If it were missing from one list, a program that compares two
/// would take its processes for a leak.
async fn processes(cx: &mut Context<'_>) -> Items<Vec<Pid>> {
    if let Some(kernel) = service_named(&cx.state.beam, atom!("init")) {
        await_service(cx, kernel).await;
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
    Ok(match local(cx, pid).await? {
        Some(process) if process.is_interpreted() => {
            system_task(cx.process.node(), pid, collect).await.is_some()
        }
        process => process.is_some(),
    })
}

fn collect(process: &mut ProcessView<'_>) -> bool {
    process.requests.collect = true;
    true
}

/// The message `{Kind, Id, Result}` for the requester of a task. It is sent when this is dropped, so a
/// process that exits before it runs the task answers too.
struct Answer {
    to: Arc<Pcb>,
    kind: Atom,
    id: Term,
    result: bool,
}

impl Drop for Answer {
    fn drop(&mut self) {
        let message = [self.kind.into(), self.id.clone(), Atom::from(self.result).into()];
        self.to.mailbox().force(Message::moved(Term::tuple(message)));
    }
}

/// Has a process run `task` and answer by message, without waiting for that. A Rust process runs no
/// task, and its answer is `for_rust`.
pub(super) async fn request<'h>(
    cx: &Context<'h>,
    (pid, priority): (Pid, Option<Priority>),
    (kind, id): (Atom, TermRef<'h>),
    for_rust: bool,
    task: impl FnOnce(&mut ProcessView<'_>) -> bool + Send + 'static,
) -> Result<'h, ()> {
    let process = local(cx, pid).await?;
    let mut answer = Answer { to: Arc::clone(&cx.process.pcb), kind, id: copy(id), result: false };
    match process {
        Some(process) if process.is_interpreted() => {
            let run = move |view: &mut ProcessView<'_>| {
                answer.result = task(view);
                drop(answer);
            };
            interrupt(&process, priority, Box::new(run));
        }
        process => answer.result = process.is_some() && for_rust,
    }
    Ok(())
}

async fn garbage_collect_with<'h>(
    cx: &mut Context<'h>,
    pid: Pid,
    list: TermRef<'h>,
) -> Result<'h, Atom> {
    let mut async_id = None;
    options::each(list, |option| {
        match option {
            ("async", id @ Some(_)) => async_id = id,
            ("type", Some(sweep)) if is_sweep(sweep) => {}
            _ => return None,
        }
        Some(())
    })
    .ok_or(Fault::Badarg)?;
    let Some(id) = async_id else { return garbage_collect(cx, pid).await.map(Atom::from) };
    request(cx, (pid, None), (atom!("garbage_collect"), id), true, collect).await?;
    Ok(atom!("async"))
}

async fn request_system_task<'h>(
    cx: &mut Context<'h>,
    pid: Pid,
    priority: TermRef<'h>,
    task: TermRef<'h>,
) -> Result<'h, Atom> {
    let to = match priority == atom!("inherit") {
        true => (pid, None),
        false => (pid, Some(Priority::from_term(priority).ok_or(Fault::Badarg)?)),
    };
    let Some(&[kind, id, ref args @ ..]) = task.as_tuple() else { return Err(Fault::Badarg) };
    let kind = kind.as_atom().ok_or(Fault::Badarg)?;
    match (kind.as_str(), args) {
        ("garbage_collect", &[sweep]) if is_sweep(sweep) => {
            request(cx, to, (kind, id), true, collect).await?;
        }
        ("check_process_code", &[module]) => {
            let check = old_code_check(cx, module.as_atom().ok_or(Fault::Badarg)?);
            request(cx, to, (kind, id), false, check).await?;
        }
        // The empty task.
        ("system_task_test", []) => request(cx, to, (kind, id), true, |_| true).await?,
        _ => return Err(Fault::Badarg),
    }
    Ok(atom!("ok"))
}

fn is_sweep(term: TermRef<'_>) -> bool {
    term == atom!("major") || term == atom!("minor")
}
