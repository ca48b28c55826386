//! When to send a heartbeat, and when a silent peer is dead.
//!
//! Traffic only ever moves a deadline later. So a carrier sets a timer for the deadline and asks
//! again when it fires, and no timer is touched while signals flow.

use std::time::{Duration, Instant};

/// The longest silence timeout that a hello can state, about 49 days.
pub(crate) const LONGEST_SILENCE: Duration = Duration::from_millis(u32::MAX as u64);
/// How many heartbeats an idle node sends within its peer's silence timeout.
const BEATS_PER_TIMEOUT: u32 = 4;
/// Keeps a peer from asking for a stream of heartbeats.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);

/// How long a node may send nothing to a peer that has this `silence_timeout`.
pub fn heartbeat_interval(silence_timeout: Duration) -> Duration {
    (silence_timeout / BEATS_PER_TIMEOUT).max(SHORTEST_INTERVAL)
}

/// Decides when a silent peer is dead.
#[derive(Debug)]
pub struct SilenceDetector {
    timeout: Duration,
    heard: Instant,
    /// Whether `heard` stands for bytes that were seen waiting rather than read.
    is_unread: bool,
}

impl SilenceDetector {
    /// Watches a peer that was last heard `now`.
    pub fn new(timeout: Duration, now: Instant) -> Self {
        Self { timeout, heard: now, is_unread: false }
    }

    /// Notes when a byte was last read from the socket.
    pub fn handle_heard(&mut self, at: Instant) {
        if at > self.heard {
            (self.heard, self.is_unread) = (at, false);
        }
    }

    /// When to ask again, or `None` if the peer is dead.
    ///
    /// A node that was itself suspended finds the deadline past and the peer's heartbeats unread,
    /// so `has_input` looks at the socket once more before the decision. That saves the peer only
    /// once in a row, or bytes that are never read would keep it alive for ever.
    pub fn poll(&mut self, now: Instant, has_input: impl FnOnce() -> bool) -> Option<Instant> {
        if now >= self.heard + self.timeout {
            if self.is_unread || !has_input() {
                return None;
            }
            (self.heard, self.is_unread) = (now, true);
        }
        Some(self.heard + self.timeout)
    }
}
