//! What a frame may hold, before the handshake's end and after it.

use trapline_proto::v1::handshake::Step;
use trapline_proto::v1::{self as pb, Frame, Signal};
use trapline_runtime::Cause;

use super::handshake::unexpected;
use super::violation;

/// The step in a frame that comes during the handshake.
pub fn step_in(Frame { signals, handshake }: Frame) -> Result<Step, Cause> {
    let step = handshake.and_then(|handshake| handshake.step).filter(|_| signals.is_empty());
    step.ok_or_else(|| violation("expected a step of the handshake"))
}

/// A frame that any node answers at once if it is connected, and that has no other effect.
pub fn probe() -> Frame {
    let nobody = pb::Target { kind: Some(pb::target::Kind::Pid(pb::Pid::default())) };
    let knock = pb::signal::Kind::Knock(pb::Knock { to: Some(nobody) });
    Frame { signals: vec![Signal { kind: Some(knock), large: None }], handshake: None }
}

/// The signals in a frame that comes after the handshake. A heartbeat has none.
pub fn signals_in(Frame { signals, handshake }: Frame) -> Result<Vec<Signal>, Cause> {
    match handshake.map(|handshake| handshake.step) {
        None => Ok(signals),
        // The handshake of the node that isn't the arbiter ends with a step that may yet be refused.
        Some(Some(step @ Step::Reject(_))) => Err(unexpected(step, "signals")),
        Some(_) => Err(violation("the handshake is over")),
    }
}
