//! A connection's outbound buffer.
//!
//! Small signals share one queue. A large one opens a *lane* for its sender, and that sender's
//! later signals queue in the lane behind it. Each batch is the shared queue and then one chunk from
//! the next lane, so a small signal never waits for more than a chunk of someone else's bulk.

use std::collections::VecDeque;

use trapline_term::etf::Rope;

use super::signal::{Piece, Signal};
use crate::Reason;

/// Whether a connection has more to send.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Flow {
    /// Write the pieces, and ask again.
    Open,
    /// There will be no more. End the stream so that what was written still arrives.
    Finished,
}

pub(super) struct Outbox {
    /// The bound of the shared queue, and of each lane, in bytes.
    bound: usize,
    small: Vec<Piece>,
    small_bytes: usize,
    /// Only the first [`Piece::STREAMS`] take turns. A lane goes to the back after each body.
    lanes: VecDeque<Lane>,
    streams: u64,
    /// Whether the peer reads the notes after a term. That is known only once it is up.
    pub(super) keeps_notes: bool,
}

struct Lane {
    sender: u64,
    queue: VecDeque<Signal>,
    bytes: usize,
    /// The rest of the body that is under way.
    sending: Option<(u64, Rope)>,
    /// Whether that body, when there is one, is [huge](Piece::HUGE).
    huge: bool,
}

fn weight(body_size: usize) -> usize {
    size_of::<Piece>() + body_size
}

impl Outbox {
    pub(super) fn new(bound: usize) -> Self {
        Self {
            bound,
            small: Vec::new(),
            small_bytes: 0,
            lanes: VecDeque::new(),
            streams: 0,
            keeps_notes: false,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.small.is_empty() && self.lanes.is_empty()
    }

    pub(super) fn bytes(&self) -> usize {
        self.small_bytes + self.lanes.iter().map(|lane| lane.bytes).sum::<usize>()
    }

    /// Whether `sender` may add a signal whose body has `size` bytes.
    pub(super) fn has_room(&self, sender: u64, size: usize) -> bool {
        // That goes for a sender with a lane too, or it could keep the lane from others for ever.
        if size > Piece::CHUNK && self.lanes.len() >= Piece::STREAMS {
            return false;
        }
        match self.lane(sender) {
            Some(lane) => lane.bytes < self.bound,
            None => size > Piece::CHUNK || self.small_bytes < self.bound,
        }
    }

    pub(super) fn has_lane(&self, sender: u64) -> bool {
        self.lane(sender).is_some()
    }

    fn lane(&self, sender: u64) -> Option<&Lane> {
        self.lanes.iter().find(|lane| lane.sender == sender)
    }

    /// Adds a signal, whether or not there is room.
    pub(super) fn push(&mut self, sender: u64, mut signal: Signal) {
        let size = signal.body_size();
        if let Some(lane) = self.lanes.iter_mut().find(|lane| lane.sender == sender) {
            lane.bytes += weight(size);
            lane.queue.push_back(signal);
        } else if size > Piece::CHUNK {
            let (queue, bytes) = (VecDeque::from([signal]), weight(size));
            self.lanes.push_back(Lane { sender, queue, bytes, sending: None, huge: false });
        } else {
            self.small_bytes += weight(size);
            self.small.push(Piece::Whole(signal));
        }
    }

    /// Moves the next batch to `out`. A message that was buffered before the peer's `limit` was
    /// known, and is past it, is returned instead.
    pub(super) fn take(&mut self, out: &mut Vec<Piece>, limit: usize) -> Option<Signal> {
        if !self.keeps_notes {
            for piece in &mut self.small {
                if let Piece::Whole(signal) = piece {
                    signal.strip_notes();
                }
            }
        }
        if out.is_empty() {
            std::mem::swap(out, &mut self.small);
        } else {
            out.append(&mut self.small);
        }
        self.small_bytes = 0;

        let mut lane = self.lanes.pop_front()?;
        self.streams += 1;
        let huge_waits = self.lanes.iter().any(|other| other.huge && other.sending.is_some());
        let oversized = lane.take(out, self.streams, limit, huge_waits, self.keeps_notes);
        if lane.sending.is_some() {
            self.lanes.insert(self.lanes.len().min(Piece::STREAMS - 1), lane);
        } else if !lane.queue.is_empty() {
            self.lanes.push_back(lane);
        }
        oversized
    }

    /// Empties the buffer, and returns the signals that had not begun to leave.
    pub(super) fn clear(&mut self) -> impl Iterator<Item = Signal> + use<> {
        let Self { small, lanes, .. } = std::mem::replace(self, Self::new(self.bound));
        let small = small.into_iter().filter_map(|piece| match piece {
            Piece::Whole(signal) => Some(signal),
            _ => None,
        });
        small.chain(lanes.into_iter().flat_map(|lane| lane.queue))
    }
}

impl Lane {
    /// Emits signals up to the next large one, and then one chunk of that.
    fn take(
        &mut self,
        out: &mut Vec<Piece>,
        fresh_stream: u64,
        limit: usize,
        huge_waits: bool,
        keeps_notes: bool,
    ) -> Option<Signal> {
        loop {
            if let Some((stream, rest)) = &mut self.sending {
                let bytes = rest.take(Piece::CHUNK);
                self.bytes -= bytes.len();
                out.push(Piece::Chunk { stream: *stream, bytes });
                self.sending.take_if(|(_, rest)| rest.is_empty());
                return None;
            }
            let may_start = |next: &mut Signal| !huge_waits || next.body_size() <= Piece::HUGE;
            let mut signal = self.queue.pop_front_if(may_start)?;
            self.bytes -= weight(signal.body_size());
            if !keeps_notes {
                signal.strip_notes();
            }
            let size = signal.body_size();
            if size <= Piece::CHUNK {
                out.push(Piece::Whole(signal));
            } else if size <= limit {
                self.bytes += size;
                self.huge = size > Piece::HUGE;
                self.sending = Some((fresh_stream, signal.take_body()));
                out.push(Piece::Start { stream: fresh_stream, signal, size });
            } else if let Some(reason) = signal.reason_mut() {
                // An exit can't be left out, but its reason can.
                *reason = Reason::SYSTEM_LIMIT.encode();
                out.push(Piece::Whole(signal));
            } else {
                return Some(signal);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use trapline_term::{Pid, atoms};

    use super::*;
    use crate::remote::signal::{Payload, Target};

    fn message(size: usize) -> Signal {
        let payload = Payload { bytes: vec![0; size], ..Payload::default() };
        Signal::Send { to: Target::Name(atoms::OK), payload }
    }

    /// Each batch, with a word and a size for each piece.
    fn batches(outbox: &mut Outbox) -> Vec<Vec<(&'static str, usize)>> {
        let describe = |piece| match piece {
            Piece::Whole(mut signal) => ("whole", signal.body_size()),
            Piece::Start { size, .. } => ("start", size),
            Piece::Chunk { bytes, .. } => ("chunk", bytes.len()),
        };
        let next = || {
            let mut out = Vec::new();
            assert_eq!(outbox.take(&mut out, usize::MAX), None);
            (!out.is_empty()).then(|| out.into_iter().map(describe).collect())
        };
        std::iter::from_fn(next).collect()
    }

    #[test]
    fn n2_only_its_own_sender_waits_behind_a_large_message() {
        let mut outbox = Outbox::new(1000);
        outbox.push(1, message(1));
        outbox.push(1, message(Piece::CHUNK + 5));
        outbox.push(1, message(2));
        assert!(!outbox.has_room(1, 3));
        assert!(outbox.has_room(2, 3));
        outbox.push(2, message(3));
        let first =
            vec![("whole", 1), ("whole", 3), ("start", Piece::CHUNK + 5), ("chunk", Piece::CHUNK)];
        assert_eq!(batches(&mut outbox), [first, vec![("chunk", 5)], vec![("whole", 2)]]);
        assert!(outbox.is_empty());
    }

    #[test]
    fn n2_few_large_messages_are_under_way_at_once() {
        let mut outbox = Outbox::new(1000);
        (0..30).for_each(|sender| outbox.push(sender, message(2 * Piece::CHUNK + 1)));
        assert!(!outbox.has_room(99, Piece::CHUNK + 1));
        let (mut open, mut most) = (0, 0);
        for piece in batches(&mut outbox).concat() {
            match piece {
                ("start", _) => open += 1,
                ("chunk", 1) => open -= 1,
                _ => {}
            }
            most = most.max(open);
        }
        assert_eq!((open, most), (0, Piece::STREAMS));
    }

    #[test]
    fn past_the_peers_limit_a_message_comes_back_and_an_exit_loses_its_reason() {
        let (mut outbox, mut out) = (Outbox::new(1000), Vec::new());
        let pid = Pid::new(atoms::NONODE_NOHOST, 1, 1);
        let exit = |reason| Signal::LinkExit { from: pid, to: pid, reason };
        outbox.push(1, exit(vec![0; 100_001]));
        outbox.push(1, message(100_001));
        assert_eq!(outbox.take(&mut out, 100_000), Some(message(100_001)));
        assert_eq!(out, [Piece::Whole(exit(Reason::SYSTEM_LIMIT.encode()))]);
        assert!(outbox.is_empty());
    }
}
