//! Which priority runs next.

use std::collections::VecDeque;

use trapline_types::{LowPriority, Priority};

/// The priority whose number is in the lowest two bits.
#[inline]
pub(super) fn numbered(bits: u32) -> Priority {
    match bits & 3 {
        0 => Priority::Low,
        1 => Priority::Normal,
        2 => Priority::High,
        _ => Priority::Max,
    }
}

/// Budgets of `Normal` work to one `Low` slice.
const NORMAL_BUDGETS: u64 = 8;
/// Bounds the time for which a thief holds its victim's lock.
const MOST_STOLEN: usize = 256;

/// A first-in, first-out queue for each priority.
pub(crate) struct Levels<T> {
    levels: [VecDeque<T>; 4],
    len: usize,
    /// A bit for each level that isn't empty.
    occupied: u8,
    /// Reductions that `Normal` processes have spent while a `Low` one waited.
    low_waited: u64,
    budget: u64,
    policy: LowPriority,
}

impl<T> Levels<T> {
    pub(crate) fn new(budget: u32, policy: LowPriority) -> Self {
        let (levels, budget) = (Default::default(), budget.into());
        Self { levels, len: 0, occupied: 0, low_waited: 0, budget, policy }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    fn waiting(&self, priority: Priority) -> u64 {
        self.levels[priority as usize].len() as u64
    }

    /// The highest priority that has a process waiting.
    pub(crate) fn top(&self) -> Option<Priority> {
        self.occupied.checked_ilog2().map(numbered)
    }

    #[inline]
    pub(crate) fn push(&mut self, priority: Priority, task: T) {
        self.levels[priority as usize].push_back(task);
        self.len += 1;
        self.occupied |= 1 << priority as u8;
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<T> {
        let mut priority = self.top()?;
        if priority == Priority::Normal && self.low_is_due() {
            priority = Priority::Low;
        }
        if priority == Priority::Low {
            self.low_waited = 0;
        }
        let process = self.levels[priority as usize].pop_front();
        self.count_out(priority, 1);
        process
    }

    #[inline]
    fn count_out(&mut self, priority: Priority, count: usize) {
        self.len -= count;
        self.occupied &= !(u8::from(self.waiting(priority) == 0) << priority as u8);
    }

    /// Notes what a slice spent.
    pub(crate) fn charge(&mut self, priority: Priority, reductions: u64) {
        if priority == Priority::Normal && self.waiting(Priority::Low) > 0 {
            self.low_waited += reductions.clamp(1, self.budget);
        }
    }

    fn low_is_due(&self) -> bool {
        let (low, normal) = (self.waiting(Priority::Low), self.waiting(Priority::Normal));
        let due = NORMAL_BUDGETS * self.budget;
        low > 0
            && match self.policy {
                LowPriority::Weighted => self.low_waited * low >= due * normal,
                _ => self.low_waited >= due,
            }
    }

    /// Moves a process up to `priority`, and returns whether it is in this queue.
    pub(crate) fn promote(&mut self, priority: Priority, is_it: impl Fn(&T) -> bool) -> bool {
        let find =
            |level: Priority| Some((level, self.levels[level as usize].iter().position(&is_it)?));
        let Some((level, at)) = (0..4).map(numbered).find_map(find) else { return false };
        if level < priority
            && let Some(process) = self.levels[level as usize].remove(at)
        {
            self.count_out(level, 1);
            self.push(priority, process);
        }
        true
    }

    /// Removes up to `most` of the longest-waiting processes of the highest priority.
    pub(crate) fn steal(&mut self, most: usize) -> Option<(Priority, Vec<T>)> {
        let priority = self.top()?;
        let level = &mut self.levels[priority as usize];
        let count = most.min(level.len()).min(MOST_STOLEN);
        let stolen = level.drain(..count).collect();
        self.count_out(priority, count);
        Some((priority, stolen))
    }
}
