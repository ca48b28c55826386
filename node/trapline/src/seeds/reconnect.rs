//! Reconnecting to one node, with back-off.

use std::convert::Infallible;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::time::{Instant, sleep};
use trapline_runtime::internal::trapline::{Peer, core};

use crate::{Cause, Node, NodeDown, NodeName};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// The least time between two warnings about one node.
pub(super) const WARN_EVERY: Duration = Duration::from_secs(60);

/// Dials whenever there is no connection to `target`, until `node` begins to stop. Before each dial,
/// `identify` says which node that is now, or `None` for this one, which ends it all. `meanwhile` runs
/// for as long as each connection lasts.
pub(super) async fn keep_connected<I, M>(
    node: &Node,
    target: &str,
    identify: impl Fn() -> I,
    meanwhile: impl Fn(NodeName) -> M,
) where
    I: Future<Output = Result<Option<NodeName>, Cause>>,
    M: Future<Output = Infallible>,
{
    let backoff = backoff(node, target);
    let mut pauses = backoff.build();
    let (mut attempts, mut next_warning) = (0_u64, Instant::now());
    while !node.is_stopping() {
        attempts += 1;
        let dialled = match identify().await {
            Ok(Some(other)) => dial(node, other).await,
            Ok(None) => return,
            Err(cause) => Err(cause),
        };
        match dialled {
            Ok(connection) => {
                let since = Instant::now();
                tokio::select! {
                    biased;
                    _ = connection.closed() => {}
                    never = meanwhile(connection.name()) => match never {},
                }
                // A peer that crashes in a loop keeps its long pauses.
                if since.elapsed() >= LONGEST_PAUSE {
                    pauses = backoff.build();
                }
                attempts = 0;
            }
            Err(cause) if Instant::now() >= next_warning && !node.is_stopping() => {
                next_warning = Instant::now() + WARN_EVERY;
                tracing::warn!(node = %target, %cause, attempts, "cannot connect, and will try again");
            }
            Err(_) => {}
        }
        sleep(pauses.next().unwrap_or(LONGEST_PAUSE)).await;
    }
}

/// Pauses that double up to a cap, with jitter so that the nodes which lost a seed together don't
/// dial it together. The jitter adds up to a whole pause, so both bounds are given halved.
fn backoff(node: &Node, target: &str) -> ExponentialBuilder {
    // A real node's creation is random. A test node's is not, so its runs repeat.
    let pair = (core(node).creation(), node.name().as_str(), target);
    ExponentialBuilder::new()
        .with_min_delay(FIRST_PAUSE / 2)
        .with_max_delay(LONGEST_PAUSE / 2)
        .without_max_times()
        .with_jitter()
        .with_jitter_seed(BuildHasherDefault::<DefaultHasher>::new().hash_one(pair))
}

/// The connection to `other`, made if need be. A failure is left for the caller to log.
async fn dial(node: &Node, other: NodeName) -> Result<Arc<Peer>, Cause> {
    let peer = core(node).dial(other.atom(), true).map_err(|loss| NodeDown::from(loss).cause)?;
    peer.settled().await.map(|()| peer)
}
