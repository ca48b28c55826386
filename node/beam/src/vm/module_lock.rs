//! One change of a module at a time.
//!
//! Whatever loads, purges or deletes a module holds its lock throughout. So a thousand processes
//! that call a module at once load it once, and they wait for its `on_load` function.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;
use trapline_term::{Atom, Pid};

use crate::error::{LoadError, Result};

#[derive(Default)]
pub(crate) struct ModuleLocks {
    /// The locked modules, each with the process that runs its `on_load` function, if one does.
    locked: Mutex<HashMap<Atom, Option<Pid>>>,
    changed: Notify,
}

pub(crate) struct ModuleLock {
    locks: Arc<ModuleLocks>,
    pub(crate) module: Atom,
}

impl ModuleLocks {
    /// Waits for a module's lock. If the holder waits for an `on_load` function, `gives_up` is
    /// asked about the process that runs it, so that this process never waits for itself.
    pub(crate) async fn acquire(
        self: &Arc<Self>,
        module: Atom,
        gives_up: impl Fn(Pid) -> bool,
    ) -> Result<ModuleLock> {
        loop {
            let changed = self.changed.notified();
            {
                let mut locked = self.locked.lock();
                match locked.get(&module) {
                    None => {
                        locked.insert(module, None);
                        return Ok(ModuleLock { locks: Arc::clone(self), module });
                    }
                    Some(&Some(runner)) if gives_up(runner) => {
                        return Err(LoadError::OnLoadPending(module));
                    }
                    Some(_) => {}
                }
            }
            changed.await;
        }
    }
}

impl ModuleLock {
    /// Notes that the lock is held until `process` has run the module's `on_load` function.
    pub(crate) fn set_on_load_process(&self, process: Pid) {
        self.locks.locked.lock().insert(self.module, Some(process));
        self.locks.changed.notify_waiters();
    }
}

impl Drop for ModuleLock {
    fn drop(&mut self) {
        self.locks.locked.lock().remove(&self.module);
        self.locks.changed.notify_waiters();
    }
}
