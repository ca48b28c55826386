//! What a node's stop does with the signals that its connections have queued.

use std::pin::pin;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Either, join_all, select};
use trapline_runtime::internal::dist::{Output, Peer, Phase, Progress, STALL_TIMEOUT, Stop, core};
use trapline_runtime::{Cause, Node};

use super::Endpoint;

impl Output for Endpoint {
    fn flush(self: Arc<Self>, node: Node) -> BoxFuture<'static, ()> {
        let (stop, mut peers) = (Stop::of(core(&node)), core(&node).peers().all());
        // An attempt with nothing to deliver, such as a seed's, is not worth waiting for.
        peers.retain(|peer| peer.is_up() || peer.counters().buffered > 0);
        async move { drop(join_all(peers.iter().map(|peer| flush(&stop, peer))).await) }.boxed()
    }

    fn abort(&self) {
        self.close();
    }
}

/// The peer hangs up once it has read everything.
async fn flush(stop: &Stop, peer: &Peer) {
    let hung_up = async {
        let _ = peer.settled().await;
        peer.drain();
        peer.closed().await
    };
    let (mut progress, mut bytes) = (Progress::new(STALL_TIMEOUT), 0);
    let has_stalled = || {
        let counters = peer.counters();
        bytes = counters.buffered;
        progress.has_stalled(counters.sent.signals + counters.sent.bytes)
    };
    let stalled = stop.wait_until(Phase::Flush, has_stalled);
    if let Either::Left((cause, _)) = select(pin!(hung_up), pin!(stalled)).await
        && !matches!(cause, Cause::Silent(_))
    {
        return;
    }
    // Even with nothing left here, the peer may not have read what the kernels hold.
    stop.note_cut_short();
    tracing::warn!(node = %peer.name(), unsent_bytes = bytes, "gave up on flushing a connection");
}
