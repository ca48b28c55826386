//! Pids, messages and monitors.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::sync::Arc;

use trapline_runtime::Dest;
use trapline_runtime::internal::beam::{Pcb, core};
use trapline_term::heap::Raw;
use trapline_term::{Pid, Term};

use crate::nif::abi::{AnyEnv, CPid, CTerm, Out};
use crate::nif::env::{Env, node_of};
use crate::nif::host;
use crate::nif::resource::{Monitor, Object};
use crate::vm::ResourceMonitor;

fn alive(pid: &CPid) -> Option<Arc<Pcb>> {
    let pid = pid.get()?;
    core(&host::owner_of(pid)?).process(pid).filter(|process| !process.is_exiting())
}

/// `pid` for C, if it is of the caller's node. Without a caller, any node here will do.
pub(super) fn local(env: Option<&Env<'_>>, pid: Pid) -> Option<CPid> {
    let is_local = match env.and_then(|env| env.process) {
        Some(process) => process.core().pid(pid.id()) == pid,
        None => host::owner_of(pid).is_some(),
    };
    CPid::new(pid).filter(|_| is_local)
}

/// C can't wait, so the message passes any bound of the mailbox.
pub(super) fn send(to: Pid, message: Term) -> Option<()> {
    host::owner_of(to)?.addr(to).force_send(message).ok()
}

pub(super) extern "C" fn enif_is_pid(_: AnyEnv, term: CTerm) -> c_int {
    term.is_pid().into()
}

pub(super) extern "C" fn enif_get_local_pid(
    env: Option<&Env<'_>>,
    term: CTerm,
    out: Out<CPid>,
) -> c_int {
    out.offer(term.as_pid().and_then(|pid| local(env, pid)))
}

pub(super) extern "C" fn enif_self<'a>(
    env: &Env<'_>,
    out: &'a mut MaybeUninit<CPid>,
) -> Option<&'a mut CPid> {
    Some(out.write(CPid::new(env.process?.pid())?))
}

pub(super) extern "C" fn enif_set_pid_undefined(out: Out<CPid>) {
    out.set(CPid::UNDEFINED);
}

pub(super) extern "C" fn enif_is_pid_undefined(pid: &CPid) -> c_int {
    pid.get().is_none().into()
}

pub(super) extern "C" fn enif_is_process_alive(_: AnyEnv, pid: &CPid) -> c_int {
    alive(pid).is_some().into()
}

pub(super) extern "C" fn enif_is_current_process_alive(env: &Env<'_>) -> c_int {
    env.process.is_some_and(|process| !process.is_exiting()).into()
}

pub(super) extern "C" fn enif_whereis_pid(
    env: Option<&Env<'_>>,
    name: CTerm,
    out: Out<CPid>,
) -> c_int {
    let holder = || core(&node_of(env)?).local(Dest::Name(name.as_atom()?));
    out.offer(holder().filter(|it| !it.is_exiting()).and_then(|it| CPid::new(it.pid())))
}

pub(super) extern "C" fn enif_send(
    caller: Option<&Env<'_>>,
    to: &CPid,
    source: Option<&Env<'_>>,
    message: CTerm,
) -> c_int {
    let to = to.get().filter(|_| !caller.is_some_and(Env::is_orphan));
    let sent = to.and_then(|to| send(to, trapline_builtins::guards::cost::copy(message)));
    sent.and(source).inspect(|source| source.clear());
    sent.is_some().into()
}

/// Gives 0, or 1 if there is no such process, or -1 if the object's type has no `down` callback.
pub(super) extern "C" fn enif_monitor_process(
    env: Option<&Env<'_>>,
    object: Object,
    pid: &CPid,
    out: Out<Monitor>,
) -> c_int {
    let Some(resource) = object.resource().filter(|_| object.owner().callbacks.down.is_some())
    else {
        return -1;
    };
    let Some(target) = alive(pid) else { return 1 };
    let monitor = Monitor { target: *pid, serial: target.next_serial(), unused: [0; 2] };
    let reference = target.reference(monitor.serial);
    let holder = Arc::downgrade(&resource);
    let entry = Arc::new(ResourceMonitor {
        holder: resource.reference(env),
        target: Arc::downgrade(&target),
        fire: Box::new(move || _ = holder.upgrade().map(|resource| resource.fire(monitor))),
    });
    // The callback may run as soon as the process has the monitor, and may look for it in `out`.
    out.set(monitor);
    resource.monitors.lock().insert(reference, Arc::clone(&entry));
    let failed =
        target.adopt(entry).inspect_err(|_| drop(resource.monitors.lock().remove(&reference)));
    failed.is_err().into()
}

/// Gives 0 if the monitor was there, and so will never fire.
pub(super) extern "C" fn enif_demonitor_process(
    _: AnyEnv,
    object: Object,
    monitor: &Monitor,
) -> c_int {
    let remove = || object.resource()?.monitors.lock().remove(&monitor.reference()?);
    remove().inspect(|entry| entry.cancel()).is_none().into()
}

pub(super) extern "C" fn enif_compare_monitors(one: &Monitor, other: &Monitor) -> c_int {
    one.reference().cmp(&other.reference()) as c_int
}

pub(super) extern "C" fn enif_make_monitor_term(env: &Env<'_>, monitor: &Monitor) -> CTerm {
    monitor.reference().map_or_else(|| env.badarg(), |reference| env.make(reference))
}
