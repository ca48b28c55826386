//! Timers that end with the process that their message is for.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use tokio::time::Instant;
use trapline_types::panic_reason;

use super::{Core, Pcb};
use crate::scheduler::{TimerKey, reductions};

pub struct TimerEntry {
    owner: Option<Arc<Pcb>>,
    send: Box<dyn FnOnce(TimerKey) + Send>,
}

impl TimerEntry {
    fn disown(&self, key: TimerKey) {
        self.owner.as_ref().map(|owner| owner.update(|relations| relations.timers.remove(&key)));
    }

    pub(crate) fn fire(key: TimerKey, entry: Self) {
        entry.disown(key);
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| (entry.send)(key))) {
            tracing::error!(reason = %panic_reason(&*panic), "a timer's message could not be sent");
        }
    }
}

impl Core {
    /// Calls `send` at `deadline`, unless `owner` has exited by then.
    pub fn start_timer(
        &self,
        owner: Option<Arc<Pcb>>,
        deadline: Instant,
        send: impl FnOnce(TimerKey) + Send + 'static,
    ) -> TimerKey {
        reductions::spend(1);
        // An entry that isn't used holds a user's message, and so must be dropped after the locks.
        let mut entry = Some(TimerEntry { owner: owner.clone(), send: Box::new(send) });
        let mut relations = owner.as_ref().map(|owner| owner.relations());
        self.timers.start(deadline, |key| {
            if let Some(relations) = &mut relations {
                relations.as_mut()?.timers.insert(key);
            }
            entry.take_if(|_| !self.is_closed())
        })
    }

    /// Stops a timer, and returns whether that was in time. If not, its message has been sent.
    pub fn cancel_timer(&self, key: TimerKey) -> bool {
        let was_running = self.timers.remove(key).inspect(|entry| entry.disown(key)).is_some();
        if !was_running {
            self.timers.wait_for_firing();
        }
        was_running
    }
}
