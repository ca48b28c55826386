//! The two directions of a connection. Neither ever waits for the other.

use std::future::{pending, poll_fn};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, MissedTickBehavior, interval_at};
use trapline_runtime::Cause;
use trapline_runtime::internal::dist::{Flow, Peer};

use super::protocol::{Connection, Output};
use crate::endpoint::HugeBodyPermit;
use crate::protocol::hung_up;
use crate::transport::MeteredSocket;

/// The input buffer of a quiet connection.
const QUIET_BUFFER: usize = 8 * 1024;
/// The input buffer of a busy connection, unless a frame needs more. It fits in a cache.
const BUSY_BUFFER: usize = 256 * 1024;
/// A peer doesn't state its `net_ticktime`, so ticks are frequent enough for almost any.
const LONGEST_TICK_INTERVAL: Duration = Duration::from_secs(1);

/// Delivers what arrives. It never waits for a receiver, and only briefly for a huge body's permit.
pub(super) async fn receive(
    peer: &Arc<Peer>,
    connection: &Mutex<Connection>,
    mut socket: MeteredSocket,
    mut permit: HugeBodyPermit<'_>,
) -> Cause {
    let (mut input, mut signals) = (Vec::with_capacity(QUIET_BUFFER), Vec::new());
    loop {
        match socket.read_buf(&mut input).await {
            Ok(0) => return hung_up(),
            Ok(_) => {}
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return hung_up(),
            Err(error) => return Cause::Closed(error.to_string()),
        }
        let (used, huge) = {
            let mut connection = connection.lock();
            (connection.handle_input(&input, &mut signals), connection.huge())
        };
        peer.deliver(signals.drain(..));
        match used {
            // The peer ticks when it is idle, so what its last burst needed can be given back.
            Ok(_) if input == [0; 4] => {
                (input, signals) = (Vec::with_capacity(QUIET_BUFFER), Vec::new());
            }
            Ok(used) => make_room(&mut input, used),
            Err(cause) => return cause,
        }
        permit.update(huge).await;
    }
}

/// Drops the bytes that were used. The buffer follows what has come, never what was announced.
fn make_room(input: &mut Vec<u8>, used: usize) {
    let (was_full, capacity) = (input.len() == input.capacity(), input.capacity());
    input.drain(..used);
    if was_full && (capacity < BUSY_BUFFER || input.len() > capacity / 2) {
        input.reserve_exact(2 * capacity - input.len());
    } else if used > 0 && input.len() <= BUSY_BUFFER / 2 {
        input.shrink_to(BUSY_BUFFER);
    }
}

/// Writes whatever has gathered in the runtime's buffer since the last write, and ticks.
pub(super) async fn transmit(
    peer: &Arc<Peer>,
    connection: &Mutex<Connection>,
    mut socket: MeteredSocket,
    net_ticktime: Duration,
) -> Cause {
    let (mut pieces, mut output, mut answers) = (Vec::new(), Output::default(), Vec::new());
    // Signals don't put a tick off: a node written in C or Java ticks only in answer to one.
    let period = (net_ticktime / 4).clamp(Duration::from_millis(10), LONGEST_TICK_INTERVAL);
    let mut ticks = interval_at(Instant::now() + period, period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let flow = tokio::select! {
            biased;
            _ = ticks.tick() => {
                // Free the buffers that the last burst has grown.
                (pieces, output) = Default::default();
                output.tick();
                // An Erlang node may be quiet for half of its own `net_ticktime`, which isn't known here.
                if socket.last_read().elapsed() >= net_ticktime / 3 {
                    connection.lock().probe(&mut output);
                }
                Flow::Open
            }
            flow = poll_fn(|cx| peer.poll_outgoing(cx, &mut pieces)) => flow,
        };
        {
            let mut connection = connection.lock();
            pieces
                .drain(..)
                .for_each(|piece| connection.handle_piece(piece, &mut output, &mut answers));
        }
        if !answers.is_empty() {
            peer.deliver(answers.drain(..));
        }
        // A failed write is left for `receive` to report, after the signals that came before it.
        let is_written = socket.write_all_buf(&mut output).await.is_ok();
        if !is_written || socket.flush().await.is_err() || flow == Flow::Finished {
            // When this node has sent its last signal, the peer hangs up once it has read them all.
            let _ = socket.shutdown().await;
            return pending().await;
        }
    }
}
