//! How many messages have gone to each address whose mailbox may yet turn out to be bounded.
//!
//! A bounded mailbox announces its window in answer to the first message. So a count matters for one
//! round trip, and once there are many, all that have lasted that long are swept away.

use foldhash::HashMap;

/// How many addresses are counted before a sweep begins.
const SWEEP_AT: usize = 4096;

/// What is known of an address that has no window.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    Sent(u32),
    /// Its node has said that senders need not wait.
    Unbounded,
}

/// By the hash of the address.
#[derive(Default)]
pub(super) struct Tally {
    recent: HashMap<u64, Standing>,
    /// What the sweep that is under way will forget.
    older: Option<HashMap<u64, Standing>>,
}

impl Tally {
    /// Counts a message, and gives the standing before it.
    pub(super) fn count(&mut self, key: u64) -> Standing {
        let standing = self.recent.entry(key).or_insert_with(|| {
            self.older.as_mut().and_then(|older| older.remove(&key)).unwrap_or(Standing::Sent(0))
        });
        let before = *standing;
        if let Standing::Sent(count) = standing {
            *count += 1;
        }
        before
    }

    pub(super) fn mark_unbounded(&mut self, key: u64) {
        self.forget(key);
        self.recent.insert(key, Standing::Unbounded);
    }

    /// Gives the number of messages that were counted.
    pub(super) fn forget(&mut self, key: u64) -> u32 {
        match self.recent.remove(&key).or_else(|| self.older.as_mut()?.remove(&key)) {
            Some(Standing::Sent(count)) => count,
            _ => 0,
        }
    }

    /// Returns whether a sweep has begun, which a round trip must [end](Self::end_sweep).
    pub(super) fn begin_sweep(&mut self) -> bool {
        let is_due = self.recent.len() >= SWEEP_AT && self.older.is_none();
        if is_due {
            self.older = Some(std::mem::take(&mut self.recent));
        }
        is_due
    }

    pub(super) fn end_sweep(&mut self) {
        self.older = None;
    }
}
