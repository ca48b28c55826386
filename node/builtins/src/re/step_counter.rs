//! Counting a search's work, and stopping it.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// One item of a pattern, such as `a*`, can run over any part of the subject.
const BYTES_PER_STEP: usize = 8;

pub(super) struct StepCounter<'a> {
    steps: u64,
    limit: u64,
    position: usize,
    /// Set by another thread when nobody wants the result any more.
    cancelled: &'a AtomicBool,
}

impl<'a> StepCounter<'a> {
    pub(super) fn new(position: usize, limit: u64, cancelled: &'a AtomicBool) -> Self {
        Self { steps: 0, limit, position, cancelled }
    }

    /// Counts trying one item of the pattern at `position`, and getting there.
    #[inline]
    pub(super) fn step(&mut self, position: usize) -> ControlFlow<()> {
        let moved = position.abs_diff(self.position) / BYTES_PER_STEP;
        self.steps = self.steps.saturating_add(1 + moved as u64);
        self.position = position;
        if self.steps > self.limit || self.cancelled.load(Relaxed) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    pub(super) fn steps(&self) -> u64 {
        self.steps
    }
}
