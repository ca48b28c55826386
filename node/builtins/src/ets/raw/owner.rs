//! A table's owner, and how the table passes to another.
//!
//! The new owner adopts the table under the table's lock. If it exits straight away, its exit waits
//! for that lock, and then finds that it is the owner.

use std::fmt;
use std::mem;
use std::sync::Arc;

use trapline_runtime::internal::builtins::{Pcb, Resource};
use trapline_term::Pid;

use super::{CallingProcess, RawTable, Right, State};
use crate::ets::{Access, Result, TableError};

type NotifyOwner = dyn Fn(&Arc<RawTable>, Pid) + Send + Sync;

/// A process that is to get a table, and how it is told.
#[derive(Clone)]
pub struct NewOwner {
    process: Arc<Pcb>,
    notify: Arc<NotifyOwner>,
}

impl NewOwner {
    /// `notify` is given the table and its last owner, after the change and with no lock held.
    /// It may run as that owner exits, so it must not panic.
    pub fn new(
        process: Arc<Pcb>,
        notify: impl Fn(&Arc<RawTable>, Pid) + Send + Sync + 'static,
    ) -> Self {
        Self { process, notify: Arc::new(notify) }
    }

    pub(super) fn pid(&self) -> Pid {
        self.process.pid()
    }
}

impl RawTable {
    /// `ets:give_away/3`. The heir stays as it is.
    pub fn give_away(self: &Arc<Self>, caller: CallingProcess, to: &NewOwner) -> Result<()> {
        let from = self.locked(caller, Right::Own, |state| self.hand_over(state, to))??;
        (to.notify)(self, from);
        Ok(())
    }

    /// Fails unless the caller owns the table, with [`TableError::Denied`] if it can't even write.
    pub fn check_owner(&self, caller: CallingProcess) -> Result<()> {
        self.locked(caller, Right::Write, |state| state.check(caller, Right::Own))?
    }

    /// Sets who gets the table when its owner exits.
    pub fn set_heir(&self, caller: CallingProcess, mut heir: Option<NewOwner>) -> Result<()> {
        // The old heir is dropped here, after the lock.
        self.locked(caller, Right::Own, |state| mem::swap(&mut state.heir, &mut heir))
    }

    /// Sets who may use the table.
    pub fn set_access(&self, caller: CallingProcess, access: Access) -> Result<()> {
        self.locked(caller, Right::Own, |state| state.access = access)
    }

    /// Returns the old owner.
    fn hand_over(self: &Arc<Self>, state: &mut State, to: &NewOwner) -> Result<Pid> {
        if to.process == state.owner || to.process.adopt(Arc::clone(self) as _).is_err() {
            return Err(TableError::BadOwner);
        }
        let old = mem::replace(&mut state.owner, to.process.clone());
        old.release(&**self);
        Ok(old.pid())
    }
}

impl Resource for RawTable {
    fn owner_exited(self: Arc<Self>, owner: &Arc<Pcb>) {
        let mut guard = self.state.write();
        let Some(state) = guard.as_mut().filter(|state| state.owner == *owner) else { return };
        match state.heir.clone() {
            Some(heir) if self.hand_over(state, &heir).is_ok() => {
                drop(guard);
                (heir.notify)(&self, owner.pid());
            }
            _ => drop(self.tear_down(guard)),
        }
    }
}

impl fmt::Debug for NewOwner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NewOwner({})", self.pid())
    }
}
