//! A node's survey of itself, and the rates that follow from two surveys.
//!
//! Names and states are plain text here, so that a newer node's unknown ones can be shown.

use serde::Deserialize;

#[derive(Debug, Deserialize)]
pub(super) struct Survey {
    #[serde(rename = "vitals")]
    pub(super) counters: Counters,
    pub(super) processes: Vec<Process>,
}

#[derive(Debug, Clone, Deserialize)]
pub(super) struct Counters {
    pub(super) status: Status,
    pub(super) schedulers: Vec<Scheduler>,
    pub(super) peers: Vec<Peer>,
    pub(super) resident_memory: Option<u64>,
}

#[derive(Debug, Clone, Deserialize)]
pub(super) struct Status {
    pub(super) name: String,
    pub(super) uptime_ms: u64,
    pub(super) processes: u64,
}

#[derive(Debug, Clone, Deserialize)]
pub(super) struct Scheduler {
    pub(super) busy_us: u64,
    pub(super) reductions: u64,
    pub(super) run_queue: u64,
    pub(super) running: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
pub(super) struct Peer {
    pub(super) name: String,
    pub(super) epoch: u64,
    pub(super) up: bool,
    pub(super) erlang: bool,
    pub(super) sent: Traffic,
    pub(super) received: Traffic,
    pub(super) buffered: u64,
    pub(super) trapped: u64,
}

#[derive(Debug, Clone, Deserialize)]
pub(super) struct Traffic {
    pub(super) signals: u64,
    pub(super) bytes: u64,
}

#[derive(Debug, Deserialize)]
pub(super) struct Process {
    pub(super) id: u64,
    pub(super) name: Option<String>,
    pub(super) label: Option<String>,
    pub(super) function: String,
    pub(super) status: String,
    pub(super) waiting_for: Option<String>,
    pub(super) priority: String,
    pub(super) reductions: u64,
    pub(super) recent_reductions: u64,
    pub(super) queue_len: u64,
    pub(super) memory: u64,
}

/// A survey, and the one before it on the same connection. Without that there are no rates.
#[derive(Debug)]
pub(super) struct Snapshot {
    pub(super) survey: Survey,
    pub(super) before: Option<Counters>,
}

impl Snapshot {
    /// The time between the two surveys, by the node's clock.
    pub(super) fn seconds(&self) -> Option<f64> {
        let then = self.before.as_ref()?.status.uptime_ms;
        let millis = self.survey.counters.status.uptime_ms.checked_sub(then)?;
        (millis > 0).then(|| millis as f64 / 1e3)
    }

    pub(super) fn per_second(&self, growth: u64) -> Option<u64> {
        Some((growth as f64 / self.seconds()?).round() as u64)
    }

    pub(super) fn scheduler_rate(&self, index: usize, of: fn(&Scheduler) -> u64) -> Option<u64> {
        let then = self.before.as_ref()?.schedulers.get(index)?;
        self.per_second(of(self.survey.counters.schedulers.get(index)?).saturating_sub(of(then)))
    }

    /// A peer's counters start from zero with each connection.
    pub(super) fn peer_rate(&self, peer: &Peer, of: fn(&Peer) -> u64) -> Option<u64> {
        let then = self.before.as_ref()?.peers.iter().find(|then| then.epoch == peer.epoch);
        self.per_second(of(peer).saturating_sub(then.map_or(0, of)))
    }
}
