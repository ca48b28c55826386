//! The run queue: who runs next on one scheduler.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

/// How urgently a process runs.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    /// Runs between `Normal` processes, as [`LowPriority`] says.
    Low,
    /// The default.
    #[default]
    Normal,
    /// Runs before every `Normal` and `Low` process on its scheduler.
    High,
    /// Runs before all others, and cuts their slices short when it wakes.
    Max,
}

impl Priority {
    pub(crate) const ALL: [Self; 4] = [Self::Low, Self::Normal, Self::High, Self::Max];
}

/// How `Low` processes share a scheduler with `Normal` ones.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LowPriority {
    /// One `Low` slice follows every 8 budgets of `Normal` work. Among hundreds of busy `Normal`
    /// processes, a few `Low` ones each get more time than a `Normal` one.
    #[default]
    Classic,
    /// Each `Low` process gets at most an eighth of the time of a `Normal` one.
    Weighted,
}

/// Budgets of `Normal` work to one `Low` slice.
const NORMAL_BUDGETS: u64 = 8;
/// Bounds the time for which a thief holds its victim's lock.
const MOST_STOLEN: usize = 256;

/// A first-in, first-out queue for each priority.
pub(crate) struct RunQueue<T> {
    levels: [VecDeque<T>; 4],
    len: usize,
    /// A bit for each level that isn't empty.
    occupied: u8,
    /// Reductions that `Normal` processes have spent while a `Low` one waited.
    low_waited: u64,
    budget: u64,
    policy: LowPriority,
}

impl<T> RunQueue<T> {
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
        self.occupied.checked_ilog2().map(|level| Priority::ALL[level as usize & 3])
    }

    #[inline]
    pub(crate) fn push(&mut self, priority: Priority, process: T) {
        self.levels[priority as usize].push_back(process);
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
                LowPriority::Classic => self.low_waited >= due,
                LowPriority::Weighted => self.low_waited * low >= due * normal,
            }
    }

    /// Moves a process up to `priority`, and returns whether it is in this queue.
    pub(crate) fn promote(&mut self, priority: Priority, is_it: impl Fn(&T) -> bool) -> bool {
        let find =
            |level: Priority| Some((level, self.levels[level as usize].iter().position(&is_it)?));
        let Some((level, at)) = Priority::ALL.into_iter().find_map(find) else { return false };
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn s8_a_thief_takes_the_oldest_of_the_highest_priority() {
        let mut queue = RunQueue::new(2000, LowPriority::Classic);
        queue.push(Priority::Normal, "normal");
        for process in ["first", "second", "third"] {
            queue.push(Priority::High, process);
        }
        assert_eq!(queue.steal(2), Some((Priority::High, vec!["first", "second"])));
        assert_eq!(queue.steal(2), Some((Priority::High, vec!["third"])));
        assert_eq!(queue.steal(2), Some((Priority::Normal, vec!["normal"])));
        assert_eq!(queue.steal(2), None);
    }
}
