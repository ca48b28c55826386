//! One change of a module at a time.
//!
//! Whatever loads, purges or deletes a module has its turn throughout. So a thousand processes that
//! call a module at once load it once, and they wait for its `on_load` function.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;
use trapline_term::{Atom, Pid};

use crate::error::{LoadError, Result};

#[derive(Default)]
pub(crate) struct ModuleLocks {
    /// Each with the process that runs its `on_load` function, if one does.
    taken: Mutex<HashMap<Atom, Option<Pid>>>,
    changed: Notify,
}

pub(crate) struct ModuleLock {
    turns: Arc<ModuleLocks>,
    pub(crate) module: Atom,
}

impl ModuleLocks {
    /// Waits for a module's turn, unless it `gives_up` on the process that runs its `on_load` function.
    pub(crate) async fn take(
        self: &Arc<Self>,
        module: Atom,
        gives_up: impl Fn(Pid) -> bool,
    ) -> Result<ModuleLock> {
        loop {
            let changed = self.changed.notified();
            {
                let mut taken = self.taken.lock();
                match taken.get(&module) {
                    None => {
                        taken.insert(module, None);
                        return Ok(ModuleLock { turns: Arc::clone(self), module });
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
    /// Notes that the turn won't end before `process` does.
    pub(crate) fn awaits(&self, process: Pid) {
        self.turns.taken.lock().insert(self.module, Some(process));
        self.turns.changed.notify_waiters();
    }
}

impl Drop for ModuleLock {
    fn drop(&mut self) {
        self.turns.taken.lock().remove(&self.module);
        self.turns.changed.notify_waiters();
    }
}
