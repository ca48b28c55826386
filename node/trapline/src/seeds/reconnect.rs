//! Keeping one connection up.

use std::convert::Infallible;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use trapline_runtime::internal::core;

use super::backoff::Backoff;
use crate::{Node, NodeName};

/// The least time between two warnings about one node.
const WARN_EVERY: Duration = Duration::from_secs(60);

/// Dials `other` whenever there is no connection to it, until `node` begins to stop. `meanwhile`
/// runs for as long as each connection lasts.
pub(super) async fn keep_connected<F: Future<Output = Infallible>>(
    node: &Node,
    other: NodeName,
    meanwhile: impl Fn() -> F,
) {
    // A real node's creation is random. A test node's is not, so its runs repeat.
    let mut backoff = Backoff::new((core(node).creation(), node.name().as_str(), other.as_str()));
    let (mut attempts, mut next_warning) = (0_u64, Instant::now());
    while !node.is_stopping() {
        attempts += 1;
        match core(node).dial_quietly(other).await {
            Ok(connection) => {
                let since = Instant::now();
                tokio::select! {
                    biased;
                    _ = connection.closed() => {}
                    never = meanwhile() => match never {},
                }
                backoff.note_connection(since.elapsed());
                attempts = 0;
            }
            Err(cause) if Instant::now() >= next_warning && !node.is_stopping() => {
                next_warning = Instant::now() + WARN_EVERY;
                tracing::warn!(node = %other, %cause, attempts, "cannot connect, and will try again");
            }
            Err(_) => {}
        }
        sleep(backoff.next_pause()).await;
    }
}
