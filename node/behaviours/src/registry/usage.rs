//! Keeping a server from its idle stop while a message may be on its way.
//!
//! A look-up and the decision to stop take the same lock. So either the look-up comes first, and the
//! server stays, or it finds no holder and starts the next.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// How a process is used through its keys.
#[derive(Default)]
pub(super) struct Usage(Mutex<State>);

#[derive(Default)]
struct State {
    /// When a caller that would have started it last got its address.
    last: Option<Instant>,
    senders: usize,
    is_retired: bool,
}

/// The process doesn't retire while this lasts, nor within its timeout of when this began.
pub(super) struct Use(Arc<Usage>);

impl Usage {
    pub(super) fn begin(self: &Arc<Self>) -> Option<Use> {
        let (now, mut state) = (Instant::now(), self.0.lock());
        (!state.is_retired).then(|| {
            state.last = Some(now);
            state.senders += 1;
            Use(Arc::clone(self))
        })
    }

    pub(super) fn is_retired(&self) -> bool {
        self.0.lock().is_retired
    }

    /// Retires the process, unless it is in use. One that nobody would start again is never in use.
    pub(super) fn retire(&self, timeout: Duration, has_mail: impl FnOnce() -> bool) -> bool {
        let mut state = self.0.lock();
        let is_in_use = |last: Instant| state.senders > 0 || last.elapsed() < timeout || has_mail();
        state.is_retired = !state.last.is_some_and(is_in_use);
        state.is_retired
    }
}

impl Drop for Use {
    fn drop(&mut self) {
        self.0.0.lock().senders -= 1;
    }
}
