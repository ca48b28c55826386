//! Staying awake for an answer.
//!
//! A thread that sleeps takes tens of microseconds to wake, which is longer than a round trip to a
//! nearby node. So when an idle node has sent something, the socket's task keeps its thread for a
//! moment, and asks the kernel for input itself. Polling through tokio would defeat that: each yield
//! wakes another worker, which goes to sleep on the sockets and must be woken by the answer.

use std::sync::Arc;
use std::time::Instant;

use trapline_runtime::internal::Peer;

use super::wire::Wire;

/// After this many misses in a row, one wait in 64 is a busy one.
const MOST_MISSES: u32 = 6;

pub(crate) struct Vigil {
    peer: Arc<Peer>,
    wire: Wire,
    hope: Hope,
}

/// Makes busy waits rarer and rarer while no answer comes in time.
#[derive(Default)]
struct Hope {
    misses: u32,
    /// Chances to wait that are to be passed up.
    skip: u32,
}

impl Vigil {
    pub(crate) fn new(peer: Arc<Peer>, wire: Wire) -> Self {
        Self { peer, wire, hope: Hope::default() }
    }

    /// Holds the thread while an answer may be near, unless there `is_work` for it.
    pub(super) fn keep(&mut self, is_work: impl Fn() -> bool) {
        let core = self.peer.core();
        let is_needed = || is_work() || !core.is_idle();
        let patience = core.settings().busy_wait;
        if patience.is_zero() || is_needed() || !self.peer.has_just_spoken() {
            return;
        }
        self.hope.try_wait(|| {
            let began = Instant::now();
            while !self.wire.has_input() && !is_needed() && began.elapsed() < patience {}
            began.elapsed() < patience
        });
    }
}

impl Hope {
    /// Takes or passes up a chance to `wait`, which says whether it has ended in time.
    fn try_wait(&mut self, wait: impl FnOnce() -> bool) {
        if self.skip > 0 {
            self.skip -= 1;
        } else {
            self.misses = if wait() { 0 } else { MOST_MISSES.min(self.misses + 1) };
            self.skip = (1 << self.misses) - 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Hope;

    #[test]
    fn waits_grow_rare_while_they_are_in_vain_and_come_back_with_the_first_answer() {
        let (mut hope, mut taken) = (Hope::default(), Vec::new());
        for chance in 0..257 {
            hope.try_wait(|| {
                taken.push(chance);
                chance > 200
            });
        }
        assert_eq!(taken, [0, 2, 6, 14, 30, 62, 126, 190, 254, 255, 256]);
    }
}
