//! A connection's outbound buffer.
//!
//! Small signals share one queue. A large one opens a *lane* for its sender, and that sender's
//! later signals queue in the lane behind it. Each batch is the shared queue and then one chunk from
//! the next lane, so a small signal never waits for more than a chunk of someone else's bulk.

use std::collections::VecDeque;

use bytes::Bytes;
use trapline_term::etf::{Rope, Splices};
use trapline_types::{Reason, Target};

use crate::signal::{ExitReason, Payload, Signal};

/// What a carrier writes next. The pieces of one connection must reach the peer in order.
#[derive(Debug, Clone, PartialEq)]
pub enum Piece {
    /// A signal that is small enough to go at once.
    Whole(Signal),
    /// A large signal with an empty [body](Signal::body_mut). `size` bytes of body follow in chunks,
    /// and the signal takes effect with the last of them.
    Start { stream: u64, signal: Signal, size: usize },
    /// The next part of a body, of at most [`Piece::CHUNK`] bytes.
    Chunk { stream: u64, bytes: Bytes },
}

impl Piece {
    /// The largest body that goes whole, and the size of a chunk.
    pub const CHUNK: usize = 64 * 1024;
    /// How many large signals a connection has under way at most, which bounds reassembly.
    pub const STREAMS: usize = 8;
    /// Only one of the bodies under way may be larger than this, so a connection can make its
    /// receiver hold little more than one message of the largest size.
    pub const HUGE: usize = 4 << 20;
}

const _: () = assert!(Splices::ABOVE >= Piece::CHUNK);

/// Whether a connection has more to send.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Flow {
    /// Write the pieces, and ask again.
    Open,
    /// There will be no more. End the stream so that what was written still arrives.
    Finished,
}

#[derive(Default)]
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

#[derive(Default)]
struct Lane {
    sender: u64,
    queue: VecDeque<Signal>,
    bytes: usize,
    /// The rest of the body that is under way.
    sending: Option<(u64, Rope)>,
    /// Whether that body, when there is one, is [huge](Piece::HUGE), and whose message it is.
    huge: bool,
    to: Option<Target>,
}

fn receiver_of(signal: &Signal) -> Option<Target> {
    if let Signal::Send { to, .. } | Signal::Call { to, .. } = *signal { Some(to) } else { None }
}

fn weight(body_size: usize) -> usize {
    size_of::<Piece>() + body_size
}

impl Outbox {
    pub(super) fn new(bound: usize) -> Self {
        Self { bound, ..Self::default() }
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

    /// How many messages for `to` are in lanes, and so would be passed by a small signal.
    pub(super) fn in_lanes(&self, to: Target) -> usize {
        let queued = self.lanes.iter().flat_map(|lane| &lane.queue).map(receiver_of);
        let begun = self.lanes.iter().filter(|lane| lane.sending.is_some()).map(|lane| lane.to);
        queued.chain(begun).filter(|it| *it == Some(to)).count()
    }

    fn lane(&self, sender: u64) -> Option<&Lane> {
        self.lanes.iter().find(|lane| lane.sender == sender)
    }

    /// Adds a signal whose body has `size` bytes, whether or not there is room.
    pub(super) fn push(&mut self, sender: u64, signal: Signal, size: usize) {
        if let Some(lane) = self.lanes.iter_mut().find(|lane| lane.sender == sender) {
            lane.bytes += weight(size);
            lane.queue.push_back(signal);
        } else if size > Piece::CHUNK {
            let (queue, bytes) = (VecDeque::from([signal]), weight(size));
            self.lanes.push_back(Lane { sender, queue, bytes, ..Lane::default() });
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
                    signal.payload_mut().map(Payload::strip_notes);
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

        let oversized = self.take_from(&mut lane, out, limit);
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

    /// Emits a lane's signals up to the next large one, and then one chunk of that.
    fn take_from(&mut self, lane: &mut Lane, out: &mut Vec<Piece>, limit: usize) -> Option<Signal> {
        let huge_waits = self.lanes.iter().any(|other| other.huge && other.sending.is_some());
        self.streams += 1;
        loop {
            if let Some((stream, rest)) = &mut lane.sending {
                let bytes = rest.take(Piece::CHUNK);
                lane.bytes -= bytes.len();
                out.push(Piece::Chunk { stream: *stream, bytes });
                lane.sending.take_if(|(_, rest)| rest.is_empty());
                return None;
            }
            let may_start = |next: &mut Signal| !huge_waits || next.body_size() <= Piece::HUGE;
            let mut signal = lane.queue.pop_front_if(may_start)?;
            lane.bytes -= weight(signal.body_size());
            if !self.keeps_notes {
                signal.payload_mut().map(Payload::strip_notes);
            }
            let size = signal.body_size();
            if size <= Piece::CHUNK {
                out.push(Piece::Whole(signal));
            } else if size <= limit {
                lane.bytes += size;
                (lane.huge, lane.to) = (size > Piece::HUGE, receiver_of(&signal));
                lane.sending = Some((self.streams, signal.take_body()));
                out.push(Piece::Start { stream: self.streams, signal, size });
            } else if signal.payload_mut().is_none()
                && let Some(reason) = signal.body_mut()
            {
                // An exit can't be left out, but its reason can.
                *reason = ExitReason::from(Reason::SYSTEM_LIMIT).into();
                out.push(Piece::Whole(signal));
            } else {
                return Some(signal);
            }
        }
    }
}
