//! Suspending a process. The timers that are aimed at it stand still meanwhile.

use std::any::Any;
use std::sync::Arc;

use trapline_runtime::internal::beam::{Flag, Pcb, Resource};
use trapline_term::{Pid, Term, TermRef, atom};

use super::processes::local;
use super::send::copy;
use crate::vm::{Context, Fault, Interrupts, Result, options, system_task};

bifs! { "erlang":
    "resume_process" / 1 => plain resume_process,
    "suspend_process" / 1 => traps suspend_process(.., TermRef::nil()),
    "suspend_process" / 2 => traps suspend_process,
}

/// Keeps a process suspended until its owner resumes the process or exits.
struct Suspension(Arc<Pcb>);

impl Suspension {
    fn begin(owner: &Arc<Pcb>, other: Arc<Pcb>) {
        let suspension = Arc::new(Self(other));
        suspension.count(1);
        if owner.adopt(Arc::clone(&suspension) as _).is_err() {
            suspension.end();
        }
    }

    fn end(&self) {
        self.count(-1);
        self.0.mailbox().wake_owner();
    }

    fn count(&self, change: isize) {
        self.0.update(|relations| {
            let Interrupts { suspensions, .. } = relations.local_mut();
            *suspensions = suspensions.saturating_add_signed(change);
            let is_suspended = *suspensions > 0;
            self.0.header.set(Flag::Interrupted, true);
            relations
                .timers
                .iter()
                .for_each(|&key| self.0.core().timers.set_paused(key, is_suspended));
        });
    }
}

impl Resource for Suspension {
    fn owner_exited(self: Arc<Self>, _: &Arc<Pcb>) {
        self.end();
    }
}

fn suspensions(owner: &Pcb) -> Vec<Arc<Suspension>> {
    let as_suspension =
        |it: &Arc<dyn Resource>| (Arc::clone(it) as Arc<dyn Any + Send + Sync>).downcast().ok();
    owner.read(|relations| relations.resources.values().filter_map(as_suspension).collect())
}

/// The process of each suspension that `owner` holds, in order.
pub(super) fn suspending(owner: &Pcb) -> Vec<Pid> {
    let mut all: Vec<_> = suspensions(owner).iter().map(|it| it.0.pid()).collect();
    all.sort_unstable();
    all
}

/// Only a bytecode process can be suspended.
async fn suspend_process<'h>(
    cx: &mut Context<'h>,
    pid: Pid,
    list: TermRef<'h>,
) -> Result<'h, bool> {
    let (mut is_async, mut reply_tag, mut only_once) = (false, None, false);
    options::each(list, |option| {
        match option {
            ("asynchronous", tag) => (is_async, reply_tag) = (true, tag),
            ("unless_suspending", None) => only_once = true,
            _ => return None,
        }
        Some(())
    })
    .ok_or(Fault::Badarg)?;
    let other = local(cx, pid).await?;
    if pid == cx.process.pid() || other.as_ref().map_or(!is_async, |other| !other.is_interpreted())
    {
        return Err(Fault::Badarg);
    }

    let is_skipped = only_once && suspending(&cx.process.pcb).contains(&pid);
    if let Some(other) = other.filter(|_| !is_skipped) {
        Suspension::begin(&cx.process.pcb, other);
    }
    // The process runs this task between slices, and being suspended it begins no other.
    let outcome = match system_task(cx.process.node(), pid, |_| ()).await {
        None if !is_async => return Err(atom!("exited").into()),
        None => atom!("exited"),
        Some(()) => atom!("suspended"),
    };
    if let Some(tag) = reply_tag {
        cx.process.tell_self(Term::tuple([copy(tag), outcome.into()]));
    }
    Ok(!is_skipped)
}

fn resume_process(cx: &mut Context<'_>, pid: Pid) -> Option<bool> {
    let suspension = suspensions(&cx.process.pcb).into_iter().find(|it| it.0.pid() == pid)?;
    cx.process.pcb.release(&*suspension);
    suspension.end();
    Some(true)
}
