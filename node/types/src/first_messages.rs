//! The count of messages to mailboxes on another node, before that has said whether they are bounded.

use foldhash::HashMap;

/// How many addresses are counted before a sweep begins.
const SWEEP_AT: usize = 4096;

/// What is known of an address that has no window.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Known {
    /// This many messages have gone to it.
    Sent(u32),
    /// Its node has said that senders need not wait.
    Unbounded,
}

/// How many messages have gone to each address, by its hash, whose mailbox may yet turn out to be
/// bounded. A count matters for one round trip, so once there are many, the older ones are swept away.
#[derive(Debug, Default)]
pub struct FirstMessages {
    recent: HashMap<u64, Known>,
    /// What the sweep that is under way will forget.
    older: Option<HashMap<u64, Known>>,
}

impl FirstMessages {
    /// Counts a message, and gives what was known before it.
    pub fn count(&mut self, key: u64) -> Known {
        let known = self.recent.entry(key).or_insert_with(|| {
            self.older.as_mut().and_then(|older| older.remove(&key)).unwrap_or(Known::Sent(0))
        });
        let before = *known;
        if let Known::Sent(count) = known {
            *count += 1;
        }
        before
    }

    /// Stops counting for an address whose senders need not wait.
    pub fn mark_unbounded(&mut self, key: u64) {
        self.forget(key);
        self.recent.insert(key, Known::Unbounded);
    }

    /// Gives the number of messages that were counted.
    pub fn forget(&mut self, key: u64) -> u32 {
        match self.recent.remove(&key).or_else(|| self.older.as_mut()?.remove(&key)) {
            Some(Known::Sent(count)) => count,
            _ => 0,
        }
    }

    /// Returns whether a sweep has begun, which a round trip must [end](Self::end_sweep).
    pub fn begin_sweep(&mut self) -> bool {
        let is_due = self.recent.len() >= SWEEP_AT && self.older.is_none();
        if is_due {
            self.older = Some(std::mem::take(&mut self.recent));
        }
        is_due
    }

    /// Forgets the addresses that have had no message since the sweep began.
    pub fn end_sweep(&mut self) {
        self.older = None;
    }
}
