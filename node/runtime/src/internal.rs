//! What the other crates of the workspace build on. Users of `trapline` don't see it.

use std::sync::Arc;

pub use crate::function::list_functions;
pub use crate::node::{Core, Settings, crash, name_from_peer, start, start_simulated};
pub use crate::process::owner::{Exiting, Notifier, Owner, Resource};
pub use crate::remote::signal::{
    Payload, Piece, Refusal, Signal, SpawnRefusal, SpawnRequest, Target,
};
pub use crate::remote::{Flow, Network, Peer};
pub use crate::trap::{Step, Trap, Trapping};
use crate::{Addr, Dest, Node, SendFailure};

/// Charging work to the running process.
pub mod reductions {
    pub use crate::scheduler::reductions::{BYTES_PER_REDUCTION, Checkpoint, remain, spend};
}

/// Runs `errand` when the scheduler's turn ends, or now outside a process. This is how a process
/// wakes or spawns a tokio task.
pub fn defer(errand: impl FnOnce() + Send + 'static) {
    crate::scheduler::slice::defer(errand);
}

/// The inside of a node.
pub fn core(node: &Node) -> &Arc<Core> {
    &node.core
}

/// Sends bytes that are meant to be in the external term format. Nobody looks at them until the
/// receiver does.
pub async fn send_encoded(node: &Node, to: Dest, bytes: Vec<u8>) -> Result<(), SendFailure> {
    /// No process has this as its message type, so it always goes through the encoder.
    struct Verbatim(Vec<u8>);

    let addr = Addr::routed(
        node,
        to,
        Some(|Verbatim(bytes), limits| match bytes.len() {
            size if size <= limits.max_size => Ok(bytes.clone()),
            _ => Err(trapline_term::EncodeError::TooLarge { limit: limits.max_size }),
        }),
    );
    addr.send(Verbatim(bytes)).checked().await.map_err(|error| error.failure)
}
