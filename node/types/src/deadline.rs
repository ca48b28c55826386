//! The one timeout: that of a receive in Rust or bytecode, a send, a call and the timers' task.

use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::task::coop::unconstrained;
use tokio::time::{Instant, Sleep, sleep_until};

/// A limit on a wait. It reads the clock and sets a timer only once the operation has to wait.
#[derive(Debug, Default)]
pub struct Deadline {
    limit: Limit,
    /// A timer also serves later limits that are no earlier: if it fires too soon, the next poll
    /// sets another. So a process that makes call after call doesn't set a timer for each.
    timer: Option<Pin<Box<Sleep>>>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq)]
enum Limit {
    #[default]
    Never,
    /// Nanoseconds from the first poll.
    After(u64),
    At(Instant),
}

impl Deadline {
    /// No limit.
    pub const NEVER: Self = Self { limit: Limit::Never, timer: None };

    /// A limit of `duration` from the first poll.
    #[inline]
    pub fn after(duration: Duration) -> Self {
        let limit = duration.as_nanos().try_into().map_or(Limit::Never, Limit::After);
        Self { limit, timer: None }
    }

    /// Whether it allows no wait at all.
    #[inline]
    pub fn is_zero(&self) -> bool {
        self.limit == Limit::After(0)
    }

    /// When the time is up, if the wait has begun.
    #[inline]
    pub fn instant(&self) -> Option<Instant> {
        if let Limit::At(instant) = self.limit { Some(instant) } else { None }
    }

    /// Sets a new limit. It must be polled with the same waker as the last.
    #[inline]
    pub fn set(&mut self, instant: Option<Instant>) {
        self.limit = instant.map_or(Limit::Never, Limit::At);
    }

    /// Is ready when the time is up.
    #[inline]
    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        match self.limit {
            Limit::Never => {
                self.timer = None;
                Poll::Pending
            }
            Limit::After(0) => Poll::Ready(()),
            Limit::After(ns) => self.poll_timer(cx, Instant::now() + Duration::from_nanos(ns)),
            Limit::At(instant) => self.poll_timer(cx, instant),
        }
    }

    fn poll_timer(&mut self, cx: &mut Context<'_>, instant: Instant) -> Poll<()> {
        self.limit = Limit::At(instant);
        let timer = match &mut self.timer {
            Some(timer) if timer.deadline() < instant && !timer.is_elapsed() => {
                return Poll::Pending;
            }
            Some(timer) if timer.deadline() == instant => timer,
            timer => timer.insert(Box::pin(sleep_until(instant))),
        };
        // A poll that tokio's budget has cut short would leave the timer without a waker.
        pin!(unconstrained(timer)).poll(cx)
    }
}
