//! The heartbeats on a session's stream. Unlike HTTP/2's pings, they pass through a proxy.

use std::time::Duration;

use futures_util::{Stream, StreamExt};
use parking_lot::Mutex;
use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, sleep};
use trapline_proto::v1::Handshake;
use trapline_runtime::Cause;

use crate::protocol::heartbeat_interval;
use crate::transport::MeteredSocket;

/// Sends heartbeats to suit `peer_timeout`, the silence timeout of the other end. Gives `None` when
/// `inbound` ends, or the cause when it has been silent for `timeout`.
pub(super) async fn keep_alive(
    socket: &MeteredSocket,
    inbound: impl Stream,
    outbound: Sender<Handshake>,
    timeout: Duration,
    peer_timeout: Duration,
) -> Option<Cause> {
    let last_message = Mutex::new(Instant::now());
    let listen = inbound.for_each(|_| {
        *last_message.lock() = Instant::now();
        std::future::ready(())
    });
    let beat = async {
        loop {
            sleep(heartbeat_interval(peer_timeout)).await;
            let _ = outbound.try_send(Handshake::default());
        }
    };
    tokio::select! {
        biased;
        () = listen => None,
        cause = socket.stream_silence(timeout, &last_message) => Some(cause),
        never = beat => never,
    }
}
