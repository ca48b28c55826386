//! Exit signals, and the end of a process.

use std::future::pending;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use trapline_term::Pid;

use super::ties::{Life, Mapper, Ties, TiesGuard};
use super::{Body, Pcb, Runnable};
use crate::Reason;
use crate::address::duty;
use crate::mailbox::form;
use crate::remote::credit;
use crate::remote::signal::Room;
use crate::scheduler::reductions;

/// An exit signal, as a process that [traps exits](crate::Process::trap_exit) receives it.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Exit {
    /// The linked process that exited, or the sender of the signal.
    pub from: Pid,
    /// Why.
    pub reason: Reason,
}

impl Pcb {
    pub(crate) fn traps_exits(&self) -> bool {
        self.ties().is_some_and(|ties| ties.peek().is_some_and(|ties| ties.trap_exit.is_some()))
    }

    pub(crate) fn set_trap_exit(&self, map: Option<Mapper<Exit>>) {
        let old = self.ties().map(|mut ties| std::mem::replace(&mut ties.get().trap_exit, map));
        drop(old);
    }

    /// Acts on an exit signal that was sent on purpose.
    pub(crate) fn signal_exit(self: &Arc<Self>, from: Pid, reason: Reason) {
        if reason == Reason::KILL {
            self.kill(Reason::KILLED);
        } else if let Some(ties) = self.ties() {
            self.take_exit(ties, Exit { from, reason });
        }
    }

    /// Traps, ignores or obeys an exit signal. The lock is held until the signal has had its
    /// effect, so that none from a link comes after `unlink` has returned.
    pub(super) fn take_exit(self: &Arc<Self>, ties: TiesGuard<'_>, exit: Exit) {
        self.take_exit_as(ties, exit, false);
    }

    /// Does that for a signal whose message, if it is trapped, may have priority.
    pub(crate) fn take_exit_as(
        self: &Arc<Self>,
        mut ties: TiesGuard<'_>,
        exit: Exit,
        has_priority: bool,
    ) {
        if let Some(map) = ties.peek().and_then(|ties| self.trap_for(ties, &exit)).cloned() {
            let pushed = self.push_as(&mut ties, form::event(move || map(exit)), has_priority);
            drop(ties);
            let _ = self.follow_up(pushed);
        } else if !exit.reason.is_normal() || exit.from == self.pid() {
            self.doom(ties, exit.reason);
        }
    }

    /// A server takes its parent's `shutdown` as a request to stop, and if it traps exits, any other
    /// reason too. While its node stops, a link's `shutdown` is such a request as well, or it would
    /// kill the server whenever the linked process was quicker to obey.
    fn trap_for<'a>(&self, ties: &'a Ties, exit: &Exit) -> Option<&'a Mapper<Exit>> {
        let from_parent = ties.parent == Some(exit.from) || exit.from == self.core().pid(0);
        let stops = match ties.trap_exit {
            Some(_) => from_parent,
            None => exit.reason.is_shutdown() && (from_parent || self.core().is_stopping()),
        };
        ties.parent_exit.as_ref().filter(|_| stops).or(ties.trap_exit.as_ref())
    }

    pub(crate) fn set_parent(&self, parent: Pid) {
        self.ties().map(|mut ties| ties.get().parent.replace(parent));
    }

    /// Makes the process exit at its next preemption point. The first reason stands.
    pub(crate) fn kill(self: &Arc<Self>, reason: Reason) {
        if let Some(ties) = self.ties() {
            self.doom(ties, reason);
        }
    }

    fn doom(self: &Arc<Self>, mut ties: TiesGuard<'_>, reason: Reason) {
        ties.get().exit.get_or_insert(reason);
        self.set_exiting();
        drop(ties);
        self.inbox.close().wake();
        if self.is_mailbox() {
            // It has no code, but it exits in a slice like any other process.
            self.enqueue(Runnable::new(self, Box::pin(pending())));
        }
        self.wake();
        reductions::review();
    }

    /// The reason of a process that is exiting or has exited.
    pub(crate) fn exit_reason(&self) -> Reason {
        match &*self.life.lock() {
            Life::Dead(reason) => reason.clone(),
            Life::Alive { ties, .. } => {
                ties.as_ref().and_then(|ties| ties.exit.clone()).unwrap_or(Reason::NORMAL)
            }
        }
    }

    /// Ends the process, with `reason` unless an exit signal came first.
    ///
    /// Its state is dropped, and its name and resources are free, before anyone hears of the exit.
    /// So a replacement never meets what is left of it.
    pub(crate) fn finish(self: &Arc<Self>, body: Option<Body>, reason: Reason) {
        self.set_exiting();
        // A caller learns more from the monitor than from its dropped `Reply`, so that goes first.
        duty::holding(|| {
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| drop(body))) {
                self.report_crash(&Reason::from_panic(&*panic));
            }
            self.empty_mailbox();
            self.give_up_resources(&reason);
            if let Some((ties, reason)) = self.die(reason) {
                self.cut(*ties, &reason);
            }
        });
    }

    fn die(&self, reason: Reason) -> Option<(Box<Ties>, Reason)> {
        let mut life = self.life.lock();
        let Life::Alive { ties, .. } = &mut *life else { return None };
        let mut ties = ties.take();
        let reason = ties.as_mut().and_then(|ties| ties.exit.take()).unwrap_or(reason);
        if let Some(name) = ties.as_ref().and_then(|ties| ties.name) {
            self.core().names.remove(&name);
        }
        self.core().processes.remove(self.id);
        *life = Life::Dead(reason.clone());
        Some((ties?, reason))
    }

    fn cut(self: &Arc<Self>, ties: Ties, reason: &Reason) {
        reductions::spend(ties.links.len() + ties.watchers.len() + ties.remote_watchers.len());
        drop(ties.suspending);
        for key in ties.timers {
            self.core().timers.remove(key);
        }
        // Here and below, hash order would keep a test from repeating.
        let mut watches = Vec::from_iter(ties.watches);
        watches.sort_unstable_by_key(|(serial, _)| *serial);
        for (serial, watch) in watches {
            self.abandon(serial, watch);
        }
        // As in OTP, one that has both a link and a monitor gets the exit signal first.
        self.tell_links(ties.links, reason);
        self.tell_watchers(ties.watchers, ties.remote_watchers, reason);
        credit::tell(&ties.windows, Room::Unbounded);
        ties.peers.values().for_each(|peer| peer.remove_dependent(self.id));
    }

    #[cold]
    pub(crate) fn report_crash(&self, reason: &Reason) {
        tracing::error!(
            pid = %self.pid(), function = %self.origin, reason = %format_args!("{reason:.1000}"),
            "a process crashed"
        );
    }
}
