//! What one subscriber has yet to receive, and what is done when that is too much.

use std::collections::VecDeque;

use trapline_term::Binary;

/// A subscriber that is this many bytes behind is slow, however few values that is.
const MOST_BYTES: usize = 16 << 20;
/// An empty queue keeps room for this many entries.
const KEPT_CAPACITY: usize = 16;

/// What is done about a subscriber that falls behind. It is also behind at 16 MiB of values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Slow {
    /// It keeps this many values. Older ones give way to a [`TopicError::Lagged`]. The default is
    /// this, with 4,096.
    DropOldest(usize),
    /// It keeps only the newest value, and isn't told of those that this has replaced.
    KeepLatest,
    /// It keeps this many values. One more ends the subscription with [`TopicError::TooSlow`].
    Disconnect(usize),
}

impl Default for Slow {
    fn default() -> Self {
        Self::DropOldest(4096)
    }
}

/// What a subscriber gets in place of values.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum TopicError {
    /// This many values were dropped here: the subscriber or the way to its node was too slow, or
    /// they could not be sent.
    #[error("missed {0} of the topic's values")]
    Lagged(u64),
    /// Values may be missing here. A node that uses topics was lost, or one that had published
    /// meanwhile has been connected.
    #[error("may have missed some of the topic's values, since a node was out of reach")]
    Interrupted,
    /// A value was not of the subscriber's type.
    #[error("a value of the topic can't be read: {0}")]
    Unreadable(String),
    /// The subscription has ended, by [`Slow::Disconnect`].
    #[error("unsubscribed for being too slow")]
    TooSlow,
    /// The subscription has ended, since its node has stopped.
    #[error("this node has stopped")]
    Stopped,
    /// There is no subscription, since the key takes more than 16 KiB in the external term format.
    #[error("can't subscribe: the topic's key takes more than 16 KiB")]
    KeyTooLarge,
}

impl TopicError {
    /// Whether nothing comes after this.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::TooSlow | Self::Stopped | Self::KeyTooLarge)
    }
}

pub(super) type Entry = Result<Binary, TopicError>;

pub(super) struct Queue {
    slow: Slow,
    entries: VecDeque<Entry>,
    values: usize,
    bytes: usize,
    has_ended: bool,
}

impl Queue {
    pub(super) fn new(slow: Slow) -> Self {
        let (entries, values, bytes, has_ended) = Default::default();
        Self { slow, entries, values, bytes, has_ended }
    }

    /// Whether it takes no more entries.
    pub(super) fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub(super) fn push(&mut self, entry: Entry) {
        if self.has_ended {
            return;
        }
        let value = match entry {
            Ok(value) => value,
            Err(notice) => return self.push_notice(notice),
        };
        let is_full = |queue: &Self| {
            queue.values >= queue.capacity()
                || queue.values > 0 && queue.bytes + value.len() > MOST_BYTES
        };
        match self.slow {
            Slow::DropOldest(_) => {
                while is_full(self) {
                    self.drop_oldest();
                }
            }
            Slow::KeepLatest => {
                if let Some(older) = self.entries.iter_mut().find(|entry| entry.is_ok()) {
                    self.bytes = value.len();
                    return *older = Ok(value);
                }
            }
            Slow::Disconnect(_) if is_full(self) => {
                return self.push_notice(TopicError::TooSlow);
            }
            Slow::Disconnect(_) => {}
        }
        self.values += 1;
        self.bytes += value.len();
        self.entries.push_back(Ok(value));
    }

    /// Notices that are next to each other become one, so there is at most one for each value.
    fn push_notice(&mut self, notice: TopicError) {
        self.has_ended = notice.is_final();
        match self.entries.back_mut() {
            Some(Err(last)) if !self.has_ended => *last = merge(last, &notice),
            _ => self.entries.push_back(Err(notice)),
        }
    }

    /// Makes one notice of the oldest value and the notices around it.
    fn drop_oldest(&mut self) {
        let (mut notice, values) = (TopicError::Lagged(1), self.values);
        while let Some(entry) = self.entries.front()
            && (entry.is_err() || self.values == values)
        {
            if let Some(Err(other)) = self.take() {
                notice = merge(&notice, &other);
            }
        }
        self.entries.push_front(Err(notice));
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    /// How many values it keeps.
    pub(super) fn capacity(&self) -> usize {
        match self.slow {
            Slow::DropOldest(most) | Slow::Disconnect(most) => most.max(1),
            Slow::KeepLatest => 1,
        }
    }

    /// The first of `promised` entries. If there are fewer, that is because the first is a notice
    /// that has swallowed the others, so it is told in parts.
    pub(super) fn take_one_of(&mut self, promised: usize) -> Entry {
        let is_spare = promised > self.entries.len();
        match self.entries.front_mut() {
            Some(Err(TopicError::Lagged(count @ 2..))) if is_spare => {
                *count -= 1;
                Err(TopicError::Lagged(1))
            }
            _ if is_spare => Err(TopicError::Interrupted),
            _ => self.take().expect("there are as many entries as were promised"),
        }
    }

    pub(super) fn take(&mut self) -> Option<Entry> {
        let entry = self.entries.pop_front()?;
        if let Ok(value) = &entry {
            self.values -= 1;
            self.bytes -= value.len();
        }
        if self.entries.is_empty() {
            self.entries.shrink_to(KEPT_CAPACITY);
        }
        Some(entry)
    }
}

fn merge(one: &TopicError, other: &TopicError) -> TopicError {
    match (one, other) {
        (TopicError::Lagged(one), TopicError::Lagged(other)) => {
            TopicError::Lagged(one.saturating_add(*other))
        }
        _ => TopicError::Interrupted,
    }
}
