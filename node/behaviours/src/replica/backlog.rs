//! The part of a feed that has yet to be sent.

use std::collections::{HashMap, VecDeque};

use super::wire::{BATCH_BYTES, Entry};

/// A peer that is less than this far behind hears of every change.
const NEVER_SQUEEZED: usize = 1 << 16;

/// Its size is bound by the number of members, however long they come and go while the peer lags.
pub(super) struct Backlog {
    entries: VecDeque<Entry>,
    squeeze_at: usize,
}

impl Backlog {
    pub(super) fn new(members: Vec<Entry>) -> Self {
        Self { squeeze_at: next_squeeze(members.len()), entries: members.into() }
    }

    pub(super) fn push(&mut self, entry: Entry) {
        self.entries.push_back(entry);
        if self.entries.len() >= self.squeeze_at {
            self.squeeze();
            self.squeeze_at = next_squeeze(self.entries.len());
        }
    }

    /// The next message's worth, if there is anything.
    pub(super) fn take_batch(&mut self) -> Option<Vec<Entry>> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some(entry) = self.entries.pop_front()
        {
            bytes += entry.size();
            batch.push(entry);
        }
        if batch.is_empty() {
            *self = Self::new(Vec::new());
        }
        (!batch.is_empty()).then_some(batch)
    }

    /// Drops the changes that undo each other.
    ///
    /// One member's joins and leaves alternate, so an odd number of them comes to the same as the
    /// first, and an even number to nothing. Keeping the first keeps it ahead of later marks.
    fn squeeze(&mut self) {
        let mut is_odd = HashMap::<_, bool>::new();
        for (key, id) in self.entries.iter().filter_map(Entry::membership) {
            *is_odd.entry((key.clone(), id)).or_default() ^= true;
        }
        self.entries.retain(|entry| match entry.membership() {
            Some((key, id)) => is_odd.remove(&(key.clone(), id)) == Some(true),
            None => true,
        });
    }
}

/// Doubling makes the cost of squeezing constant for each entry.
fn next_squeeze(len: usize) -> usize {
    NEVER_SQUEEZED.max(len * 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn join(id: u64) -> Entry {
        Entry::Join("key".into(), id)
    }

    fn leave(id: u64) -> Entry {
        Entry::Leave("key".into(), id)
    }

    #[test]
    fn churn_does_not_pile_up_and_what_matters_keeps_its_place() {
        let mut backlog = Backlog::new(vec![join(1), join(2)]);
        for entry in [leave(0), Entry::Mark, leave(1), leave(2), join(2), join(3)] {
            backlog.push(entry);
        }
        for id in 10..10 + 2 * NEVER_SQUEEZED as u64 {
            backlog.push(join(id));
            backlog.push(leave(id));
            assert!(backlog.entries.len() < NEVER_SQUEEZED);
        }
        backlog.squeeze();
        assert_eq!(backlog.take_batch().unwrap(), [join(2), leave(0), Entry::Mark, join(3)]);
        assert_eq!(backlog.take_batch(), None);
    }
}
