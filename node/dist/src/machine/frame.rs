//! What a frame may hold, before the handshake's end and after it.

use trapline_proto::v1::handshake::Step;
use trapline_proto::v1::{Frame, Signal};
use trapline_runtime::Cause;

use super::handshake::unexpected;
use super::violation;

/// The step in a frame that comes during the handshake.
pub fn step_in(Frame { signals, handshake }: Frame) -> Result<Step, Cause> {
    let step = handshake.and_then(|handshake| handshake.step).filter(|_| signals.is_empty());
    step.ok_or_else(|| violation("expected a step of the handshake"))
}

/// The signals in a frame that comes after the handshake. A heartbeat has none.
pub fn signals_in(Frame { signals, handshake }: Frame) -> Result<Vec<Signal>, Cause> {
    match handshake.map(|handshake| handshake.step) {
        None => Ok(signals),
        // The arbiter's handshake ends with its `Accept`, which the other node may yet turn down.
        Some(Some(step @ Step::Reject(_))) => Err(unexpected(step, "signals")),
        Some(_) => Err(violation("the handshake is over")),
    }
}
