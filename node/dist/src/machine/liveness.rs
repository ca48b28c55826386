//! Heartbeats, and the verdict on a silent peer.
//!
//! Traffic only ever moves a deadline later. So a carrier sets a timer for the deadline and asks
//! again when it fires, and no timer is touched while signals flow.

use std::time::{Duration, Instant};

/// How many heartbeats an idle node sends within its peer's patience.
const BEATS_PER_TIMEOUT: u32 = 4;
/// Keeps a peer from asking for a stream of heartbeats.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);

/// Says when an idle connection needs a heartbeat.
#[derive(Debug)]
pub struct Pulse {
    interval: Duration,
    sent: Instant,
}

impl Pulse {
    /// Paces heartbeats for a peer that bears `silence_timeout` of silence.
    pub fn new(silence_timeout: Duration, now: Instant) -> Self {
        Self { interval: (silence_timeout / BEATS_PER_TIMEOUT).max(SHORTEST_INTERVAL), sent: now }
    }

    /// Notes that something has been sent, heartbeat or not.
    pub fn handle_sent(&mut self, now: Instant) {
        self.sent = now;
    }

    /// When a heartbeat is due, unless something is sent first.
    pub fn deadline(&self) -> Instant {
        self.sent + self.interval
    }
}

/// Says when a silent peer is dead.
#[derive(Debug)]
pub struct Watch {
    timeout: Duration,
    heard: Instant,
    /// Whether `heard` stands for bytes that were seen waiting rather than read.
    on_trust: bool,
}

/// What a [`Watch`] makes of the peer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Verdict {
    /// Ask again at this time.
    AliveUntil(Instant),
    /// The peer is down.
    Silent,
}

impl Watch {
    /// Watches a peer that was last heard `now`.
    pub fn new(timeout: Duration, now: Instant) -> Self {
        Self { timeout, heard: now, on_trust: false }
    }

    /// Notes when a byte was last read from the socket.
    pub fn handle_heard(&mut self, at: Instant) {
        if at > self.heard {
            (self.heard, self.on_trust) = (at, false);
        }
    }

    /// Judges the peer.
    ///
    /// A node that was itself suspended finds the deadline past and the peer's heartbeats unread,
    /// so `has_input` looks at the socket once more before the verdict. That saves the peer only
    /// once in a row, or bytes that are never read would keep it alive for ever.
    pub fn poll(&mut self, now: Instant, has_input: impl FnOnce() -> bool) -> Verdict {
        if now >= self.heard + self.timeout {
            if self.on_trust || !has_input() {
                return Verdict::Silent;
            }
            (self.heard, self.on_trust) = (now, true);
        }
        Verdict::AliveUntil(self.heard + self.timeout)
    }
}
