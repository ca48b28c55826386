//! Erlang's `suspend_process`.
//!
//! A suspended process stays [asked](Guest::is_asked), so no other pays for looking whether it is.

use std::sync::Arc;
use std::sync::atomic::Ordering::Release;

use trapline_term::Pid;

use super::{Guest, Resident};
use crate::process::Pcb;

/// Keeps a process suspended until it is dropped, as it is when its holder exits.
pub(crate) struct Suspension(Arc<Pcb>);

impl Drop for Suspension {
    fn drop(&mut self) {
        if let Some(mut ties) = self.0.ties() {
            ties.get().suspensions -= 1;
        }
        self.0.wake();
    }
}

impl Guest {
    /// Suspends a bytecode process once more, from the end of its slice.
    pub fn suspend(&self, Resident(other): &Resident) {
        let Some(mut ties) = other.ties() else { return };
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
