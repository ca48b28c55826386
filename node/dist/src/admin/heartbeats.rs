//! The heartbeats on a session's stream. Unlike HTTP/2's pings, they pass through a proxy.

use std::time::Duration;

use futures_util::{Stream, StreamExt};
use parking_lot::Mutex;
use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, sleep_until};
use trapline_proto::v1::Handshake;
use trapline_runtime::Cause;

use crate::hub::wire::Wire;
use crate::machine::Pulse;

/// Beats for another end that `bears` so much silence, until its stream ends, or else it is silent
/// for `timeout`. That is then the cause that this gives.
pub(super) async fn keep_alive(
    wire: &Wire,
    inbound: impl Stream,
    outbound: Sender<Handshake>,
    timeout: Duration,
    bears: Duration,
) -> Option<Cause> {
    let heard = Mutex::new(Instant::now());
    let listen = inbound.for_each(|_| {
        *heard.lock() = Instant::now();
        std::future::ready(())
    });
    let beat = async {
        loop {
            sleep_until(Pulse::new(bears, Instant::now().into_std()).deadline().into()).await;
            let _ = outbound.try_send(Handshake::default());
        }
    };
    tokio::select! {
        biased;
        () = listen => None,
        cause = wire.stream_silence(timeout, &heard) => Some(cause),
        never = beat => never,
    }
}
