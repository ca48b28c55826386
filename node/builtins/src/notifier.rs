//! Events for a process that has asked for them.

use std::fmt;
use std::sync::Arc;

use trapline_runtime::internal::builtins::reductions::{self, BYTES_PER_REDUCTION};
use trapline_runtime::internal::builtins::{Gone, Mapper, Pcb, mapper};

/// Puts events in a process's mailbox, as its own type and past its bound.
pub struct Notifier<E> {
    /// The process that is told.
    pub owner: Arc<Pcb>,
    map: Mapper<(E, usize)>,
}

impl<E: Send + 'static> Notifier<E> {
    /// `map` runs in the process, when a receive reaches the event.
    pub fn new<M: Send + 'static>(
        owner: &Arc<Pcb>,
        map: impl Fn(E) -> M + Send + Sync + 'static,
    ) -> Self {
        let map = mapper(move |(event, bytes): (E, usize)| {
            reductions::spend(bytes / BYTES_PER_REDUCTION);
            map(event)
        });
        Self { owner: Arc::clone(owner), map }
    }

    /// Delivers an event that holds `bytes` of data. They count toward the process's memory limit
    /// at once, and toward its reductions when it reaches the event.
    pub fn notify(&self, event: E, bytes: usize) -> Result<(), Gone> {
        let mut message = (self.map)((event, bytes));
        let stamp = message.stamp_mut();
        stamp.size = stamp.size.saturating_add(bytes.try_into().unwrap_or(u32::MAX));
        self.owner.mailbox().force(message).then_some(()).ok_or(Gone)
    }
}

impl<E> Clone for Notifier<E> {
    fn clone(&self) -> Self {
        Self { owner: self.owner.clone(), map: Arc::clone(&self.map) }
    }
}

impl<E> fmt::Debug for Notifier<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Notifier").field(&self.owner).finish()
    }
}
