//! Erlang's `suspend_process`.
//!
//! A process checks for a suspension only when it [has questions](Guest::is_asked), so that flag stays
//! set while it is suspended. The timers that are aimed at it stand still meanwhile.

use std::sync::Arc;
use std::sync::atomic::Ordering::Release;

use trapline_term::Pid;

use super::{Guest, Resident};
use crate::process::Pcb;
use crate::timer::Timers;

/// Keeps a process suspended until it is dropped, as it is when its holder exits.
pub(crate) struct Suspension(Arc<Pcb>);

impl Drop for Suspension {
    fn drop(&mut self) {
        if let Some(mut ties) = self.0.ties() {
            let ties = ties.get();
            ties.suspensions -= 1;
            if ties.suspensions == 0 && !ties.timers.is_empty() {
                Timers::resume(&self.0.node, ties.timers.iter().copied());
            }
        }
        self.0.wake();
    }
}

impl Guest {
    /// Suspends a bytecode process once more, from the end of its slice.
    pub fn suspend(&self, Resident(other): &Resident) {
        let Some(mut ties) = other.ties() else { return };
        if ties.get().suspensions == 0 {
            other.core().timers.pause(ties.get().timers.iter().copied());
        }
        ties.get().suspensions += 1;
        other.is_asked.store(true, Release);
        drop(ties);
        let suspension = Suspension(Arc::clone(other));
        if let Some(mut ties) = self.pcb.ties() {
            ties.get().suspending.push(suspension);
        }
    }

    /// Undoes one [`Guest::suspend`], and returns whether there was one.
    pub fn resume(&self, Resident(other): &Resident) -> bool {
        let undone = self.pcb.ties().and_then(|mut ties| {
            let held = &mut ties.get().suspending;
            let at = held.iter().rposition(|Suspension(held)| Arc::ptr_eq(held, other))?;
            Some(held.swap_remove(at))
        });
        undone.is_some()
    }

    /// Whether this process must not run. It is woken when that changes.
    pub fn is_suspended(&self) -> bool {
        self.pcb.is_suspended()
    }
}

impl Pcb {
    fn is_suspended(&self) -> bool {
        self.ties().is_some_and(|ties| ties.peek().is_some_and(|ties| ties.suspensions > 0))
    }
}

impl Resident {
    /// Whether any process has suspended it.
    pub fn is_suspended(&self) -> bool {
        self.0.is_suspended()
    }

    /// The process of each suspension that it holds, in order.
    pub fn suspending(&self) -> Vec<Pid> {
        let mut all: Vec<_> =
            self.look(|ties| ties.suspending.iter().map(|held| held.0.pid()).collect());
        all.sort_unstable();
        all
    }
}
