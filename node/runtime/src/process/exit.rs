//! Exit signals as a process takes them, and the end of a process.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::future::pending;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use trapline_term::Pid;
use trapline_types::{Failures, Reason, panic_reason};

use super::{Mapper, Pcb, Relations, RelationsGuard, State};
use crate::mailbox::Message;
use crate::scheduler::{Body, Flag, reductions, slice};

/// An exit signal, as a process that [traps exits](crate::Process::trap_exit) receives it.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Exit {
    /// The linked process that exited, or the sender of the signal.
    pub from: Pid,
    /// Why.
    pub reason: Reason,
}

/// Takes an exit signal for a process, by making a message of it. Its relations are locked.
pub(crate) type ExitFilter = fn(&Pcb, &Relations, &Exit) -> Option<Message>;

/// The layer above, which tells the other ends of a dead process's links and monitors.
pub(crate) trait ExitSignals: Any + Send + Sync {
    fn send(&self, process: &Arc<Pcb>, relations: &mut Relations, reason: &Reason);
}

impl Relations {
    pub fn traps_exits(&self) -> bool {
        self.trap_exit.is_some()
    }
}

impl Pcb {
    pub fn traps_exits(&self) -> bool {
        self.read(Relations::traps_exits)
    }

    /// Has exit signals arrive as the messages that `map` makes, or else end the process.
    pub fn set_trap_exit(&self, map: Option<Mapper<Exit>>) {
        self.update(|relations| std::mem::replace(&mut relations.trap_exit, map));
    }

    /// Acts on an exit signal that was sent on purpose.
    pub fn signal_exit(self: &Arc<Self>, from: Pid, reason: Reason, has_priority: bool) {
        if reason == Reason::KILL {
            self.kill(Reason::KILLED);
        } else if let Some(relations) = self.relations() {
            self.take_exit(relations, Exit { from, reason }, has_priority);
        }
    }

    /// Traps, ignores or obeys an exit signal. The lock is held until the signal has had its
    /// effect, so that none from a link comes after `unlink` has returned.
    pub(super) fn take_exit(
        self: &Arc<Self>,
        relations: RelationsGuard<'_>,
        exit: Exit,
        has_priority: bool,
    ) {
        let filtered = relations.exit_filter.and_then(|filter| filter(self, &relations, &exit));
        let message = match (filtered, &relations.trap_exit) {
            (Some(message), _) => message,
            (None, Some(map)) => map(exit),
            (None, None) if exit.reason.is_normal() && exit.from != self.pid() => return,
            (None, None) => return self.begin_exit(relations, exit.reason),
        };
        let _ = self.mailbox().push_under(relations, message, has_priority);
    }

    /// Makes the process exit at its next preemption point. The first reason stands.
    pub fn kill(self: &Arc<Self>, reason: Reason) {
        if let Some(relations) = self.relations() {
            self.begin_exit(relations, reason);
        }
    }

    fn begin_exit(self: &Arc<Self>, mut relations: RelationsGuard<'_>, reason: Reason) {
        relations.exit.get_or_insert(reason);
        self.header.set(Flag::Exiting, true);
        drop(relations);
        self.inbox.close().wake();
        if self.is_mailbox() {
            // It has no code, but it exits in a slice like any other process.
            self.enqueue_with(Box::pin(pending()));
        }
        self.mailbox().wake_owner();
        reductions::review();
    }

    /// The reason of a process that is exiting or has exited.
    pub fn exit_reason(&self) -> Reason {
        match &*self.state.lock() {
            State::Dead(reason) => reason.clone(),
            State::Alive { relations: Some(it), .. } => it.exit.clone().unwrap_or(Reason::NORMAL),
            _ => Reason::NORMAL,
        }
    }

    /// Ends the process, with `reason` unless an exit signal came first.
    ///
    /// Its state is dropped, and its name and resources are free, before anyone hears of the exit.
    /// So a replacement never meets what is left of it.
    pub fn finish(self: &Arc<Self>, body: Option<Body>, reason: Reason) {
        self.header.set(Flag::Exiting, true);
        // A caller learns more from its monitor than from a dropped `Reply`, so that goes first.
        hold(|| {
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| drop(body))) {
                self.report_crash(&panic_reason(&*panic));
            }
            self.mailbox().clear();
            if let Some((mut relations, reason)) = self.die(reason) {
                relations.timers.drain().for_each(|key| drop(self.core().timers.remove(key)));
                self.core().signals.send(self, &mut relations, &reason);
            }
        });
        run_held();
    }

    fn give_up_resources(self: &Arc<Self>, reason: &Reason) {
        let resources = self.update(|relations| {
            relations.exit.get_or_insert_with(|| reason.clone());
            std::mem::take(&mut relations.resources)
        });
        resources.into_iter().flatten().for_each(|(_, resource)| resource.owner_exited(self));
    }

    fn die(self: &Arc<Self>, reason: Reason) -> Option<(Box<Relations>, Reason)> {
        let mut state = self.state.lock();
        if matches!(&*state, State::Alive { relations: Some(it), .. } if !it.resources.is_empty()) {
            drop(state);
            self.give_up_resources(&reason);
            state = self.state.lock();
        }
        let State::Alive { relations, .. } = state.expand() else { return None };
        let mut relations = relations.take();
        let reason = relations.as_mut().and_then(|it| it.exit.take()).unwrap_or(reason);
        if let Some(name) = relations.as_ref().and_then(|it| it.name) {
            self.core().processes.by_name.remove(&name);
        }
        self.core().processes.remove(self.header.id);
        *state = State::Dead(reason.clone());
        Some((relations?, reason))
    }

    #[cold]
    pub fn report_crash(&self, reason: &Reason) {
        self.core().extension::<Failures>().count_crash();
        let (pid, function, label) = (self.pid(), self.origin, self.label());
        tracing::error!(%pid, %function, label, reason = %format_args!("{reason:.1000}"), "a process crashed");
    }
}

/// The failing of a call, which a process that may be going down puts off until its monitors have
/// given the real reason.
type CallFailure = Box<dyn FnOnce() + Send>;

scoped_tls::scoped_thread_local!(static HOLDING: ());

thread_local! {
    static HELD: RefCell<Vec<CallFailure>> = const { RefCell::new(Vec::new()) };
    static ANY_HELD: Cell<bool> = const { Cell::new(false) };
}

/// Fails a call now, unless the running process is in [`hold`] or is unwinding from a panic.
pub(crate) fn fail_or_hold(fail: impl FnOnce() + Send + 'static) {
    if HOLDING.is_set() || std::thread::panicking() && slice::is_active() {
        HELD.with_borrow_mut(|held| held.push(Box::new(fail)));
        ANY_HELD.set(true);
    } else {
        fail();
    }
}

/// Runs `work`, and holds the calls that it drops for [`run_held`] or [`HeldCalls`].
pub fn hold<R>(work: impl FnOnce() -> R) -> R {
    HOLDING.set(&(), work)
}

/// Fails the calls that are held, unless an outer [`hold`] goes on.
#[inline]
pub fn run_held() {
    if ANY_HELD.get() && !HOLDING.is_set() {
        fail_held();
    }
}

/// Fails the calls that are held, even while more will be.
#[inline]
pub fn fail_held() {
    if ANY_HELD.replace(false) {
        HELD.take().into_iter().for_each(|fail| fail());
    }
}

/// Calls that fail when this is dropped.
pub struct HeldCalls(Vec<CallFailure>);

impl HeldCalls {
    /// Takes the calls that are held, to keep them beyond this slice.
    pub fn take() -> Self {
        Self(HELD.take())
    }
}

impl Drop for HeldCalls {
    fn drop(&mut self) {
        self.0.drain(..).for_each(fail_or_hold);
    }
}
