//! The node's clock, and timers that are known by a reference.
//!
//! A timer's reference holds its key, so no table is needed to find it. A fifth word tells it from
//! the references that processes make.

use std::time::{Duration, SystemTime};

use trapline_term::{Ref, Term};

use super::Guest;
use crate::node::Core;
use crate::timer::TimerKey;
use crate::{Dest, Timer};

const MARK: u32 = 1;

impl Guest {
    /// The time since the node started.
    #[inline]
    pub fn uptime(&self) -> Duration {
        self.pcb.core().started.elapsed()
    }

    /// When that was.
    #[inline]
    pub fn started_at(&self) -> SystemTime {
        self.pcb.core().started_at
    }

    /// Sends a message when the node's [uptime](Guest::uptime) is `due`. The message may hold the
    /// timer's reference. A timer for a pid ends with that process.
    pub fn start_timer(
        &self,
        due: Duration,
        to: Dest,
        message: impl FnOnce(Ref) -> Term + Send + 'static,
    ) -> Ref {
        let (core, node) = (self.pcb.core(), self.node().clone());
        let owner = match to.pid().map(|pid| core.process(pid)) {
            Some(None) => return self.make_ref(),
            owner => owner.flatten(),
        };
        let send =
            move |key| drop(node.addr(to).force_send(message(node.core.timer_reference(key))));
        let deadline = core.started + due.min(Duration::from_nanos(u64::MAX));
        core.timer_reference(Timer::start_at(self.node(), owner, deadline, send).key())
    }

    /// Whether a timer stands still, because the process that it is aimed at is suspended.
    pub fn is_paused(&self, timer: &Timer) -> bool {
        self.pcb.core().timers.is_paused(timer.key())
    }

    /// The timer that `reference` stands for, whether or not it is still running.
    pub fn timer(&self, reference: Ref) -> Option<Timer> {
        let core = self.pcb.core();
        let &[number_low, number_high, due_low, due_high, MARK] = reference.words() else {
            return None;
        };
        let join = |high, low| u64::from(high) << 32 | u64::from(low);
        let deadline = core.started + Duration::from_nanos(join(due_high, due_low));
        let key = (deadline, join(number_high, number_low));
        (core.timer_reference(key) == reference).then(|| Timer::with_key(self.node(), key))
    }
}

impl Core {
    fn timer_reference(&self, (deadline, number): TimerKey) -> Ref {
        let due = (deadline - self.started).as_nanos() as u64;
        let words = [number as u32, (number >> 32) as u32, due as u32, (due >> 32) as u32, MARK];
        Ref::new(self.name().atom(), self.creation(), &words).expect("a reference holds five words")
    }
}
