//! The faults that a run injects.

use std::time::Duration;

use fastrand::Rng;
use trapline::NodeName;

use crate::random::{SECOND, duration, pick};
use crate::server::NAMES;

/// Of two nodes, the first is the one that acts or sends.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Fault {
    Delay(NodeName, NodeName, Duration),
    Cut(NodeName, NodeName),
    Silence(NodeName, NodeName),
    SilenceOneWay(NodeName, NodeName),
    RefuseDials(NodeName, NodeName),
    Disconnect(NodeName, NodeName),
    /// The first node disconnects and dials again, and the other never hears that the old socket
    /// has closed.
    Forget(NodeName, NodeName),
    /// Both disconnect, and dial at once.
    DialBoth(NodeName, NodeName),
    /// The first node connects and disconnects this many times, as fast as it can.
    Flap(NodeName, NodeName, u8),
    /// The node stays down for this long.
    Crash(NodeName, Duration),
    Stop(NodeName, Duration),
    /// The node crashes and comes back, and nobody has seen its sockets close.
    LosePower(NodeName),
    /// The name passes to a new process, and the old one's messages die with it.
    KillServer(&'static str, NodeName),
    /// A client or a child dies, perhaps in the middle of a send.
    KillWorker(NodeName),
    Heal,
}

impl Fault {
    pub(crate) const KINDS: u8 = 15;

    pub(crate) fn of_kind(kind: u8, nodes: &[NodeName], rng: &mut Rng) -> Self {
        let mut nodes = nodes.to_vec();
        rng.shuffle(&mut nodes);
        let (one, other) = (nodes[0], nodes[1]);
        match kind {
            0 => Self::Delay(one, other, duration(rng, 4 * SECOND)),
            1 => Self::Cut(one, other),
            2 => Self::Silence(one, other),
            3 => Self::SilenceOneWay(one, other),
            4 => Self::RefuseDials(one, other),
            5 => Self::Disconnect(one, other),
            6 => Self::DialBoth(one, other),
            7 => Self::Flap(one, other, rng.u8(1..4)),
            8 => Self::Crash(one, duration(rng, 4 * SECOND)),
            9 => Self::Stop(one, duration(rng, 4 * SECOND)),
            10 => Self::LosePower(one),
            11 => Self::KillServer(pick(rng, &NAMES), one),
            12 => Self::KillWorker(one),
            13 => Self::Forget(one, other),
            _ => Self::Heal,
        }
    }
}
