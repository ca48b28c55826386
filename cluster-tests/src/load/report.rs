//! What the load's processes print, as a line of JSON each. The tests read it with this same file.

use serde::{Deserialize, Serialize};

/// How many messages a source sends in a round.
pub(crate) const ROUND: u64 = 200;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Report {
    /// A source has finished a round.
    Round {
        to: String,
        /// How many of its messages the sink says it got, if it could be asked.
        arrived: Option<u64>,
        /// The reason with which the source's monitor of the sink fired, if it did.
        down: Option<String>,
    },
    /// A sink got a message that isn't the next from its source.
    Jump {
        last: u64,
        next: u64,
        /// Whether the source's node was reported down between the two.
        nodedown: bool,
    },
    /// A sink got a message whose bytes aren't the ones sent.
    Garbled { number: u64 },
    /// A sink got a message from a node after its `nodedown`, and before its `nodeup`.
    Stray { number: u64 },
}
