//! A priority server's own queue.

use std::collections::{BTreeMap, VecDeque};

/// An empty queue keeps room for this many messages, and gives back what a burst took beyond it.
const KEPT_CAPACITY: usize = 256;

/// How soon a priority server handles a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Urgency {
    /// Never. The caller of a call is told at once that it went unanswered.
    Drop,
    /// Before every lower level.
    Level(i64),
    /// Before every level, as system messages are.
    Infinity,
}

impl Urgency {
    /// Level 0, which is the default.
    pub const NORMAL: Self = Self::Level(0);
}

impl From<i64> for Urgency {
    fn from(level: i64) -> Self {
        Self::Level(level)
    }
}

/// One queue for each urgency in use.
pub(super) struct Backlog<T> {
    /// None of them is empty.
    levels: BTreeMap<Urgency, VecDeque<T>>,
    /// The last one that was, so that a server without a backlog doesn't allocate.
    spare: VecDeque<T>,
    len: usize,
}

impl<T> Default for Backlog<T> {
    fn default() -> Self {
        Self { levels: BTreeMap::new(), spare: VecDeque::new(), len: 0 }
    }
}

impl<T> Backlog<T> {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn push(&mut self, urgency: Urgency, item: T) {
        self.levels
            .entry(urgency)
            .or_insert_with(|| std::mem::take(&mut self.spare))
            .push_back(item);
        self.len += 1;
    }

    /// Removes the oldest of the most urgent items.
    pub(super) fn pop(&mut self) -> Option<T> {
        self.pop_where(|_| true)
    }

    /// The same among those of the most urgent items that are `wanted`.
    pub(super) fn pop_where(&mut self, wanted: impl FnMut(&T) -> bool) -> Option<T> {
        let mut level = self.levels.last_entry()?;
        let index = level.get().iter().position(wanted)?;
        let item = level.get_mut().remove(index);
        self.len -= 1;
        if level.get().is_empty() {
            self.spare = level.remove();
            self.spare.shrink_to(KEPT_CAPACITY);
        }
        item
    }
}
