//! A signal that holds more calls than fit in a frame. The others go ahead of it, in frames of their
//! own.

use prost::Message;
use trapline_proto::v1::signal::Kind;
use trapline_proto::v1::{Calls, Frame, MAX_FRAME_SIZE, Ref, Signal};

/// The rest of a frame is for the signals before this one, and for its body.
const MOST_BYTES: usize = MAX_FRAME_SIZE / 2;
/// What a reference takes in a list, besides its fields.
const FRAMING: usize = 3;

fn calls_in(signal: &mut Signal) -> Option<&mut Vec<Ref>> {
    match signal.kind.as_mut()? {
        Kind::Message(message) => Some(&mut message.calls),
        Kind::Call(call) => Some(&mut call.calls),
        Kind::Spawn(spawn) => Some(&mut spawn.calls),
        _ => None,
    }
}

/// Takes off the end of `calls` as many as fit in a frame, unless all of them do.
fn surplus(calls: &mut Vec<Ref>) -> Option<Vec<Ref>> {
    let mut size = 0;
    let last_left = calls.iter().rposition(|call| {
        size += call.encoded_len() + FRAMING;
        size > MOST_BYTES
    })?;
    Some(calls.split_off(last_left + 1))
}

/// Makes `frame` fit, and gives the frames that must follow it. A signal with that many calls has
/// closed its frame, so it is the last. A peer that can't take the others is not told of them.
pub fn spread(frame: &mut Frame, peer_gathers: bool) -> Vec<Frame> {
    let Some(calls) = frame.signals.last_mut().and_then(calls_in) else { return Vec::new() };
    let lists = std::iter::from_fn(|| surplus(calls)).filter(|_| peer_gathers);
    let signal = |calls| Signal { kind: Some(Kind::Calls(Calls { calls })), large: None };
    let mut signals: Vec<_> = lists.map(signal).collect();
    if !signals.is_empty() {
        signals.extend(frame.signals.pop());
    }
    signals.into_iter().map(|signal| Frame { signals: vec![signal], handshake: None }).collect()
}

/// The calls that have come ahead of their signal.
#[derive(Debug, Default)]
pub struct Gathering(Vec<Ref>);

impl Gathering {
    /// Gives `signal` all of its calls. Returns whether it is a signal in its own right, and not just
    /// a list of those for the next.
    #[inline]
    pub fn complete(&mut self, signal: &mut Signal) -> bool {
        if let (Some(Kind::Calls(list)), None) = (&mut signal.kind, &signal.large) {
            self.0.append(&mut list.calls);
            return false;
        }
        if !self.0.is_empty() {
            let ahead = std::mem::take(&mut self.0);
            if let Some(calls) = calls_in(signal) {
                calls.extend(ahead);
            }
        }
        true
    }
}
